import { rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { type DuckDb, expectSameAnswer, openDuckDb } from '../../../../support/duckdb.js';
import { TableWriter } from '../../../../support/iceberg/table-writer.js';
import { describeWithMinio, startMinio } from '../../../../support/minio.js';
import { PLAN_SHAPES, startWarehouse, temporaryFolder, type Warehouse } from '../../../../support/warehouse.js';

const folder = temporaryFolder();
let duck: DuckDb;
let warehouse: Warehouse;

const ROW_GROUPS = { parquet: 'ROW_GROUP_SIZE 2048' };
const every = (step: number, end: number) => Array.from({ length: Math.ceil(end / step) }, (_, at) => at * step);

/** Gives the table `t` a history with every kind of delete, and makes the same changes to a plain table. */
async function writeHistory() {
  const table = new TableWriter(join(folder.path, 't'), {
    columns: { id: 'int', region: 'string', gone: 'int', note: 'string', s: { struct: { x: 'int', y: 'string' } } },
    partitionBy: ['region'],
    location: 's3://lake/t',
  });
  const note = "CASE WHEN i % 10000 % 7 = 0 THEN 'deleted' ELSE (i % 50)::VARCHAR END";
  const rows = (region: string, from: number) =>
    `SELECT i id, ${region} region, nullif(i % 13, 0) gone, ${note} note, CASE WHEN i % 5 > 0 THEN {x: i % 4, y: 'y'} END s
     FROM range(${from}, ${from + 7000}) t(i)`;
  const regions = ["'eu'", 'NULL', "'us'"].map((region, at) => rows(region, at * 10_000));
  const files = [];
  for (const query of regions) files.push((await table.append(query, ROW_GROUPS)).files[0]!);
  await duck.answer(`CREATE TABLE old AS ${regions.join(' UNION ALL ')}`);

  for (const file of files.slice(0, 2)) table.commit({ add: [await table.positionDeletes([file, every(7, 7000)])] });
  table.alter((metadata) => (metadata['format-version'] = 3));
  table.commit({ add: table.deletionVectors([files[2]!, every(7, 7000)]) });
  table.commit({ add: [await table.equalityDeletes(['gone'], 'VALUES (NULL), (3)', { partitionOf: files[1] })] });
  await duck.answer("DELETE FROM old WHERE note = 'deleted' OR (region IS NULL AND coalesce(gone, 3) = 3)");

  table.changeSchema(([id, region, , text, s]) => {
    const { fields } = s!.type as { fields: typeof table.fields };
    fields.splice(1, 1, { ...table.newFields({ y: 'int' })[0]!, 'initial-default': 8 });
    const added = { ...table.newFields({ gone: 'date' })[0]!, 'initial-default': '2020-02-29' };
    return [{ ...id, type: 'long' }, region, text, s, added];
  });
  await duck.answer(`CREATE TABLE t AS SELECT id, region, note,
    CASE WHEN s IS NOT NULL THEN {x: s.x::INT, y: 8} END s, DATE '2020-02-29' gone FROM old`);

  // Upserts, whose keys overlap.
  for (const from of [6000, 6500, 20_000]) {
    const keys = `FROM range(${from}, ${from + 800})`;
    const query = `SELECT range, 'eu', '${from}', {x: 1, y: NULL}, NULL ${keys}`;
    table.commit({ add: [await table.equalityDeletes(['id'], keys), ...(await table.dataFiles(query))] });
    await duck.answer(`DELETE FROM t WHERE id IN (${keys}); INSERT INTO t ${query}`);
  }
  await table.append("SELECT -1, 'us', '0', NULL, NULL");
  await duck.answer("INSERT INTO t SELECT -1, 'us', '0', NULL, NULL");
}

const QUERIES = [
  'SELECT count(*) FROM t',
  'SELECT region, gone, s, count(*), sum(id), min(id), max(note) FROM t GROUP BY ALL',
  'SELECT count(*), sum(id) FROM t WHERE note::INT > 40',
  'FROM t WHERE id IN (6, 7, 4100, 6600, 10004, 20001, 26998)',
  "SELECT count(*) FROM t WHERE gone = DATE '2020-02-29' AND s.y = 8 AND region IS NULL",
  'SELECT id FROM t WHERE gone IS NULL AND id % 100 = 0',
  'FROM t ORDER BY id DESC LIMIT 5',
  'SELECT count(*) FROM (FROM t LIMIT 9000)',
  'SELECT a.region, count(*) FROM t a JOIN t b ON a.id = b.id + 10000 WHERE b.id < 3000 GROUP BY ALL',
  'SELECT count(*) FROM t a WHERE id < 100 AND NOT EXISTS (FROM t b WHERE b.id = a.id + 1)',
];

async function expectRightAnswers(over: Warehouse, settings: Parameters<Warehouse['query']>[1]) {
  for (const sql of QUERIES) expectSameAnswer(await over.query(sql, settings), await duck.answer(sql));
}

beforeAll(async () => {
  duck = await openDuckDb();
  await writeHistory();
  warehouse = await startWarehouse({ lake: folder.path });
});

afterAll(async () => {
  await warehouse.stop();
  duck.close();
  folder.remove();
});

describe('a table with evolved schemas and every kind of delete', () => {
  it.each(Object.entries(PLAN_SHAPES))('gives the rows of a plain table: %s', (_, settings) =>
    expectRightAnswers(warehouse, settings),
  );
});

describeWithMinio('that table on S3', () => {
  it('gives the same rows from the parts that are mirrored', async () => {
    const minio = await startMinio();
    onTestFinished(minio.stop);
    await minio.upload(join(folder.path, 't'), `${await minio.makeBucket('lake')}/t`);
    const remote = await startWarehouse({ lake: 's3://lake', stores: minio.stores() });
    onTestFinished(remote.stop);
    for (const settings of [PLAN_SHAPES.partitioned, PLAN_SHAPES.oneTask]) await expectRightAnswers(remote, settings);
  });
});

it('fills in partition values of every type, in any time zone', async () => {
  const values = Object.entries({
    boolean: 'false',
    long: '(-9223372036854775808)::BIGINT',
    float: '0.1::FLOAT',
    double: "'nan'::DOUBLE",
    'decimal(38,10)': '-0.0000000001::DECIMAL(38,10)',
    date: "DATE '0001-01-01'",
    time: "TIME '23:59:59.999999'",
    timestamp: "TIMESTAMP '1969-12-31 23:59:59.999999'",
    timestamptz: "TIMESTAMPTZ '1500-03-01 01:02:03.5+00'",
    string: "'NULL, [it''s]\\ '",
    uuid: "UUID 'f79c3e09-677c-4bbd-a479-3f349cb785e7'",
    binary: "'\\x00\\x5C\\xFF'::BLOB",
  });
  const columns = Object.fromEntries(values.map(([type], at) => [`c${at}`, type]));
  const table = new TableWriter(join(folder.path, 'migrated'), { columns, partitionBy: Object.keys(columns) });
  for (const row of [values.map(([, sql]) => sql), values.map(() => 'NULL')])
    await table.append(`SELECT ${row}`, { fieldIds: false });
  const sql = `SELECT ${values.map(([, value], at) => `count(*) FILTER (c${at} = ${value})::INT, count(c${at})::INT`)} FROM migrated`;
  const { rows } = await warehouse.query(sql, { time_zone: 'America/St_Johns' });
  expect(rows).toEqual([values.flatMap(() => [1, 1])]);
});

describe.each([
  ['missing', (path: string) => rmSync(path)],
  ['truncated', (path: string) => truncateSync(path, Math.min(20, statSync(path).size))],
])('a %s file', (state, damage) => {
  it.each(['data', 'positions', 'vector', 'equality'] as const)('of %s fails the query by name', async (kind) => {
    const name = `${state}_${kind}`;
    const table = new TableWriter(join(folder.path, name), { version: 3, columns: { id: 'long' } });
    const [data] = (await table.append('FROM range(10)')).files;
    const file = await {
      data: () => data!,
      positions: () => table.positionDeletes([data!, [1]]),
      vector: () => table.deletionVectors([data!, [1]])[0]!,
      equality: () => table.equalityDeletes(['id'], 'VALUES (1)'),
    }[kind]();
    if (file !== data) table.commit({ add: [file] });
    damage(file.file_path);
    await expect(warehouse.query(`SELECT 1 FROM ${name}`)).rejects.toMatchObject({
      code: 'BAD_DATA',
      message: expect.stringContaining(file.file_path),
    });
  });
});
