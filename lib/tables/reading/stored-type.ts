/** What DuckDB makes of a Parquet schema. For all but a few types it goes by the old annotations alone. */
import { present } from '../../basics/collections.js';
import type { SchemaNode } from '../parquet/parquet-footer.js';

export type StoredType =
  /** DuckDB's name for it, or `INT96`, which it can read in two ways. */
  | { readonly kind: 'primitive'; readonly name: string }
  | { readonly kind: 'struct'; readonly children: readonly SchemaNode[] }
  /** DuckDB drops a repeated group with one child, even where that is an old list's element. `wrapper` is then that group. */
  | { readonly kind: 'list'; readonly element: StoredType; readonly wrapper?: SchemaNode }
  | { readonly kind: 'map'; readonly key: StoredType; readonly value: StoredType };

const [MAP, MAP_KEY_VALUE, LIST, DECIMAL] = [1, 2, 3, 5];

const CONVERTED_TYPES: Readonly<Record<number, string>> = {
  0: 'VARCHAR',
  4: 'VARCHAR',
  6: 'DATE',
  7: 'TIME',
  8: 'TIME',
  9: 'TIMESTAMP',
  10: 'TIMESTAMP',
  11: 'UTINYINT',
  12: 'USMALLINT',
  13: 'UINTEGER',
  14: 'UBIGINT',
  15: 'TINYINT',
  16: 'SMALLINT',
  17: 'INTEGER',
  18: 'BIGINT',
  19: 'JSON',
  20: 'BSON',
  21: 'INTERVAL',
};

/** The members of `LogicalType` that need no more than their names. */
const LOGICAL_TYPES = Object.entries({
  field_11: 'NULL',
  field_14: 'UUID',
  field_15: 'FLOAT',
  field_16: 'VARIANT',
  field_17: 'GEOMETRY',
  field_18: 'GEOMETRY',
});

const PHYSICAL_TYPES: Readonly<Record<string, string>> = { INT32: 'INTEGER', INT64: 'BIGINT', BYTES: 'BLOB' };

/** Whether it is adjusted to UTC, and its unit, whose third member is nanoseconds. */
type TimeAnnotation = { readonly field_1: boolean; readonly field_2: { readonly field_3?: object } } | undefined;

export function storedTypeOf(node: SchemaNode, parent?: SchemaNode): StoredType {
  const name = primitiveName(node);
  const { children, convertedType, isRepeated } = node;
  const [first, second] = children;
  if (isRepeated && first && second && (convertedType === MAP_KEY_VALUE || parent?.convertedType === MAP))
    return { kind: 'map', key: storedTypeOf(first), value: storedTypeOf(second) };

  const isAnnotated = convertedType === LIST || convertedType === MAP;
  const isDropped = !name && children.length === 1 && (isAnnotated || isRepeated);
  const single: StoredType = name
    ? { kind: 'primitive', name }
    : isDropped
      ? storedTypeOf(present(first, 'a child'), node)
      : { kind: 'struct', children };
  if (!isRepeated) return single;
  // Parquet's rules for lists of two levels. Only an element has a field id, and never the middle level of three.
  const isElement =
    parent?.convertedType !== LIST ||
    ['array', `${parent.name}_tuple`].includes(node.name) ||
    first?.isRepeated ||
    (node.fieldId ?? 0) > 0;
  return { kind: 'list', element: single, wrapper: isDropped && !isAnnotated && isElement ? node : undefined };
}

function primitiveName({
  physical,
  convertedType,
  logicalType = {},
  precision,
  scale,
}: SchemaNode): string | undefined {
  const logical = LOGICAL_TYPES.find(([member]) => logicalType[member])?.[1];
  if (logical ?? !physical) return logical;
  const [time, timestamp] = [logicalType.field_7 as TimeAnnotation, logicalType.field_8 as TimeAnnotation];
  if (time) return time.field_1 ? 'TIME WITH TIME ZONE' : time.field_2.field_3 ? 'TIME_NS' : 'TIME';
  if (timestamp?.field_2.field_3) return timestamp.field_1 ? 'TIMESTAMPTZ_NS' : 'TIMESTAMP_NS';
  if (timestamp) return timestamp.field_1 ? 'TIMESTAMP WITH TIME ZONE' : 'TIMESTAMP';
  if (convertedType === DECIMAL) return `DECIMAL(${precision},${scale ?? 0})`;
  return CONVERTED_TYPES[convertedType ?? -1] ?? PHYSICAL_TYPES[physical ?? ''] ?? physical;
}
