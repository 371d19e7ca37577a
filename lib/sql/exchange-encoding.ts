/**
 * Rows cross an exchange as Parquet, which silently changes some of DuckDB's types: it turns HUGEINT into DOUBLE, and drops
 * an INTERVAL's microseconds and a TIMETZ's offset. These two functions rewrite such values, at any depth, into types that
 * Parquet keeps, and back.
 */
import { type DuckDBType, DuckDBTypeId as Id } from '@duckdb/node-api';
import { asType, type ColumnType, isCollated } from './column-type.js';
import { quoteName, quoteText } from './quote.js';

const AS_TEXT = new Set([Id.TIME_TZ, Id.BIGNUM, Id.BIT, Id.ENUM]);
const NESTED = new Set([Id.LIST, Id.ARRAY, Id.MAP, Id.STRUCT, Id.UNION]);
const RECAST = new Set([Id.TIMESTAMP_S, Id.TIMESTAMP_MS]);
const REWRITTEN = new Set([Id.HUGEINT, Id.UHUGEINT, Id.INTERVAL, Id.UNION, Id.ARRAY, Id.GEOMETRY, Id.SQLNULL]);

/** SQL for the form in which `value` is stored. */
export function encodeColumn(type: ColumnType, value: string): string {
  const isStoredAsItIs = type.state === undefined || isKeptByParquet(type.storage);
  return encode(type.storage, isStoredAsItIs ? value : unwrapState(type.storage, value), 0);
}

/**
 * Functions refuse a state, so it is cast to the type that it is stored as. DuckDB has no such cast for most
 * scalars other than numbers and text.
 */
function unwrapState(storage: DuckDBType, state: string): string {
  const name = storage.toString();
  if (storage.typeId === Id.HUGEINT || storage.typeId === Id.UHUGEINT) return `CAST(${state} AS ${name})`;
  if (!NESTED.has(storage.typeId)) return `CAST(CAST(${state} AS VARCHAR) AS ${name})`;
  return castNested(state, name);
}

/** DuckDB drops a cast that only takes a nested type's alias off, unless it is part of another. */
function castNested(value: string, type: string): string {
  return field(`CAST(${fields([value, 'true'])} AS STRUCT(f0 ${type}, f1 INTEGER))`, 0);
}

/** SQL for the value that `stored` stands for. */
export function decodeColumn(type: ColumnType, stored: string): string {
  const value = decode(type.storage, stored, 0);
  if (type.state !== undefined) return `to_aggregate_state(${value}, ${type.state})`;
  return isCollated(type) || !isKeptByParquet(type.storage) ? asType(value, type) : value;
}

function isKeptByParquet(type: DuckDBType, depth = 0): boolean {
  const isKept = (inner: DuckDBType): boolean => isKeptByParquet(inner, depth + 1);
  switch (type.typeId) {
    case Id.VARIANT:
      // DuckDB writes one only as a column of its own.
      return depth === 0;
    case Id.LIST:
      return isKept(type.valueType);
    case Id.MAP:
      return isKept(type.keyType) && isKept(type.valueType);
    case Id.STRUCT:
      return type.entryNames.length > 0 && !type.entryNames.includes('') && type.entryTypes.every(isKept);
    default:
      return ![AS_TEXT, RECAST, REWRITTEN].some((ids) => ids.has(type.typeId));
  }
}

function unlessNull(value: string, result: string): string {
  return `CASE WHEN ${value} IS NOT NULL THEN ${result} END`;
}

function fields(values: readonly string[]): string {
  return `struct_pack(${values.map((value, index) => `f${index} := ${value}`).join(', ')})`;
}

function field(struct: string, index: number): string {
  return `struct_extract(${struct}, 'f${index}')`;
}

