import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { quoteText } from '../../../../lib/sql/quote.js';
import { PLAN_SHAPES, startWarehouse, temporaryFolder, type Warehouse } from '../../../support/warehouse.js';

const lake = temporaryFolder();
let warehouse: Warehouse;

beforeAll(async () => {
  const duckdb = await DuckDBInstance.create();
  const connection = await duckdb.connect();
  mkdirSync(join(lake.path, 'events'));
  for (const day of [1, 2, 3, 4]) {
    // Each file has 80 kB of `noise`, which does not compress.
    const path = quoteText(join(lake.path, 'events', `${day}.parquet`));
    await connection.run(`COPY (SELECT ${day} AS day, hash(i, ${day}) AS noise FROM range(10000) t(i)) TO ${path}`);
  }
  duckdb.closeSync();
  const pools = [
    { name: 'huge', slots: 1, routeAboveBytes: 250_000 },
    { name: 'large', slots: 1, routeAboveBytes: 120_000 },
  ];
  warehouse = await startWarehouse({ lake: lake.path, pools });
});
afterAll(() => warehouse.stop().then(lake.remove));

async function poolOf(days: number, settings = {}) {
  const { rows, stats } = await warehouse.query(
    `SELECT count(DISTINCT noise) FROM events WHERE day <= ${days}`,
    settings,
  );
  expect(rows).toEqual([[`${10_000 * days}`]]);
  return stats.pool;
}

it('runs a query in the pool with the highest threshold that it passes after pruning', async () => {
  expect([await poolOf(1), await poolOf(2), await poolOf(4)]).toEqual(['default', 'large', 'huge']);
});

it('runs a query in the pool that the setting names, and refuses one that is not there', async () => {
  expect([await poolOf(4, { pool: 'default' }), await poolOf(1, { pool: 'huge' })]).toEqual(['default', 'huge']);
  await expect(poolOf(1, { pool: 'hugh' })).rejects.toThrow('There is no pool "hugh"');
});

it.each(Object.entries(PLAN_SHAPES))(
  'raises the error of a column that has no other value, on the plan %s',
  async (_, shape) => {
    const checked = (last: number) =>
      warehouse.query(`SELECT if(day > ${last}, error('late'), NULL) FROM events`, shape);
    await expect(checked(3)).rejects.toThrow('Invalid Input Error: late');
    const { columns, rows } = await checked(4);
    expect([columns[0]?.type, rows.length, new Set(rows.flat())]).toEqual(['"NULL"', 40_000, new Set([null])]);
  },
);

it('lists what texts are cast to, also in a condition that the optimiser drops', async () => {
  const sql = `EXPLAIN CASTS SELECT upper('a') FROM events WHERE false AND day = ? AND [0.5] = '[1]'`;
  expect((await warehouse.query(sql, {}, ['x'])).rows).toEqual([
    ['x', 'INTEGER'],
    ['[1]', 'DECIMAL(2,1)[]'],
  ]);
});

it('gives a field named __proto__ like any other', async () => {
  const { rows } = await warehouse.query(`SELECT [{'__proto__': {'__proto__': 1::BIGINT}, b: NULL}, NULL]`);
  expect(JSON.stringify(rows)).toBe('[[[{"__proto__":{"__proto__":"1"},"b":null},null]]]');
});

it('takes a name in backticks wherever it takes one in double quotes', async () => {
  const { columns } = await warehouse.query("SELECT max(day) AS `a;'``b` FROM `lake`.`events`");
  expect(columns).toEqual([{ name: "a;'`b", type: 'INTEGER' }]);
});
