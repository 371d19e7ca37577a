import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { ANONYMOUS } from '../../../../lib/access/principal.js';
import { expectSameAnswer } from '../../../support/duckdb.js';
import { editMetadata, rollBack } from '../../../support/iceberg/edit-metadata.js';
import { reader } from '../../../support/principals.js';
import { salesRows, type Shop, startShop } from '../../../support/shop.js';
import { eventually } from '../../../support/waiting.js';
import { queryAll, startWarehouse } from '../../../support/warehouse.js';

const MONTHLY = `SELECT date_trunc('month', day)::DATE AS month, region, sum(price) AS total, count(*) AS n
  FROM sales JOIN shops USING (shop) GROUP BY ALL`;
const ROLL_UP = 'SELECT region, sum(price), count(*) FROM sales JOIN shops USING (shop) GROUP BY region';
const MARCH = "INSERT INTO sales (id, shop, price, day) VALUES (-1, 1, 5, '2024-03-15')";

let shop: Shop;
beforeEach(async () => {
  shop = await startShop();
  await shop.query(`CREATE MATERIALIZED VIEW v PARTITIONED BY (month) AS ${MONTHLY}`);
});
afterEach(() => shop.stop());

const refresh = () => shop.query('REFRESH MATERIALIZED VIEW v');
const stateOf = async () =>
  (await shop.query("SELECT state FROM system.materialized_views WHERE table_name = 'v'")).rows.flat();
const viewsFor = async (sql: string) => (await shop.check(sql)).materializedViews;
const filesOf = async () => (await shop.query('SELECT file_path FROM "v$files"')).rows.flat();
const expectCurrent = async (sql = MONTHLY) =>
  expectSameAnswer(await shop.query('FROM v'), await shop.duckDb.answer(sql));

