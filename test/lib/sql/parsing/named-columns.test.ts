import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type Shop, startShop } from '../../../support/shop.js';
import { expectSameAnswer } from '../../../support/duckdb.js';
import { PLAN_SHAPES } from '../../../support/warehouse.js';

let shop: Shop;
beforeAll(async () => void (shop = await startShop()));
afterAll(() => shop.stop());

describe('columns that a query does not name', () => {
  it.each([
    'SELECT count(*) FROM shops',
    'SELECT shops FROM shops',
    'SELECT to_json(s), s.shop FROM shops s',
    'SELECT s.to_json() FROM shops s',
    'SELECT #2 FROM shops',
    'SELECT b FROM shops s(a, b)',
    'SELECT b FROM (shops JOIN sales USING (shop)) j(a, b) WHERE a = 1',
    "SELECT max(COLUMNS('^[rn]')) FROM shops",
    'SELECT shop FROM shops WHERE COLUMNS(*) IS NOT NULL ORDER BY shop',
    'SELECT count(*) FROM shops a NATURAL JOIN (SELECT shop, item AS region FROM sales)',
    'SELECT (SELECT c FROM (SELECT s.*) v(a, b, c)) FROM shops s',
    'SELECT (SELECT max(id) FROM sales WHERE "UNITS" = s.SHOP AND length(Region) > 1) FROM shops s',
    'SELECT count(*) FROM shops WHERE EXISTS (SELECT * FROM sales WHERE units = length(name))',
    'SELECT count(*) FROM (SELECT DISTINCT * FROM shops) a, shops b WHERE a.shop = b.shop',
    "SELECT count(*) FROM shops PIVOT (count(*) FOR region IN ('north'))",
    'SELECT count(*) FROM (DESCRIBE shops), shops',
    'SELECT name.upper() FROM shops',
    'SELECT shop % 2 AS name, count(*) FROM shops GROUP BY name, shop',
    'SELECT count(*) FROM histogram(shops, region), (SELECT 1 FROM shops)',
  ])('are there all the same for %s', async (sql) => {
    for (const settings of [{}, PLAN_SHAPES.partitioned])
      expectSameAnswer(await shop.query(sql, settings), await shop.duckDb.answer(sql));
  });

  it('are suggested for a name that is mistyped', async () => {
    await expect(shop.query('SELECT regoin FROM shops')).rejects.toThrow(/"region"/);
  });

  it('are not read by a query that runs whole', async () => {
    const { stats } = await shop.query("SELECT max(length(repeat('x', 200000)) + id) FROM sales");
    expect(stats.fallback).not.toBeNull();
    expect(stats.bytesScanned).toBe((await shop.query('SELECT max(id) FROM sales')).stats.bytesScanned);
  });
});

it('a text keeps a U+FEFF at its start', async () => {
  expect((await shop.query("SELECT chr(65279) || 'b', [chr(65279)]")).rows).toEqual([['\ufeffb', ['\ufeff']]]);
});
