import { sum, unique } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import { foldName } from '../../sql/quote.js';
import { grownDistinct } from '../../statistics/distinct-counts.js';
import type { Vendor } from '../../storage/vendor.js';
import { duckDbType, type Field, typeRefusal } from '../fields/field.js';
import type { Snapshot, SnapshotRequest, TableColumn } from '../table.js';
import { icebergLineage } from './lineage.js';
import { describeRead } from './planning/describe-read.js';
import { puffinCounts } from './planning/puffin-counts.js';
import { scanTable } from './planning/scan.js';
import { columnStatistics } from './planning/statistics.js';
import { type TableState } from './planning/table-state.js';
import { FILE_FIELD, POSITION_FIELD } from './reader/row-id.js';

/** A column of a type that cannot be read is shown as a BLOB, and fails the queries that read it. */
export function shownType(field: Field): string {
  return typeRefusal(field) ? 'BLOB' : duckDbType(field);
}

const MOST_CHECKED_FILES = 10_000;

/**
 * Deletes outlive the files that they were for. The list can say that all the data is newer, but no other reader relies on
 * that, and so writers get it wrong.
 */
async function isFreeOfDeletes({ manifests, loader }: TableState, signal: AbortSignal): Promise<boolean> {
  const reach = manifests.reduce((most, it) => (it.holdsDeletes ? Math.max(most, it.sequence) : most), -1);
  if (reach < 0) return true;
  const data = manifests.filter(({ holdsDeletes }) => !holdsDeletes);
  if (data.some(({ leastSequence }) => leastSequence <= reach) || sum(data, (it) => it.files) > MOST_CHECKED_FILES)
    return false;
  for await (const [{ sequence }, manifest] of loader.load(data, { signal })) {
    const sequences = manifest.count('sequence_number');
    for (let row = 0; row < manifest.rows; row++) {
      if (manifest.isLive(row) && (sequences(row) ?? sequence) <= reach) return false;
    }
  }
  return true;
}

export async function icebergSnapshot(
  table: TableState,
  vendor: Vendor | undefined,
  { signal, wantsStatistics }: SnapshotRequest,
): Promise<Snapshot> {
  const { name, version, fields, manifests, folder } = table;
  if (fields.length === 0) throw new NunatakError('UNSUPPORTED', `The table ${name.name} has no columns`);
  const data = manifests.filter(({ holdsDeletes }) => !holdsDeletes);
  const rows = sum(data, (it) => it.rows);
  // Some writers miscount in the list, and some in the summary.
  const isCountAgreed = Number(table.record?.summary['total-records'] ?? rows) === rows;
  const statistics = wantsStatistics ? await columnStatistics(table, signal) : [];
  const sketches = puffinCounts(table);
  const sketched = ({ id }: Field): Partial<TableColumn> | undefined => {
    const count = sketches.get(id);
    return count && { distinct: grownDistinct(count.distinct, count.rows || rows, rows), isSketched: true };
  };
  const partitionFields = unique(data.map(({ partitioning }) => partitioning)).flatMap((it) => it.fields);
  return {
    name,
    version,
    columns: fields.map((field, at) => ({
      name: field.name,
      type: shownType(field),
      isPartitionSource: partitionFields.some(({ sourceId }) => sourceId === field.id) || undefined,
      ...statistics[at],
      ...sketched(field),
    })),
    rows,
    fileCount: sum(data, ({ files }) => files),
    isCounted: isCountAgreed && (await isFreeOfDeletes(table, signal)),
    access: { directories: folder === undefined ? [] : [folder], files: [] },
    vendor,
    lineage: icebergLineage(table),
    scan: (request, context) => new Promise((resolve) => resolve(scanTable(table, request, context))),
    describeRead: (request) => describeRead(table, request),
  };
}

/** `"t$rows"`. It has t's own name, so that its reads are cached and counted as t's. */
export async function rowsSnapshot(
  table: TableState,
  vendor: Vendor | undefined,
  request: SnapshotRequest,
): Promise<Snapshot> {
  const name = { ...table.name, name: table.name.name.replace(/\$rows$/, '') };
  const added = [FILE_FIELD, POSITION_FIELD];
  const clash = table.fields.find((field) => added.some((it) => it.name === foldName(field.name)));
  if (clash) {
    const why = 'which is how Nunatak names the place of a row. Rename it';
    throw new NunatakError('UNSUPPORTED', `The table ${name.name} has a column ${clash.name}, ${why}.`);
  }
  const snapshot = await icebergSnapshot({ ...table, name, fields: [...table.fields, ...added] }, vendor, request);
  const columns = snapshot.columns.map((column, at) =>
    at === table.fields.length ? { ...column, distinct: Math.max(1, snapshot.fileCount) } : column,
  );
  return { ...snapshot, columns, hasRowIds: true, lineage: undefined };
}
