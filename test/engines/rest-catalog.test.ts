import { afterAll, beforeAll, expect, it } from 'vitest';
import { type PyIceberg, startPyIceberg } from '../infra/pyiceberg.js';
import { type RestCatalog, startRestCatalog } from '../infra/rest-catalog.js';
import { startWarehouse, type Warehouse } from '../support/warehouse.js';
import { describeWithInstalled } from './programs.js';

describeWithInstalled(['python', 'seaweedfs'], 'a real REST catalog that PyIceberg commits to', () => {
  let catalog: RestCatalog;
  let python: PyIceberg;
  let warehouse: Warehouse;

  const connect = (secretAccessKey: string) => {
    const { endpoint, region, accessKeyId } = catalog.store;
    const stores = [{ prefix: 's3://', endpoint, region, keys: { accessKeyId, secretAccessKey } }];
    return startWarehouse({ catalog: [['prod', catalog.url]], stores });
  };
  const rowsOf = async (sql: string) => (await warehouse.query(sql)).rows;

  beforeAll(async () => {
    catalog = await startRestCatalog();
    [python, warehouse] = await Promise.all([startPyIceberg(catalog), connect(catalog.store.secretAccessKey)]);
    await python.run(`
      rows = pa.table({"id": [1, 2, 3], "name": ["a", "b", "c d/é"]})
      create(catalog, "people", rows.schema, ["bucket[2](id)"]).append(rows)
      catalog.create_namespace("other")
      catalog.create_table("other.empty", pa.schema([pa.field("day", pa.date32(), nullable=False)]))`);
  });
  afterAll(() => Promise.all([python.stop(), warehouse.stop()]).finally(catalog.stop));

  it('shows each commit to the next query', async () => {
    await python.run('table = create(catalog, "log", rows.schema, ["name"])');
    const ids = async () => (await rowsOf('SELECT id::INTEGER FROM prod.main.log ORDER BY 1')).flat();
    expect(await ids()).toEqual([]);
    await python.run('table.append(rows)');
    expect(await ids()).toEqual([1, 2, 3]);
    const first = await python.run('str(table.current_snapshot().snapshot_id)');
    await python.run('table.delete("id = 2")');
    expect(await ids()).toEqual([1, 3]);
    await python.run('table.update_schema().rename_column("id", "key").commit()');
    expect(await rowsOf('SELECT max(key) FROM prod.main.log')).toEqual([['3']]);
    expect(await rowsOf(`SELECT sum(id) FROM prod.main.log AT (VERSION => ${first})`)).toEqual([['6']]);
  });

  it('tells a table from a dropped one of the same name and place', async () => {
    await python.run('create(catalog, "again", rows.schema).append(rows)');
    expect(await rowsOf('FROM prod.main.again')).toHaveLength(3);
    await python.run('catalog.drop_table("main.again")');
    await expect(rowsOf('FROM prod.main.again')).rejects.toThrow(/again/);
    await python.run(`
      others = pa.table({"word": ["new"]})
      create(catalog, "again", others.schema).append(others)`);
    expect(await rowsOf('FROM prod.main.again')).toEqual([['new']]);
  });

  it('lists its schemas, tables and columns', async () => {
    const columns = `SELECT table_schema, table_name, column_name, data_type, is_nullable FROM information_schema.columns
      WHERE table_catalog = 'prod' AND table_name IN ('people', 'empty') ORDER BY table_schema, ordinal_position`;
    expect(await rowsOf(columns)).toEqual([
      ['main', 'people', 'id', 'BIGINT', 'YES'],
      ['main', 'people', 'name', 'VARCHAR', 'YES'],
      ['other', 'empty', 'day', 'DATE', 'NO'],
    ]);
    expect((await warehouse.query('SHOW TABLES', { catalog: 'prod', schema: 'other' })).rows).toEqual([['empty']]);
    expect((await rowsOf('DESCRIBE prod.main.people')).map(([name]) => name)).toEqual(['id', 'name']);
    expect(await rowsOf('SELECT sum(record_count) FROM prod.main."people$files"')).toEqual([['3']]);
  });

  it('says which store refused its keys, and keeps the secret', async () => {
    const refused = await connect('not-the-secret');
    try {
      const error = await refused.query('FROM prod.main.people').catch((error: Error) => error);
      expect(error).toMatchObject({ code: 'UNAUTHENTICATED', message: expect.stringContaining('s3://warehouse') });
      expect(JSON.stringify(await refused.jobs.list())).not.toContain('not-the-secret');
    } finally {
      await refused.stop();
    }
  });
});
