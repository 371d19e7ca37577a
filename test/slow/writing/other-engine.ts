/** What another engine must make of the tables that we write. Plain DuckDB runs the same statements, for the right rows. */
import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type DuckDb, expectSameAnswer, literal, openDuckDb } from '../../support/duckdb.js';
import { PLAN_SHAPES, startWarehouse, temporaryFolder, type Warehouse } from '../../support/warehouse.js';

export interface Filter {
  column: string;
  type: string;
  operator: '=' | '<' | '>=' | 'IS NULL';
  /** As DuckDB prints it, and in hexadecimal for a BLOB. */
  value: string;
}

export interface OtherEngine {
  /** Makes it read the table of this metadata file from now on. */
  open(metadataFile: string): Promise<void>;
  /** Stores the table's rows as Parquet, and gives the files' pattern. */
  copy(): Promise<string>;
  /** For each filter, the ids of the rows that pass it. */
  ids(filters: Filter[]): Promise<number[][]>;
  /** Partition terms that it filters wrongly in tables that follow the specification. */
  lacks?: string[];
  /** Whether it reads a list of structs that is NULL as an empty one, whoever wrote it. */
  emptiesNullLists?: boolean;
}

const LONG = 'sixteen letters and ';
const LAST = 'chr(1114111)';

/** By column: its type, and four values. */
const COLUMNS: Record<string, [string, ...string[]]> = {
  flag: ['BOOLEAN', 'false', 'false', 'true', 'true'],
  small: ['INTEGER', '-2147483000', '-1', '0', '2147483647'],
  large: ['BIGINT', '-9007199254740993', '-1', '34', '9223372036854775807'],
  single: ['FLOAT', '-2.5', '0.125', '1', '1e30'],
  real_number: ['DOUBLE', '-1e300', '0.1', '0.5', '4e-300'],
  price: ['DECIMAL(9,2)', '-1234567.89', '-1.28', '1.28', '14.20'],
  middle: ['DECIMAL(18,3)', '-123456789012345.678', '-0.001', '0', '32.768'],
  wide: ['DECIMAL(38,10)', '-12345678901234567890.0123456789', '-0.0000000128', '1', '99999999999999999999999999'],
  odd_width: ['DECIMAL(22,2)', '-12345678901234567890.01', '-1.29', '2.55', '7'],
  birthday: ['DATE', "'1582-10-05'", "'1969-12-31'", "'1970-01-01'", "'2024-02-29'"],
  clock: ['TIME', "'00:00:00'", "'00:00:00.000001'", "'22:31:08'", "'23:59:59.999999'"],
  wall: ['TIMESTAMP', "'1900-01-01'", "'1969-12-31 23:59:59.999999'", "'1970-01-01'", "'2200-01-01 01:00:00.000001'"],
  instant: [
    'TIMESTAMPTZ',
    ...[
      "'1960-01-01 00:00:00+00'",
      "'1970-01-01 00:30:00+01'",
      "'2024-03-10 02:30:00.000001+05:30'",
      "'2024-12-31 23:00:00-02'",
    ],
  ],
  words: ['VARCHAR', "''", "'é😀 /=%''..'", `'${LONG}more'`, `repeat(${LAST}, 20)`],
  token: [
    'UUID',
    ...['00000000', '7fffffff', '80000000', 'f79c3e09'].map((start) => `'${start}-677c-4bbd-a479-3f349cb785e7'`),
  ],
  bytes: ['BLOB', "unhex('00')", "unhex('00ff80')", `encode('${LONG}more')`, "unhex(repeat('ff', 20))"],
};
const NAMES = Object.keys(COLUMNS);
const TYPED = `(id INTEGER NOT NULL, ${NAMES.map((name) => `${name} ${COLUMNS[name]![0]}`)})`;
const row = (id: number) => `(${id}, ${NAMES.map((name) => COLUMNS[name]![id] ?? 'NULL')})`;

const TRANSFORMS = {
  '#': NAMES,
  'bucket(3, #)': NAMES.filter((name) => !/BOOLEAN|FLOAT|DOUBLE/.test(COLUMNS[name]![0])),
  'truncate(3, #)': ['small', 'large', 'price', 'middle', 'wide', 'odd_width', 'words', 'bytes'],
  'year(#)': ['birthday', 'wall', 'instant'],
  'month(#)': ['birthday', 'wall', 'instant'],
  'day(#)': ['birthday', 'wall', 'instant'],
  'hour(#)': ['wall', 'instant'],
};