describe('a refresh', () => {
  it('works out only the partitions that have changed, for which queries read the table until then', async () => {
    const [before, stored] = [await filesOf(), await shop.query('FROM v')];
    await shop.both(MARCH);
    await shop.both("DELETE FROM sales WHERE day = '2024-07-04'");
    expect(await stateOf()).toEqual(['partly stale']);
    expect(await shop.explain(ROLL_UP)).toMatch(/Uses the materialized view v, and sales for the values of month/);
    // The view's other nine, the three of March and July, and the shops.
    expect(await shop.check(ROLL_UP)).toMatchObject({ materializedViews: ['v'], filesScanned: 9 + 3 + 1 });
    expectSameAnswer(await shop.query('FROM v'), stored);

    const { job, stats } = await refresh();
    expect([job.rowsAffected, stats.filesScanned]).toEqual([4, 2 + 3 + 1]);
    expect((await filesOf()).filter((path) => !before.includes(path))).toHaveLength(2);
    await expectCurrent();
    expect(await stateOf()).toEqual(['fresh']);
    expect((await refresh()).job.rowsAffected).toBe(0);
    expect((await shop.query('SELECT count(*) FROM "v$snapshots"')).rows).toEqual([['2']]);
  });

  it('follows a column of decimals up to its last digit', async () => {
    await shop.both('CREATE TABLE taxes AS SELECT 7::DECIMAL(4, 2) AS rate, 1 AS amount');
    const sql = 'SELECT rate, max(amount) AS amount FROM taxes GROUP BY rate';
    await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v AS ${sql}`);
    for (const rate of ['99.99', '-0.05', '-99.99']) {
      await shop.both(`INSERT INTO taxes VALUES (${rate}, 2)`);
      expect([await viewsFor(sql), (await refresh()).job.rowsAffected]).toEqual([['v'], 1]);
    }
    await expectCurrent(sql);
  });

  it.each([
    ['a partition that is new', "INSERT INTO sales (id, shop, price, day) VALUES (-1, 1, 5, '1969-12-31')"],
    ['a partition that is emptied', 'DELETE FROM sales WHERE month(day) = 2'],
    ['the partition of NULLs', 'UPDATE sales SET price = 1 WHERE day IS NULL'],
    ['rows that move', "UPDATE sales SET day = '2024-09-09' WHERE month(day) = 1 AND shop = 1"],
  ])('follows %s', async (_, change) => {
    await shop.both(change);
    expect([await stateOf(), await viewsFor(ROLL_UP)]).toEqual([['partly stale'], ['v']]);
    await refresh();
    await expectCurrent();
  });

  it('is not stopped by a value that the view leaves out and could not hold', async () => {
    const sql = 'SELECT id::SMALLINT AS small, count(*) AS n FROM sales WHERE id < 1000 GROUP BY ALL';
    await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v AS ${sql}`);
    await shop.both("INSERT INTO sales (id, day) VALUES (7, '2024-03-15'), (999999, '2024-03-15')");
    await refresh();
    await expectCurrent(`SELECT small::INTEGER AS small, n FROM (${sql})`);
  });

  it('keeps a view of rows in use, and one of an earlier snapshot out of it', async () => {
    const sql = 'SELECT id, price FROM sales';
    const [[earlier]] = (await shop.query('SELECT snapshot_id FROM "sales$snapshots" WHERE is_current')).rows as [
      [string],
    ];
    await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v AS ${sql}`);
    await shop.both(MARCH);
    await refresh();
    await shop.query(`CREATE MATERIALIZED VIEW old AS ${sql} AT (VERSION => ${earlier})`);
    expect(await viewsFor('SELECT sum(price), count(id) FROM sales')).toEqual(['v']);
  });

  it('works in part on a view without partitions, over plain files', async () => {
    const write = (month: number, rows: number) =>
      shop.duckDb.write(join(shop.lake, 'plain', `m=${month}`, 'a.parquet'), salesRows(month, rows));
    for (const month of [1, 2, 3]) await write(month, 100);
    await shop.duckDb.attach(shop.lake, 'plain');
    const sql = 'SELECT item, m, max(id) AS last FROM plain GROUP BY ALL';
    await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v AS ${sql}`);
    await write(2, 200);
    expect(await shop.check(sql)).toMatchObject({ materializedViews: ['v'], filesScanned: 2 });
    rmSync(join(shop.lake, 'plain', 'm=3'), { recursive: true });
    expect((await refresh()).stats.filesScanned).toBe(2);
    await expectCurrent(sql);
  });

  it('takes effect once when several run together', async () => {
    await shop.both(MARCH);
    await Promise.all([refresh(), refresh(), refresh()]);
    await expectCurrent();
    expect(await stateOf()).toEqual(['fresh']);
  });

  it('runs on a schedule, which goes with the view', async () => {
    await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v REFRESH EVERY INTERVAL '5 minutes' AS ${MONTHLY}`);
    const runner = shop.coordinator.runSchedules({ recheck: () => Promise.resolve(ANONYMOUS) });
    const refreshes = async () =>
      (await shop.jobs.list()).queries.filter(({ sql }) => sql.startsWith('REFRESH')).length;
    await shop.both(MARCH);
    await runner.tick(Date.now() + 4 * 60_000);
    expect(await refreshes()).toBe(0);
    await runner.tick(Date.now() + 6 * 60_000);
    await eventually(stateOf).toEqual(['fresh']);
    expect((await shop.query('SELECT refresh_seconds FROM system.materialized_views')).rows).toEqual([[300]]);
    await shop.query('DROP MATERIALIZED VIEW v');
    await runner.tick(Date.now() + 20 * 60_000);
    expect([await refreshes(), await stateOf()]).toEqual([1, []]);
  });
});

describe('a view is stale', () => {
  it.each([
    ['another of its tables has changed', ["UPDATE shops SET region = 'east' WHERE shop = 1"], /shops has changed/],
    ['a table is made anew', ['DROP TABLE sales', `CREATE TABLE sales AS ${salesRows(0, 50)}`], /has been replaced/],
    [
      'a column is made anew',
      ['ALTER TABLE sales DROP price', 'ALTER TABLE sales ADD price INTEGER'],
      /has been replaced/,
    ],
    [
      'two columns have swapped their names',
      [
        'ALTER TABLE shops RENAME region TO x',
        'ALTER TABLE shops RENAME name TO region',
        'ALTER TABLE shops RENAME x TO name',
      ],
      /has been replaced/,
    ],
  ])('when %s', async (_, changes, why) => {
    for (const change of changes) await shop.both(change);
    expect([await stateOf(), await viewsFor(ROLL_UP)]).toEqual([['stale'], []]);
    expect(await shop.explain(ROLL_UP)).toMatch(why);
    await refresh();
    expect(await viewsFor(ROLL_UP)).toEqual(['v']);
  });

  it('when a view that it reads is replaced', async () => {
    const sql = 'SELECT count(units) AS n FROM chosen';
    await shop.both('CREATE VIEW chosen AS FROM sales WHERE shop = 1');
    await shop.query(`CREATE OR REPLACE MATERIALIZED VIEW v AS ${sql}`);
    expect(await viewsFor(sql)).toEqual(['v']);
    await shop.both('CREATE OR REPLACE VIEW chosen AS FROM sales WHERE shop < 4');
    expect(await viewsFor(sql)).toEqual([]);
  });

  it('when it has been rolled back itself', async () => {
    await shop.both(MARCH);
    await refresh();
    rollBack(join(shop.lake, 'v'));
    expect(await viewsFor(ROLL_UP)).toEqual([]);
    await refresh();
    await expectCurrent();
  });

  it('not when a column is added, nor once a change has been rolled back', async () => {
    await shop.both('ALTER TABLE sales ADD note VARCHAR');
    await shop.query(MARCH);
    rollBack(join(shop.lake, 'sales'));
    expect([await stateOf(), await viewsFor(ROLL_UP)]).toEqual([['fresh'], ['v']]);
  });
});

describe('a materialized view', () => {
  it('is found by a server that has none of the state of its maker', async () => {
    const other = await startWarehouse({ lake: shop.lake });
    onTestFinished(other.stop);
    expect((await other.query(ROLL_UP)).stats.materializedViews).toEqual(['v']);
  });

  it('is listed as one, unlike a table that another engine has made of it', async () => {
    const sql = "SELECT table_type, is_insertable_into FROM information_schema.tables WHERE table_name = 'v'";
    expect((await shop.query(sql)).rows).toEqual([['MATERIALIZED VIEW', 'NO']]);
    editMetadata(join(shop.lake, 'v'), ({ properties }) => delete properties['nunatak.view.definition']);
    expect((await shop.query(sql)).rows).toEqual([['BASE TABLE', null]]);
  });

  it('costs only time when its files are gone, or when it is of a later format', async () => {
    for (const name of readdirSync(join(shop.lake, 'v', 'data')))
      rmSync(join(shop.lake, 'v', 'data', name), { recursive: true });
    expect(await viewsFor(ROLL_UP)).toEqual([]);
    await shop.query('REFRESH MATERIALIZED VIEW v FULL');
    expect(await viewsFor(ROLL_UP)).toEqual(['v']);
    editMetadata(join(shop.lake, 'v'), ({ properties }) => (properties['nunatak.view.definition'] = '{"format": 2}'));
    expect(await viewsFor(ROLL_UP)).toEqual([]);
    await expect(refresh()).rejects.toThrow(/has format 2.*Upgrade/);
  });

  it('is used only for those who may read both it and its tables', async () => {
    const as = (sql: string, ...tables: string[]) =>
      queryAll(shop.coordinator.jobs.as(reader('ann', ...tables.map((name) => `lake.main.${name}`))), sql);
    expect((await as(ROLL_UP, 'sales', 'shops', 'v')).stats.materializedViews).toEqual(['v']);
    expect((await as(`EXPLAIN ${ROLL_UP}`, 'sales', 'shops')).rows.join()).not.toMatch(/materialized/);
    await expect(as(ROLL_UP, 'v')).rejects.toMatchObject({ code: 'FORBIDDEN' });
    const [line] = (await as('EXPLAIN SELECT count(price) FROM sales', 'sales', 'v')).rows;
    expect(line).toEqual(['Passed over the materialized view v, because it reads a table that you may not read.']);
    await expect(as('REFRESH MATERIALIZED VIEW v', 'sales', 'shops', 'v')).rejects.toMatchObject({ code: 'FORBIDDEN' });
    expect((await as('FROM system.materialized_views', 'sales')).rows).toEqual([]);
  });

  it('refuses what would change it behind its query, and what cannot be one', async () => {
    const refusals: [string, RegExp][] = [
      ['INSERT INTO v (n) VALUES (1)', /it is a materialized view/],
      ['DELETE FROM v', /it is a materialized view/],
      ['ALTER TABLE v DROP n', /it is a materialized view/],
      ['DROP TABLE v', /Use DROP MATERIALIZED VIEW/],
      ['CREATE OR REPLACE TABLE v AS SELECT 1 AS a', /it is a materialized view/],
      ['DROP MATERIALIZED VIEW sales', /it is a table. Use DROP TABLE/],
      ['REFRESH MATERIALIZED VIEW sales', /it is a table/],
      ['REFRESH MATERIALIZED VIEW w', /does not exist/],
      ['CREATE OR REPLACE MATERIALIZED VIEW sales AS SELECT 1 AS a', /it is a table/],
      ['CREATE MATERIALIZED VIEW v AS SELECT 1 AS a', /already exists/],
      ['CREATE OR REPLACE MATERIALIZED VIEW v AS FROM v', /cannot read itself/],
      ['CREATE MATERIALIZED VIEW w AS SELECT INTERVAL 1 DAY AS a', /cannot store/],
      ['CREATE MATERIALIZED VIEW w AS SELECT 1 AS _nunatak_0', /cannot have a column named/],
      ['CREATE MATERIALIZED VIEW w PARTITIONED BY (b) AS SELECT 1 AS a', /\bb\b/],
      ["CREATE MATERIALIZED VIEW w REFRESH EVERY INTERVAL 'often' AS SELECT 1 AS a", /not an interval/],
      ["CREATE MATERIALIZED VIEW w REFRESH EVERY INTERVAL '0 seconds' AS SELECT 1 AS a", /interval must be/],
      ["CREATE TABLE w (a INT) WITH ('nunatak.view.basis' = '{}')", /is reserved/],
    ];
    for (const [sql, message] of refusals) await expect(shop.query(sql), sql).rejects.toThrow(message);
    expect((await shop.query('SHOW TABLES')).rows.flat()).toEqual(['sales', 'shops', 'v']);
    await shop.query('VACUUM v RETAIN 0 DAYS');
    await expectCurrent();
    expect(await stateOf()).toEqual(['fresh']);
  });
});
