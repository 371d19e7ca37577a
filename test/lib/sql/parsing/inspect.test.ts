import { readdirSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { NunatakClient } from '../../../../lib/client/index.js';
import { Engine } from '../../../../lib/sql/engine.js';
import { literal } from '../../../support/duckdb.js';
import { queryAll } from '../../../support/warehouse.js';
import { expectFailure, openLake } from '../../tables/lake.js';

const lake = await openLake();
await lake.write('t.parquet', 'SELECT 1 AS id');
await lake.write('_private/a.parquet', "SELECT 'secret' AS id");
await lake.write('../outside/a.parquet', "SELECT 'secret' AS id");
lake.put('../outside/a.csv', 'id\nsecret\n');
const client = new NunatakClient(await lake.warehouse.listen());
const query = (sql: string, params?: string[]) => queryAll(client, sql, {}, params);

const outside = lake.at('../outside');
/** An engine that runs a task may open the last two, so only the check of the query keeps them from it. */
const FILES = [`${outside}/a.parquet`, lake.at('_private/a.parquet'), `${lake.warehouse.scratch}/leaf/a.parquet`];
await lake.duck.write(FILES[2]!, "SELECT 'secret' AS id");

test.each([
  'FROM read_parquet(FILE)',
  'FROM "READ_CSV"(FILE)',
  'FROM system.main.read_text(FILE)',
  'FROM read_blob(FILE)',
  'FROM read_json(FILE)',
  'FROM glob(FILE)',
  'FROM parquet_metadata(FILE)',
  'FROM FILE',
  'FROM t, FILE',
  'DESCRIBE FILE',
  'SUMMARIZE FILE',
  'SHOW FILE',
  'EXPLAIN FROM FILE',
  "FROM query('FROM ' || FILE)",
  'FROM query_table(FILE)',
  'FROM query_table([FILE])',
  'FROM histogram(FILE, id)',
  "FROM json_execute_serialized_sql(json_serialize_sql('FROM ' || FILE))",
  "SELECT json_serialize_plan('FROM ' || FILE)",
  'SELECT (FROM FILE) FROM t',
  'FROM t ORDER BY (FROM FILE)',
  'FROM t LIMIT (SELECT count(*) FROM FILE)',
  'FROM range((SELECT count(*) FROM FILE))',
  'SELECT * REPLACE ((FROM FILE) AS id) FROM t',
  'SELECT sum(id) OVER (ORDER BY (FROM FILE)) FROM t',
  'VALUES ((FROM FILE))',
  'PIVOT FILE ON id',
  'PIVOT t ON id IN (FROM FILE)',
  'UNPIVOT FILE ON id',
  'WITH NAME AS (FROM FILE) FROM NAME',
  'WITH a AS (FROM FILE), NAME AS (SELECT 1) FROM a',
  'WITH RECURSIVE NAME AS (FROM FILE UNION SELECT 1) FROM NAME',
  'FROM (WITH NAME AS (SELECT 1) SELECT 1), FILE',
])('%s cannot read a file', async (template) => {
  for (const file of FILES) {
    const sql = template.replaceAll('FILE', literal(file)).replaceAll('NAME', `"${file}"`);
    await expect(query(sql)).rejects.toMatchObject({ code: 'FORBIDDEN', message: expect.not.stringMatching(/secret/) });
  }
});

test('a parameter cannot name a file', async () => {
  await expectFailure(query('FROM read_csv(?)', [`${outside}/a.csv`]), 'FORBIDDEN', 'read_csv');
  await expectFailure(query('FROM query_table(?)', [`${outside}/a.csv`]), 'FORBIDDEN', 'query_table');
});

test("one PIVOT's check does not stand in for that of another of the same length", async () => {
  const pivot = (name: string) => query(`PIVOT (WITH "${FILES[1]}" AS (SELECT 'x' AS id) FROM "${name}") ON id`);
  await pivot(FILES[1]!);
  await expectFailure(pivot(FILES[1]!.replace('/a.parquet', '/*.parquet')), 'FORBIDDEN', "only the catalog's tables");
});

test('a path in the name of a table or a schema leads nowhere', async () => {
  await expectFailure(query('FROM "../outside"'), 'FORBIDDEN', "only the catalog's tables");
  await expectFailure(query('FROM _private'), 'INVALID_QUERY', 'does not exist');
  await expectFailure(query('SHOW TABLES FROM "../outside"'), 'INVALID_QUERY', 'does not exist');
  await expectFailure(query('WITH csv AS (SELECT 1) FROM recurring.csv'), 'INVALID_QUERY', 'Schema recurring');
});

test.each([
  ["COPY t TO 'OUT/b.csv'", 'FORBIDDEN'],
  ["/* */ copy (SELECT 1) TO 'OUT/a.csv'", 'FORBIDDEN'],
  ["EXPLAIN ANALYZE COPY t TO 'OUT/b.csv'", 'FORBIDDEN'],
  ["SELECT 1; COPY t TO 'OUT/b.csv'", 'INVALID_QUERY'],
  ["SELECT 1) r(r0)) TO 'OUT/b.csv' --", 'INVALID_QUERY'],
  ["WITH c AS (COPY t TO 'OUT/b.csv') SELECT 1", 'UNSUPPORTED'],
  ["EXPORT DATABASE 'OUT/export'", 'FORBIDDEN'],
  ["ATTACH 'OUT/b.duckdb'", 'FORBIDDEN'],
  ["INSTALL 'OUT/a.csv'", 'FORBIDDEN'],
  ["FORCE INSTALL 'OUT/a.csv'", 'FORBIDDEN'],
  ["LOAD 'OUT/a.csv'", 'FORBIDDEN'],
  ["PRAGMA profiling_output = 'OUT/b.txt'", 'FORBIDDEN'],
  ["CALL enable_logging(storage = 'file', storage_path = 'OUT')", 'FORBIDDEN'],
  ["FROM enable_logging(storage = 'file', storage_path = 'OUT')", 'FORBIDDEN'],
  ['FROM duckdb_settings()', 'FORBIDDEN'],
  ['SELECT current_query()', 'FORBIDDEN'],
  ["CREATE MACRO m() AS TABLE FROM 'OUT/a.csv'", 'UNSUPPORTED'],
  ['SET enable_external_access = true', 'INVALID_QUERY'],
  ['SET GLOBAL threads = 64', 'INVALID_QUERY'],
  ['RESET lock_configuration', 'INVALID_QUERY'],
  ["SELECT getenv('PATH')", 'INVALID_QUERY'],
])('%s is refused, and changes nothing', async (sql, code) => {
  await expect(query(sql.replaceAll('OUT', outside))).rejects.toMatchObject({ code });
  expect(readdirSync(outside).sort()).toEqual(['a.csv', 'a.parquet']);
  expect(readFileSync(`${outside}/a.csv`, 'utf8')).toBe('id\nsecret\n');
});

test("a request's settings cannot reach the engine", async () => {
  await expectFailure(queryAll(client, 'SELECT 1', { threads: 64 }), 'INVALID_QUERY', 'no setting threads');
  const zone = "UTC'; SET threads = 64; --";
  await expectFailure(queryAll(client, 'SELECT 1', { time_zone: zone }), 'INVALID_QUERY', 'no time zone');
});

test('behind the check, the engine itself opens no other file and stays locked', async () => {
  const engine = await Engine.open({ directories: [lake.path], files: [] }, lake.at('../spill'));
  onTestFinished(() => engine.close());
  expect(await engine.text(`FROM ${literal(lake.at('t.parquet'))}`)).toBe('1');
  for (const sql of [
    `FROM read_text(${literal(`${lake.path}/../outside/a.csv`)})`,
    `COPY (SELECT 1) TO ${literal(`${outside}/b.csv`)}`,
    `LOAD ${literal(`${outside}/a.csv`)}`,
    'SET enable_external_access = true',
  ]) {
    await expect(engine.read(sql)).rejects.toThrow(/disabled|locked/);
  }
});

test.each([
  'SELECT len(range(3000000))',
  "SELECT length(repeat('a', 3000 * 1000))",
  'SELECT len(generate_series(1, 3_000_000))',
])('the constant in %s is left to a leaf', async (sql) => {
  const { rows, stats } = await lake.query(sql);
  expect([rows, stats.fallback]).toEqual([[['3000000']], expect.stringContaining('constant')]);
});

test.each([
  'SELECT count(*) FROM range(3000000)',
  'SELECT range(20240101, 20240131)',
  'SELECT range(0, 3000000, 1000000)',
  'SELECT len(range(i, 300000)) FROM range(2) t(i)',
])('%s is planned as usual', async (sql) => {
  expect((await lake.query(sql)).stats.fallback).toBeNull();
});