function encode(type: DuckDBType, value: string, depth: number): string {
  if (isKeptByParquet(type, depth) || RECAST.has(type.typeId)) return value;
  const item = `item${depth}`;
  const inner = (innerType: DuckDBType, sql: string): string => encode(innerType, sql, depth + 1);
  switch (type.typeId) {
    case Id.HUGEINT:
    case Id.UHUGEINT: {
      // Nearly every HUGEINT is a sum that fits 64 bits, and text is slow.
      const small = `TRY_CAST(${value} AS BIGINT)`;
      return fields([small, `CASE WHEN ${small} IS NULL THEN CAST(${value} AS VARCHAR) END`]);
    }
    case Id.INTERVAL: {
      const part = (name: string): string => `date_part('${name}', ${value})`;
      const microseconds = `${part('hour')} * 3600000000 + ${part('minute')} * 60000000 + ${part('microseconds')}`;
      return fields([`${part('year')} * 12 + ${part('month')}`, part('day'), microseconds]);
    }
    case Id.VARIANT: {
      const parts = castNested(`variant_to_parquet_variant(${value})`, 'STRUCT(metadata BLOB, value BLOB)');
      return unlessNull(value, `struct_extract_at(${parts}, 1) || struct_extract_at(${parts}, 2)`);
    }
    case Id.GEOMETRY:
      return `st_aswkb(${value})`;
    case Id.SQLNULL:
      return `CAST(${value} AS BOOLEAN)`;
    case Id.LIST:
    case Id.ARRAY:
      return `list_transform(${value}, lambda ${item}: ${inner(type.valueType, item)})`;
    case Id.MAP: {
      const entry = fields([inner(type.keyType, `(${item}).key`), inner(type.valueType, `(${item}).value`)]);
      return `list_transform(map_entries(${value}), lambda ${item}: ${entry})`;
    }
    case Id.STRUCT: {
      const entries = type.entryTypes.map((entry, index) => inner(entry, `struct_extract_at(${value}, ${index + 1})`));
      return unlessNull(value, entries.length > 0 ? fields(entries) : 'true');
    }
    case Id.UNION: {
      const members = type.memberTypes.map((member, index) =>
        inner(member, `union_extract(${value}, ${quoteText(type.memberTags[index] ?? '')})`),
      );
      return fields([...members, `CAST(union_tag(${value}) AS VARCHAR)`]);
    }
    default:
      return `CAST(${value} AS VARCHAR)`;
  }
}

function decode(type: DuckDBType, stored: string, depth: number): string {
  if (isKeptByParquet(type, depth)) return stored;
  const item = `item${depth}`;
  const inner = (innerType: DuckDBType, sql: string): string => decode(innerType, sql, depth + 1);
  const cast = (sql: string): string => `CAST(${sql} AS ${type.toString()})`;
  switch (type.typeId) {
    case Id.HUGEINT:
    case Id.UHUGEINT:
      return `coalesce(${cast(field(stored, 0))}, ${cast(field(stored, 1))})`;
    case Id.INTERVAL: {
      const [months, days] = [0, 1].map((index) => `CAST(${field(stored, index)} AS INTEGER)`);
      return `(to_months(${months}) + to_days(${days}) + to_microseconds(${field(stored, 2)}))`;
    }
    case Id.VARIANT:
      return `variant_bytes_to_variant(${stored})`;
    case Id.GEOMETRY:
      return cast(`st_geomfromwkb(${stored})`);
    case Id.SQLNULL:
      return 'NULL';
    case Id.LIST:
    case Id.ARRAY:
      return cast(`list_transform(${stored}, lambda ${item}: ${inner(type.valueType, item)})`);
    case Id.MAP: {
      const entry = `row(${inner(type.keyType, field(item, 0))}, ${inner(type.valueType, field(item, 1))})`;
      return cast(`map_from_entries(list_transform(${stored}, lambda ${item}: ${entry}))`);
    }
    case Id.STRUCT: {
      const entries = type.entryTypes.map((entry, index) => inner(entry, field(stored, index)));
      return unlessNull(stored, cast(entries.length > 0 ? `row(${entries.join(', ')})` : 'struct_pack()'));
    }
    case Id.UNION: {
      const cases = type.memberTypes.map((member, index) => {
        const tag = type.memberTags[index] ?? '';
        return `WHEN ${quoteText(tag)} THEN ${cast(`union_value(${quoteName(tag)} := ${inner(member, field(stored, index))})`)}`;
      });
      return `CASE ${field(stored, cases.length)} ${cases.join(' ')} END`;
    }
    default:
      return cast(stored);
  }
}
