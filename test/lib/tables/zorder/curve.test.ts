import { afterAll, expect, test } from 'vitest';
import { arrangedSql, readSample, sampleSql } from '../../../../lib/tables/zorder/curve-sql.js';
import { fitCurve } from '../../../../lib/tables/zorder/curve.js';
import { openDuckDb } from '../../../support/duckdb.js';

const duckDb = await openDuckDb();
afterAll(() => duckDb.close());

/** Makes the table `arranged`, whose columns are c0 and so on, `g` and `k`. */
async function arrange(values: string[], rows: number, groups: number) {
  const columns = values.map((_, at) => `c${at}`);
  const list = values.map((value, at) => `${value} AS c${at}`);
  await duckDb.answer(`CREATE OR REPLACE TABLE t AS SELECT ${list} FROM range(${rows}) r(i)`);
  const keys = (await duckDb.answer('FROM t LIMIT 0')).columns.map(({ name, type }) => ({ sql: name, type }));
  const curve = fitCurve(readSample((await duckDb.answer(sampleSql('t', keys, 1))).rows, keys.length), groups);
  await duckDb.answer(
    `CREATE OR REPLACE TABLE arranged AS FROM (${arrangedSql('t', columns, keys, curve)}) a(${columns}, g, k)`,
  );
  return curve;
}
const one = async (sql: string) => (await duckDb.answer(sql)).rows[0]!.map(Number);

test('three skewed columns each cut the rows into four, and the groups are even', async () => {
  const uniform = (seed: number) => `(md5_number_lower(i || '-${seed}') % 100000)`;
  await arrange(
    [`exp(${uniform(1)} / 1000)`, `'user-' || ${uniform(2)}`, `10000000000 // (1 + ${uniform(3)})`],
    12_800,
    64,
  );
  const [groups, least, most] = await one(
    'SELECT count(*), min(n), max(n) FROM (SELECT count(*) n FROM arranged GROUP BY g)',
  );
  expect(groups).toBe(64);
  expect(most! / least!).toBeLessThan(1.8);
  for (const column of ['c0', 'c1', 'c2']) {
    const value = `(SELECT quantile_disc(${column}, 0.4) FROM t)`;
    const bounds = `SELECT min(${column}) low, max(${column}) high FROM arranged GROUP BY g`;
    expect(await one(`SELECT count(*) FROM (${bounds}) WHERE ${value} BETWEEN low AND high`)).toEqual([16]);
  }
});

test.each([
  'i % 2 = 0',
  'CAST(i - 50 AS BIGINT) * 184467440737095516',
  'CAST(i / 7 AS DECIMAL(38, 20))',
  "CASE i WHEN 0 THEN 'nan'::FLOAT WHEN 1 THEN '-inf'::FLOAT ELSE CAST(i / 7 AS FLOAT) END",
  "DATE '0001-01-01' + CAST(i * 5000 - 100000 AS INTEGER)",
  "TIME '00:00:00' + to_microseconds(i * 777777777)",
  "TIMESTAMPTZ '1900-01-01' + to_microseconds(i * 77777777777777)",
  'CAST(md5(i::VARCHAR) AS UUID)',
  'unhex(repeat(md5(i::VARCHAR), 100))',
  "chr(CAST(i AS INTEGER)) || '''é' || repeat('x', 2000)",
  "{x: i % 10, y: 'a, ''b' || i}",
  '[i % 7, i]',
])('the groups of %s follow its order, with NULL last', async (value) => {
  await arrange([`CASE WHEN i < 96 THEN ${value} END`], 100, 2);
  const outOfOrder = 'a.g < b.g AND (a.c0 IS NULL OR a.c0 >= b.c0)';
  expect(await one(`SELECT count(*) FROM arranged a, arranged b WHERE ${outOfOrder}`)).toEqual([0]);
  expect(await one('SELECT count(*), count(DISTINCT g) FROM arranged')).toEqual([100, 2]);
});

test('columns that move together still make groups of the wanted size', async () => {
  await arrange(['i', 'i * 2 + hash(i) % 300', '-i'], 4000, 16);
  const [groups] = await one('SELECT count(DISTINCT g) FROM arranged');
  expect(groups).toBeGreaterThanOrEqual(12);
  expect(groups).toBeLessThanOrEqual(24);
});

test('an empty sample, or one of NULLs or of one value, makes one group', async () => {
  for (const rows of [0, 50]) expect((await arrange(['NULL::INTEGER', '7'], rows, 8)).groupStarts).toEqual([]);
});
