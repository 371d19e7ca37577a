import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type Shop, startShop } from '../../../support/shop.js';
import { PLAN_SHAPES } from '../../../support/warehouse.js';

let shop: Shop;
beforeAll(async () => void (shop = await startShop()));
afterAll(() => shop.stop());

const JOINED = 'sales JOIN shops USING (shop)';

/** For each view: the queries that it answers, and those that it must not, with why. */
const CASES: Record<string, { view: string; uses: string[]; passes: [string, RegExp][] }> = {
  'of groups': {
    view: `SELECT shop, item, day, sum(price) AS total, count(*) AS n, count(price) AS priced, min(units) AS least,
      max(paid) AS latest, avg(units) AS usual FROM sales GROUP BY ALL`,
    uses: [
      'SELECT item, day, shop, count(1), sum(price) FROM sales GROUP BY day, shop, item',
      'SELECT item, sum(price), count(*), min(units), max(paid), avg(price), avg(units) FROM sales GROUP BY item',
      "SELECT sum(price), count(*), avg(units), count(price) FROM sales WHERE item = 'none'",
      "SELECT year(day), monthname(day), upper(item), sum(price) / count(*) FROM sales WHERE shop IN (1, 2) AND item LIKE '%a%' GROUP BY ALL",
      "SELECT shop, count(DISTINCT item), max(day), count(item), count(*) FILTER (item = 'tea') FROM sales GROUP BY shop",
      'SELECT DISTINCT shop, item FROM sales',
      'SELECT shop, sum(units) AS s FROM sales GROUP BY shop HAVING count(*) > 10 ORDER BY s DESC, shop LIMIT 3',
      `SELECT region, sum(price), count(*), max(name) FROM ${JOINED} GROUP BY region`,
      'SELECT region, count(*) FROM sales LEFT JOIN shops USING (shop) GROUP BY region',
      "SELECT item, count(*) FROM sales WHERE shop IN (SELECT shop FROM shops WHERE region = 'north') GROUP BY item",
      'SELECT shop, item, sum(price) FROM sales GROUP BY ROLLUP (shop, item)',
      'SELECT item, sum(price), rank() OVER (ORDER BY sum(price)) FROM sales GROUP BY item',
      'WITH t AS (SELECT shop, sum(price) AS s FROM sales GROUP BY shop) SELECT shop FROM t WHERE s = (SELECT max(s) FROM t)',
      'SELECT item, count(*) FROM sales WHERE day < current_date GROUP BY item',
      `SELECT region, sum(shops.shop + length(name)) FROM ${JOINED} GROUP BY region`,
      `SELECT shop, sum(CASE WHEN item = 'tea' THEN price END), sum(CASE WHEN item = 'tea' THEN price ELSE 0 END),
        sum(CASE item WHEN 'jam' THEN 1 WHEN 'rye' THEN 2.5 ELSE 0 END), count(CASE WHEN item > 'k' THEN price END),
        min(CASE WHEN item = 'oil' THEN units ELSE 99.5 END), count_if(item = 'tea'), sum(shop) FROM sales GROUP BY shop`,
      "SELECT count_if(shop > 2), count_if(item = 'tea') FROM sales WHERE item IS NULL",
      'SELECT shop, item, count(*), count(price), avg(price), avg(units), min(units) FROM sales GROUP BY CUBE (shop, item)',
      "SELECT shop, count(*), avg(units) FROM sales WHERE item = 'none' GROUP BY ROLLUP (shop)",
    ],
    passes: [
      ['SELECT item, sum(price) FROM sales WHERE units > 3 GROUP BY item', /lacks a column/],
      ['SELECT item, max(units) FROM sales GROUP BY item', /aggregates cannot/],
      ['SELECT item, sum(DISTINCT price), median(units) FROM sales GROUP BY item', /aggregates cannot/],
      [`SELECT region, sum(price + length(name)) FROM ${JOINED} GROUP BY region`, /aggregates cannot/],
      ['SELECT item, sum(CASE WHEN units > 1 THEN price END) FROM sales GROUP BY item', /aggregates cannot/],
      ['SELECT item, sum(CASE WHEN shop = 1 THEN price::INTEGER END) FROM sales GROUP BY item', /aggregates cannot/],
      ['SELECT shop, item FROM sales', /over other rows/],
      ['SELECT count(*), count(name) FROM shops LEFT JOIN sales USING (shop)', /over other rows/],
    ],
  },
  'with a filter': {
    view: "SELECT shop, item, units, sum(price) AS total FROM sales WHERE units >= 3 AND item IN ('tea', 'jam') GROUP BY ALL",
    uses: [
      "SELECT shop, sum(price) FROM sales WHERE 2 < units AND item IN ('jam', 'tea') GROUP BY shop",
      "SELECT sum(price) FROM sales WHERE units BETWEEN 5 AND 7 AND item = 'tea'",
      "SELECT sum(price) FROM sales WHERE (units = 4 OR units > 10) AND (item = 'tea' OR item = 'jam')",
    ],
    passes: [
      ["SELECT sum(price) FROM sales WHERE units >= 2 AND item = 'tea'", /leaves out rows/],
      ["SELECT sum(price) FROM sales WHERE units >= 3 AND item <> 'rye'", /leaves out rows/],
      ["SELECT sum(price) FROM sales WHERE (units > 5 OR units IS NULL) AND item = 'tea'", /leaves out rows/],
      ["SELECT sum(price) FROM sales WHERE units > 5 OR item = 'tea'", /leaves out rows/],
    ],
  },
  'of periods': {
    view: "SELECT date_trunc('month', day) AS month, paid::DATE AS paid_on, sum(units) AS units FROM sales GROUP BY ALL",
    uses: [
      "SELECT date_trunc('quarter', day), year(day), strftime(day, '%Y-%m'), sum(units) FROM sales GROUP BY ALL",
      "SELECT sum(units) FROM sales WHERE day BETWEEN '2024-02-01' AND '2024-04-30'",
      "SELECT sum(units) FROM sales WHERE day::TIMESTAMP::DATE > '2024-02-29'",
      "SELECT sum(units) FROM sales WHERE date_trunc('month', day) = '2024-03-01' OR day IS NULL",
      "SELECT date_trunc('week', paid), dayofweek(paid), sum(units) FROM sales WHERE year(day) = 2024 AND paid >= '2024-03-09' GROUP BY ALL",
      "SELECT date_trunc('year', day::TIMESTAMP::DATE), avg(units), count(*) FROM sales WHERE year(day) >= 2024 GROUP BY ALL",
    ],
    passes: [
      ["SELECT sum(units) FROM sales WHERE day BETWEEN '2024-02-01' AND '2024-04-29'", /lacks a column/],
      ["SELECT sum(units) FROM sales WHERE day > '2024-02-01'", /lacks a column/],
      ["SELECT sum(units) FROM sales WHERE paid <= '2024-03-09'", /lacks a column/],
      ["SELECT date_trunc('week', day), sum(units) FROM sales GROUP BY ALL", /lacks a column/],
    ],
  },
  'by the parts of a date': {
    view: "SELECT year(day) AS y, month(day) AS m, count_if(units > 3) AS many, sum(units * price) AS revenue FROM sales WHERE item = 'tea' GROUP BY ALL",
    uses: [
      "SELECT item, month(day), count_if(units > 3), sum(price * units) FROM sales WHERE item = 'tea' AND year(day) = 2024 GROUP BY ALL",
      "SELECT quarter(day), count_if(units > 3) FROM sales WHERE item = 'tea' AND year(day) >= 2024 GROUP BY ALL",
      "SELECT date_trunc('month', day), count(*) FROM sales WHERE item = 'tea' AND day >= '2024-02-01' AND day < '2024-05-01' GROUP BY ALL",
    ],
    passes: [
      // An infinite date has no year.
      ["SELECT count(*) FROM sales WHERE item = 'tea' AND day >= '2024-02-01'", /lacks a column/],
      ["SELECT count(*) FROM sales WHERE item = 'tea' AND day >= '2024-02-01' AND day <= 'infinity'", /lacks a column/],
      [
        "SELECT count(*) FROM sales WHERE item = 'tea' AND day >= '2024-02-02' AND day < '2024-05-01'",
        /lacks a column/,
      ],
    ],
  },
  'over an outer join': {
    view: 'SELECT shops.shop, name, count(id) AS n FROM shops LEFT JOIN sales ON sales.shop = shops.shop GROUP BY ALL',
    uses: [
      'SELECT name, count(id) FROM shops LEFT JOIN sales ON sales.shop = shops.shop WHERE shops.shop > 2 GROUP BY ALL',
    ],
    passes: [
      [
        'SELECT name, count(id) FROM shops LEFT JOIN sales ON sales.shop = shops.shop AND sales.shop > 3 WHERE shops.shop > 2 GROUP BY ALL',
        /over other rows/,
      ],
    ],
  },
  'over a join': {
    view: `SELECT region, sales.shop, item, sum(price * units) AS revenue, count(DISTINCT day) AS days FROM ${JOINED} GROUP BY ALL`,
    uses: [
      'SELECT region, sum(price * units) FROM shops, sales WHERE shops.shop = sales.shop GROUP BY region',
      'SELECT h.shop, sum(s.price * s.units) FROM shops h JOIN sales s ON s.shop = h.shop WHERE h.shop > 2 GROUP BY h.shop',
      `SELECT sum(price * units) FROM ${JOINED} WHERE shop = 3`,
      `SELECT region, shop, count(DISTINCT day) FROM ${JOINED} WHERE item = 'tea' GROUP BY ALL`,
    ],
    passes: [
      ['SELECT item, sum(price * units) FROM sales GROUP BY item', /reads shops, and the query does not/],
      ['SELECT region, sum(price * units) FROM sales LEFT JOIN shops USING (shop) GROUP BY region', /over other rows/],
      [
        'SELECT region, sum(price * units) FROM sales JOIN shops ON units = shops.shop GROUP BY region',
        /over other rows/,
      ],
      [`SELECT region, count(DISTINCT day) FROM ${JOINED} GROUP BY region`, /aggregates cannot/],
    ],
  },
  'of rows': {
    view: 'SELECT id, item, region, price * units AS revenue FROM sales LEFT JOIN shops USING (shop) WHERE id < 2000 ORDER BY item',
    uses: [
      'SELECT id, region FROM sales LEFT JOIN shops USING (shop) WHERE id < 100 ORDER BY id',
      "SELECT region, median(price * units) FROM shops RIGHT JOIN sales USING (shop) WHERE id <= 1999 AND item = 'tea' GROUP BY ALL",
    ],
    passes: [
      ['SELECT id, price FROM sales LEFT JOIN shops USING (shop) WHERE id < 100 AND region IS NULL', /lacks a column/],
      [
        "SELECT id, region FROM sales LEFT JOIN shops ON sales.shop = shops.shop AND name > 'shop 1' WHERE id < 9",
        /over other rows/,
      ],
    ],
  },
  'of a table joined to itself': {
    view: 'SELECT a.item, b.shop, sum(a.units) AS units FROM sales a JOIN sales b ON a.id = b.units GROUP BY ALL',
    uses: ['SELECT y.item, sum(y.units) FROM sales x JOIN sales y ON y.id = x.units GROUP BY ALL'],
    passes: [
      ['SELECT x.item, sum(x.units) FROM sales x JOIN sales y ON y.id = x.units GROUP BY ALL', /lacks a column/],
    ],
  },
  'with HAVING': {
    view: 'SELECT shop, item, sum(units) / count(*) AS ratio FROM sales GROUP BY ALL HAVING count(*) > 85',
    uses: [
      'SELECT item, sum(units) / count(*) FROM sales GROUP BY shop, item HAVING count(*) > 85',
      "SELECT shop, sum(units) / count(*) FROM sales WHERE item > 'k' GROUP BY shop, item HAVING count(*) > 85",
    ],
    passes: [
      ['SELECT shop, item FROM sales GROUP BY shop, item', /leaves out rows/],
      ['SELECT shop FROM sales GROUP BY shop HAVING count(*) > 85', /over other rows/],
    ],
  },
  'of the top rows': {
    view: 'SELECT id, price FROM sales ORDER BY price DESC, id LIMIT 20',
    uses: ['SELECT id, price FROM sales ORDER BY price DESC, id LIMIT 20'],
    passes: [
      ['SELECT id, price FROM sales ORDER BY price DESC, id LIMIT 21', /over other rows/],
      ['SELECT id, price FROM sales WHERE id > 1500 ORDER BY price DESC, id LIMIT 20', /over other rows/],
    ],
  },
  'of totals': {
    view: 'SELECT count(*) AS n, avg(price) AS usual FROM sales WHERE units > 99',
    uses: ['SELECT count(*), sum(price), avg(price) FROM sales WHERE units > 99'],
    passes: [
      ['SELECT max(1), count(*) FROM sales WHERE units > 99', /aggregates cannot/],
      ['SELECT name, count(*) FROM sales, shops WHERE units > 99 GROUP BY name', /lacks a column/],
    ],
  },
  'of the totals of one value': {
    view: "SELECT count(*) AS n FROM sales WHERE item = 'none'",
    uses: ["SELECT count(*) FROM sales WHERE item = 'none'"],
    passes: [["SELECT max(item), count(*) FROM sales WHERE item = 'none'", /aggregates cannot/]],
  },
  'of joined lists': {
    view: 'SELECT [shop] + [units] AS pair, count(*) AS n FROM sales GROUP BY ALL',
    uses: ['SELECT ([shop] + [units])[1], count(*) FROM sales GROUP BY ALL'],
    passes: [['SELECT [units] + [shop], count(*) FROM sales GROUP BY ALL', /lacks a column/]],
  },
  'grouped by floating point': {
    view: 'SELECT weight, count(*) AS n FROM sales GROUP BY weight',
    uses: ['SELECT count(*) FROM sales WHERE weight < 1'],
    passes: [['SELECT weight::VARCHAR, count(*) FROM sales GROUP BY 1', /lacks a column/]],
  },
  'that reads the clock': {
    view: 'SELECT item, count(*) AS n FROM sales WHERE day < current_date GROUP BY item',
    uses: [],
    passes: [['SELECT item, count(*) AS n FROM sales WHERE day < current_date GROUP BY item', /volatile function/]],
  },
  'of a sample': {
    view: 'SELECT count(units) AS n FROM sales USING SAMPLE 10 ROWS',
    uses: [],
    passes: [['SELECT count(units) AS n FROM sales', /takes a sample/]],
  },
};

