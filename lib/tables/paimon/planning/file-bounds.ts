/** What manifests tell of a column's values. Statistics are in the order and the types of each file's own schema. */
import { present } from '../../../basics/collections.js';
import { type Bounds, floorDivide, mergeBounds, type Value } from '../../bounds.js';
import type { Field, FieldType } from '../../fields/field.js';
import { familyOf, isReal } from '../../fields/values.js';
import { BinaryRow } from '../metadata/binary-row.js';
import type { TableSchema } from '../metadata/json-files.js';
import type { Statistics } from '../metadata/manifests.js';
import type { Partition } from '../metadata/partitions.js';
import { isPadded, isWidening } from '../metadata/types.js';
import type { LiveFile } from './live-files.js';
import type { ListedManifest, TableState } from './table-state.js';
import { compareKeys, type Span, type Unit } from './units.js';

const MILLISECOND = 1_000_000n;

const positionsById = new WeakMap<TableSchema, Map<number, number>>();

/** The field as it was when the file was written, if the file has it. */
export function storedField({ schema, entry }: LiveFile, id: number): Field | undefined {
  const field = schema.fields[positionIn(schema, id)];
  return field && entry.writtenColumns?.includes(field.name) !== false ? field : undefined;
}

function positionIn(schema: TableSchema, id: number): number {
  const positions = positionsById.get(schema) ?? new Map(schema.fields.map((field, at) => [field.id, at]));
  positionsById.set(schema, positions);
  return positions.get(id) ?? -1;
}

/** Its least and its greatest key, where those are sure to order as the table's do now. */
export function keyRangeOf(now: TableSchema, { schema, entry }: LiveFile): Span | undefined {
  const types = schema.keys.map((position) => present(schema.fields[position], 'a key').type);
  const isOrdered = (type: FieldType, at: number): boolean =>
    !isReal(type) && isWidening(type, now.fields[now.keys[at] ?? -1]?.type ?? '');
  if (types.length !== now.keys.length || !types.every(isOrdered)) return undefined;
  const [min, max] = [entry.minKey, entry.maxKey].map((stored) => {
    const row = new BinaryRow(stored);
    const values = types.map((type, index) => row.get(index, type) ?? undefined);
    return row.width === types.length && values.every((value) => value !== undefined) ? values : undefined;
  });
  return min && max && compareKeys(min, max) <= 0 ? { min, max } : undefined;
}

export function partitionBounds(
  schema: TableSchema,
  { values }: Partition,
  position: number,
  rows: number,
): Bounds | undefined {
  const value = values[schema.partitionKeys.indexOf(position)];
  if (value === null) return { nulls: rows };
  return value === undefined || Number.isNaN(value) ? undefined : { min: value, max: value, nulls: 0 };
}

/** Of the partitions that a manifest's entries are in. */
export function manifestBounds(
  schema: TableSchema,
  { partitions }: ListedManifest,
  position: number,
): Bounds | undefined {
  const [index, { type }] = [schema.partitionKeys.indexOf(position), present(schema.fields[position], 'a column')];
  if (index < 0 || isReal(type)) return undefined;
  const bounds = boundsIn(partitions, index, schema.partitionKeys.length, type);
  return bounds && { ...bounds, nulls: bounds.min === undefined || bounds.nulls === 0 ? bounds.nulls : undefined };
}

/** Of all its rows, with those that are retracted, replaced or deleted. */
export function fileBounds(now: TableSchema, file: LiveFile, position: number): Bounds | undefined {
  const { schema, entry, partition } = file;
  if (now.partitionKeys.includes(position)) return partitionBounds(now, partition, position, entry.rows);
  const field = present(now.fields[position], 'a column');
  const stored = storedField(file, field.id);
  if (!stored) return { nulls: entry.rows };
  if (!isWidening(stored.type, field.type) || isPadded(stored.type)) return undefined;

  const key = now.keys.indexOf(position);
  const range = key === 0 ? keyRangeOf(now, file) : undefined;
  if (range) return { min: range.min[0], max: range.max[0], nulls: 0 };
  const names = entry.statisticsColumns ?? entry.writtenColumns;
  const index = names ? names.indexOf(stored.name) : positionIn(schema, field.id);
  const bounds =
    key >= 0
      ? boundsIn(entry.keyStatistics, key, schema.keys.length, stored.type)
      : boundsIn(entry.valueStatistics, index, (names ?? schema.fields).length, stored.type);
  if (!bounds || !familyOf(stored.type).startsWith('timestamp')) return bounds;
  // ORC's statistics may be in whole milliseconds, and for an instant they depend on the writer's zone.
  if (!entry.name.endsWith('.orc')) return bounds;
  const { min, max, nulls } = bounds;
  if (typeof min !== 'bigint' || typeof max !== 'bigint' || familyOf(stored.type) === 'timestamptz') return { nulls };
  const whole = (value: bigint, step: bigint): bigint => (floorDivide(value, MILLISECOND) + step) * MILLISECOND;
  return { min: whole(min, -1n), max: whole(max, 1n), nulls };
}

/** Whether each merged row is one of the stored rows, so that what holds for those holds for it. */
export function picksRows({ rules: { merge } }: TableState): boolean {
  return merge?.engine === 'deduplicate' || merge?.engine === 'first-row';
}

/** Whether all versions of a key agree in this column. */
export function isKeyColumn(
  { keys, partitionKeys }: Pick<TableSchema, 'keys' | 'partitionKeys'>,
  position: number,
): boolean {
  return keys.includes(position) || partitionKeys.includes(position);
}

/** Of the rows that a read gives. */
export function unitBounds(table: TableState, { kind, files }: Unit, position: number): Bounds | undefined {
  const { schema } = table;
  if (kind !== 'versions') return fileBounds(schema, holderOf(schema, files, position) ?? files[0], position);
  if (!picksRows(table) && !isKeyColumn(schema, position)) return undefined;
  return mergeBounds(files.map((file) => ({ rows: file.entry.rows, bounds: fileBounds(schema, file, position) })));
}

/** Among files with different columns of the same rows, the newest that has this one. */
export function holderOf(schema: TableSchema, files: readonly LiveFile[], position: number): LiveFile | undefined {
  const { id } = present(schema.fields[position], 'a column');
  return files.findLast((file) => storedField(file, id));
}

function boundsIn(statistics: Statistics, index: number, width: number, type: FieldType): Bounds | undefined {
  const rows = [new BinaryRow(statistics.min), new BinaryRow(statistics.max)];
  if (index < 0 || type === 'variant' || rows.some((row) => row.width !== width)) return undefined;
  const count = statistics.nulls?.length === width ? statistics.nulls[index] : undefined;
  const nulls = typeof count === 'number' && count >= 0 ? count : undefined;
  const [min, max] = rows.map((row): Value | undefined => row.get(index, type) ?? undefined);
  // Writers differ on the order of bytes. A NaN in either bound spoils both.
  if (familyOf(type) === 'binary' || min === undefined || max === undefined || !(min <= max)) return { nulls };
  return isReal(type) ? { min, greatestNumber: Number(max), nulls } : { min, max, nulls };
}
