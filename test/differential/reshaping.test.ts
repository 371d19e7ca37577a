import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { expectSameAnswer } from '../support/duckdb.js';
import { PLAN_SHAPES } from '../support/warehouse.js';
import { type Comparison, startComparison } from './comparison.js';
import { splitEveryTask } from './splitting.js';

const TABLES = {
  // Some keys are NULL, some match nothing, and some have only NULL values.
  facts: `SELECT i AS id, nullif(i % 40, 39) AS k, i % 3 AS g, if(i % 40 % 7 = 0, NULL, i % 13) AS v,
    ['0.0', '-0.0', 'nan', '1.5', NULL][1 + i % 5]::DOUBLE AS ratio, ['a', 'A', 'b', NULL][1 + i % 4] AS word,
    [i % 2, NULL] AS items FROM range(2400) t(i)`,
  // Some keys come twice.
  kinds: 'SELECT i AS id, nullif(i % 45 + 3, 20) AS k, i % 9 AS label FROM range(60) t(i)',
};
/** These are stored in the order of `id`. */
const ALIGNED = {
  orders: 'SELECT i AS id, nullif(i % 31, 7) AS buyer FROM range(300) t(i)',
  lines: 'SELECT i // 2 AS id, i AS amount FROM range(10, 600) t(i)',
};

let comparison: Comparison;
beforeAll(async () => {
  comparison = await startComparison(async (duckdb, lake) => {
    for (const [name, sql] of Object.entries(TABLES))
      for (let file = 0; file < 3; file++)
        await duckdb.write(join(lake, name, `${file}.parquet`), `FROM (${sql}) WHERE id % 7 % 3 = ${file}`);
    for (const [name, sql] of Object.entries(ALIGNED))
      for (let file = 0; file < 10; file++)
        await duckdb.write(join(lake, name, `${file}.parquet`), `FROM (${sql}) WHERE id // 30 = ${file}`);
    await duckdb.attachLake(lake);
  });
  for (const name of Object.keys({ ...TABLES, ...ALIGNED })) await comparison.warehouse.query(`ANALYZE ${name}`);
});
afterAll(() => comparison.stop());

/** Throws unless both ways to join give DuckDB's answer. Returns the operators of the plan that broadcasts, as `a | b`. */
async function check(sql: string, { ordered = false } = {}) {
  const { duckdb, warehouse } = comparison;
  const expected = await duckdb.answer(sql);
  for (const settings of [PLAN_SHAPES.broadcast, PLAN_SHAPES.partitioned])
    expectSameAnswer(await warehouse.query(sql, settings), expected, { ordered });
  const { rows } = await warehouse.query(`EXPLAIN ${sql}`, PLAN_SHAPES.broadcast);
  return rows.map(([line]) => String(line).trim()).join(' | ');
}

const count = (plan: string, pattern: RegExp) => plan.split(pattern).length - 1;

describe('an aggregate below a join', () => {
  const CALLS = 'count(v), sum(v), avg(v), min(word), max(ratio)';
  const BELOW = /Partial aggregate by (\w+\.)?k\b/;

  it.each([
    ['repeated keys', `SELECT label, g, count(*), ${CALLS} FROM facts JOIN kinds USING (k) GROUP BY ALL`],
    ['NULL keys that match', `SELECT ${CALLS} FROM facts f JOIN kinds d ON f.k IS NOT DISTINCT FROM d.k`],
    ['its side preserved', `SELECT label, count(*), ${CALLS} FROM facts LEFT JOIN kinds USING (k) GROUP BY ALL`],
    ['groups without a state', `SELECT d.id, ${CALLS} FROM kinds d LEFT JOIN facts USING (k) GROUP BY ALL`],
    ['lists', 'SELECT d.id, min(items), count(items) FROM kinds d LEFT JOIN facts USING (k) GROUP BY ALL'],
    ['no match', `SELECT count(*), ${CALLS} FROM facts f JOIN (SELECT k + 99 AS k FROM kinds) d USING (k)`],
    ['no match to extend', `SELECT ${CALLS} FROM (SELECT k + 99 AS k FROM kinds) d LEFT JOIN facts USING (k)`],
  ])("has DuckDB's answer with %s", async (_, sql) => {
    expect(await check(sql)).toMatch(BELOW);
  });

  it("has DuckDB's answer in tasks that are halved", async () => {
    splitEveryTask(1);
    expect(await check(`SELECT label, ${CALLS} FROM kinds LEFT JOIN facts USING (k) GROUP BY ALL`)).toMatch(BELOW);
  });

  it('does not count the rows that an outer join adds', async () => {
    expect(await check('SELECT label, count(*) FROM kinds LEFT JOIN facts USING (k) GROUP BY ALL')).not.toMatch(BELOW);
  });
});

describe('a repeated aggregate', () => {
  const TOTALS = '(SELECT k, sum(v) AS total FROM facts GROUP BY k)';

  it.each([
    ['its maximum', `FROM ${TOTALS} WHERE total = (SELECT max(total) FROM ${TOTALS}) ORDER BY k`],
    ...['a', 'b'].map((side) => [
      `groups by the key of copy ${side}`,
      `SELECT ${side}.k, count(*), sum(a.k + b.k), sum(a.total + b.total)
       FROM ${TOTALS} a JOIN ${TOTALS} b ON a.total % 2 = b.total % 2 GROUP BY 1 ORDER BY 1`,
    ]),
  ])('is scanned once for %s', async (_, sql) => {
    expect(count(await check(sql, { ordered: true }), /Scan facts/)).toBe(1);
  });
});

describe('the best ranks', () => {
  it.each([
    'rank() OVER (PARTITION BY g ORDER BY ratio DESC) <= 3',
    'dense_rank() OVER (PARTITION BY g ORDER BY word COLLATE nocase NULLS FIRST) = 2',
    'row_number() OVER (PARTITION BY g ORDER BY v, id) < 4',
    'rank() OVER (ORDER BY v DESC, k) <= 5',
  ])('are found in each task first for %s', async (condition) => {
    expect(count(await check(`SELECT id FROM facts QUALIFY ${condition}`), /Window /)).toBe(2);
  });
});

it.each(['INTERSECT', 'EXCEPT'])('the arms of %s lose their duplicates before they move', async (operator) => {
  const plan = await check(`SELECT k, k, g FROM facts ${operator} SELECT k, k, g FROM facts WHERE v > 10 AND k > 9`);
  expect(plan).toMatch(/Distinct by/);
});

it('aligned tables are joined before a look-up', async () => {
  const plan = await check('SELECT amount, label FROM lines JOIN orders o USING (id) JOIN kinds d ON buyer = d.id');
  expect(plan).toMatch(/Join inner on [^|]*buyer.*Join inner on [^|]*id = [^|]*id/);
});

it.each([
  ['SEMI', /Join right semi/],
  ['ANTI', /Join right anti/],
  ['LEFT', /Join right on/],
])('the %s join of a slice with a larger broadcast builds on the slice', async (type, mirrored) => {
  const other = '(SELECT nullif(id + 50, 70) AS id, k FROM facts)';
  const sql = `SELECT a.id FROM facts a ${type} JOIN ${other} b ON a.id = b.id AND a.k IS NOT DISTINCT FROM b.k + 10`;
  expect(await check(sql)).toMatch(mirrored);
});
