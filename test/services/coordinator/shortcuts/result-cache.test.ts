import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { rollBack } from '../../../support/iceberg/edit-metadata.js';
import { reader } from '../../../support/principals.js';
import { type Shop, startShop } from '../../../support/shop.js';
import { PLAN_SHAPES, queryAll } from '../../../support/warehouse.js';

let shop: Shop;
beforeAll(async () => void (shop = await startShop({ cachedResultSize: 100_000 })));
afterAll(() => shop.stop());

const isHit = async (...request: Parameters<Shop['check']>) => (await shop.check(...request)).resultCacheHit;

describe('the result cache', () => {
  it.each([
    ['SELECT item, sum(price) FROM sales GROUP BY item', PLAN_SHAPES.oneTask],
    ['SELECT id, paid FROM sales WHERE id % 9 = 0 ORDER BY id DESC', PLAN_SHAPES.partitioned],
    ['SELECT id FROM sales WHERE units = 5', PLAN_SHAPES.broadcast],
    ['FROM sales WHERE id < 0', PLAN_SHAPES.oneTask],
  ])('answers %s a second time without a task', async (sql, settings) => {
    expect(await isHit(sql, settings)).toBe(false);
    expect(await shop.check(sql, settings)).toMatchObject({ resultCacheHit: true, stages: [], bytesScanned: 0 });
    expect(await isHit(sql, { ...settings, use_result_cache: false })).toBe(false);
  });

  it('knows a plan under another text, which keeps its own names, and after new statistics', async () => {
    const sql = 'SELECT region, count(*) AS n FROM sales JOIN shops USING (shop) GROUP BY region';
    await shop.check(sql);
    expect(await isHit('select REGION as r, count(*) /* again */ from sales join shops using (shop) group by 1')).toBe(
      true,
    );
    await shop.query('ANALYZE sales');
    expect(await isHit(sql)).toBe(true);
  });

  it('tells apart parameters, time zones and types', async () => {
    const sql = 'SELECT count(*) FROM sales WHERE shop = $1';
    const counts = [];
    for (const value of [1, 5, 1]) counts.push(await shop.query(sql, {}, [value]));
    expect(counts.map(({ rows, stats }) => [`${rows}`, stats.resultCacheHit])).toEqual([
      ['429', false],
      ['428', false],
      ['429', true],
    ]);
    const zoned = 'SELECT max(to_timestamp(id))::VARCHAR FROM sales';
    expect([await isHit(zoned), await isHit(zoned, { time_zone: 'Asia/Tokyo' })]).toEqual([false, false]);
    expect([await isHit('SELECT NULL::DATE'), await isHit('SELECT NULL::TIME')]).toEqual([false, false]);
  });

  it('follows every change of a table or a view', async () => {
    const sql = 'SELECT count(*), max(k) FROM seen';
    await shop.both('CREATE TABLE t AS SELECT 1 AS k');
    await shop.both('CREATE VIEW seen AS FROM t');
    for (const change of [
      'INSERT INTO t VALUES (2)',
      'CREATE OR REPLACE VIEW seen AS FROM t WHERE k > 1',
      'CREATE OR REPLACE TABLE t AS SELECT 5 AS k',
    ]) {
      await shop.check(sql);
      await shop.both(change);
      expect([await isHit(sql), await isHit(sql)], change).toEqual([false, true]);
    }
    await shop.query('INSERT INTO t VALUES (9)');
    await shop.query(sql);
    rollBack(join(shop.lake, 't'));
    await shop.check(sql);
    for (const value of [1, 2]) {
      await shop.duckDb.write(join(shop.lake, 'plain.parquet'), `SELECT ${value}`);
      expect((await shop.query('FROM plain')).rows).toEqual([[value]]);
    }
  });

  it.each([
    'SELECT random() < 2 FROM shops',
    'SELECT count(*) FROM sales WHERE day < current_date',
    'SELECT age(paid) IS NULL FROM sales LIMIT 1',
    'SELECT count(*) FROM sales TABLESAMPLE 50 PERCENT',
    'FROM shops USING SAMPLE 2',
    'SELECT count(*) FROM system.queries',
    'SELECT id, hash(id)::VARCHAR, md5(id::VARCHAR) FROM sales',
    'EXPLAIN ANALYZE FROM shops',
  ])('never keeps %s', async (sql) => {
    await shop.query(sql);
    expect((await shop.query(sql)).stats.resultCacheHit).toBe(false);
  });

  it('serves only those who may read the tables, and no one past a limit', async () => {
    const sql = 'SELECT max(price) FROM sales';
    await shop.query(sql);
    const as = (table: string) => queryAll(shop.coordinator.jobs.as(reader('ann', `lake.main.${table}`)), sql);
    await expect(as('shops')).rejects.toMatchObject({ code: 'FORBIDDEN' });
    expect((await as('sales')).stats.resultCacheHit).toBe(true);
    await expect(shop.query(sql, { max_bytes_scanned: 1 })).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  });
});
