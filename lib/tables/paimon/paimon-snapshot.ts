import { sum, unique } from '../../basics/collections.js';
import { digestOf } from '../../basics/digest.js';
import { repeatInSlices } from '../../basics/time-slices.js';
import type { Sandbox } from '../../sql/engine.js';
import type { TableName } from '../../sql/lifting/stand-in.js';
import { type Bounds, mergeBounds } from '../bounds.js';
import type { Lineage, Snapshot, SnapshotRequest, TableColumn } from '../table.js';
import { shownType } from './metadata/types.js';
import { describeRead } from './planning/describe-read.js';
import { unitBounds } from './planning/file-bounds.js';
import { type PaimonFile, scanBranches } from './planning/scan.js';
import type { TableState } from './planning/table-state.js';
import { exactRows, type Unit, unitsOf } from './planning/units.js';

/** The table's own branch, and then the one that it falls back on. */
export type Branches = readonly [TableState, ...TableState[]];

/** With more, manifests are read only by scans, which can pass over those of other partitions. */
const MOST_EARLY_ENTRIES = 10_000;
const MOST_STATISTICS_CELLS = 100_000;

export function versionOf(name: TableName, branches: Branches): string {
  const marks = branches.map((it) => [it.tableId, it.branch.source.home, it.contents, it.schema.digest]);
  return digestOf(JSON.stringify([name, marks]));
}

export async function paimonSnapshot(
  name: TableName,
  branches: Branches,
  access: Sandbox,
  { signal, wantsStatistics }: SnapshotRequest,
): Promise<Snapshot> {
  const [table] = branches;
  const { fields, partitionKeys } = table.schema;
  const manifests = branches.flatMap((it) => it.manifests);
  const isSmall = branches.length === 1 && sum(manifests, (it) => it.added + it.deleted) <= MOST_EARLY_ENTRIES;
  const units = isSmall ? await unitsOf(table, manifests, { signal }) : undefined;
  const fileCount = Math.max(
    0,
    sum(manifests, (it) => it.added - it.deleted),
  );
  const rows = units
    ? sum(units, (it) => it.rows)
    : Math.max(
        fileCount,
        sum(branches, (it) => it.record?.totalRecordCount ?? 0),
      );
  const hasStatistics = wantsStatistics && units && fileCount * fields.length <= MOST_STATISTICS_CELLS;
  const statistics = hasStatistics ? await columnStatistics(table, units, signal) : [];
  return {
    name,
    version: versionOf(name, branches),
    columns: fields.map((field, position) => ({
      name: field.name,
      type: shownType(field),
      isPartitionSource: partitionKeys.includes(position) || undefined,
      ...statistics[position],
    })),
    rows,
    fileCount,
    isCounted: units?.every((unit) => exactRows(table, unit) !== undefined && isAligned(unit)),
    access,
    lineage: lineageOf(branches),
    scan: (request, context) => scanBranches(branches, request, context),
    describeRead: (request) => describeRead(table.tableId, request),
  };
}

function isAligned({ files }: Unit): boolean {
  const [{ entry: first }] = files;
  return files.every(
    ({ entry, vector }) => !vector && entry.rows === first.rows && entry.firstRowId === first.firstRowId,
  );
}

/** Bounds and distinct counts, for ordering joins. */
async function columnStatistics(
  table: TableState,
  units: readonly Unit[],
  signal: AbortSignal,
): Promise<Pick<TableColumn, 'bounds' | 'distinct'>[]> {
  const { fields, partitionKeys } = table.schema;
  const parts = fields.map((): { rows: number; bounds: Bounds | undefined }[] => []);
  await repeatInSlices(units.length * fields.length, signal, (cell) => {
    const [unit, position] = [units[Math.floor(cell / fields.length)], cell % fields.length];
    if (unit) parts[position]?.push({ rows: unit.rows, bounds: unitBounds(table, unit, position) });
  });
  const rows = sum(units, (it) => it.rows);
  return parts.map((own, position) => {
    const bounds = mergeBounds(own);
    const { min, max } = bounds;
    if (partitionKeys.includes(position))
      return { bounds, distinct: Math.max(1, unique(own.map((it) => it.bounds?.min)).length) };
    const span = typeof min === 'bigint' && typeof max === 'bigint' ? Number(max - min) + 1 : undefined;
    return { bounds, distinct: span && Math.min(rows, span) };
  });
}

/** An option can change the rows that the same files give, and needs no snapshot to do so. */
function lineageOf(branches: Branches): Lineage {
  const [table] = branches;
  const rules = digestOf(JSON.stringify(branches.map((it) => it.rules)));
  return {
    place: table.branch.source.home,
    tableId: table.tableId,
    contents: [...branches.map(({ contents }) => contents), rules].join(' '),
    columnId: (position) => digestOf(JSON.stringify(branches.map(({ schema }) => schema.fields[position]))),
    fileId(file) {
      const { table: own, unit } = file as PaimonFile;
      const files = unit.files.map(({ entry, vector }) => [entry.name, entry.size, entry.rows, vector]);
      return JSON.stringify([rules, own === table, unit.files[0].partition.key, files]);
    },
  };
}
