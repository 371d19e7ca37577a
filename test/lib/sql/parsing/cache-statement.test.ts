import { expect, test } from 'vitest';
import { needsNoSlot, readStatement } from '../../../../lib/sql/parsing/statement.js';
import { expectFailure, openLake } from '../../tables/lake.js';

const lake = await openLake();
await lake.write('t/a.parquet', 'SELECT i AS id, i AS every, {a: i} AS s FROM range(6) r(i)');

test.each([
  ["EVERY INTERVAL '1 hour'", '1 hour'],
  ["every interval '90' minute;", '90 minute'],
  ['EVERY INTERVAL 2 DAYS', '2 DAYS'],
])('%s is parted from the statement', (clause, interval) => {
  const select = 'SELECT every FROM t WHERE every > 1';
  expect(readStatement(`CACHE ${select} ${clause}`)).toMatchObject({
    query: { sql: select },
    every: { interval, sql: `CACHE ${select}` },
  });
});

test.each([
  ['CACHE', 'Expected CACHE SELECT'],
  ['CACHE TABLE t', 'Expected CACHE SELECT'],
  ['CACHE SELECT 1', 'no query without a table'],
  ['CACHE SELECT * FROM t JOIN t u USING (id)', 'no join'],
  ['CACHE SELECT * FROM t, t u', 'no join'],
  ['CACHE SELECT count(*) FROM t', 'no aggregate or other expression, such as count()'],
  ['CACHE SELECT id + 1 FROM t', 'no aggregate or other expression.'],
  ['CACHE SELECT id FROM t GROUP BY id', 'no GROUP BY'],
  ['CACHE SELECT id FROM t GROUP BY ALL', 'no GROUP BY'],
  ['CACHE SELECT DISTINCT id FROM t', 'no DISTINCT'],
  ['CACHE SELECT id FROM t ORDER BY id', 'no ORDER BY'],
  ['CACHE SELECT id FROM t LIMIT 1', 'no LIMIT'],
  ['CACHE SELECT id FROM t USING SAMPLE 1', 'no sample'],
  ['CACHE SELECT id FROM t UNION SELECT 1', 'no UNION'],
  ['CACHE SELECT id FROM t WHERE id IN (SELECT 1)', 'no subquery'],
  ['CACHE SELECT * FROM range(3)', 'no table function'],
  ['CACHE SELECT * FROM system.nodes', 'nodes is a look-up table'],
  ['CACHE SELECT idd FROM t', 'Line 1, column 14'],
  ['CACHE SELECT id FROM t WHERE', 'syntax error'],
  ["CACHE SELECT id FROM t EVERY '1 hour'", 'Expected EVERY INTERVAL'],
  ['CACHE SELECT id FROM t EVERY', 'Expected EVERY INTERVAL'],
  ['CACHE SELECT id FROM t EVERY INTERVAL 5', 'Expected EVERY INTERVAL'],
  ["CACHE SELECT id FROM t EVERY INTERVAL '1 hour' WHERE id = 1", 'Expected EVERY INTERVAL'],
  ["CACHE SELECT id FROM t EVERY INTERVAL 'often'", "'often' is not an interval"],
  ['DROP CACHE t', "Expected DROP CACHE SCHEDULE 'id'"],
])('%s is refused', (sql, message) => expectFailure(lake.query(sql), 'INVALID_QUERY', message));

test.each([
  ["CACHE SELECT id FROM t EVERY INTERVAL '-1 hour'", 'LIMIT_EXCEEDED', 'from 60 seconds'],
  ['EXPLAIN CACHE SELECT id FROM t', 'UNSUPPORTED', 'CACHE is not one'],
  ["DROP CACHE SCHEDULE 'none'", 'NOT_FOUND', 'There is no cache schedule none'],
] as const)('%s fails with %s', (sql, code, message) => expectFailure(lake.query(sql), code, message));

test.each(['*', '* EXCLUDE (id)', "COLUMNS('i.*')", 't.id AS n, s.a'])(
  'a local table has nothing to cache of %s, and gets no schedule',
  async (list) => {
    expect(await lake.rows(`CACHE SELECT ${list} FROM t EVERY INTERVAL '1 hour'`)).toEqual([
      ['lake.main.t', '0', '0', '0', null, expect.stringContaining('nothing to cache')],
    ]);
    expect(await lake.rows('FROM system.cache_schedules')).toEqual([]);
  },
);

test('dropping a schedule waits in no queue', () => {
  expect(["; drop cache schedule 'a'", 'DROP TABLE t', 'CACHE SELECT a FROM t'].map(needsNoSlot)).toEqual([
    true,
    false,
    false,
  ]);
});
