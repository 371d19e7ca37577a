/** Tells the planner what is known of a table, and decides when that is no longer enough. Nothing here can change an answer. */
import { parseValue, type Value } from '../tables/bounds.js';
import type { Distribution, Snapshot, TableColumn } from '../tables/table.js';
import { grownDistinct } from './distinct-counts.js';
import type { ColumnRecord, StatisticsRecord } from './record.js';

/** Statistics are stale once this share of the rows has been added or removed. */
const LARGE_CHANGE = 0.2;
/** Where the size of a change cannot be told, any change counts after this long. */
const UNKNOWN_CHANGE_MS = 3_600_000;

const distributions = new WeakMap<ColumnRecord, Distribution>();

/** By position. A table that was made anew, and a column that was changed, have none. */
export function recordsOf(
  { lineage, columns }: Snapshot,
  record: StatisticsRecord | undefined,
): (ColumnRecord | undefined)[] {
  const byName = new Map(record?.tableId === lineage?.tableId ? record?.columns.map((it) => [it.name, it]) : []);
  return columns.map(({ name }, position) => {
    const own = byName.get(name);
    return own && own.columnId === lineage?.columnId(position) ? own : undefined;
  });
}

export function withStatistics(table: Snapshot, record: StatisticsRecord | undefined): Snapshot {
  if (!record) return table;
  const records = recordsOf(table, record);
  return { ...table, columns: table.columns.map((column, at) => informed(column, records[at], table.rows)) };
}

function informed(column: TableColumn, record: ColumnRecord | undefined, rows: number): TableColumn {
  if (!record) return column;
  const { tableDistinct, tableRows, isWhole } = record;
  const counted = tableDistinct ? grownDistinct(tableDistinct, tableRows, rows) : undefined;
  const dictionary = record.dictionary ?? undefined;
  if (isWhole)
    return { ...column, distinct: counted ?? column.distinct, distribution: distributionOf(record), dictionary };
  // One part of a table says little of how values are spread over the others.
  return { ...column, distinct: column.distinct ?? (column.isPartitionSource ? undefined : counted), dictionary };
}

function distributionOf(record: ColumnRecord): Distribution {
  const known = distributions.get(record);
  if (known) return known;
  const read = (text: string): Value[] => [parseValue(record.type, text) ?? []].flat();
  const distribution = {
    nullShare: record.nulls / Math.max(1, record.rows),
    quantiles: record.quantiles.flatMap(read),
    common: new Map(record.common.flatMap(([text, share]) => read(text).map((value) => [value, share] as const))),
    averageBytes: record.averageBytes,
  };
  distributions.set(record, distribution);
  return distribution;
}

export function isStale(record: ColumnRecord, { lineage, rows }: Snapshot, now: number): boolean {
  if (record.contents === lineage?.contents) return false;
  const changed = lineage?.rowsChangedSince?.(record.contents);
  if (changed === undefined && now - record.collectedAt > UNKNOWN_CHANGE_MS) return true;
  return (changed ?? Math.abs(rows - record.tableRows)) > LARGE_CHANGE * record.tableRows;
}

/** Whether to count a column over so many of the table's files. Each time they must double, so that it happens few times. */
export function isWorthCollecting(
  record: ColumnRecord | undefined,
  table: Snapshot,
  files: number,
  now: number,
): boolean {
  if (files === 0) return false;
  if (!record || isStale(record, table, now)) return true;
  return !record.isWhole && (files >= table.fileCount || files > 2 * record.files);
}
