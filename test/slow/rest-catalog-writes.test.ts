import { afterAll, beforeAll, expect, test } from 'vitest';
import { describeWithInstalled } from '../engines/programs.js';
import { type PyIceberg, startPyIceberg } from '../infra/pyiceberg.js';
import { type RestCatalog, startRestCatalog } from '../infra/rest-catalog.js';
import { startWarehouse, type Warehouse } from '../support/warehouse.js';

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
