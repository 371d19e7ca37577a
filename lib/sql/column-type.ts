import type { DuckDBType } from '@duckdb/node-api';
import type { ColumnId } from './expression.js';

/** All that is known of a column's type, which is more than DuckDB's name for it tells. */
export interface ColumnType {
  /** For an aggregate's state, the type that it is stored as. */
  readonly storage: DuckDBType;
  /** SQL for a NULL of exactly this type, with its collations and, for a state, its aggregate. */
  readonly prototype: string;
  /** For a state: the arguments of `to_aggregate_state` after the first. */
  readonly state?: string;
}

/** The type of every column in a plan, and of the partial state of each aggregate that has one. */
export type PlanTypes = ReadonlyMap<ColumnId, ColumnType>;

/** The column that holds an aggregate's partial state. */
export function stateOf(aggregate: ColumnId): ColumnId {
  return `${aggregate}_state`;
}

/**
 * SQL for `value` as exactly this type. Nothing can be cast to the type of a bare NULL, which has no other value. It is
 * computed all the same, since `error()` has that type.
 */
export function asType(value: string, type: ColumnType): string {
  if (type.storage.toString() === '"NULL"') return `CASE WHEN ${value} IS NULL THEN NULL END`;
  return `cast_to_type(${value}, ${type.prototype})`;
}

export function isCollated(type: ColumnType): boolean {
  return type.prototype.includes(' COLLATE ');
}

/** Whether the type, or one inside it, has one of these names. A field's name may give a false yes, which is the safe side. */
function mentions(type: ColumnType, names: RegExp): boolean {
  return names.test(type.storage.toString());
}

export function hasVariant(type: ColumnType): boolean {
  return mentions(type, /\bVARIANT\b/);
}

export function hasFloatingPoint(type: ColumnType): boolean {
  return mentions(type, /\b(FLOAT|DOUBLE)\b/);
}

export function isNested(type: ColumnType): boolean {
  return mentions(type, /^(STRUCT|TUPLE|MAP|UNION|VARIANT)|\]$/);
}

/** Whether values that compare as equal have the same `hash()`, once any collation has been applied to them. */
export function isHashable(type: ColumnType): boolean {
  return !hasVariant(type) && type.state === undefined;
}

export function sameType(a: ColumnType, b: ColumnType): boolean {
  return a.storage.toString() === b.storage.toString();
}

export function hasVariableWidth(type: ColumnType | undefined): boolean {
  return type !== undefined && (isNested(type) || mentions(type, /^(VARCHAR|BLOB)/));
}

/** A guess at the bytes that a value takes. */
export function widthOf(type: ColumnType | undefined): number {
  if (type && isNested(type)) return 48;
  return hasVariableWidth(type) ? 24 : 8;
}
