/** What a column of DuckDB's is to a client of PostgreSQL's. */
import type { DuckDBValue } from '@duckdb/node-api';
import type { Field } from '../wire/replies.js';
import { packArray, printArray } from './arrays.js';
import { arrayOf, type PgType, type TypeName, typeNamed } from './types.js';

export interface Column {
  readonly name: string;
  readonly type: PgType;
  /** The precision and scale of a `numeric`, or -1. */
  readonly modifier: number;
  /** SQL that makes a value fit for the type's codec. */
  readonly select: (value: string, timeZone: string) => string;
}

type Mapped = Omit<Column, 'name'>;

/** Each holds every value of the types before it. Whatever else there is, is nested, and goes as JSON. */
const MAPPING: readonly (readonly [RegExp, TypeName])[] = [
  [/^BOOLEAN$/, 'bool'],
  [/^(U?TINYINT|SMALLINT)$/, 'int2'],
  [/^(USMALLINT|INTEGER)$/, 'int4'],
  [/^(UINTEGER|BIGINT)$/, 'int8'],
  [/^(UBIGINT|U?HUGEINT|BIGNUM|DECIMAL\([\d, ]+\))$/, 'numeric'],
  [/^FLOAT$/, 'float4'],
  [/^DOUBLE$/, 'float8'],
  [/^(VARCHAR( COLLATE [\w."]+)?|"?NULL"?|ENUM\([^]*\)|GEOMETRY(\([^]*\))?)$/, 'text'],
  [/^BLOB$/, 'bytea'],
  [/^BIT$/, 'varbit'],
  [/^UUID$/, 'uuid'],
  [/^DATE$/, 'date'],
  [/^TIME(_NS)?$/, 'time'],
  [/^TIME WITH TIME ZONE$/, 'timetz'],
  [/^TIMESTAMP(_[MN]?S)?$/, 'timestamp'],
  [/^(TIMESTAMP WITH TIME ZONE|TIMESTAMPTZ(_NS)?)$/, 'timestamptz'],
  [/^INTERVAL$/, 'interval'],
];

const WHOLE_DIGITS: Readonly<Record<string, number>> = { UBIGINT: 20, HUGEINT: 39, UHUGEINT: 39 };
const JSON_COLUMN: Mapped = { type: typeNamed('json'), modifier: -1, select: (value) => `to_json(${value})` };

/** In the answers of `pg_catalog`, `hasOids` makes each UINTEGER an `oid`. */
export function columnOf(name: string, duckType: string, hasOids = false): Column {
  const [, inner] = /^(.*?) ?\[\d*\]$/s.exec(duckType) ?? [];
  // Lists of lists may be ragged, and an array may not.
  const scalar = scalarOf(inner === 'JSON' ? 'VARCHAR' : (inner ?? duckType), hasOids);
  const type = scalar && inner !== undefined ? arrayOf(scalar.type) : undefined;
  if (!scalar || !type) return { name, ...(scalar ?? JSON_COLUMN) };
  const select: Column['select'] = (list, zone) =>
    scalar.select('x', zone) === 'x' ? list : `list_transform(${list}, lambda x: ${scalar.select('x', zone)})`;
  return { name, type, modifier: scalar.modifier, select };
}

function scalarOf(duckType: string, hasOids: boolean): Mapped | undefined {
  const name = hasOids && duckType === 'UINTEGER' ? 'oid' : MAPPING.find(([pattern]) => pattern.test(duckType))?.[1];
  if (!name) return undefined;
  const [, precision = WHOLE_DIGITS[duckType], scale = 0] = /^DECIMAL\((\d+), ?(\d+)\)$/.exec(duckType) ?? [];
  const select: Column['select'] = (value, zone) => {
    if (duckType.startsWith('GEOMETRY')) return `CAST(${value} AS VARCHAR)`;
    if (name !== 'timestamptz' || zone === 'UTC') return value;
    // DuckDB's own text drops the seconds of an offset, and so names another instant.
    const offset = `coalesce(try(date_part('timezone', CAST(${value} AS TIMESTAMPTZ))), 0)`;
    return `CASE WHEN ${value} IS NOT NULL THEN {instant: ${value}, 'offset': ${offset}} END`;
  };
  const modifier = precision === undefined ? -1 : ((Number(precision) << 16) | Number(scale)) + 4;
  return { type: typeNamed(name), modifier, select };
}

export function encoderOf({ type: { codec, element } }: Column, isBinary: boolean): (value: DuckDBValue) => Field {
  return (value) => {
    if (value === null) return null;
    if (element) return isBinary ? packArray(codec, element.oid, value) : printArray(codec, value);
    return isBinary ? codec.pack(value) : codec.print(value);
  };
}
