/** Makes splits of examined files, once it is known where each of a table's columns comes from. */
import { sum, unique } from '../../basics/collections.js';
import { fileColumn, fileConstant } from '../../sql/read-files.js';
import { type Bounds, isInteger, isTimestamp, isZoned, mergeBounds, parseValue } from '../bounds.js';
import { convert, hasNanoseconds } from '../reading/conversions.js';
import type { Listing, Split, TableColumn } from '../table.js';
import type { Column, StoredColumn, Stretch } from './file-format.js';
import type { FileLayout, PlainFile } from './files-read.js';
import type { PartitionColumn } from './hive-partitions.js';

/** For each column of the table: a file's column, a partition's value, or nowhere. The file's bounds miss what `isAltered`. */
export type Origins = readonly (
  (StoredColumn & { readonly isAltered?: boolean }) | { partition: number } | undefined
)[];

export type CountedRowGroup = Split & { readonly file: PlainFile; readonly distinct: readonly (number | undefined)[] };

export function listingOf(splits: readonly Split[]): Listing {
  const files = unique(splits.map(({ file }) => file)).length;
  const bytes = sum(splits, ({ columnBytes }) => sum(columnBytes, (each) => each ?? 0));
  return { atMost: { files, rows: sum(splits, ({ rows }) => rows), bytes }, batches: [splits] };
}

/** `width` is that of the file's schema. */
export function layOut(
  columns: readonly Column[],
  width: number,
  partitions: readonly PartitionColumn[],
  origins: Origins,
): FileLayout {
  const select = columns.map(({ type }, index) => {
    const origin = origins[index];
    if (!origin) return `CAST(NULL AS ${type})`;
    if ('partition' in origin) return fileConstant(origin.partition);
    const value = origin.sql ?? fileColumn(origin.position);
    return origin.type === type ? value : castSql(value, origin.type, type);
  });
  const stored = columns.map(({ type }, index) => {
    const origin = origins[index];
    if (!origin || 'partition' in origin) return undefined;
    const hasSameValues = origin.type === type || (isInteger(origin.type) && isInteger(type));
    return { position: origin.position, type: hasSameValues && !origin.isAltered ? origin.type : undefined };
  });
  return { width, constants: partitions.map(({ type }) => type), select, stored };
}

/** DuckDB's own cast rounds nanoseconds, which would move the last moments of a year into the next. */
function castSql(value: string, from: string, to: string): string {
  const dropsDigits = isTimestamp(from) && isTimestamp(to) && hasNanoseconds(from) && !hasNanoseconds(to);
  return (dropsDigits && isZoned(from) === isZoned(to) && convert(value, from, to)) || `CAST(${value} AS ${to})`;
}

export function partitionBounds(type: string, text: string | null, rows: number): Bounds {
  const value = text === null ? undefined : parseValue(type, text);
  return text === null ? { nulls: rows } : { min: value, max: value, nulls: 0 };
}

export function rowGroupsOf(
  file: PlainFile,
  stretches: readonly Stretch[],
  columns: readonly Column[],
  origins: Origins,
): CountedRowGroup[] {
  let nextRow = 0;
  return stretches.flatMap((stretch) => {
    const { rows } = stretch;
    const firstRow = nextRow;
    nextRow += rows;
    const own = origins.map((origin) => (origin && 'position' in origin ? stretch.sizeOf(origin.position) : undefined));
    const bounds = columns.map(({ type }, index): Bounds | undefined => {
      const origin = origins[index];
      if (!origin) return { nulls: rows };
      if ('partition' in origin) return partitionBounds(type, file.values[origin.partition] ?? null, rows);
      const stored = file.layout.stored[index]?.type;
      return stored ? stretch.boundsOf?.(origin.position, stored) : undefined;
    });
    const [columnBytes, distinct] = [own.map((chunk) => chunk?.bytes ?? 0), own.map((chunk) => chunk?.distinct)];
    const decoded = file.isDecoded && { decodedBytes: own.map((chunk) => chunk?.decodedBytes) };
    return rows > 0 ? [{ file, firstRow, rows, bounds, columnBytes, distinct, ...decoded }] : [];
  });
}

/** Estimates a distinct count from the sizes of the dictionaries and from the span between the bounds. */
export function withStatistics(column: Column, position: number, rowGroups: readonly CountedRowGroup[]): TableColumn {
  const rows = sum(rowGroups, (group) => group.rows);
  const bounds = mergeBounds(rowGroups.map((group) => ({ rows: group.rows, bounds: group.bounds[position] })));
  const estimates: number[] = [];
  if (typeof bounds.min === 'bigint' && typeof bounds.max === 'bigint')
    estimates.push(Number(bounds.max - bounds.min) + 1);
  const points = rowGroups
    .map((group) => group.bounds[position])
    .map((it) => (it?.min === it?.max ? it?.min : undefined));
  if (!points.includes(undefined)) estimates.push(new Set(points).size);
  if (rowGroups.every((group) => group.distinct[position] !== undefined)) {
    const counts = rowGroups.map((group) => group.distinct[position] ?? 0);
    const most = counts.reduce((a, b) => Math.max(a, b), 0);
    // Where each value comes many times in a row group, other row groups are likely to hold the same ones.
    const repeats = most * 10 < rows / rowGroups.length;
    estimates.push(repeats ? most : sum(counts, (count) => count));
  }
  const distinct = estimates.length > 0 ? Math.max(1, Math.min(rows, ...estimates)) : undefined;
  return { ...column, bounds, distinct };
}
