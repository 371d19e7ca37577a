import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type DuckDb, expectSameAnswer, openDuckDb } from '../../../support/duckdb.js';
import { filesUnder, startWarehouse, temporaryFolder, type Warehouse } from '../../../support/warehouse.js';

const lake = temporaryFolder();
let warehouse: Warehouse;
let duckDb: DuckDb;

beforeAll(async () => {
  [warehouse, duckDb] = await Promise.all([startWarehouse({ lake: lake.path }), openDuckDb()]);
  await both(`CREATE TABLE kept AS SELECT i::INT AS id, 'v' || i AS name FROM range(4) r(i)`);
});

afterAll(async () => {
  duckDb.close();
  await warehouse.stop().finally(lake.remove);
});

/** Runs a statement here and in plain DuckDB, which must count the same rows. */
async function both(sql: string) {
  const [[count] = []] = (await duckDb.answer(sql)).rows;
  const { job } = await warehouse.query(sql);
  expect(job.rowsAffected, sql).toBe(count === undefined ? null : Number(count));
}

async function expectSame(sql: string) {
  expectSameAnswer(await warehouse.query(sql), await duckDb.answer(sql));
}

test('a table goes through each kind of statement as it does in DuckDB', async () => {
  for (const sql of [
    'CREATE TABLE t (id INT NOT NULL, name TEXT, s STRUCT(x INT, y DOUBLE[]))',
    `INSERT INTO t VALUES (1, 1, {y: [1], x: 2}), ('2', 2.5, NULL), (2.6, DEFAULT, (3, []))`,
    `WITH n AS (SELECT 7 AS id) INSERT INTO t BY NAME SELECT 'n' AS NAME, id FROM n`,
    `UPDATE main.t SET (name, id) = (id, main.t.id + 10) WHERE name IS DISTINCT FROM '1'`,
    `UPDATE t x SET name = k.name FROM kept k, range(2) WHERE k.id = x.id % 10`,
    'DELETE FROM t USING kept WHERE kept.id < t.id AND t.id = 13',
    `MERGE INTO t USING (FROM kept UNION ALL SELECT 12, 'twelve') s ON t.id = s.id
       WHEN MATCHED AND s.id = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET name = t.name || s.name
       WHEN NOT MATCHED AND id = 0 THEN DO NOTHING WHEN NOT MATCHED THEN INSERT (name, id) VALUES (name, id)
       WHEN NOT MATCHED BY SOURCE THEN UPDATE SET id = -id`,
    'MERGE INTO t USING kept USING (id) WHEN MATCHED THEN UPDATE BY NAME WHEN NOT MATCHED THEN INSERT BY NAME',
    'TRUNCATE t',
  ]) {
    await both(sql);
    await expectSame('FROM t');
  }
});

test('parameters keep their places when the statement is rearranged', async () => {
  await warehouse.query('CREATE TABLE p AS SELECT ? AS a, ? AS b', {}, [1, 'one']);
  await warehouse.query('UPDATE p SET b = ?, a = ? WHERE a = ?', {}, ['two', 2, 1]);
  await warehouse.query('INSERT INTO p (b, a) VALUES ($text, $n)', {}, { n: 3, TEXT: "it's" });
  expect((await warehouse.query('FROM p ORDER BY a')).rows).toEqual([
    [2, 'two'],
    [3, "it's"],
  ]);
});

test('types that Iceberg lacks are widened where that loses nothing', async () => {
  await warehouse.query(`CREATE TABLE w (n) AS SELECT 1::TINYINT, sum(2) AS s, [1, 2]::INT[2] AS a, NULL AS z`);
  const { columns, rows } = await warehouse.query('FROM w');
  expect(columns.map(({ name, type }) => `${name} ${type}`).join()).toBe(
    'n INTEGER,s DECIMAL(38,0),a INTEGER[],z INTEGER',
  );
  expect(rows).toEqual([[1, '2', [1, 2], null]]);
});

test('properties can be read back, and one that makes no sense is refused', async () => {
  await warehouse.query("CREATE TABLE props (a INT) WITH ('owner' = 'ann')");
  for (const pair of ["'nunatak.zorder.atuo' = 'true'", "'write.parquet.compression-codec' = 'banana'"])
    await expect(warehouse.query(`ALTER TABLE props SET (${pair})`)).rejects.toThrow('The table property');
  expect((await warehouse.query(`FROM "props$properties" WHERE key NOT LIKE 'nunatak.%'`)).rows).toEqual([
    ['owner', 'ann'],
    ['write.parquet.compression-codec', 'zstd'],
  ]);
});

