/** Awkward statements that change rows, on every plan shape, against plain DuckDB. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type DuckDb, expectSameAnswer, openDuckDb } from '../../support/duckdb.js';
import { PLAN_SHAPES, startWarehouse, temporaryFolder, type Warehouse } from '../../support/warehouse.js';

const SET_UP = [
  `CREATE OR REPLACE TABLE t AS
     SELECT i::INT AS id, nullif(i % 4, 0)::INT AS k, 'v' || i AS "a ""b", [i::INT] AS l, MAP {'k': i} AS m FROM range(20) r(i)`,
  'INSERT INTO t (id, k) SELECT i, i % 3 FROM range(20, 40) r(i)',
  'DELETE FROM t WHERE id IN (3, 25)',
];
const SOURCE = 'CREATE OR REPLACE TABLE s AS SELECT (i * 3)::INT AS id, nullif(i % 5, 0)::INT AS k FROM range(20) r(i)';

const STATEMENTS = [
  'DELETE FROM t WHERE k NOT IN (SELECT k FROM s WHERE id BETWEEN 3 AND 6)',
  'DELETE FROM t WHERE EXISTS (FROM t u WHERE u.k = t.k AND u.id > t.id)',
  'DELETE FROM t USING s JOIN s z USING (k) WHERE t.k = s.k',
  'WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n * 2 FROM r WHERE n < 32) DELETE FROM t WHERE id IN (FROM r)',
  'UPDATE t SET id = k, k = id, "a ""b" = DEFAULT, l = list_transform(l, lambda x: x + id)',
  'UPDATE t SET k = (SELECT max(id) FROM s WHERE s.k = t.k) + (SELECT count(*) FROM t)',
  'UPDATE t SET k = s.k * 1.5 FROM s WHERE s.k = t.k',
  'INSERT INTO t FROM t ORDER BY id DESC LIMIT 3',
  'INSERT INTO t (id, k) PIVOT (SELECT k, 1 AS c, id FROM s) ON c USING max(id)',
  'INSERT INTO t (id, k) VALUES ((SELECT max(id) FROM s), 1.5), (NULL, DEFAULT)',
  'INSERT INTO t DEFAULT VALUES',
  `MERGE INTO t USING s ON t.id = s.id WHEN MATCHED AND s.k > t.k THEN UPDATE SET k = s.k WHEN MATCHED AND s.k IS NULL THEN DELETE
     WHEN NOT MATCHED AND k > 1 THEN INSERT (id, k) VALUES (id, k + 1)
     WHEN NOT MATCHED BY SOURCE AND k = 1 THEN DELETE`,
  'MERGE INTO t USING s ON t.k = s.k WHEN MATCHED AND s.id = 3 THEN DELETE',
  'MERGE INTO t USING s a JOIN s b ON a.id = b.id ON t.id = a.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (k) VALUES (b.k)',
  'MERGE INTO t USING (FROM t WHERE id > 30) u ON t.id = u.id + 5 WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *',
  `WITH c(id) AS (VALUES (1), (99)) MERGE INTO t USING c ON t.id < c.id AND t.id > c.id - 2
     WHEN MATCHED THEN INSERT (id) VALUES (-1) WHEN NOT MATCHED THEN DO NOTHING`,
];

const lake = temporaryFolder();
let warehouse: Warehouse;
let duckDb: DuckDb;

async function both(sql: string, settings = {}) {
  const [[count] = []] = (await duckDb.answer(sql)).rows;
  const { job } = await warehouse.query(sql, settings);
  // DuckDB gives no count when a PIVOT makes several statements of one.
  if (count !== undefined) expect(job.rowsAffected).toBe(Number(count));
}

beforeAll(async () => {
  [warehouse, duckDb] = await Promise.all([startWarehouse({ lake: lake.path }), openDuckDb()]);
  await both(SOURCE);
});

afterAll(async () => {
  duckDb.close();
  await warehouse.stop().finally(lake.remove);
});

describe.each(Object.entries(PLAN_SHAPES))('%s', (_, settings) => {
  test.each(STATEMENTS)('%s', async (sql) => {
    for (const each of SET_UP) await both(each);
    await both(sql, settings);
    expectSameAnswer(await warehouse.query('FROM t'), await duckDb.answer('FROM t'));
  });

  test('a MERGE sees one outcome of a source that is random', async () => {
    await warehouse.query('CREATE OR REPLACE TABLE r AS SELECT i AS id FROM range(0, 1000, 2) r(i)');
    const merge = `MERGE INTO r USING (SELECT 2 * i + (random() < 0.5)::INT AS id FROM range(500) r(i)) u USING (id)
      WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT`;
    expect((await warehouse.query(merge, settings)).job.rowsAffected).toBe(500);
  });
});

test('a long list of values, views over earlier versions, and the rest of the statements work together', async () => {
  const rows = async (sql: string, params?: number[]) => (await warehouse.query(sql, {}, params)).rows;
  await rows('CREATE TABLE many (a INT, b TEXT, c DECIMAL(9,2)) PARTITIONED BY (bucket(2, a))');
  await rows(`INSERT INTO many VALUES ${Array.from({ length: 5000 }, (_, i) => `(${i}, 'é${i}', -${i}.5)`).join()}`);
  const [[first] = []] = await rows('SELECT snapshot_id FROM "many$snapshots" ORDER BY committed_at DESC LIMIT 1');
  await rows(`CREATE VIEW early AS SELECT many.a FROM many AT (VERSION => ${first}) -- as it was`);
  await rows('ALTER TABLE many ADD d DATE, RENAME b TO e, ALTER a TYPE BIGINT');
  await rows(`UPDATE many SET d = '2026-01-01' WHERE a < 10`);
  await rows('DELETE FROM many WHERE a >= 100');
  expect(await rows('SELECT count(*), (SELECT count(d) FROM many) FROM early WHERE a >= ?', [1000])).toEqual([
    ['4000', '10'],
  ]);
  expect(await rows('SELECT count(DISTINCT ("$file", "$position")) FROM "many$rows"')).toEqual([['100']]);
  expect(await rows('SUMMARIZE early')).toHaveLength(1);
  expect((await rows('VACUUM many RETAIN 0 DAYS'))[0]?.[0]).not.toBe('0');
  await expect(rows('FROM early')).rejects.toThrow(/snapshot|version/);
  await rows('DROP TABLE many');
  await expect(rows('FROM early')).rejects.toThrow('Cannot read the view early');
  await rows('UNDROP TABLE many');
  await rows('DROP VIEW early');
  expect(await rows('SELECT count(*) FROM many')).toEqual([['100']]);
});
