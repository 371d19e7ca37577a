import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { openDuckDb } from '../../../support/duckdb.js';
import { TableWriter } from '../../../support/iceberg/table-writer.js';
import { failure, startFakeCatalog } from '../../../support/rest-catalog.js';
import { startWarehouse, temporaryFolder } from '../../../support/warehouse.js';
import { expectFailure, SHAPES } from '../lake.js';
import { tableMaker } from './fixtures.js';

const tableOf = tableMaker();
const [lake, duck, prod] = [temporaryFolder(), await openDuckDb(), await startFakeCatalog({ endpoints: ['views'] })];
const VALUES = `1::TINYINT AS a, 2::BIGINT AS "b ""é'\\", 1.5::DECIMAL(9,2) AS c, 1::DOUBLE AS d, [{x: 'y'}] AS e`;
await duck.write(join(lake.path, 'plain.parquet'), `SELECT ${VALUES}`);
writeFileSync(join(lake.path, 'broken.parquet'), 'not Parquet');
const strict = new TableWriter(join(lake.path, 'archive.db/strict'), { columns: { id: 'long', name: 'string' } });
strict.changeSchema(([id]) => void (id!.required = true));
for (const path of ['sales/a', 'sales/b', 'sales/eu/a']) prod.addTable(path.split('/'), await tableOf(1));
prod.addView(['sales', 'report'], { trino: 'SELECT 1' });
const properties = { 'rest.client.max-retries': '0' };
const warehouse = await startWarehouse({ lake: lake.path, catalogs: [{ name: 'prod', url: prod.url, properties }] });
afterAll(async () => {
  await Promise.all([warehouse.stop(), prod.stop()]);
  duck.close();
  lake.remove();
});
const rows = async (...request: Parameters<typeof warehouse.query>) => (await warehouse.query(...request)).rows;

test.each(['schemata', 'tables', 'columns', 'views'])('%s has the columns that it has in DuckDB', async (table) => {
  const sql = `FROM information_schema.${table} LIMIT 0`;
  expect((await warehouse.query(sql)).columns).toEqual((await duck.answer(sql)).columns);
});

test('columns says of a table what DuckDB says', async () => {
  await duck.answer(`CREATE TABLE plain AS SELECT ${VALUES}`);
  const sql = `SELECT * EXCLUDE (table_catalog) FROM information_schema.columns WHERE table_name = 'plain' ORDER BY ordinal_position`;
  for (const shape of SHAPES) expect(await rows(sql, shape)).toEqual((await duck.answer(sql)).rows);
});

test.each([
  [
    'SELECT catalog_name, schema_name FROM information_schema.schemata',
    'lake archive,lake main,prod sales,prod sales.eu',
  ],
  ['SELECT schema_name FROM prod.INFORMATION_SCHEMA.Schemata', 'sales,sales.eu'],
  [
    'SELECT table_name, information_schema.tables.table_type FROM information_schema.tables',
    'a BASE TABLE,a BASE TABLE,b BASE TABLE,broken BASE TABLE,plain BASE TABLE,report VIEW,strict BASE TABLE',
  ],
  ['SELECT table_name, view_definition FROM information_schema.views', 'report SELECT 1'],
  ["SELECT column_name, is_nullable FROM information_schema.columns WHERE table_schema = 'archive'", 'id NO,name YES'],
  ["SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'report'", 'n BIGINT'],
  ['SELECT DISTINCT table_name FROM lake.information_schema.columns', 'plain,strict'],
  ['SELECT count(*) FROM information_schema.columns', '11'],
  [
    `SELECT x.table_schema, y.table_name, z.table_name FROM information_schema.columns x, information_schema.columns y, lake.information_schema.tables z
     WHERE x.table_name = 'a' AND y.table_name = 'b' AND z.table_schema > 'a' AND z.table_schema < 'b'`,
    'sales b strict,sales.eu b strict',
  ],
])('%s covers every catalog, and a broken table hides no other', async (sql, wanted) => {
  for (const shape of SHAPES) {
    expect(
      (await rows(sql, shape))
        .map((row) => row.join(' '))
        .sort()
        .join(),
    ).toBe(wanted);
  }
});

test('SHOW ALL TABLES has the columns that it has in DuckDB', async () => {
  const shown = await warehouse.query('SHOW ALL TABLES');
  expect(shown.columns).toEqual((await duck.answer('SHOW ALL TABLES')).columns);
  expect(shown.rows).toHaveLength(7);
  expect(shown.rows.slice(0, 2)).toEqual([
    ['lake', 'archive', 'strict', ['id', 'name'], ['BIGINT', 'VARCHAR'], false],
    ['lake', 'main', 'broken', null, null, false],
  ]);
});

test('it can be the current schema', async () => {
  const settings = { schema: 'information_schema' };
  expect(await rows('SELECT count(*) FROM views', settings)).toEqual([['1']]);
  expect((await rows('SHOW TABLES', settings)).flat()).toEqual(['columns', 'schemata', 'tables', 'views']);
});

test('only the schemas and tables that a condition allows are opened', async () => {
  prod.take();
  await rows("FROM information_schema.columns WHERE table_schema = 'sales' AND table_name IN ('b', 'c')");
  expect(prod.take(/tables/).map(({ target }) => target.replace(/^.*namespaces|\?.*/g, ''))).toEqual([
    '/sales/tables',
    '/sales/tables/b',
  ]);
});

test('what a catalog forbids is left out', async () => {
  prod.inject(({ target }) => (/tables\/a$|eu\/tables/.test(target) ? failure(403) : undefined));
  expect(await rows('SELECT table_name FROM prod.information_schema.columns ORDER BY 1')).toEqual([['b'], ['report']]);
});

test('a catalog that is down fails the queries that would show it, and no other', async () => {
  prod.inject(() => failure(503));
  await expectFailure(rows('FROM information_schema.tables'), 'UNAVAILABLE', 'the catalog prod');
  expect(await rows("FROM information_schema.tables WHERE table_catalog = 'lake'")).toHaveLength(3);
});