const allOrders = (first: number, end: number) => `SELECT
    i::INTEGER AS id, ['north', 'south', 'a/b=c é', NULL][1 + abs(i) % 4] AS region,
    TIMESTAMP '1970-01-01' + i * INTERVAL 37 MINUTE AS placed, (i * 1.25)::DECIMAL(9,2) AS amount,
    if(i = 7, 'nan', i / 4)::FLOAT AS weight, {city: 'c' || i % 3, zip: i::INTEGER} AS address,
    if(i % 5 > 0, [{n: i, tags: MAP {'k': [DATE '1960-01-01', NULL]}}, NULL], NULL) AS items
  FROM range(${first}, ${end}) r(i)`;

/** Of a pair, plain DuckDB runs the second. */
const changes = (partitioning: string, orders: typeof allOrders): (string | [string, string?])[] => [
  [
    `CREATE OR REPLACE TABLE # ${partitioning} AS ${orders(-50, 50)}`,
    `CREATE OR REPLACE TABLE # AS ${orders(-50, 50)}`,
  ],
  `INSERT INTO # ${orders(50, 60)}`,
  'DELETE FROM # WHERE id % 7 = 1',
  "UPDATE # SET amount = -amount, region = 'moved' WHERE id % 5 = 1",
  `MERGE INTO # t USING (${orders(30, 70)}) s ON t.id = s.id WHEN MATCHED AND s.id % 2 = 0 THEN DELETE
    WHEN MATCHED THEN UPDATE SET weight = 0 WHEN NOT MATCHED THEN INSERT BY NAME`,
  "DELETE FROM # WHERE region = 'south'",
  'ALTER TABLE # ADD COLUMN extra BIGINT',
  'ALTER TABLE # RENAME COLUMN region TO area',
  'ALTER TABLE # ALTER COLUMN weight TYPE DOUBLE',
  'ALTER TABLE # ALTER COLUMN amount TYPE DECIMAL(20,2)',
  'ALTER TABLE # DROP COLUMN address.zip',
  'ALTER TABLE # ADD COLUMN address.zip VARCHAR',
  'ALTER TABLE # DROP COLUMN items',
  ["ALTER TABLE # SET ('owner' = 'sales')"],
  ['ALTER TABLE # SET PARTITIONED BY (month(placed), truncate(10, id))'],
  "UPDATE # SET extra = id, address = {city: 'new', zip: 'z'} WHERE id % 4 = 0",
  ['OPTIMIZE #'],
  'DELETE FROM # WHERE id BETWEEN -3 AND 3',
  ['OPTIMIZE # ZORDER BY (amount, area)'],
  ['VACUUM # RETAIN 0 DAYS'],
  ['DROP TABLE #; UNDROP TABLE #'],
  [
    'CREATE OR REPLACE TABLE # PARTITIONED BY (year(placed)) AS SELECT placed, area, id, amount FROM #',
    'CREATE OR REPLACE TABLE # AS SELECT placed, area, id, amount FROM #',
  ],
  'CREATE OR REPLACE TABLE # AS SELECT area AS id, id AS area, placed::DATE AS placed FROM #',
  'TRUNCATE #',
];