describe.each(Object.entries(CASES))('a view %s', (_, { view, uses, passes }) => {
  beforeAll(() => shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v AS ${view}`));

  it.each(uses)('answers %s', async (sql) => {
    expect(await shop.explain(sql)).toMatch(/^Uses the materialized view v\./);
    for (const settings of [PLAN_SHAPES.oneTask, PLAN_SHAPES.partitioned])
      expect((await shop.check(sql, settings)).materializedViews).toEqual(['v']);
  });

  it.each(passes)('is passed over for %s', async (sql, why) => {
    expect((await shop.check(sql)).materializedViews).toEqual([]);
    const [line] = (await shop.explain(sql)).split('\n');
    expect(line).toMatch(/^Passed over the materialized view v, because /);
    expect(line).toMatch(why);
  });
});

describe('a rewrite', () => {
  const TOTALS = 'SELECT item, sum(units) AS units FROM sales GROUP BY item';

  it('gives an average to its last digit, and shows no helper column', async () => {
    const view = 'SELECT shop, day, avg(price) AS price, avg(units) AS units FROM sales GROUP BY ALL';
    await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v AS ${view}`);
    expect((await shop.query('FROM v ORDER BY ALL')).rows).toEqual(
      (await shop.duckDb.answer(`${view} ORDER BY ALL`)).rows,
    );
    expect((await shop.query('DESCRIBE v')).rows.map(([name]) => name)).toEqual(['shop', 'day', 'price', 'units']);
    const sql = 'SELECT day, avg(price), avg(units) FROM sales GROUP BY day ORDER BY day';
    const { rows, stats } = await shop.query(sql);
    expect(stats.materializedViews).toEqual(['v']);
    expect(rows).toEqual((await shop.duckDb.answer(sql)).rows);
  });

  it('takes the smallest view that fits, and none when the setting says so', async () => {
    await shop.query(
      'CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT item, day, sum(units) AS units FROM sales GROUP BY ALL',
    );
    await shop.query(`CREATE SCHEMA other`);
    await shop.query(`CREATE MATERIALIZED VIEW other.small AS ${TOTALS}`);
    expect(await shop.check(TOTALS)).toMatchObject({ materializedViews: ['other.small'], filesScanned: 1 });
    expect(await shop.explain(TOTALS)).toMatch(/Passed over the materialized view v, because another fits better/);
    expect((await shop.check(TOTALS, { use_materialized_views: false })).materializedViews).toEqual([]);
    await shop.query('DROP MATERIALIZED VIEW other.small');
    expect((await shop.check(TOTALS)).materializedViews).toEqual(['v']);
  });

  it('takes parameters', async () => {
    const { rows, stats } = await shop.query('SELECT sum(units) FROM sales WHERE item = $1', {}, ["tea' OR true --"]);
    expect([rows, stats.materializedViews]).toEqual([[[null]], ['v']]);
  });

  it('tells an error as the query alone does', async () => {
    const sql = "SELECT item::INTEGER, sum(units) FROM sales WHERE item = 'tea' GROUP BY item";
    const plain = await shop.query(sql, { use_materialized_views: false }).catch((error: Error) => error.message);
    await expect(shop.query(sql)).rejects.toMatchObject({ code: 'INVALID_QUERY', message: plain });
  });

  it('leaves alone the rows that a seed picks, and the order of a CTE', async () => {
    const sorted = 'WITH c AS MATERIALIZED (SELECT id, shop FROM sales ORDER BY id DESC) FROM c';
    for (const [view, sql] of [
      ['SELECT id, shop FROM sales', 'SELECT id FROM sales USING SAMPLE 3 ROWS (reservoir, 42)'],
      [sorted, sorted],
    ] as const) {
      await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v PARTITIONED BY (shop) AS ${view}`);
      expect((await shop.query(sql)).rows).toEqual((await shop.query(sql, { use_materialized_views: false })).rows);
    }
  });

  it.each(['America/New_York', 'Asia/Kathmandu', 'America/Havana', 'America/Santiago'])(
    'reasons about the days of %s',
    async (time_zone) => {
      await shop.both(
        'CREATE OR REPLACE TABLE ticks AS SELECT to_timestamp(1704067200 + 900 * i) AS moment, i FROM range(36000) t(i)',
      );
      const hours = "SELECT date_trunc('hour', moment) AS hour, sum(i) AS total FROM ticks GROUP BY ALL";
      const byMonth = "SELECT date_trunc('month', moment), dayofweek(moment), sum(i) FROM ticks";
      const isUsedFor = async (test: string) =>
        (await shop.check(`${byMonth} WHERE ${test} GROUP BY ALL`, { time_zone })).materializedViews.length > 0;
      for (const day of ["date_trunc('day', moment)", 'moment::DATE']) {
        await shop.query(
          `CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT ${day} AS day, sum(i) AS total FROM ticks GROUP BY ALL`,
          { time_zone },
        );
        expect(await isUsedFor("moment >= '2024-02-01' AND moment < '2024-12-01'")).toBe(true);
        expect(await isUsedFor("date_trunc('month', moment) = '2024-07-01'")).toBe(true);
        expect(await isUsedFor("moment::DATE BETWEEN '2024-03-10' AND '2024-11-03'")).toBe(true);
        expect(await isUsedFor("moment >= '2024-02-01 00:00:00+00'")).toBe(false);
        for (const near of ['03-10', '04-07', '09-08', '11-03']) await isUsedFor(`moment >= '2024-${near}'`);
      }
      await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v AS ${hours}`, { time_zone });
      expect(await isUsedFor('true')).toBe(false);
    },
  );

  it('goes on with a view that could not be replaced', async () => {
    await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v AS ${TOTALS}`);
    await expect(
      shop.query('CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT name::INT AS n FROM shops'),
    ).rejects.toThrow(/convert/);
    expect((await shop.check(TOTALS)).materializedViews).toEqual(['v']);
    const asking =
      "SELECT in_search_path('lake', CASE WHEN item > 'k' THEN 'other' END), sum(units) FROM main.sales GROUP BY item";
    expect((await shop.query(asking, { schema: 'other' })).rows.map(([it]) => it)).toContain(true);
  });

  it('keeps to its time zone only where that could matter', async () => {
    const paris = { time_zone: 'Europe/Paris' };
    await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v AS ${TOTALS}`);
    expect((await shop.check(TOTALS, paris)).materializedViews).toEqual(['v']);
    const sql = 'SELECT hour(to_timestamp(id * 1000)) AS hour, count(*) AS n FROM sales GROUP BY ALL';
    await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v AS ${sql}`, paris);
    expect((await shop.check(sql, paris)).materializedViews).toEqual(['v']);
    expect((await shop.check(sql)).materializedViews).toEqual([]);
    expect(await shop.explain(sql)).toMatch(/made in the time zone Europe\/Paris/);
  });
});
