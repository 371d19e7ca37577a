/** The Iceberg type that stores a DuckDB type. `duckDbType` goes the other way. */
import { type DuckDBType, DuckDBTypeId } from '@duckdb/node-api';
import { NunatakError } from '../../../errors.js';
import type { Field, FieldType } from '../../fields/field.js';

/** Where Iceberg lacks the type itself, a wider one. Only the largest HUGEINTs do not fit, and fail when they are written. */
const PRIMITIVES: Partial<Record<DuckDBTypeId, string>> = {
  [DuckDBTypeId.BOOLEAN]: 'boolean',
  [DuckDBTypeId.SQLNULL]: 'int',
  [DuckDBTypeId.TINYINT]: 'int',
  [DuckDBTypeId.SMALLINT]: 'int',
  [DuckDBTypeId.INTEGER]: 'int',
  [DuckDBTypeId.UTINYINT]: 'int',
  [DuckDBTypeId.USMALLINT]: 'int',
  [DuckDBTypeId.UINTEGER]: 'long',
  [DuckDBTypeId.BIGINT]: 'long',
  [DuckDBTypeId.UBIGINT]: 'decimal(20,0)',
  [DuckDBTypeId.HUGEINT]: 'decimal(38,0)',
  [DuckDBTypeId.UHUGEINT]: 'decimal(38,0)',
  [DuckDBTypeId.FLOAT]: 'float',
  [DuckDBTypeId.DOUBLE]: 'double',
  [DuckDBTypeId.DATE]: 'date',
  [DuckDBTypeId.TIME]: 'time',
  [DuckDBTypeId.TIMESTAMP_S]: 'timestamp',
  [DuckDBTypeId.TIMESTAMP_MS]: 'timestamp',
  [DuckDBTypeId.TIMESTAMP]: 'timestamp',
  [DuckDBTypeId.TIMESTAMP_TZ]: 'timestamptz',
  [DuckDBTypeId.VARCHAR]: 'string',
  [DuckDBTypeId.ENUM]: 'string',
  [DuckDBTypeId.UUID]: 'uuid',
  [DuckDBTypeId.BLOB]: 'binary',
};

const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/^TIMESTAMP_NS/, 'Cast it to TIMESTAMP, which has microseconds'],
  [/^TIMESTAMP/, 'Cast it to TIMESTAMPTZ, which has microseconds'],
  [/^TIME/, 'Cast it to TIME'],
  [/^INTERVAL/, 'Store its epoch(), or cast it to VARCHAR'],
  [/^(TUPLE|STRUCT)/, "Name its fields, as in {'a': 1}"],
];

/** For a caller that checks that no value has nanoseconds. */
export const IN_MICROSECONDS: Readonly<Record<string, string>> = {
  TIMESTAMP_NS: 'timestamp',
  TIMESTAMPTZ_NS: 'timestamptz',
};

/**
 * Fails with `UNSUPPORTED` for a type that version 2 cannot store, unless `narrower` has one for its name. The ids of nested
 * fields are still to be given.
 */
export function icebergType(column: string, type: DuckDBType, narrower: typeof IN_MICROSECONDS = {}): FieldType {
  return convert(type, (lacking) => {
    const name = lacking.toString();
    if (narrower[name]) return narrower[name];
    const advice = ADVICE.find(([names]) => names.test(name))?.[1] ?? 'Cast it to VARCHAR';
    const message = `The column ${column} ${lacking === type ? 'has' : 'holds'} the type ${name}`;
    throw new NunatakError('UNSUPPORTED', `${message}, which an Iceberg table of version 2 cannot store. ${advice}.`);
  });
}

/** For a view, which stores nothing, and so may have any type. */
export function nearestIcebergType(type: DuckDBType): FieldType {
  return convert(type, () => 'string');
}

function convert(type: DuckDBType, otherwise: (lacking: DuckDBType) => FieldType): FieldType {
  const field = (name: string, inner: DuckDBType, isRequired = false): Field => ({
    id: 0,
    name,
    isRequired,
    type: convert(inner, otherwise),
  });
  switch (type.typeId) {
    case DuckDBTypeId.DECIMAL:
      return `decimal(${type.width},${type.scale})`;
    case DuckDBTypeId.LIST:
    case DuckDBTypeId.ARRAY:
      return { kind: 'list', element: field('element', type.valueType) };
    case DuckDBTypeId.MAP:
      return { kind: 'map', key: field('key', type.keyType, true), value: field('value', type.valueType) };
    case DuckDBTypeId.STRUCT:
      if (type.entryCount === 0 || type.entryNames.includes('')) return otherwise(type);
      return { kind: 'struct', fields: type.entryTypes.map((inner, at) => field(type.entryNames[at] ?? '', inner)) };
    default:
      return PRIMITIVES[type.typeId] ?? otherwise(type);
  }
}