export function readsWhatWeWrite(engine: OtherEngine) {
  const lake = temporaryFolder();
  let [warehouse, duckDb]: [Warehouse, DuckDb] = [undefined!, undefined!];
  let tables = 0;

  beforeAll(async () => {
    [warehouse, duckDb] = await Promise.all([startWarehouse({ lake: lake.path }), openDuckDb()]);
  });
  afterAll(async () => {
    duckDb.close();
    await warehouse.stop().finally(lake.remove);
  });

  async function run(change: string | [string, string?], table: string, settings = {}) {
    const [ours, plain] = typeof change === 'string' ? [change, change] : change;
    for (const sql of ours.split('; ')) await warehouse.query(sql.replaceAll('#', table), settings);
    if (plain) await duckDb.answer(plain.replaceAll('#', table));
  }

  async function expectSameRows(table: string, after: string) {
    const metadata = join(lake.path, table, 'metadata');
    const version = readFileSync(join(metadata, 'version-hint.text'), 'utf8').trim();
    try {
      await engine.open(join(metadata, `v${version}.metadata.json`));
      const right = await duckDb.answer(`FROM ${table}`);
      expectSameAnswer(await warehouse.query(`FROM ${table}`), right);
      if (right.rows.length === 0) return expect(await engine.ids([filterOf('area', '>=', '-1000')])).toEqual([[]]);
      expectSameAnswer(await duckDb.answer(`FROM read_parquet(${literal(await engine.copy())})`), right);
    } catch (error) {
      throw Object.assign(error as Error, { message: `After ${after}: ${(error as Error).message}` });
    }
  }

  const filterOf = (column: string, operator: Filter['operator'], value: string): Filter => ({
    ...{ column, operator, value },
    type: COLUMNS[column]?.[0] ?? 'INTEGER',
  });

  async function expectSameIds(table: string, column: string) {
    const isBlob = COLUMNS[column]![0] === 'BLOB';
    const shown = isBlob ? `hex(${column})` : `${column}::VARCHAR`;
    const { rows } = await duckDb.answer(`SELECT DISTINCT ${shown} FROM ${table} WHERE ${column} IS NOT NULL`);
    const filters = [
      filterOf(column, 'IS NULL', ''),
      ...rows.flatMap(([value]) => (['=', '<', '>='] as const).map((it) => filterOf(column, it, value as string))),
    ];
    const found = await engine.ids(filters);
    for (const [at, { operator, value, type }] of filters.entries()) {
      const operand = operator === 'IS NULL' ? '' : isBlob ? `unhex('${value}')` : `${literal(value)}::${type}`;
      const filter = `${column} ${operator} ${operand}`;
      const sql = `SELECT id FROM ${table} WHERE ${filter} ORDER BY id`;
      const ids = (await duckDb.answer(sql)).rows.flat();
      expect.soft({ filter, theirs: found[at]!.sort(), ours: (await warehouse.query(sql)).rows.flat() }).toEqual({
        ...{ filter, theirs: ids, ours: ids },
      });
    }
  }

  async function makeTyped(terms: string[]) {
    const table = `t${tables++}`;
    const partitioning = terms.length > 0 ? `PARTITIONED BY (${terms})` : '';
    await run([`CREATE TABLE # ${TYPED} ${partitioning}`, `CREATE TABLE # ${TYPED}`], table);
    for (const ids of [[1], [2, 3], [4], [5]]) await run(`INSERT INTO # VALUES ${ids.map(row)}`, table);
    await expectSameRows(table, 'INSERT');
    return table;
  }

  test('finds each value of each type by our statistics, and skips the other files', async () => {
    const table = await makeTyped([]);
    for (const column of NAMES) await expectSameIds(table, column);

    const [[file]] = (await warehouse.query(`SELECT "$file" FROM "${table}$rows" WHERE id = 2`)).rows as [[string]];
    const path = file.replace('file://', '');
    renameSync(path, `${path}.away`);
    const elsewhere = [
      filterOf('large', '<', '-1'),
      filterOf('birthday', '=', '1582-10-05'),
      filterOf('words', '=', ''),
    ];
    expect(await engine.ids(elsewhere)).toEqual([[1], [1], [1]]);
    await expect(engine.ids([filterOf('large', '=', '-1')])).rejects.toThrow();
  });

  test.each(Object.entries(TRANSFORMS))('finds each value in a table that is partitioned by %s', async (term, all) => {
    const columns = all.filter((column) => !engine.lacks?.includes(term.replace('#', column)));
    const table = await makeTyped(columns.map((column) => term.replace('#', column)));
    for (const column of columns) await expectSameIds(table, column);
    await run('UPDATE # SET id = id + 10 WHERE id IN (2, 5)', table);
    await expectSameRows(table, 'UPDATE');
  });

  test.each([
    ['one task', '', PLAN_SHAPES.oneTask],
    ['many tasks', 'PARTITIONED BY (region, day(placed), bucket(2, id))', PLAN_SHAPES.partitioned],
  ])('reads the same rows after each kind of statement, written by %s', async (_, partitioning, settings) => {
    const table = `t${tables++}`;
    const withoutNullLists = (first: number, end: number) =>
      `SELECT * REPLACE (coalesce(items, []) AS items) FROM (${allOrders(first, end)})`;
    for (const change of changes(partitioning, engine.emptiesNullLists ? withoutNullLists : allOrders)) {
      await run(change, table, settings);
      await expectSameRows(table, `${change}`);
    }
  });

  test('applies our deletes by their place in a file of many row groups', async () => {
    await run('CREATE TABLE # AS SELECT i::INTEGER AS id FROM range(300000) r(i)', 'long_file');
    await run('DELETE FROM # WHERE id % 1000 > 0 OR id BETWEEN 100000 AND 150000', 'long_file');
    await expectSameRows('long_file', 'DELETE');
  });
}
