import type { Random } from '../../differential/random.js';
import { literal } from '../../support/duckdb.js';
import { type Columns, quoted, sqlType } from '../../support/iceberg/schema.js';

export interface Column {
  type: string;
  /** As text that DuckDB casts to the type. */
  values: string[];
}

const words = (text: string) => text.trim().split(/\s+/);
const LONG = 'sixteen-letters-';

const TIMES = [
  ...['1900-03-01 12:00:00', '1968-12-31 23:59:59.999999', '1969-01-01 00:00:00', '1969-11-30 23:30:00'],
  ...['1969-12-31 00:00:00', '1969-12-31 22:59:59.999999', '1969-12-31 23:00:00', '1969-12-31 23:59:59.999999'],
  ...['1970-01-01 00:00:00', '1970-01-01 00:00:00.000001', '1970-01-01 01:00:00', '2023-12-31 23:59:59.5'],
  ...['2024-01-01 00:00:00', '2024-02-29 18:30:00', '2024-03-01 00:00:00', '2024-03-10 10:00:00'],
  ...['2024-11-03 08:30:00', '2024-11-03 09:30:00', '2200-06-15 06:00:00'],
];
const FLOATS = words('-inf -1e30 -2.5 -0.1 -0.0 0.0 1e-30 0.1 1 2.5 16777216 1e30 inf nan');

/** Values at and beside the edges of partitions, signs, byte lengths and truncated bounds. */
const PLAIN_COLUMNS: Record<string, Column> = {
  i: { type: 'int', values: words('-2147483640 -129 -11 -10 -9 -1 0 1 9 10 11 127 128 256 65536 2147483647') },
  l: {
    type: 'long',
    values: words(`-9223372036854775000 -9007199254740993 -4294967296 -1001 -1000 -1 0 1 999 1000 2147483648
      9007199254740992 9007199254740993 9223372036854775807`),
  },
  d: {
    type: 'decimal(9, 2)',
    values: words('-99999.99 -1.29 -1.28 -0.51 -0.50 -0.01 0 0.01 0.49 0.50 1.27 1.28 99999.99'),
  },
  wide: {
    type: 'decimal(38, 10)',
    values: words('-1e20 -922337203.6854775809 -1 -1e-10 0 1e-10 0.5 1 922337203.6854775808 1e20'),
  },
  f: { type: 'float', values: FLOATS },
  x: { type: 'double', values: [...FLOATS, '16777217', '0.30000000000000004'] },
  b: { type: 'boolean', values: ['false', 'true'] },
  s: {
    type: 'string',
    values: [
      ...[
        '',
        ' ',
        '10',
        '9',
        'A',
        'a',
        'a%',
        'a_c',
        'ab',
        'abc',
        'abd',
        'b',
        "it's",
        'null',
        'é',
        'éa',
        '日本',
        '日本語',
      ],
      // JavaScript orders the first two the other way round.
      ...['\uff5e', '😀', '😀😀a', 'a😀b', '\u{10ffff}'.repeat(17)],
      ...[LONG, `${LONG}a`, `${LONG}z`, 'sixteen-letters.', `${'é'.repeat(20)}a`, `${'é'.repeat(20)}b`],
    ],
  },
  bytes: {
    type: 'binary',
    values: [
      '',
      '\\x00',
      '\\x00\\x01',
      'a',
      'abc',
      '\\x7F',
      '\\x80',
      '\\xC3\\x28',
      '\\xFF',
      '\\xFF'.repeat(18),
      `${LONG}z`,
    ],
  },
  u: {
    type: 'uuid',
    values: ['00000000', '0000000f', '7fffffff', '80000000', 'f79c3e09', 'ffffffff'].flatMap((start) => [
      `${start}-0000-4000-0000-000000000001`,
      `${start}-0000-4000-a479-3f349cb785e7`,
    ]),
  },
  dt: { type: 'date', values: [...new Set(['0001-01-01', ...TIMES.map((time) => time.slice(0, 10)), '9999-12-31'])] },
  t: { type: 'time', values: words('00:00:00 00:00:00.000001 01:00:00 12:00:00 22:31:08 23:59:59.999999') },
  ts: { type: 'timestamp', values: TIMES },
  tz: { type: 'timestamptz', values: TIMES.map((time) => `${time}+00`) },
};

/** A name with a dot is a field of the struct `nested`. */
export const COLUMNS: Record<string, Column> = {
  ...PLAIN_COLUMNS,
  ...Object.fromEntries(['i', 's', 'x', 'tz'].map((name) => [`nested.${name}`, PLAIN_COLUMNS[name]!])),
};

/** With the type that only format version 3 has. */
export const VERSION_3_COLUMNS: Record<string, Column> = {
  ...COLUMNS,
  ns: {
    type: 'timestamp_ns',
    values: [...TIMES, '1969-12-31 23:59:59.999999999', '1970-01-01 00:00:00.000000001', '2024-01-01 00:00:00.0000005'],
  },
};

export const constant = ({ type }: Column, text: string | null) =>
  `${text === null ? 'NULL' : literal(text)}::${sqlType(type)}`;

const fieldOf = (name: string) => name.split('.')[1];

/** The columns of `randomRows`, for a `TableWriter`. */
export function shapeOf(columns: Record<string, Column>): Columns {
  const shape: Columns = { id: 'long' };
  const struct: Columns = {};
  for (const [name, { type }] of Object.entries(columns))
    (fieldOf(name) ? struct : shape)[fieldOf(name) ?? name] = type;
  return Object.keys(struct).length > 0 ? { ...shape, nested: { struct } } : shape;
}

/** A query of `id` and the columns. Each run of four rows has values that are close, so that small files have tight bounds. */
export function randomRows(random: Random, columns: Record<string, Column>, count: number) {
  const cells = Object.values(columns).map((column) => {
    let near = 0;
    return Array.from({ length: count }, (_, row) => {
      if (row % 4 === 0) near = random.integer(0, column.values.length - 1);
      const value = column.values[(near + random.integer(0, 2)) % column.values.length]!;
      return constant(column, random.chance(0.12) ? null : value);
    });
  });
  const rows = Array.from({ length: count }, (_, row) => `(${row}::BIGINT, ${cells.map((values) => values[row])})`);
  const names = Object.keys(columns);
  const fields = names.filter(fieldOf).map((name) => `${fieldOf(name)}: ${quoted(name)}`);
  const nested = fields.length > 0 ? [`if(id % 7 = 0, NULL, {${fields}}) AS nested`] : [];
  const list = ['id', ...names.filter((name) => !fieldOf(name)), ...nested];
  return `SELECT ${list} FROM (VALUES ${rows}) rows(id, ${names.map(quoted)})`;
}
