import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type Shop, startShop } from '../../../support/shop.js';
import { PLAN_SHAPES } from '../../../support/warehouse.js';

const FORCED = { use_dictionaries: 'always' };
const BY_ITEM = 'SELECT item, count(*) FROM sales GROUP BY item';

let shop: Shop;
beforeAll(async () => {
  shop = await startShop();
  await shop.both(
    `CREATE TABLE items AS SELECT unnest(['tea', 'Tea', 'it''s', '', 'é', '😀', '\uffee', chr(65279) || 'b', 'jam', NULL]) AS item, unnest(range(10)) AS rank`,
  );
  for (const table of ['sales', 'shops', 'items']) await shop.query(`ANALYZE ${table}`);
});
afterAll(() => shop.stop());

describe('dictionary codes', () => {
  it.each([
    [BY_ITEM, ['sales.item']],
    [
      "SELECT item, upper(item), count(*) FROM sales WHERE item <> 'oil' GROUP BY item HAVING item || count(*) > 'j' ORDER BY item DESC",
      ['sales.item'],
    ],
    ['SELECT item FROM items ORDER BY item NULLS FIRST', ['items.item']],
    ['SELECT DISTINCT region, item FROM sales JOIN shops USING (shop)', ['sales.item', 'shops.region']],
    [
      'SELECT s.item, i.item, count(*) FROM sales s FULL JOIN items i ON s.item = i.item GROUP BY ALL',
      ['items.item', 'sales.item'],
    ],
    [
      'SELECT item, item NOT IN (SELECT item FROM items WHERE rank > 0) FROM sales WHERE id < 9',
      ['items.item', 'sales.item'],
    ],
    [
      'SELECT i.item, count(*) FROM sales s JOIN items i ON s.item = lower(i.item) AND i.rank < s.id GROUP BY ALL',
      ['items.item', 'sales.item'],
    ],
    [
      'SELECT item, rank() OVER (ORDER BY item) FROM (SELECT item FROM items GROUP BY item UNION ALL SELECT name FROM shops)',
      ['items.item'],
    ],
  ])('give the same answer to %s', async (sql, names) => {
    for (const settings of Object.values(PLAN_SHAPES)) {
      const stats = await shop.check(sql, { ...settings, ...FORCED });
      expect([stats.dictionaries.sort(), stats.dictionaryRetries]).toEqual([names, 0]);
    }
  });

  it('are shown by EXPLAIN, and are not used under a collation, for a small table, or when forbidden', async () => {
    expect(await shop.explain(BY_ITEM, FORCED)).toMatch(/^Works on dictionary codes for sales.item\./);
    expect((await shop.check('SELECT count(DISTINCT item COLLATE NOCASE) FROM items', FORCED)).dictionaries).toEqual(
      [],
    );
    expect((await shop.check(BY_ITEM)).dictionaries).toEqual([]);
    expect((await shop.check(BY_ITEM, { use_dictionaries: 'never' })).dictionaries).toEqual([]);
  });

  it('are chosen for text that a large join repeats or shuffles, and not for a scan or a join key', async () => {
    await shop.both(
      "CREATE TABLE big AS SELECT (i % 5)::INTEGER AS shop, i, ['tea', 'jam'][1 + i % 2] AS item FROM range(2200000) t(i)",
    );
    await shop.query('ANALYZE big SAMPLE 1 PERCENT');
    const chosen = async (sql: string, settings = {}) =>
      /codes for (.*)\./.exec(await shop.explain(sql, settings))?.[1];
    const joined = 'SELECT region, item, max(i - shops.shop) FROM big JOIN shops USING (shop)';
    expect((await shop.check(`${joined} GROUP BY ALL`)).dictionaries).toEqual(['shops.region']);
    expect(await chosen(`${joined} GROUP BY ALL`, PLAN_SHAPES.partitioned)).toMatch(/big\.item/);
    expect(await chosen(`${joined} WHERE i < 1000 GROUP BY ALL`)).toBeUndefined();
    expect(await chosen('SELECT item, count(*) FROM big GROUP BY item')).toBeUndefined();
    expect(await chosen('SELECT item, max(i - rank) FROM big JOIN items USING (item) GROUP BY item')).toBeUndefined();
  });

  it("leave a query's own error as it is", async () => {
    await expect(shop.query('SELECT item::INT FROM sales GROUP BY item', FORCED)).rejects.toThrow(
      /Could not convert string '\w+' to INT32/,
    );
  });

  it('learn a value from a file that only the run with codes read', async () => {
    await shop.both('CREATE TABLE parts PARTITIONED BY (item) AS SELECT item, id FROM sales WHERE item IS NOT NULL');
    await shop.query('ANALYZE parts');
    await shop.both("INSERT INTO parts VALUES ('nuts', 1)");
    const sql = 'SELECT item, sum(id) FROM parts JOIN items USING (item) WHERE rank = 0 GROUP BY item';
    const retries = async () => (await shop.check(sql, { ...FORCED, target_task_bytes: 1 })).dictionaryRetries;
    expect([await retries(), await retries()]).toEqual([1, 0]);
  });

  it('cost one retry for a new value, and are given up for too many', async () => {
    await shop.both("INSERT INTO sales (id, item) VALUES (-1, 'figs'), (-2, 'TEA')");
    expect(await shop.check(BY_ITEM, { ...FORCED, ...PLAN_SHAPES.partitioned })).toMatchObject({
      dictionaryRetries: 1,
      dictionaries: [],
    });
    expect(await shop.check(BY_ITEM, FORCED)).toMatchObject({ dictionaryRetries: 0, dictionaries: ['sales.item'] });
    await shop.both('INSERT INTO sales (id, item) SELECT i, i FROM range(1001) t(i)');
    expect((await shop.check(BY_ITEM, FORCED)).dictionaryRetries).toBe(1);
    expect(await shop.check(BY_ITEM, FORCED)).toMatchObject({ dictionaryRetries: 0, dictionaries: [] });
  });
});
