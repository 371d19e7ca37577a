import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { parse, stringify } from 'lossless-json';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { describeWithInstalled } from '../../engines/programs.js';
import { type PyIceberg, startPyIceberg } from '../../infra/pyiceberg.js';
import { type RestCatalog, startRestCatalog } from '../../infra/rest-catalog.js';
import { scrape, startServer } from '../../support/servers.js';
import { eventually } from '../../support/waiting.js';
import { PLAN_SHAPES, queryAll, startWarehouse, stateFolder, type Warehouse } from '../../support/warehouse.js';

/** Gives the URL of a proxy that adds the store's keys to each table that the catalog sends. */
async function vendKeysBefore({ url, store }: RestCatalog) {
  const config = {
    ...{ 's3.endpoint': store.endpoint, 's3.region': store.region },
    ...{ 's3.access-key-id': store.accessKeyId, 's3.secret-access-key': store.secretAccessKey },
  };
  const server = createServer(async (request, response) => {
    const body = (await text(request)) || undefined;
    const headers = { 'content-type': 'application/json' };
    const reply = await fetch(url + request.url, { method: request.method, headers, body });
    const answer = await reply.text();
    const parsed = answer.includes('"metadata"') && (parse(answer) as object);
    response.writeHead(reply.status, headers).end(parsed ? stringify({ ...parsed, config }) : answer);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

describeWithInstalled(['python', 'seaweedfs'], 'writing through a real REST catalog', () => {
  let catalog: RestCatalog;
  let python: PyIceberg;
  let warehouse: Warehouse;
  const run = async (sql: string) => (await warehouse.query(sql, { catalog: 'prod', schema: 'sales' })).rows.flat();
  const seenByPython = (table: string) =>
    python.run(`sorted(catalog.load_table("sales.${table}").scan().to_arrow()["id"].to_pylist())`);

  beforeAll(async () => {
    catalog = await startRestCatalog();
    const { endpoint, region, ...keys } = catalog.store;
    const stores = [{ prefix: 's3://', endpoint, region, keys }];
    [python, warehouse] = await Promise.all([
      startPyIceberg(catalog),
      startWarehouse({ catalog: [['prod', catalog.url]], stores }),
    ]);
    await warehouse.query('CREATE SCHEMA prod.sales');
  });
  afterAll(() => Promise.all([python.stop(), warehouse.stop()]).finally(catalog.stop));

  test('PyIceberg reads a table that is created, changed and replaced', async () => {
    await run('CREATE TABLE t PARTITIONED BY (odd) AS SELECT range::INT AS id, range % 2 AS odd FROM range(3)');
    await run('INSERT INTO t VALUES (7, 1)');
    await run('DELETE FROM t WHERE id = 2');
    await run('ALTER TABLE t ADD COLUMN note VARCHAR');
    expect(await seenByPython('t')).toEqual([0, 1, 7]);
    await run('CREATE OR REPLACE TABLE t AS SELECT id + 1 AS id FROM t');
    expect(await seenByPython('t')).toEqual([1, 2, 8]);
  });

  test('we and PyIceberg take turns at changing a table that it made', async () => {
    await python.run(`
      rows = lambda ids: pa.table({"id": pa.array(ids, pa.int64()), "word": [f"w{id % 3}" for id in ids]})
      table = catalog.create_table("sales.shared", rows([0]).schema)
      replace_spec(table, ["word", "bucket[2](id)"])
      table.append(rows(range(10)))
      table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "first").commit()`);
    await run("INSERT INTO shared VALUES (10, 'w1'), (11, NULL)");
    await run('UPDATE shared SET id = id + 100 WHERE id < 3');
    expect(await seenByPython('shared')).toEqual([3, 4, 5, 6, 7, 8, 9, 10, 11, 100, 101, 102]);
    await python.run(`
      table.refresh().delete("id = 6 or id = 100")
      table.append(rows([20]))
      table.update_schema().add_column("extra", types.StringType()).commit()`);
    await run(`MERGE INTO shared USING range(9, 13) r(id) USING (id)
      WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id, extra) VALUES (id, 'new')`);
    await run('OPTIMIZE shared');
    await run('VACUUM shared RETAIN 0 DAYS');
    const ids = [3, 4, 5, 7, 8, 12, 20, 101, 102];
    expect([await seenByPython('shared'), await run('SELECT id::INTEGER FROM shared ORDER BY id')]).toEqual([ids, ids]);
    const tagged = 'len(table.refresh().scan(snapshot_id=table.snapshot_by_name("first").snapshot_id).to_arrow())';
    expect(await python.run(tagged)).toBe(10);
  });

  test('a cluster with no keys of its own writes with vended ones, and warms its cache', async () => {
    const vending = await vendKeysBefore(catalog);
    const flags = ['--catalog', `prod=${vending}`, '--leaves', '2', '--cache-policy', 'on-write'];
    const cluster = await startServer('cluster', stateFolder(), ...flags);
    onTestFinished(async () => void (await cluster.stop()));
    const settings = { catalog: 'prod', schema: 'sales', ...PLAN_SHAPES.partitioned };
    const there = (sql: string) => queryAll(cluster.client, sql, settings);
    await eventually(async () => (await there("FROM system.nodes WHERE role = 'cache'")).rows).toHaveLength(1);

    await there(
      'CREATE TABLE far PARTITIONED BY (bucket(3, id)) AS SELECT i AS id, hash(i)::VARCHAR AS h FROM range(30000) r(i)',
    );
    const { url } = cluster.listeners('cache')[0]!;
    await eventually(() => scrape(url, 'nunatak_cache_admitted_bytes_total')).toBeGreaterThan(200_000);
    await there('DELETE FROM far WHERE id % 10000 > 1');
    await there('UPDATE far SET id = -id WHERE id > 15000');
    expect(await seenByPython('far')).toEqual([-20001, -20000, 0, 1, 10000, 10001]);
    await there('OPTIMIZE far ZORDER BY (id, h)');
    await there('VACUUM far RETAIN 0 DAYS');
    expect(await seenByPython('far')).toEqual([-20001, -20000, 0, 1, 10000, 10001]);
    expect(JSON.stringify(cluster.log)).not.toContain(catalog.store.secretAccessKey);
  });

  test('a materialized view answers queries, follows what PyIceberg appends, and is a table to it', async () => {
    await run('CREATE TABLE base PARTITIONED BY (id) AS SELECT range % 3 AS id, range AS n FROM range(9)');
    await run('CREATE MATERIALIZED VIEW totals AS SELECT id, sum(n) AS total FROM base GROUP BY id');
    await python.run('catalog.load_table("sales.base").append(pa.table({"id": [7], "n": [100]}))');
    const { rows, stats } = await warehouse.query('SELECT sum(n) FROM base', { catalog: 'prod', schema: 'sales' });
    expect([rows, stats.materializedViews]).toEqual([[['136']], ['totals']]);
    await run('REFRESH MATERIALIZED VIEW totals');
    expect(await seenByPython('totals')).toEqual([0, 1, 2, 7]);
    await run('DROP MATERIALIZED VIEW totals');
    expect(await run('FROM system.materialized_views')).toEqual([]);
  });

  test('a creation that fails leaves no table', async () => {
    await expect(run("CREATE TABLE failed AS SELECT error('no')::INT AS id")).rejects.toThrow('no');
    expect(await run('SHOW TABLES')).not.toContain('failed');
  });

  test('a dropped name can be used again', async () => {
    await run('CREATE TABLE again AS SELECT 1 AS id');
    await run('DROP TABLE again');
    await run('CREATE TABLE again AS SELECT 2 AS id');
    expect(await seenByPython('again')).toEqual([2]);
  });

  test('a schema is dropped with its tables', async () => {
    await run('CREATE SCHEMA brief');
    await run('CREATE TABLE brief.t (id INTEGER)');
    await run('DROP SCHEMA brief CASCADE');
    expect(await run('SHOW SCHEMAS')).not.toContain('brief');
  });
});
