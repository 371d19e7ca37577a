import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { TableWriter } from '../../../../support/iceberg/table-writer.js';
import type { FakeTable } from '../../../../support/metastore.js';
import { reader } from '../../../../support/principals.js';
import { queryAll } from '../../../../support/warehouse.js';
import { useHiveWarehouse } from '../../hive/hive-warehouse.js';

const hive = useHiveWarehouse();
const ONE = { f: 'SELECT 1 AS id' };
const spark = (provider: string) => ({ parameters: { 'spark.sql.sources.provider': provider } });

test('reads an Iceberg table at the commit that the metastore names, under the path map', async () => {
  const location = 'hdfs://namenode:8020/warehouse/ice';
  const writer = new TableWriter(join(hive.folder, 'ice'), { columns: { id: 'int' }, location });
  await writer.append('SELECT 1 AS id');
  const parameters = { table_type: 'ICEBERG', metadata_location: writer.metadataLocation };
  const { name, table, record } = await hive.create({ location, format: 'text', parameters });
  await writer.append('SELECT 2 AS id');
  expect(await hive.rows(`FROM ${table}`)).toEqual([[1]]);
  expect(await hive.rows(`SELECT count(*) FROM hms.db."${name}$snapshots"`)).toEqual([['1']]);
  await hive.fails(`DELETE FROM ${table}`, 'UNSUPPORTED', 'read-only');

  const storage_handler = 'org.apache.iceberg.mr.hive.HiveIcebergStorageHandler';
  record.parameters = { ...parameters, storage_handler, 'iceberg.catalog': 'location_based_table' };
  expect(await hive.rows(`FROM ${table} ORDER BY id`)).toEqual([[1], [2]]);
  record.parameters = { storage_handler, 'iceberg.catalog': 'glue' };
  await hive.fails(`FROM ${table}`, 'UNSUPPORTED', 'iceberg.catalog glue');
  record.parameters = { table_type: 'iceberg' };
  await hive.fails(`FROM ${table}`, 'BAD_DATA', 'no metadata_location');
});

test.each<FakeTable>([
  { location: 'hdfs://namenode:8020/warehouse/paimon', parameters: { table_type: 'PAIMON' } },
  {
    parameters: {
      storage_handler: 'org.apache.paimon.hive.PaimonStorageHandler',
      paimon_location: `file:${hive.folder}/paimon`,
    },
  },
])("takes a Paimon table's columns from its own folder: %#", async (declared) => {
  const schema = {
    id: 0,
    fields: [{ id: 0, name: 'Own', type: 'BIGINT' }],
    primaryKeys: [],
    partitionKeys: [],
    options: {},
  };
  mkdirSync(join(hive.folder, 'paimon/schema'), { recursive: true });
  writeFileSync(join(hive.folder, 'paimon/schema/schema-0'), JSON.stringify({ version: 3, ...schema }));
  const { columns, rows } = await hive.warehouse.query(`FROM ${(await hive.create(declared, ONE)).table}`);
  expect([columns, rows]).toEqual([[{ name: 'Own', type: 'BIGINT' }], []]);
});

test("runs an Iceberg view that is in DuckDB's dialect", async () => {
  const { name } = await hive.create({}, ONE);
  const representations = [{ type: 'sql', dialect: 'duckdb', sql: `SELECT id + 1 AS two FROM ${name}` }];
  const versions = [{ 'version-id': 1, 'schema-id': 0, 'default-namespace': ['db'], representations }];
  const schemas = [{ 'schema-id': 0, type: 'struct', fields: [{ id: 1, name: 'two', type: 'int' }] }];
  const file = join(hive.folder, 'view.metadata.json');
  writeFileSync(
    file,
    JSON.stringify({ 'view-uuid': 'v', 'format-version': 1, 'current-version-id': 1, versions, schemas }),
  );
  const parameters = { table_type: 'ICEBERG-VIEW', metadata_location: file };
  expect(await hive.rows(`FROM ${(await hive.create({ type: 'VIRTUAL_VIEW', parameters })).table}`)).toEqual([[2]]);
});

test.each(['{"view-uuid": "v", "form', '\x1f\x8b\x08'])(
  'an Iceberg view whose file is cut short is bad data: %#',
  async (text) => {
    const file = join(hive.folder, 'cut.metadata.json');
    writeFileSync(file, text, 'latin1');
    const parameters = { table_type: 'ICEBERG-VIEW', metadata_location: file };
    const { name, table } = await hive.create({ type: 'VIRTUAL_VIEW', parameters });
    await hive.fails(`FROM ${table}`, 'BAD_DATA', 'cut.metadata.json is not valid Iceberg metadata');
    expect(await hive.rows(`FROM hms.information_schema.columns WHERE table_name = '${name}'`)).toEqual([]);
  },
);

