import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../../../lib/limits.js';
import { PLAN_SHAPES } from '../../../support/warehouse.js';
import { expectFailure, openLake, SHAPES } from '../../tables/lake.js';

const lake = await openLake();
await lake.write('t/a.parquet', "SELECT i::INTEGER AS id, 'n' || i % 3 AS k FROM range(6) r(i)");
await lake.write('sales.db/u.parquet', 'SELECT 1');
await lake.attach('t');

test.each([
  'DESCRIBE t',
  'SHOW t',
  'DESC SELECT id + 1 FROM t',
  'SELECT column_name, min, max, count FROM (SUMMARIZE t)',
  'TABLE t',
  '(SELECT 1) UNION ALL (SELECT 2)',
  '/* before */ SELECT 1 AS a, 2 AS a;; -- after',
  "\ufeffSELECT\u00a0'\u00a0;' AS a",
  "FROM query_table('t')",
])('%s answers as in DuckDB', (sql) => lake.expectAsDuckDb(sql));

test('SUMMARIZE runs as a statement', () => lake.expectAsDuckDb('SUMMARIZE SELECT k FROM t'));

test.each([
  ["SET time_zone = 'Asia/Tokyo'", { time_zone: 'Asia/Tokyo' }],
  ["set TimeZone to 'Asia/Tokyo';", { time_zone: 'Asia/Tokyo' }],
  ["SET SESSION TIME ZONE 'UTC'", { time_zone: 'UTC' }],
  ['SET target_task_bytes = 1.5MiB', { target_task_bytes: '1.5MiB' }],
  ['SET Priority = DEFAULT', { priority: null }],
  ['RESET timeout_ms', { timeout_ms: null }],
  ['USE sales', { catalog: 'lake', schema: 'sales' }],
  ['USE lake."sales"', { catalog: 'lake', schema: 'sales' }],
  ['USE lake', { catalog: 'lake', schema: 'main' }],
])('%s tells the client what changed', async (sql, changed) => {
  expect((await lake.query(sql)).job.settingsChanged).toEqual(changed);
});

test.each([
  ['-- nothing', 'INVALID_QUERY', 'no statement'],
  ['SELECT 1; SELECT 2', 'INVALID_QUERY', 'one statement\n\nLine 1, column 11'],
  ['SELECT 1\0', 'INVALID_QUERY', 'NUL'],
  ['SET timeout_ms', 'INVALID_QUERY', 'SET name = value'],
  ['SET timeout_ms = soon', 'INVALID_QUERY', 'timeout_ms'],
  ["SET time_zone = 'Mars'", 'INVALID_QUERY', 'no time zone Mars'],
  ['USE sails', 'INVALID_QUERY', 'Did you mean "sales"?'],
  ['EXPLAIN', 'INVALID_QUERY', 'needs a query'],
  ['EXPLAIN (ANALYZE, FORMAT json) SELECT 1', 'UNSUPPORTED', 'no option other than ANALYZE'],
  ['BEGIN', 'UNSUPPORTED', 'a transaction of its own'],
  ['EXPLAIN ANALYZE DELETE FROM t', 'UNSUPPORTED', 'would make the change'],
  ['WITH x AS (SELECT 1) INSERT INTO t FROM x', 'UNSUPPORTED', 'read-only'],
  ['FROM t AT (VERSION => 1)', 'UNSUPPORTED', 'no earlier versions'],
  ['FROM information_schema.routines', 'UNSUPPORTED', 'information_schema has columns'],
])('%j is refused', (sql, code, message) => expectFailure(lake.query(sql), code, message));

test('EXPLAIN shows the stages without running them, and EXPLAIN ANALYZE adds what they did', async () => {
  const lines = async (sql: string) => (await lake.rows(sql, PLAN_SHAPES.broadcast)).join('\n');
  const failing = 'SELECT sum(k::INTEGER) FROM t';
  expect(await lines(`EXPLAIN ${failing}`)).toMatch(/Stage 1:[^]*Scan t[^]*Stage 2:/);
  await expectFailure(lines(`EXPLAIN ANALYZE ${failing}`), 'INVALID_QUERY', 'Could not convert');
  expect(await lines('EXPLAIN (ANALYZE) SELECT sum(id) FROM t')).toMatch(/in 6 rows, .* ms[^]*Scanned 1 of 1 file/);
});

