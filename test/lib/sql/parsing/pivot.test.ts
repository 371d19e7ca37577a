import { expect, test } from 'vitest';
import { expectFailure, openLake } from '../../tables/lake.js';

const lake = await openLake();
const rows = "i::INTEGER AS id, ['é', 'it''s', NULL][1 + i % 3] AS k, DATE '2024-01-01' + (i % 2)::INTEGER AS day";
await lake.write('t/a.parquet', `SELECT ${rows} FROM range(12) r(i)`);
await lake.write('u/a.parquet', "SELECT 1 AS id, 'other' AS k");
await lake.duck.attachLake(lake.path);

test.each([
  'PIVOT t ON k USING sum(id) GROUP BY day',
  'PIVOT t ON id * 5 USING count(*) GROUP BY k',
  'PIVOT t ON id > 2 USING sum(id) AS s, max(id) AS m GROUP BY k',
  "PIVOT t ON day, k IN ('é'), id % 2 USING count(*)",
  'PIVOT t ON (k, day) USING sum(id)',
  "PIVOT t ON CASE WHEN id IN (1, 2) THEN 'a' ELSE 'b' END USING sum(id) GROUP BY k",
  "PIVOT t ON k IN (SELECT 'é' UNION ALL SELECT 'none') USING sum(id) GROUP BY day",
  "WITH c AS (FROM t WHERE k = 'é') PIVOT c ON k USING sum(id) GROUP BY day",
  'PIVOT (PIVOT t ON k USING sum(id) GROUP BY day) ON é USING count(*) GROUP BY day',
  'PIVOT t JOIN (SELECT id AS n FROM u) ON id = n ON k USING sum(id) GROUP BY day',
  'WITH a AS (PIVOT t ON k USING sum(id) GROUP BY day) FROM a, (PIVOT u ON k USING sum(id))',
  'PIVOT (FROM t WHERE id < 0) ON k',
  'WITH c AS (FROM t) PIVOT c ON nullif(k, k), day USING sum(id), count(*) GROUP BY k ORDER BY k',
  'FROM u, (PIVOT t ON k IN (SELECT k FROM u WHERE id < 0) USING sum(id) GROUP BY day)',
  'DESCRIBE PIVOT t ON k USING sum(id)',
  'SELECT 1 AS pivot',
])('%s answers as in DuckDB', (sql) => lake.expectAsDuckDb(sql));

test('the columns follow the data from one query to the next', async () => {
  const names = async () => (await lake.query('PIVOT live ON k')).columns.map(({ name }) => name);
  await lake.write('live/a.parquet', "SELECT 'a' AS k");
  expect(await names()).toEqual(['a']);
  await lake.write('live/b.parquet', "SELECT 'b' AS k");
  expect(await names()).toEqual(['a', 'b']);
});

test.each([
  ['PIVOT t ON k, day USING sum(idd)', 29],
  ['PIVOT t ON k USING sum(id) GROUP day', 34],
  ['EXPLAIN PIVOT t ON k IN (SELECT k FROM t) USING sum(idd)', 53],
])("an error in %s points into the user's text", (sql, column) =>
  expectFailure(lake.query(sql), 'INVALID_QUERY', `Line 1, column ${column}:\n${sql}\n`),
);

test('a PIVOT clause with no values, and a PIVOT with too many values or parameters is refused', async () => {
  await expectFailure(
    lake.query('FROM t PIVOT (sum(id) FOR k IN (SELECT k FROM u WHERE false))'),
    'UNSUPPORTED',
    'no values',
  );
  await expectFailure(lake.query('PIVOT range(20000) ON range'), 'LIMIT_EXCEEDED', '10000 values');
  await expectFailure(lake.query('PIVOT (FROM t WHERE id < ?) ON k', {}, [3]), 'UNSUPPORTED', 'parameters');
});
