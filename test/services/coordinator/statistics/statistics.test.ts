import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { ANONYMOUS } from '../../../../lib/access/principal.js';
import { editMetadata } from '../../../support/iceberg/edit-metadata.js';
import { reader } from '../../../support/principals.js';
import { salesRows, type Shop, startShop } from '../../../support/shop.js';
import { ENDLESS_SQL, eventually } from '../../../support/waiting.js';
import { queryAll, startWarehouse, stateFolder } from '../../../support/warehouse.js';

let shop: Shop;
let stateDir: string;
beforeEach(async () => {
  stateDir = stateFolder();
  shop = await startShop({ statistics: 'auto', stateDir });
});
afterEach(() => shop.stop());

const shown = async (list: string, table = 'sales') =>
  (
    await shop.query(
      `SELECT ${list} FROM system.statistics WHERE table_name = '${table}' ${list.startsWith('DISTINCT') ? '' : 'ORDER BY column_name'}`,
    )
  ).rows;
const inBackground = () => shop.coordinator.runSchedules({ recheck: () => Promise.resolve(ANONYMOUS) });

describe('ANALYZE', () => {
  it('counts the live rows of every column exactly, and the figures outlive the server', async () => {
    await shop.both('DELETE FROM sales WHERE id % 10 = 3');
    expect((await shop.query('ANALYZE sales')).rows).toEqual([['8', '2700']]);
    const names = ['day', 'id', 'item', 'paid', 'price', 'shop', 'units'];
    const arms = names.map(
      (it) =>
        `SELECT '${it}', count(*), count(*) - count(${it}), count(DISTINCT ${it}), min(${it})::VARCHAR, max(${it})::VARCHAR FROM sales`,
    );
    const { rows } = await shop.duckDb.answer(`${arms.join(' UNION ALL ')} ORDER BY 1`);
    const other = await startWarehouse({ lake: shop.lake, stateDir });
    onTestFinished(other.stop);
    const list = 'column_name, row_count, null_count, distinct_count, min_value, max_value';
    expect(
      (await other.query(`SELECT ${list} FROM system.statistics WHERE column_name <> 'weight' ORDER BY 1`)).rows,
    ).toEqual(rows);
    expect(Number((await shown('histogram[17]'))[1])).toBeCloseTo(1500, -1);
    expect((await shown('average_bytes, common_values[1], dictionary_size'))[2]).toEqual([3, expect.any(String), '4']);
  });

  it('estimates from a sample, also where equal values lie together', async () => {
    const rows =
      'SELECT i AS id, i // 4 AS line, hash(i) % 20000 AS part, i % 25 AS nation, [i] AS list FROM range(400000) t(i)';
    await shop.duckDb.write(join(shop.lake, 'big.parquet'), rows, 'ROW_GROUP_SIZE 10000');
    const [[, read]] = (await shop.query('ANALYZE big SAMPLE 10 PERCENT')).rows as [string[]];
    expect(Number(read)).toBeCloseTo(40_000, -4);
    const [id, line, list, nation, part] = (await shown('distinct_count::INT', 'big')).flat() as number[];
    expect([list, nation]).toEqual([null, 25]);
    for (const ratio of [id! / 400_000, line! / 100_000, part! / 20_000]) expect(ratio).toBeCloseTo(1, 1);
  });

  it('reads enough rows however few are asked for, and finds rare values for a dictionary', async () => {
    await shop.query("CREATE TABLE t AS SELECT if(i % 5000 = 0, 'rare ' || i, 'usual') AS s FROM range(100000) r(i)");
    await shop.query('ANALYZE t');
    expect(await shown('distinct_count, dictionary_size', 't')).toEqual([['21', '21']]);
    await shop.query('ANALYZE t SAMPLE 0.000001 PERCENT');
    expect(await shown('rows_read > 20000, dictionary_size', 't')).toEqual([[true, '21']]);
  });

  it('keeps the counts of all columns where their lists do not fit in a record', async () => {
    const list = Array.from({ length: 32 }, (_, at) => `md5(i || '/${at}') AS c${at}`);
    await shop.query(`CREATE TABLE wide AS SELECT ${list} FROM range(950) r(i)`);
    await shop.query('ANALYZE wide');
    expect((await shown('distinct_count', 'wide')).flat()).toEqual(list.map(() => '950'));
    expect(new Set((await shown('dictionary_size', 'wide')).flat())).toEqual(new Set(['950', null]));
  });

  it('is removed with its table, and a month after a table that went some other way', async () => {
    const stored = () => readdirSync(join(stateDir, 'records', 'statistics')).length;
    await shop.query('CREATE SCHEMA s');
    await shop.query('CREATE TABLE s.t AS SELECT 1 AS n');
    for (const table of ['sales', 'shops', 's.t']) await shop.query(`ANALYZE ${table}`);
    await shop.query('DROP TABLE shops');
    await shop.query('DROP SCHEMA s CASCADE');
    await shop.coordinator.sweeper.tick(Date.now());
    expect(stored()).toBe(2);
    await shop.coordinator.sweeper.tick(Date.now() + 31 * 24 * 3_600_000);
    expect([stored(), (await shown('column_name')).length]).toEqual([1, 8]);
  });

  it('takes some columns, an empty table and every type', async () => {
    await shop.query('ANALYZE sales ("ITEM", shop, item)');
    expect(await shown('column_name')).toEqual([['item'], ['shop']]);
    await shop.query('CREATE TABLE empty (a INTEGER, b VARCHAR)');
    await shop.query('ANALYZE empty SAMPLE 0.5 PERCENT');
    expect(await shown('row_count, distinct_count', 'empty')).toEqual([
      ['0', '0'],
      ['0', '0'],
    ]);
    const types =
      "SELECT COLUMNS(lambda name: name NOT SIMILAR TO '.*(bignum|union|interval|empty|tuple|geometry).*') FROM test_all_types()";
    await shop.duckDb.write(join(shop.lake, 'types.parquet'), types);
    await shop.query('ANALYZE types');
    expect(new Set((await shown('row_count', 'types')).flat())).toEqual(new Set(['3']));
  });

  it('refuses what it cannot count, and shows only what may be read', async () => {
    await shop.query('CREATE VIEW v AS FROM sales');
    const refusals: [string, RegExp][] = [
      ['ANALYZE sales (itme)', /no column itme.*item/s],
      ['ANALYZE nothing', /does not exist/],
      ['ANALYZE v', /it is a view/],
      ['ANALYZE system.nodes', /look-up table/],
      ['ANALYZE sales SAMPLE 0 PERCENT', /above 0 and up to 100/],
      ['ANALYZE sales SAMPLE 101 PERCENT', /above 0 and up to 100/],
      ['ANALYZE', /a table's name/],
    ];
    for (const [sql, message] of refusals) await expect(shop.query(sql), sql).rejects.toThrow(message);
    await shop.query('ANALYZE sales');
    const ann = shop.coordinator.jobs.as(reader('ann', 'lake.main.shops'));
    await queryAll(ann, 'ANALYZE shops');
    await expect(queryAll(ann, 'ANALYZE sales')).rejects.toMatchObject({ code: 'FORBIDDEN' });
    expect((await queryAll(ann, 'SELECT DISTINCT table_name FROM system.statistics')).rows).toEqual([['shops']]);
  });

  it('is forgotten for a column or a table that is made anew', async () => {
    await shop.query('ANALYZE shops');
    await shop.query('ALTER TABLE shops DROP name');
    await shop.query('ALTER TABLE shops ADD name VARCHAR');
    expect(await shown('column_name', 'shops')).toEqual([['region'], ['shop']]);
    await shop.query('DROP TABLE shops');
    await shop.query('CREATE TABLE shops AS SELECT 1 AS shop');
    expect(await shown('column_name', 'shops')).toEqual([]);
  });
});

describe('in the background', () => {
  it('only the columns and files that a query touched are counted, and that is no job', async () => {
    inBackground();
    await shop.query("SELECT id, price FROM sales WHERE day BETWEEN '2024-03-01' AND '2024-03-31' AND item = 'tea'");
    const list = 'column_name, source, files, is_whole_table';
    await eventually(() => shown(list)).toEqual([
      ['day', 'query', '1', false],
      ['item', 'query', '1', false],
    ]);
    await shop.query('SELECT item, count(*) FROM sales GROUP BY item');
    await eventually(() => shown(list)).toEqual([
      ['day', 'query', '1', false],
      ['item', 'query', '11', true],
    ]);
    expect(new Set((await shop.jobs.list()).queries.map(({ user }) => user)).size).toBe(1);
  });

  it('nothing is counted while a query runs, and what several queries wanted is counted together', async () => {
    inBackground();
    const { id } = await shop.jobs.submit({ sql: ENDLESS_SQL }, { waitSeconds: 0 });
    await shop.query('SELECT max(price) FROM sales');
    await shop.query('SELECT max(units) FROM sales');
    expect(await shown('column_name')).toEqual([]);
    await shop.jobs.cancel(id);
    await eventually(() => shown('column_name')).toEqual([['price'], ['units']]);
    expect(await shown('DISTINCT collected_at')).toHaveLength(1);
  });

  it('a table is counted again after a large change, and not after a small one', async () => {
    await shop.query('ANALYZE sales');
    await shop.query(`INSERT INTO sales ${salesRows(3000, 3100)}`);
    expect(await shown('DISTINCT is_stale')).toEqual([[false]]);
    await shop.query('UPDATE sales SET units = 1 WHERE id < 1000');
    expect(await shown('DISTINCT is_stale')).toEqual([[true]]);
    inBackground();
    await shop.query(`INSERT INTO sales ${salesRows(4000, 6000)}`);
    await eventually(() => shown('DISTINCT source, row_count, is_stale')).toEqual([['change', '5100', false]]);
  });
});

describe('the planner', () => {
  const expected = async (sql: string) =>
    Number(/out about ([\d,]+) row/.exec(await shop.explain(sql, { max_stage_tasks: 2 }))![1]!.replaceAll(',', ''));

  it('estimates a filter from the histogram and the common values', async () => {
    await shop.query('CREATE TABLE t AS SELECT CASE WHEN i % 10 = 0 THEN i * i ELSE 7 END AS k FROM range(900) r(i)');
    expect(await expected('FROM t WHERE k = 7')).toBeLessThan(100);
    expect(await expected('FROM t WHERE k > 100')).toBeGreaterThan(200);
    await shop.query('ANALYZE t');
    expect(await expected('FROM t WHERE k = 7')).toBe(810);
    expect(await expected('FROM t WHERE k > 100')).toBeCloseTo(88, -2);
  });

  it("uses the distinct counts of another engine's sketches, from this line of snapshots only", async () => {
    const sketch = (snapshot: unknown, field: number, ndv: string) => ({
      'blob-metadata': [
        { type: 'apache-datasketches-theta-v1', 'snapshot-id': snapshot, fields: [field], properties: { ndv } },
      ],
    });
    editMetadata(
      join(shop.lake, 'sales'),
      (it) => (it.statistics = [sketch(it['current-snapshot-id'], 3, '10'), sketch(1, 2, '99')]),
    );
    await shop.query("INSERT INTO sales (id, item) VALUES (1, 'tea')");
    expect(await shown('column_name, distinct_count, source')).toEqual([['item', '10', 'puffin']]);
    expect(await expected("FROM sales WHERE item = 'tea'")).toBe(300);
  });
});