test('repeated rows are deleted by their places, and tables of one name are told to take aliases', async () => {
  await warehouse.query('CREATE TABLE twice AS SELECT i % 2 AS id FROM range(5) r(i)');
  const first = 'SELECT min(("$file", "$position")) FROM "twice$rows" GROUP BY id';
  await warehouse.query(`DELETE FROM twice WHERE ("$file", "$position") NOT IN (${first})`);
  expect((await warehouse.query('FROM twice ORDER BY id')).rows).toEqual([['0'], ['1']]);
  await warehouse.query('CREATE SCHEMA staging');
  await warehouse.query('CREATE TABLE staging.twice AS FROM twice');
  const sql = 'DELETE FROM main.twice USING staging.twice WHERE main.twice.id = staging.twice.id';
  await expect(warehouse.query(sql)).rejects.toThrow('give each an alias');
});

test('a view keeps the meaning of its names wherever it is read', async () => {
  await both('CREATE SCHEMA other');
  await both('CREATE VIEW v(n) AS SELECT id, name FROM kept WHERE id > 0');
  await both('CREATE VIEW other.outer_view AS SELECT v.n + 1 AS m FROM main.v');
  await expectSame('FROM other.outer_view o JOIN v ON o.m = v.n');
  await expectSame('TABLE v');
  const { rows } = await warehouse.query('WITH kept AS (SELECT 9 AS id) SELECT max(n) FROM main.v', {
    schema: 'other',
  });
  expect(rows).toEqual([[3]]);
  expect((await warehouse.query('DESCRIBE v')).rows.map(([name]) => name)).toEqual(['n', 'name']);
  await expect(warehouse.query('CREATE OR REPLACE VIEW v AS FROM other.outer_view')).rejects.toThrow('read itself');
});

test('a repeated request takes effect once, and EXPLAIN not at all', async () => {
  await warehouse.query('CREATE TABLE once (a INT)');
  const submit = () => warehouse.jobs.submit({ sql: 'INSERT INTO once VALUES (1)' }, { idempotencyKey: 'key' });
  const [first, second] = await Promise.all([submit(), submit()]);
  expect(second.id).toBe(first.id);
  await warehouse.jobs.get(first.id, 60);
  expect((await warehouse.query('EXPLAIN DELETE FROM once')).rows.length).toBeGreaterThan(0);
  expect((await warehouse.query('FROM once')).rows).toEqual([[1]]);
});

test('updates of one row at the same time all count', async () => {
  await warehouse.query('CREATE TABLE counter AS SELECT 0 AS n');
  await Promise.all([1, 2, 3].map(() => warehouse.query('UPDATE counter SET n = n + 1')));
  expect((await warehouse.query('FROM counter')).rows).toEqual([[3]]);
});

describe('a statement that fails leaves the lake as it was', () => {
  test.each([
    [`INSERT INTO kept VALUES ('x', 'y')`, 'INVALID_QUERY', `Could not convert string 'x'`],
    ['INSERT INTO kept SELECT 1', 'INVALID_QUERY', 'has 2 columns, and 1 value was given'],
    ['UPDATE kept SET nam = 1', 'INVALID_QUERY', 'Did you mean'],
    ['UPDATE kept\nSET id = missing', 'INVALID_QUERY', 'Line 2, column 10'],
    ['UPDATE kept SET id = unnest([1, 2])', 'INVALID_QUERY', 'only in a subquery'],
    ['UPDATE kept SET name = kept::TEXT', 'UNSUPPORTED', 'whole row'],
    ['MERGE INTO kept USING range(2) ON id = 1 WHEN MATCHED THEN DELETE', 'INVALID_QUERY', 'cannot change a row twice'],
    [`MERGE INTO kept USING range(1) ON id = 1 WHEN MATCHED THEN ERROR 'at ' || id`, 'INVALID_QUERY', 'at 1'],
    ['CREATE TABLE bad (a INT, b INTERVAL[])', 'UNSUPPORTED', 'The column b holds the type INTERVAL'],
    ['CREATE TABLE bad AS SELECT (1, 2) AS pair', 'UNSUPPORTED', 'Name its fields'],
    [`INSERT INTO kept FROM read_csv('x.csv')`, 'FORBIDDEN', 'read_csv'],
  ])('%s', async (sql, code, message) => {
    const before = filesUnder(lake.path);
    await expect(warehouse.query(sql)).rejects.toMatchObject({ code, message: expect.stringContaining(message) });
    expect(filesUnder(lake.path)).toEqual(before);
  });
});
