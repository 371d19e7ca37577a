import { expect, test } from 'vitest';
import { readStatement } from '../../../../lib/sql/parsing/statement.js';
import { tokenize } from '../../../../lib/sql/parsing/tokens.js';
import { Composer } from '../../../../lib/sql/writing/composer.js';
import { parseWrite } from '../../../../lib/sql/writing/parse-write.js';

/** The statement, with each fragment as text. */
function parse(sql: string): unknown {
  const json = JSON.stringify(parseWrite(sql, [...tokenize(sql)]), (_, value) =>
    Array.isArray(value) && value[0]?.word ? value.map(({ text }) => text).join(' ') : value,
  );
  return JSON.parse(json);
}

test.each([
  [
    `CREATE OR REPLACE TABLE a."B c" (x DECIMAL(9, 2) NOT NULL,) WITH (write.a-b = 5, 'k' = 'it''s')
       PARTITIONED BY (days(s.ts), bucket(16, x), truncate(x, 4), x) AS FROM t WITH NO DATA`,
    {
      name: { path: ['a', 'B c'] },
      ifExists: 'replace',
      columns: [{ name: 'x', type: 'DECIMAL ( 9 , 2 )', isRequired: true }],
      properties: { 'write.a-b': '5', k: "it's" },
      partitionBy: [
        { column: ['s', 'ts'], transform: 'day' },
        { transform: 'bucket[16]' },
        { transform: 'truncate[4]' },
        { transform: 'identity' },
      ],
      query: 'FROM t',
      hasData: false,
    },
  ],
  [
    'INSERT INTO t (values, b) (SELECT 1, 2)',
    { columns: [{ name: 'values' }, {}], source: { query: '( SELECT 1 , 2 )' } },
  ],
  ['INSERT INTO t VALUES (1) UNION FROM u', { source: { query: 'VALUES ( 1 ) UNION FROM u' } }],
  ['WITH update AS (FROM u) DELETE FROM t é', { kind: 'delete', ctes: 'WITH update AS ( FROM u )', alias: 'é' }],
  [
    'UPDATE t SET a = b IS DISTINCT FROM c, d = DEFAULT FROM u WHERE u.from',
    { assignments: [{ value: 'b IS DISTINCT FROM c' }, { value: [] }], from: 'u', condition: 'u . from' },
  ],
  [
    'MERGE INTO t USING a JOIN b ON x ON CASE WHEN y THEN z END WHEN NOT MATCHED BY TARGET THEN INSERT *',
    { source: 'a JOIN b ON x', join: { on: 'CASE WHEN y THEN z END' }, clauses: [{ action: { kind: 'copy' } }] },
  ],
  [
    `ALTER TABLE t ADD s.x INT, RENAME a TO b, RESET ('k')`,
    { changes: [{ path: ['s', 'x'], type: 'INT' }, { name: 'b' }, { properties: { k: null } }] },
  ],
  ['OPTIMIZE t WHERE d > 1 ZORDER BY a, s.b', { condition: 'd > 1', zorder: [{ path: ['a'] }, { path: ['s', 'b'] }] }],
  ['WITH c(a) AS (VALUES (1)) INSERT INTO t FROM c', { kind: 'insert', source: { query: 'FROM c' } }],
  ['VACUUM t RETAIN 1.5 HOURS', { retainMs: 5_400_000 }],
  ['DROP TABLE IF EXISTS t PURGE', { what: 'table', ifExists: true, purge: true }],
])('reads %s', (sql, expected) => {
  expect(readStatement(sql).kind).toBe('write');
  expect(parse(sql)).toMatchObject(expected);
});

test.each([
  ['DELETE FROM t WHERE a) OR (b', 'closes nothing\n\nLine 1, column 22'],
  [`DELETE FROM t WHERE a = 'b`, 'never closed'],
  ['DELETE FROM t WHERE', 'Expected a condition'],
  ['DELETE FROM t WHERE a LIMIT 1', 'Expected the end of the statement'],
  ['DELETE FROM t RETURNING *', 'RETURNING is not supported'],
  ['INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING', 'Use MERGE'],
  ['INSERT INTO t VALUES (1), (1, 2)', 'same length'],
  ['CREATE TABLE t (a INT PRIMARY KEY)', 'no constraint but NOT NULL'],
  ['CREATE TABLE t (a INT DEFAULT 1)', 'no default but NULL'],
  ['CREATE TABLE t (a INT) PARTITIONED BY (bucket(0, a))', 'a whole number from 1'],
  ['MERGE INTO t USING u ON a WHEN MATCHED THEN DELETE WHEN MATCHED THEN DELETE', 'never reached'],
])('refuses %s', (sql, message) => {
  expect(() => parse(sql)).toThrow(message);
});

test('a query whose CTE or alias is named as a verb is still a query', () => {
  expect(readStatement('WITH delete(a) AS (SELECT 1) SELECT (a) update FROM delete').kind).toBe('query');
});

test("a composed query has just its own parameters, and knows where the user's text was", () => {
  const sql = `é ? /* c */ + ? x`;
  const tokens = [...tokenize(sql)];
  const { query, parameters } = new Composer(sql, tokens, [1, 2]).query('SELECT é, ', tokens.slice(2));
  expect([query.sql, parameters]).toEqual(['SELECT é, + $1  x', [2]]);
  expect(query.origin.indexOf(Buffer.byteLength(query.sql) - 1)).toBe(sql.length - 1);
  expect(query.origin.indexOf(0)).toBeUndefined();
  expect(() => new Composer(sql, tokens, [1, 2, 3])).toThrow('no parameter $3');
});
