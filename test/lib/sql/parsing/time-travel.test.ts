import { expect, test } from 'vitest';
import { TableWriter } from '../../../support/iceberg/table-writer.js';
import { expectFailure, openLake, SHAPES } from '../../tables/lake.js';

const lake = await openLake();
const table = new TableWriter(lake.at('t'), { columns: { n: 'int' } });
const first = await table.append('SELECT 1');
table.setRef('v1', 'tag');
const second = await table.append('SELECT 2');
table.setRef('audit', 'branch');
await table.append('SELECT 4', { branch: 'audit' });
table.changeSchema((fields) => [...fields, ...table.newFields({ extra: 'int' })]);
await table.append('SELECT 8, 0');
await lake.write('plain.parquet', 'SELECT 1');

const timeOf = ({ snapshot }: typeof second, offsetMs = 0) =>
  new Date(Number(snapshot['timestamp-ms']) + offsetMs).toISOString().replace('T', ' ').replace('Z', '');
const ID = `${first.snapshotId}`;

test.each<[string, unknown[], Parameters<typeof lake.query>[2]?]>([
  [`FROM t AT (VERSION => ${ID})`, [1]],
  [`FROM t AT (VERSION => '${ID}')`, [1]],
  ["SELECT t.n, main.t.n, lake.main.t.n FROM t AT (VERSION => 'v' || 1)", [1, 1, 1]],
  ['SELECT sum(é.m)::INT /* ☃ */ FROM lake . "t" AS é(m) at /* ( */ (version => (\'audit\')) WHERE m > 1', [6]],
  ["SELECT x.n FROM x: t AT (VERSION => 'v1')", [1]],
  ["SELECT t.n FROM t: t AT (VERSION => 'v1')TABLESAMPLE 100%", [1]],
  ["SELECT sum(n)::INT FROM (SELECT t.n FROM t EXCEPT SELECT lake.main.t.n FROM t AT (VERSION => 'v1'))", [10]],
  ["SELECT (SELECT sum(main.t.n)::INT FROM t AT (VERSION => 'audit')) FROM t WHERE n = 8", [7]],
  ["SELECT sum(a.n)::INT FROM t a AT (VERSION => 'audit') ANTI JOIN t b AT (VERSION => 'main') USING (n)", [4]],
  ["SELECT CASE (FROM t AT (VERSION => 'v1')) WHEN 0 THEN 'no' WHEN 1 THEN 'yes' END", ['yes']],
  ["SELECT count(*)::INT FROM (DESCRIBE FROM t AT (VERSION => 'v1'))", [1]],
  ["PIVOT (FROM t AT (VERSION => 'v1')) ON n USING max(n)", [1]],
  ['SELECT count(*)::INT FROM "t$files" AT (VERSION => \'v1\')', [1]],
  [`SELECT sum(n)::INT FROM t AT (TIMESTAMP => '${timeOf(second)}')`, [3]],
  [`SELECT sum(n)::INT FROM t AT (TIMESTAMP => TIMESTAMP '${timeOf(second)}' - INTERVAL 1 MICROSECOND)`, [1]],
  ['SELECT sum(n)::INT FROM t AT (TIMESTAMP => now())', [11]],
  ['FROM t AT (VERSION => ?)', [1], [ID]],
  ['SELECT ? + n FROM t AT (VERSION => ? || ?) WHERE n < ?', [11], [10, 'v', '1', 2]],
  ['SELECT $3, $1, n FROM t AT (VERSION => $2 || $1)', ['x', '1', 1], ['1', 'v', 'x']],
  ['SELECT $2 + n FROM t AT (VERSION => $1)', [6], { 1: 'v1', 2: 5 }],
  ['SELECT $add + n FROM t AT (TIMESTAMP => $When)', [6], { when: timeOf(first), add: 5 }],
])('%s reads the version that it names', async (sql, row, parameters) => {
  for (const shape of SHAPES) expect(await lake.rows(sql, shape, parameters)).toEqual([row]);
});

test('a plan for one value of a parameter is not used for another', async () => {
  const sql = 'SELECT sum(n)::INT FROM t AT (VERSION => ?)';
  for (const [ref, total] of Object.entries({ v1: 1, audit: 7, main: 11 })) {
    expect(await lake.rows(sql, {}, [ref])).toEqual([[total]]);
  }
});

test("a time without a zone is in the session's", async () => {
  const sql = `SELECT sum(n)::INT FROM t AT (TIMESTAMP => TIMESTAMP '${timeOf(first, 9 * 3_600_000)}')`;
  expect(await lake.rows(sql, { time_zone: 'Asia/Tokyo' })).toEqual([[1]]);
  expect(await lake.rows(sql)).toEqual([[11]]);
});

test('columns are named by the text that the user wrote', async () => {
  const sql = 'SELECT (SELECT max(n) FROM t AT (VERSION => $1)), (SELECT max(n) FROM lake.t), $2 + 1, 3 AS "$1"';
  for (const shape of SHAPES) {
    const { columns, rows } = await lake.query(sql, shape, ['v1', 5]);
    const names = ['(SELECT max(n) FROM t AT (VERSION => $1))', '(SELECT max(n) FROM lake.t)', '($2 + 1)', '$1'];
    expect([columns.map(({ name }) => name), rows]).toEqual([names, [[1, 8, 6, 3]]]);
  }
});

test.each([
  ["SELECT 'é' FROM t AT (VERSION => 'v1') WHERE extra = 1", 'INVALID_QUERY', 'Line 1, column 46:'],
  ['FROM t AT (VERSION => n)', 'INVALID_QUERY', 'Line 1, column 23:'],
  ["FROM t AT (VERSION => 'absent')", 'NOT_FOUND', 'absent'],
  ['FROM t AT (VERSION => NULL)', 'INVALID_QUERY', "takes a snapshot's id"],
  ['FROM t AT (VERSION => 1.5)', 'INVALID_QUERY', "takes a snapshot's id"],
  ["FROM t AT (TIMESTAMP => 'infinity')", 'INVALID_QUERY', 'takes a finite time'],
  ["FROM t AT (TIMESTAMP => 'soon')", 'INVALID_QUERY', 'soon'],
  ['FROM t AT (VERSION => ?)', 'INVALID_QUERY', 'No value was given for the parameter $1'],
  ['FROM t AT (VERSION => (SELECT 1))', 'INVALID_QUERY', 'no subquery'],
  ["FROM t AT (VERSION => repeat('x', 1000000000))", 'INVALID_QUERY', 'small constant'],
  ['WITH c AS (FROM t) FROM c AT (VERSION => 1)', 'INVALID_QUERY', 'c is a CTE'],
  ['FROM plain AT (VERSION => 1)', 'UNSUPPORTED', 'plain is not an Iceberg or Paimon table'],
  ['FROM "plain$files"', 'UNSUPPORTED', 'plain is not an Iceberg or Paimon table'],
  ['FROM information_schema.tables AT (VERSION => 1)', 'UNSUPPORTED', 'has no history'],
])('%s says what is wrong', (sql, code, text) => expectFailure(lake.query(sql), code, text));

test('a query with too many AT clauses is refused', async () => {
  const sql = Array(1001).fill("FROM t AT (VERSION => 'v1')").join(' UNION ALL ');
  await expectFailure(lake.query(sql), 'LIMIT_EXCEEDED', 'at most 1000 AT clauses');
});
