/** The WHERE of OPTIMIZE. It chooses files, and never rows: those are rewritten whole. */
import { NunatakError } from '../../../lib/errors.js';
import { quoteName } from '../../../lib/sql/quote.js';
import type { Fragment } from '../../../lib/sql/writing/write-statement.js';
import { leavesOf } from '../../../lib/tables/iceberg/metadata/schema.js';
import type { IcebergFile } from '../../../lib/tables/iceberg/planning/scan.js';
import type { LiveFile, WritableTable } from '../../../lib/tables/iceberg/writing/writable-table.js';
import type { Prepared } from '../planning/preparer.js';
import type { WriteTools } from '../writing/statements/write-tools.js';

/** The files of the partitions that may have a row that meets the condition. */
export async function filterPartitions(
  files: readonly LiveFile[],
  condition: Fragment,
  table: WritableTable,
  tools: WriteTools,
): Promise<LiveFile[]> {
  const { catalog, schema, name } = table.name;
  const from = `SELECT true FROM ${quoteName(catalog, schema, name)} WHERE (`;
  const prepared = await tools.prepare(tools.composer.query(from, condition, ')'));
  checkFilter(prepared, table);
  const [[snapshot], [scan]] = [prepared.tables, prepared.scans];
  if (!snapshot || !scan) return [];
  const { signal, stats, settings } = tools.request;
  const context = { signal, counts: stats, useEngine: tools.services.preparer.lender(signal, settings.time_zone) };
  const paths = new Set<string>();
  for await (const batch of (await snapshot.scan(scan.request, context)).batches)
    for (const { file } of batch) paths.add((file as IcebergFile).recordedPath);
  // An earlier spec's partition may span the whole table, so of those only the files that match are taken.
  const matching = files.filter(({ path, specId }) => paths.has(path) && specId === table.layout.specId);
  const partitions = new Set(matching.map(({ partitionKey }) => partitionKey));
  return files.filter(({ path, partitionKey }) => paths.has(path) || partitions.has(partitionKey));
}

function checkFilter({ tables, scans, relation }: Prepared, { layout, name }: WritableTable): void {
  const refuse = (why: string): never => {
    throw new NunatakError('INVALID_QUERY', `The WHERE of OPTIMIZE chooses partitions, ${why}`);
  };
  if (!relation || tables.length > 1 || scans.length > 1) refuse('and cannot read a table to do so');
  const sources = new Set(layout.partitionFields.map(({ sourceId }) => sourceId));
  for (const { position } of scans[0]?.request.columns ?? []) {
    const field = layout.fields[position];
    if (!field || tables[0]?.columns[position]?.isPartitionSource) continue;
    if (!leavesOf(field).some(({ id }) => sources.has(id)))
      refuse(`and ${name.name} is not partitioned by ${field.name}`);
  }
}
