/** Which delete files apply to which data files, as SQL whose size does not follow the number of such pairs. */
import { present } from '../../../collections.js';
import type { TablePredicate } from '../../predicate.js';
import type { DeleteFileRead } from '../iceberg-read.js';
import type { FieldReader } from './field-reader.js';

/** The columns that hold the number of a data file's list, and of a delete file. */
export const [LIST, SOURCE] = ['delete_list', 'delete_source'];

export interface DeleteScope {
  /** Those in any list, numbered by their places here. */
  readonly sources: readonly DeleteFileRead[];
  /** A condition on `LIST` and `SOURCE`. Absent when every list has every source. */
  readonly applies?: string;
}

/** `lists` are the different lists of delete files that data files have. Only those that `isWanted` accepts count. */
export function scopeOf(
  lists: readonly (readonly DeleteFileRead[])[],
  isWanted: (file: DeleteFileRead) => boolean,
): DeleteScope {
  const all = new Set<DeleteFileRead>();
  for (const list of lists) for (const file of list) all.add(file);
  const sources = [...all].filter(isWanted);
  const numbers = new Map(sources.map((file, index) => [file, index]));
  const bits = Buffer.alloc(Math.ceil((lists.length * sources.length) / 8));
  let pairs = 0;
  for (const [row, list] of lists.entries()) {
    for (const file of new Set(list)) {
      const column = numbers.get(file);
      if (column === undefined) continue;
      const bit = row * sources.length + column;
      bits[bit >> 3] = present(bits[bit >> 3], 'a byte') | (0x80 >> (bit & 7));
      pairs++;
    }
  }
  if (pairs === lists.length * sources.length) return { sources };
  const matrix = `CAST(from_base64('${bits.toString('base64')}') AS BIT)`;
  return { sources, applies: `get_bit(${matrix}, CAST(${LIST} * ${sources.length} + ${SOURCE} AS INTEGER)) = 1` };
}

/** A SELECT for the rows of a scope's sources, with `SOURCE` if that is needed. It is empty when none can meet the predicate. */
export async function readDeletes(
  { sources, applies }: DeleteScope,
  reader: FieldReader,
  names: readonly string[],
  predicate: TablePredicate,
): Promise<string> {
  const opening = sources.map(async ({ location, size, version }, source) => ({
    ...(await reader.open({ location, size, version }, predicate)),
    source,
  }));
  const files = (await Promise.all(opening)).filter(({ runs }) => runs.length > 0);
  if (files.length === 0) return '';
  return reader.sql(files, names, applies ? [{ name: SOURCE, valueOf: ({ source }) => source }] : []);
}
