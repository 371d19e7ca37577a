import { createHash, randomBytes } from 'node:crypto';
import { clamp, present, sum } from '../../../lib/basics/collections.js';
import { NunatakError } from '../../../lib/errors.js';
import type { WritableTable } from '../../../lib/tables/iceberg/writing/writable-table.js';
import type { WrittenFile } from '../../../lib/tables/iceberg/writing/written-file.js';
import { type Batch, sizeOf } from '../../../lib/tables/zorder/choose-files.js';
import { arrangedSql, readSample, sampleSql } from '../../../lib/tables/zorder/curve-sql.js';
import { fitCurve } from '../../../lib/tables/zorder/curve.js';
import { printTag } from '../../../lib/tables/zorder/file-tag.js';
import type { WriteOrder } from '../writing/write-order.js';
import { keyColumnOf, sortKeysOf } from './sort-keys.js';
import { type ReadTools, TableReader } from './table-reader.js';

const SAMPLE_ROWS = { perGroup: 128, least: 16_384, most: 32_768 };

/** Writes the batch's live rows anew, and commits the new files in place of the old. */
export async function rewriteBatch(
  batch: Batch,
  table: WritableTable,
  tools: ReadTools,
): Promise<readonly WrittenFile[]> {
  const { jobId, signal } = tools.request;
  const reader = new TableReader(table.name, table.layout.fields.length, tools);
  const { sql, arranged } = await queryOf(batch, table, reader);
  const tag = printTag({ keys: batch.keys, run: randomBytes(4).toString('hex') });
  const began = performance.now();
  const order = { table, inserts: true, deletes: false, arranged, tag };
  const { files: added } = await tools.queries.write(await reader.prepare(sql, batch.files), order, began);
  checkRows(batch, added);
  const removed = batch.files.map(({ path }) => path);
  // A job that runs again chooses other batches, so an id stands for the files and not for a batch's number.
  const id = `${jobId}-${createHash('sha256').update(removed.toSorted().join('\0')).digest('hex').slice(0, 12)}`;
  await table.commit({ kind: 'rewrite', added, removed }, { id, signal });
  return added;
}

async function queryOf(
  { files, keys, shape }: Batch,
  { layout }: WritableTable,
  reader: TableReader,
): Promise<{ sql: string; arranged?: WriteOrder['arranged'] }> {
  const { source, columns } = reader;
  if (!shape) return { sql: `SELECT ${columns.join(', ')} FROM ${source}` };
  const known = sortKeysOf(layout);
  const keyColumns = keys.map((id) => keyColumnOf(present(known.get(id), 'a sort key')));
  const wanted = clamp(SAMPLE_ROWS.perGroup * shape.groups, SAMPLE_ROWS.least, SAMPLE_ROWS.most);
  const sample = await reader.rows(sampleSql(source, keyColumns, wanted / sizeOf(files).rows), files);
  const curve = fitCurve(readSample(sample, keys.length), shape.groups);
  const arranged = { groups: curve.groupStarts.length + 1, rowGroupRows: shape.rowGroupRows };
  return { sql: arrangedSql(source, columns, keyColumns, curve), arranged };
}

/** The old files will be removed for good, so a count that cannot be right stops the commit. */
function checkRows({ files }: Batch, added: readonly WrittenFile[]): void {
  const [most, written] = [sizeOf(files).rows, sum(added, ({ rows }) => rows)];
  const least = sum(files, ({ rows, mayHaveDeletes }) => (mayHaveDeletes ? 0 : rows));
  if (written >= least && written <= most) return;
  const message = `OPTIMIZE wrote ${written} rows for files that are recorded as having ${most}, and has left those as they were`;
  throw new NunatakError('BAD_DATA', message);
}
