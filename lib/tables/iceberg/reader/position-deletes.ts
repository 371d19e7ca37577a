/**
 * Position deletes and deletion vectors. The rows of all the files are numbered as one, and the deleted ones are a table of
 * 64-bit masks, so that the join's hash table stays small however many there are.
 */
import { appendFile, writeFile } from 'node:fs/promises';
import pLimit from 'p-limit';
import { allOrNone } from '../../../all-or-none.js';
import { unique } from '../../../collections.js';
import { escapeGlob, quoteList, quoteText } from '../../../sql/quote.js';
import { textValue } from '../../bounds.js';
import type { TablePredicate } from '../../predicate.js';
import type { TaskFiles } from '../../reading/task-files.js';
import type { DataFileRead, DeleteFileRead } from '../iceberg-read.js';
import { type DeleteScope, hasList, LIST, readDeletes } from './delete-scope.js';
import { decodeDeletionVector, type Stretch } from './deletion-vector.js';
import { FieldReader, type OpenFile } from './field-reader.js';
import { hasBit, numberList } from './masks.js';

/** The column that holds a row's number among all the files. */
export const ROW = 'row_in_read';
export const MASK_ROWS = 64;

export type Vector = DeleteFileRead & { kind: 'vector' };

export interface NumberedFile extends OpenFile {
  readonly file: DataFileRead;
  /** The number of its first row, which is a multiple of `MASK_ROWS`. */
  readonly base: number;
  /** From the first row that is read to the one after the last. */
  readonly span: readonly [number, number];
  /** The number of its list of delete files. */
  readonly list: number;
  readonly vectors: readonly Vector[];
}

const FIELDS = [
  { id: 2147483546, name: 'file_path', isRequired: true, type: 'string' },
  { id: 2147483545, name: 'pos', isRequired: true, type: 'long' },
];

const CONCURRENT_VECTORS = 16;
const WRITE_CHARACTERS = 256 * 1024;

/** A join that drops the deleted rows, or nothing where there can be none. */
export async function positionJoin(
  data: readonly NumberedFile[],
  scope: DeleteScope,
  files: TaskFiles,
): Promise<string> {
  const masks = await Promise.all([masksOfDeleteFiles(data, scope, files), masksOfVectors(data, files)]);
  const sql = masks.filter(Boolean).join(' UNION ALL ');
  return sql && ` ANTI JOIN (${sql}) masks ON ${ROW} >> 6 = word AND ${hasBit('mask', ROW)}`;
}

async function masksOfDeleteFiles(
  data: readonly NumberedFile[],
  scope: DeleteScope,
  files: TaskFiles,
): Promise<string> {
  if (scope.sources.length === 0) return '';
  const paths = data.map(({ file }) => file.recordedPath ?? file.location);
  const low = data.reduce((least, { span }) => Math.min(least, span[0]), Infinity);
  const high = data.reduce((most, { span }) => Math.max(most, span[1]), 0);
  const predicate: TablePredicate = {
    kind: 'and',
    operands: [
      { kind: 'in', column: 0, sorted: unique(paths.map((path) => textValue(Buffer.from(path)))).sort() },
      { kind: 'compare', column: 1, order: '>=', value: BigInt(low) },
      { kind: 'compare', column: 1, order: '<', value: BigInt(high) },
    ],
  };
  const reader = new FieldReader(
    files,
    FIELDS.map((field, position) => ({ field, position })),
    FIELDS.map(({ id, name }) => ({ id, names: [name] })),
  );
  const deletes = await readDeletes(scope, reader, ['file_path', 'pos'], predicate);
  if (!deletes) return '';

  const numbers = (name: string, valueOf: (file: NumberedFile) => number): string =>
    `unnest(${numberList(data.map(valueOf), 'BIGINT')}) AS ${name}`;
  const targets = [
    `unnest(${quoteList(paths)}) AS target`,
    numbers('base', ({ base }) => base),
    numbers('low', ({ span }) => span[0]),
    numbers('high', ({ span }) => span[1]),
    numbers(LIST, ({ list }) => list),
  ];
  return (
    `SELECT (base + pos) >> 6 AS word, bit_or(CAST(1 AS UBIGINT) << CAST(pos & 63 AS UBIGINT)) AS mask ` +
    `FROM (${deletes}) JOIN (SELECT ${targets.join(', ')}) ON file_path = target ` +
    `WHERE pos >= low AND pos < high AND ${hasList(scope.masks)} GROUP BY word`
  );
}

async function masksOfVectors(data: readonly NumberedFile[], files: TaskFiles): Promise<string> {
  const wanted = data.flatMap((target) => target.vectors.map((vector) => ({ target, vector })));
  if (wanted.length === 0) return '';
  const path = files.scratchPath();
  await writeFile(path, 'word,mask\n');
  const [reading, writing] = [pLimit(CONCURRENT_VECTORS), pLimit(1)];
  let lines = '';
  const flush = (): Promise<void> => {
    const text = lines;
    lines = '';
    return writing(() => appendFile(path, text));
  };
  const add = async ({ target, vector }: (typeof wanted)[number], signal: AbortSignal): Promise<void> => {
    signal.throwIfAborted();
    const { location, size, version, offset, length, rows } = vector;
    const blob = await files.read({ location, size, version }, offset, length);
    const name = `The deletion vector at byte ${offset} of ${location}`;
    for (const stretch of decodeDeletionVector(name, blob, rows, target.span)) {
      signal.throwIfAborted();
      lines += maskLines(stretch, target);
      if (lines.length > WRITE_CHARACTERS) await flush();
    }
  };
  await allOrNone(wanted, files.signal, (each, signal) => reading(add, each, signal));
  await flush();
  const options =
    'auto_detect = false, hive_partitioning = false, header = true, buffer_size = 1048576, max_line_size = 64';
  return `FROM read_csv(${quoteText(escapeGlob(path))}, ${options}, columns = {word: 'BIGINT', mask: 'UBIGINT'})`;
}

function maskLines({ firstRow, bits }: Stretch, { base, span }: NumberedFile): string {
  let lines = '';
  for (let at = 0; at < bits.length; at += 8) {
    const row = firstRow + 8 * at;
    // Past the file's end, a row's number would be one of the next file's.
    if (row >= span[1]) break;
    const mask = bits.readBigUInt64LE(at);
    if (mask !== 0n && row + MASK_ROWS > span[0]) lines += `${(base + row) / MASK_ROWS},${mask}\n`;
  }
  return lines;
}