test.each<[string, FakeTable]>([
  ['transactional (ACID)', { format: 'orc', parameters: { transactional: 'TRUE' } }],
  ['insert-only ACID', { parameters: { transactional: 'true', transactional_properties: 'insert_only' } }],
  ['dialect of Hive', { type: 'VIRTUAL_VIEW' }],
  ['dialect of Hive', { type: 'MATERIALIZED_VIEW' }],
  ['dialect of Trino', { type: 'VIRTUAL_VIEW', parameters: { presto_view: 'true' } }],
  ['INDEX_TABLE', { type: 'INDEX_TABLE' }],
  ['LazySimpleSerDe', { format: 'text' }],
  ['SymlinkTextInputFormat', { format: 'symlink' }],
  ['HoodieParquetInputFormat', { format: 'hudi' }],
  ['storage handler HBaseStorageHandler', { parameters: { storage_handler: 'HBaseStorageHandler' } }],
  ['table_type DELTA', { parameters: { table_type: 'DELTA' } }],
  ['provider delta', spark('delta')],
  ['provider hudi', spark('hudi')],
  ['option skip.header.line.count', { parameters: { 'skip.header.line.count': '1' } }],
  ['option pathGlobFilter', { options: { pathglobfilter: '*.parquet' } }],
  ['type uniontype<int>', { columns: { id: 'uniontype<int>' } }],
  ['partition column b', { keys: { b: 'binary' } }],
  ['is a glob', { location: '/data/*/today' }],
  ['int96RebaseMode', { options: { int96rebasemode: 'LEGACY' } }],
])('refuses by name: %s', async (text, declared) => {
  await hive.fails(`FROM ${(await hive.create(declared)).table}`, 'UNSUPPORTED', text);
});

test.each([
  ['delta_0000001_0000001_0000', 'transactional'],
  ['_delta_log', 'Delta Lake'],
  ['.hoodie', 'Hudi'],
  ['_spark_metadata', 'Spark stream'],
])('refuses a table that is declared plain and has a folder %s', async (folder, text) => {
  const { table, path } = await hive.create({}, ONE);
  mkdirSync(path(folder));
  await hive.fails(`SELECT count(*) FROM ${table}`, 'UNSUPPORTED', text);
});

test('refuses writes, time travel and a table that is not on this machine', async () => {
  const { table, record } = await hive.create({}, ONE);
  const writes = [`INSERT INTO ${table} VALUES (2)`, `DROP TABLE ${table}`, 'CREATE SCHEMA hms.new'];
  for (const sql of [...writes, 'CREATE TABLE hms.db.new AS SELECT 1 AS a', 'CREATE VIEW hms.db.new AS SELECT 1 AS a'])
    await hive.fails(sql, 'UNSUPPORTED', 'writing through a Hive Metastore');
  await hive.fails(`FROM ${table} AT (VERSION => 1)`, 'UNSUPPORTED', 'no earlier versions');
  record.location = `file://${hive.folder}/elsewhere`;
  await hive.fails(`FROM ${table}`, 'BAD_DATA', '--path-map');
  record.location = 'relative/folder';
  await hive.fails(`FROM ${table}`, 'BAD_DATA', 'no whole path');
});

test("lists tables and columns from the metastore alone, in any case and within a user's rights", async () => {
  const { path } = await hive.create({}, ONE);
  const { tables } = hive.metastore;
  tables.set('shop.open', { columns: { id: 'int' }, location: path() });
  tables.set('shop.secret', { columns: { pay: 'decimal(9,2)' }, keys: { day: 'date' } });
  tables.set('shop.seen', { columns: { n: 'bigint' }, type: 'VIRTUAL_VIEW', viewText: 'SELECT 1L' });
  tables.set('shop.words', { columns: { word: 'string' }, format: 'text' });
  const from = (table: string) => `FROM hms.information_schema.${table} WHERE table_schema = 'shop' ORDER BY ALL`;
  expect((await hive.rows(`SELECT table_name, column_name, data_type ${from('columns')}`)).join(' ')).toBe(
    'open,id,INTEGER secret,day,DATE secret,pay,DECIMAL(9,2) seen,n,BIGINT',
  );
  expect(await hive.rows(`SELECT table_name, view_definition ${from('views')}`)).toEqual([['seen', 'SELECT 1L']]);
  expect((await hive.rows('SHOW TABLES FROM HMS.Shop')).join()).toBe('open,secret,seen,words');

  const asAnn = async (sql: string) =>
    (await queryAll(hive.warehouse.coordinator.jobs.as(reader('ann', 'hms.shop.open')), sql)).rows;
  expect([await asAnn('SHOW TABLES FROM hms.shop'), await asAnn('FROM hms.SHOP."Open"')]).toEqual([[['open']], [[1]]]);
  await expect(asAnn('FROM hms.shop.SECRET')).rejects.toMatchObject({ code: 'FORBIDDEN' });
});
