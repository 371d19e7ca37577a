/** Position deletes and deletion vectors, as masks of deleted rows. */
import { unique } from '../../../basics/collections.js';
import { quoteList } from '../../../sql/quote.js';
import { textValue } from '../../bounds.js';
import type { TablePredicate } from '../../predicate.js';
import { maskJoin, masksOfVectors, type Numbering, type PlacedVector } from '../../reading/deleted-rows.js';
import { decodeDeletionVector } from '../../reading/deletion-vector.js';
import type { OpenFile } from '../../reading/layout.js';
import { numberList } from '../../reading/masks.js';
import type { TaskFiles } from '../../reading/task-files.js';
import type { DataFileRead, DeleteFileRead } from '../iceberg-read.js';
import { type DeleteScope, hasList, LIST, readDeletes } from './delete-scope.js';
import { FieldReader } from './field-reader.js';

export type Vector = DeleteFileRead & { kind: 'vector' };

export interface NumberedFile extends OpenFile, Numbering {
  readonly file: DataFileRead;
  /** The number of its list of delete files. */
  readonly list: number;
  readonly vectors: readonly Vector[];
}

const FIELDS = [
  { id: 2147483546, name: 'file_path', isRequired: true, type: 'string' },
  { id: 2147483545, name: 'pos', isRequired: true, type: 'long' },
];

/** A join that drops the deleted rows, or nothing where there can be none. */
export async function positionJoin(
  data: readonly NumberedFile[],
  scope: DeleteScope,
  files: TaskFiles,
): Promise<string> {
  return maskJoin(
    await Promise.all([masksOfDeleteFiles(data, scope, files), masksOfVectors(vectorsOf(data, files), files)]),
  );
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

function vectorsOf(data: readonly NumberedFile[], files: TaskFiles): PlacedVector[] {
  return data.flatMap(({ base, span, vectors }) =>
    vectors.map(({ location, size, version, offset, length, rows }) => ({
      base,
      span,
      async load() {
        const blob = await files.read({ location, size, version }, offset, length);
        return decodeDeletionVector(`The deletion vector at byte ${offset} of ${location}`, blob, rows, span);
      },
    })),
  );
}
