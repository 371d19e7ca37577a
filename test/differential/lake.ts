import { join } from 'node:path';
import type { DuckDb } from '../support/duckdb.js';
import type { Random } from './random.js';
import type { Kind, Value } from './relation.js';

export interface Table {
  readonly name: string;
  readonly columns: readonly Value[];
  readonly rows: number;
}

export const WORDS = [
  '',
  'a',
  'A',
  'ab',
  'Ab',
  'AB',
  'b',
  'é',
  "it''s",
  'a rather long string',
  'A rather long string',
  'z',
];
export const DOUBLES = ['0.0', '-0.0', 'nan', 'inf', '-inf', '0.25', '1', '2', '-1.5', '3', '7', '1024.75'];

const oneOf = (items: readonly string[], draw: string) =>
  `[${items.map((item) => `'${item}'`).join(', ')}][1 + ${draw} % ${items.length}]`;

/** Each column's kind, and its value given SQL for a random number. */
const COLUMNS: Record<string, [Kind, (draw: string) => string]> = {
  tiny: ['integer', (draw) => `(${draw} % 7 - 2)::TINYINT`],
  skewed: ['integer', (draw) => `if(${draw} % 3 > 0, 1, ${draw} % 50)::INTEGER`],
  wide: ['integer', (draw) => `(${draw} % 200)::BIGINT`],
  unsigned: ['integer', (draw) => `(${draw} % 30)::USMALLINT`],
  big: ['huge', (draw) => `(9223372036854775807 - ${draw} % 20)::BIGINT`],
  price: ['decimal', (draw) => `((${draw} % 60 - 10) / 4)::DECIMAL(9, 2)`],
  exact: ['decimal', (draw) => `((${draw} % 40) / 2)::DECIMAL(24, 5)`],
  ratio: ['double', (draw) => `${oneOf(DOUBLES, draw)}::DOUBLE`],
  single: ['double', (draw) => `((${draw} % 24 - 4) / 4)::FLOAT`],
  word: ['text', (draw) => oneOf(WORDS, draw)],
  day: ['date', (draw) => `DATE '2024-02-20' + (${draw} % 20)::INTEGER`],
  moment: ['date', (draw) => `TIMESTAMP '2024-02-20' + to_hours(12 * (${draw} % 30))`],
  flag: ['boolean', (draw) => `${draw} % 3 = 0`],
  items: ['list', (draw) => `[${draw} % 3, nullif(${draw} % 2, 1), 5][1:${draw} % 4]::INTEGER[]`],
  pair: ['struct', (draw) => `{n: nullif(${draw} % 4, 3)::INTEGER, s: ['x', 'y', NULL][1 + ${draw} % 3]}`],
};

interface Layout {
  readonly name: string;
  readonly rows: number;
  readonly files: number;
  /** From the row's number `i`. A key that rises with it lets tasks take ranges. */
  readonly id: string;
  readonly hive?: boolean;
}

const ROW_GROUPS_IN_A_FILE = 3;

/** Writes tables of the same names and columns for every seed, with other sizes and values. */
export async function writeLake(duckdb: DuckDb, lake: string, random: Random): Promise<Table[]> {
  const layouts: Layout[] = [
    { name: 'orders', rows: random.integer(90, 150), files: 3, id: 'i::BIGINT' },
    { name: 'lines', rows: random.integer(200, 320), files: 2, id: '(i // 2 + 5)::BIGINT' },
    { name: 'events', rows: random.integer(80, 160), files: 4, id: 'nullif(i * 37 % 101, 3)::INTEGER', hive: true },
    { name: 'labels', rows: random.integer(6, 14), files: 1, id: 'i::SMALLINT' },
    { name: 'vacant', rows: 0, files: 1, id: 'i::BIGINT' },
  ];
  const tables = [];
  for (const layout of layouts) tables.push(await writeTable(duckdb, lake, layout, random));
  await duckdb.attachLake(lake);
  // Over Hive partitions, plain DuckDB ends some windows in an internal error, so it gets a copy of their rows.
  await duckdb.answer('CREATE TABLE copied AS FROM events; DROP VIEW events; ALTER TABLE copied RENAME TO events');
  return tables;
}

async function writeTable(duckdb: DuckDb, lake: string, { name, rows, files, id, hive }: Layout, random: Random) {
  const draw = () => `(hash(i, ${random.integer(0, 1e6)}) >> 8)::BIGINT`;
  const values = Object.entries(COLUMNS).map(
    ([column, [, make]]) =>
      `CASE WHEN ${draw()} % 100 >= ${random.pick([0, 0, 5, 20, 60])} THEN ${make(draw())} END AS ${column}`,
  );
  const edge = (group: number) => Math.round((rows * group) / (files * ROW_GROUPS_IN_A_FILE));
  for (let file = 0; file < files; file++) {
    // DuckDB ends a row group only between chunks, and each arm of a union is a chunk.
    const groups = Array.from({ length: ROW_GROUPS_IN_A_FILE }, (_, index) => {
      const group = file * ROW_GROUPS_IN_A_FILE + index;
      return `SELECT ${id} AS id, ${values.join(', ')} FROM range(${edge(group)}, ${edge(group + 1)}) numbers(i)`;
    });
    const folder = hive ? `shard=${file % 3}/zone=${['a', 'b', '__HIVE_DEFAULT_PARTITION__', 'a'][file]}` : '';
    await duckdb.write(join(lake, name, folder, `${file}.parquet`), groups.join(' UNION ALL '), 'ROW_GROUP_SIZE 1');
  }
  const columns: Value[] = [
    { sql: 'id', kind: 'integer' },
    ...Object.entries(COLUMNS).map(([sql, [kind]]) => ({ sql, kind })),
  ];
  if (hive) columns.push({ sql: 'shard', kind: 'integer' }, { sql: 'zone', kind: 'text' });
  return { name, columns, rows };
}
