/** PostgreSQL's types, as far as results have them or drivers send them. */
import { present } from '../../../../lib/basics/collections.js';
import type { Codec } from './codec.js';
import { floatCodec, integerCodec, NUMERIC } from './numbers.js';
import { BITS, BOOLEAN, BYTES, JSON_TEXT, JSONB, TEXT, UUID } from './strings.js';
import { DATE, INTERVAL, TIME, TIME_WITH_ZONE, timestampCodec } from './times.js';

export interface PgType {
  readonly oid: number;
  /** As in `pg_type`. */
  readonly name: string;
  /** As `format_type` gives it. */
  readonly title: string;
  /** -1 if it varies. */
  readonly length: number;
  readonly category: string;
  /** For an array, this and `codec` are its elements'. */
  readonly duckType: string;
  readonly codec: Codec;
  readonly element?: PgType;
}

type Row = readonly [
  oid: number,
  arrayOid: number,
  length: number,
  category: string,
  duckType: string,
  codec: Codec,
  title?: string,
];

const SCALARS = {
  bool: [16, 1000, 1, 'B', 'BOOLEAN', BOOLEAN, 'boolean'],
  bytea: [17, 1001, -1, 'U', 'BLOB', BYTES],
  char: [18, 1002, 1, 'Z', 'VARCHAR', TEXT, '"char"'],
  name: [19, 1003, 64, 'S', 'VARCHAR', TEXT],
  int8: [20, 1016, 8, 'N', 'BIGINT', integerCodec(8), 'bigint'],
  int2: [21, 1005, 2, 'N', 'SMALLINT', integerCodec(2), 'smallint'],
  int4: [23, 1007, 4, 'N', 'INTEGER', integerCodec(4), 'integer'],
  text: [25, 1009, -1, 'S', 'VARCHAR', TEXT],
  oid: [26, 1028, 4, 'N', 'UINTEGER', integerCodec(4, false)],
  json: [114, 199, -1, 'U', 'JSON', JSON_TEXT],
  float4: [700, 1021, 4, 'N', 'FLOAT', floatCodec(4), 'real'],
  float8: [701, 1022, 8, 'N', 'DOUBLE', floatCodec(8), 'double precision'],
  bpchar: [1042, 1014, -1, 'S', 'VARCHAR', TEXT, 'character'],
  varchar: [1043, 1015, -1, 'S', 'VARCHAR', TEXT, 'character varying'],
  date: [1082, 1182, 4, 'D', 'DATE', DATE],
  time: [1083, 1183, 8, 'D', 'TIME', TIME, 'time without time zone'],
  timestamp: [1114, 1115, 8, 'D', 'TIMESTAMP', timestampCodec(false), 'timestamp without time zone'],
  timestamptz: [1184, 1185, 8, 'D', 'TIMESTAMPTZ', timestampCodec(true), 'timestamp with time zone'],
  interval: [1186, 1187, 16, 'T', 'INTERVAL', INTERVAL],
  timetz: [1266, 1270, 12, 'D', 'TIMETZ', TIME_WITH_ZONE, 'time with time zone'],
  varbit: [1562, 1563, -1, 'V', 'BIT', BITS, 'bit varying'],
  numeric: [1700, 1231, -1, 'N', 'DECIMAL', NUMERIC],
  uuid: [2950, 2951, 16, 'U', 'UUID', UUID],
  jsonb: [3802, 3807, -1, 'U', 'JSON', JSONB],
} as const satisfies Record<string, Row>;

export type TypeName = keyof typeof SCALARS;

export const TYPES: readonly PgType[] = Object.entries<Row>(SCALARS).flatMap(([name, row]) => {
  const [oid, arrayOid, length, category, duckType, codec, title = name] = row;
  const element = { oid, name, title, length, category, duckType, codec };
  return [
    element,
    { ...element, oid: arrayOid, name: `_${name}`, title: `${title}[]`, length: -1, category: 'A', element },
  ];
});

const BY_OID = new Map(TYPES.map((type) => [type.oid, type]));

export function typeOfOid(oid: number): PgType | undefined {
  return BY_OID.get(oid);
}

export function typeNamed(name: TypeName): PgType {
  return present(BY_OID.get(SCALARS[name][0]), 'a type');
}

export function arrayOf({ name, element }: PgType): PgType | undefined {
  return element ? undefined : BY_OID.get(SCALARS[name as TypeName][1]);
}
