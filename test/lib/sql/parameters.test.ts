import { expect, test } from 'vitest';
import { expectFailure, openLake, SHAPES } from '../tables/lake.js';

const lake = await openLake();
for (const id of [1, 2, 3]) {
  await lake.write(`t/${id}.parquet`, `SELECT ${id} AS id, 'n${id}' AS k, DATE '2024-01-0${id}' AS day`);
}

type Params = Parameters<typeof lake.query>[2];

test.each<[Params, string, unknown]>([
  [["it's; --\0é"], 'VARCHAR', "it's; --\0é"],
  [[-7], 'INTEGER', -7],
  [[2 ** 40], 'BIGINT', `${2 ** 40}`],
  [[0.1], 'DOUBLE', 0.1],
  [[1e300], 'DOUBLE', 1e300],
  [[true], 'BOOLEAN', true],
  [[null], '"NULL"', null],
  [[[1, null, 2 ** 40]], 'BIGINT[]', ['1', null, `${2 ** 40}`]],
  [[['a', 'b']], 'VARCHAR[]', ['a', 'b']],
])('the parameters %j give a value of type %s', async (params, type, value) => {
  for (const shape of SHAPES) {
    const { columns, rows } = await lake.query('SELECT ? AS p, count(*) FROM t', shape, params);
    expect([columns[0]?.type, rows]).toEqual([type, [[value, '3']]]);
  }
});

test.each<[string, Params, number[]]>([
  ['WHERE id > ? AND k <> ?', [1, 'n3'], [2]],
  ['WHERE id IN ($2, $1, $2)', [1, 3], [1, 3]],
  ['WHERE id BETWEEN $low AND $High', { high: 2, low: 2 }, [2]],
  ['WHERE day >= ?', ['2024-01-03'], [3]],
  ['WHERE id IN ?', [[1, 3]], [1, 3]],
  ['WHERE id IN ?', [[]], []],
  ['WHERE id = ?', [null], []],
  ["WHERE k <> '?' AND id < ? -- $x", [2], [1]],
  ['ORDER BY id LIMIT ? OFFSET ?', [1, 1], [2]],
])('%s takes %j', async (clause, params, ids) => {
  for (const shape of SHAPES)
    expect((await lake.rows(`SELECT id FROM t ${clause}`, shape, params)).flat()).toEqual(ids);
});

test('a query that is run again prunes and answers by its new values', async () => {
  for (const shape of SHAPES) {
    for (const id of [1, 2, 1, 3]) {
      const result = await lake.query('SELECT k FROM t WHERE id = $id', shape, { id });
      expect(result).toMatchObject({ rows: [[`n${id}`]], stats: { filesScanned: 1 } });
    }
    for (const value of [1, '1', true]) expect(await lake.rows('SELECT ?', shape, [value])).toEqual([[value]]);
  }
});

test.each<[string, Params, string]>([
  ['SELECT ?, ?', [1], 'not provided for the following parameters: 2'],
  ['SELECT $name', undefined, 'name'],
  ['SELECT $name', { nmae: 1 }, 'no parameter named "nmae". Did you mean "name"?'],
  ['SELECT ?', [1, 2], 'only has 1 parameter'],
  ['SELECT ?', [[1, 'a']], 'mixes values'],
  ['SELECT ?', [2 ** 53 + 2], 'Send it as a string'],
])('%s is refused with %j', (sql, params, message) =>
  expectFailure(lake.query(sql, {}, params), 'INVALID_QUERY', message),
);