describe('limits', () => {
  const times = (count: number, text: (index: number) => string, separator = '') =>
    Array.from({ length: count }, (_, index) => text(index)).join(separator);
  const nest = (count: number, open: string, inner: string, close = ')') =>
    open.repeat(count) + inner + close.repeat(count);
  const ctes = (count: number) =>
    `WITH c0 AS (SELECT 1)${times(count, (index) => `, c${index + 1} AS (FROM c${index})`)} FROM c${count}`;

  test.each([
    ['more than 1 MiB', `SELECT '${'é'.repeat(LIMITS.sqlBytes / 2)}'`],
    ['brackets', `SELECT ${nest(LIMITS.nestingDepth + 1, '(', '1')}`],
    ['unclosed brackets', `SELECT ${'('.repeat(500_000)}`],
    ['subqueries', nest(5000, 'FROM (', 'FROM t')],
    ['CASE', `SELECT ${nest(5000, 'CASE WHEN true THEN ', '1', ' END')}`],
    ['1,500 operators', `SELECT id${' + id'.repeat(1500)} FROM t`],
    ['300,000 operators', `SELECT 1${'+1'.repeat(300_000)}`],
    ['NOT', `SELECT ${'NOT '.repeat(200_000)}true`],
    ['casts', `SELECT 1${'::INT'.repeat(200_000)}`],
    ['list types', `SELECT NULL::INT${'[]'.repeat(400_000)}`],
    ['lambdas', `SELECT ${'lambda x, y: '.repeat(70_000)}1`],
    ['UNION', times(40_000, () => 'SELECT 1', ' UNION ALL ')],
    ['EXCEPT', times(60_000, () => 'FROM t', ' EXCEPT ')],
    ['1,500 CTEs', ctes(1500)],
    ['30,000 CTEs', ctes(30_000)],
    ['joins', `FROM t${times(LIMITS.joinedTables, (index) => `, t t${index}`)}`],
    ['DESCRIBE', `${'DESCRIBE '.repeat(100_000)}t`],
    ['DESC', `${'DESC '.repeat(100_000)}t`],
    ['lists in a result', `SELECT ${nest(40, '[', '1', ']')}`],
  ])('a query that is too deep or long by %s gets LIMIT_EXCEEDED', async (_, sql) => {
    await expect(lake.query(sql)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  });

  test.each([
    ['brackets', `SELECT ${nest(LIMITS.nestingDepth, '(', 'id')} FROM t`],
    ['calls', `SELECT ${nest(60, 'abs(', 'id')} AS a FROM t`],
    ['scalar subqueries', `SELECT ${nest(40, '(SELECT ', '1')} AS a`],
    [
      'lists that are not in the result',
      `SELECT len(l) FROM (SELECT ${nest(40, '[', 'id', ']')} l FROM t ORDER BY id)`,
    ],
    ['CTEs', ctes(100)],
    ['descending keys', `FROM t ORDER BY ${times(300, () => 'id DESC', ', ')}`],
    ['values in a list', `FROM t WHERE id IN (${times(6000, String, ', ')})`],
    ['bytes', `SELECT 1 AS a -- ${'x'.repeat(LIMITS.sqlBytes - 17)}`],
  ])('a query within the limits on %s runs', (_, sql) => lake.expectAsDuckDb(sql));
});

test('a plan that holds the time or a random value is not used again', async () => {
  for (const shape of SHAPES) {
    for (const value of ['now()', 'current_timestamp', "ago(INTERVAL '1 day')", 'localtimestamp', 'uuid()']) {
      const run = () => lake.rows(`SELECT ${value} FROM t WHERE id = 0`, shape);
      expect(await run()).not.toEqual(await run());
    }
  }
});

test("a plan is not used again in another time zone, since it may hold the zone's offset", async () => {
  const sql = "SELECT epoch(TIMESTAMPTZ '1970-01-02 00:00:00') + id FROM t WHERE id = 0";
  expect(await lake.rows(sql, PLAN_SHAPES.broadcast)).toEqual([[86400]]);
  expect(await lake.rows(sql, { ...PLAN_SHAPES.broadcast, time_zone: 'Asia/Tokyo' })).toEqual([[54000]]);
});
