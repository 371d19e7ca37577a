import { expect, test } from 'vitest';
import { expectFailure, openLake, SHAPES } from '../lake.js';

const lake = await openLake();
let tables = 0;

async function partitioned(...folders: string[]) {
  const name = `t${tables++}`;
  for (const [id, folder] of folders.entries()) await lake.write(`${name}/${folder}/a.parquet`, `SELECT ${id} AS id`);
  return name;
}

test.each([
  [['1', '-2', '__HIVE_DEFAULT_PARTITION__']],
  [['1', 'NULL']],
  [['a', 'NULL', 'null', '', '__HIVE_DEFAULT_PARTITION__']],
  [['NULL']],
  [['01', '2']],
  [['1.5', '2']],
  [['true', 'false']],
  [['99999999999999999999', '1']],
  [['2024-01-01', '2024-1-2', 'infinity', 'NULL']],
  [['2024-02-30', '2024-01-01']],
  [['2024-01-01 10:00:00', '2024-01-01T11:00']],
  [['2024-01-01%2010%3A00%3A00']],
  [['a%2Fb', 'a+b', 'a b', '100%', '%zz', '%C3%A9', "it's"]],
])('the values %j have the type and the meaning that DuckDB gives them', async (values) => {
  const name = await partitioned(...values.map((value) => `k=${value}`));
  await lake.attach(name);
  await lake.expectAsDuckDb(`FROM ${name}`);
  await lake.expectAsDuckDb(`SELECT id FROM ${name} WHERE k IS NULL`);
});

test("several keys are ordered as in DuckDB, and a folder overrides the file's own column", async () => {
  await lake.write('keys/z=1/ID=7/a=x/a.parquet', 'SELECT 1 AS id, 2 AS n');
  await lake.write('keys/z=2/ID=8/a=y/a.parquet', 'SELECT 1 AS id, 3 AS n');
  await lake.attach('keys');
  await lake.expectAsDuckDb('FROM keys');
  await lake.expectAsDuckDb('FROM keys WHERE id = 8');
});

test('a value may hold an equals sign, and a file outside the partitions has NULL', async () => {
  const name = await partitioned('k=a=b', 'K=c', 'loose');
  expect((await lake.rows(`SELECT k FROM ${name} ORDER BY id`)).flat()).toEqual(['a=b', 'c', null]);
});

test('a file without the folder keeps its own values, and they are not pruned by the folders', async () => {
  await lake.write('moved/k=1/a.parquet', 'SELECT 1 AS id');
  await lake.write('moved/old.parquet', 'SELECT 2 AS id, 4 AS k');
  expect(await lake.rows('SELECT id FROM moved WHERE k % 2 = 0')).toEqual([[2]]);
});

test('an escape that is not UTF-8 is refused', async () => {
  await expectFailure(lake.query(`FROM ${await partitioned('k=caf%E9')}`), 'BAD_DATA', 'k=caf%E9');
});

test('digits that a timestamp has no room for do not hide its partition', async () => {
  const name = await partitioned('k=2024-01-01 00:00:00.1234561');
  expect(await lake.rows(`SELECT id FROM ${name} WHERE k = '2024-01-01 00:00:00.123456'`)).toEqual([[0]]);
});

const days = await partitioned(
  ...['2024-01-31/c=de', '2024-02-01/c=DE', '2024-02-02/c=fr', '__HIVE_DEFAULT_PARTITION__/c=7'].map((it) => `d=${it}`),
);
await lake.attach(days);

test.each([
  ["d = '2024-02-01'", 1],
  ['month(d) = 2', 2],
  ['d IS NULL', 1],
  ["c IN ('fr', 'it')", 1],
  ["c LIKE 'd%' OR d > '2024-02-01'", 2],
  ["c COLLATE nocase = 'de'", 2],
  ["c = 'xx'", 0],
  ['TRY_CAST(c AS INTEGER) = 7', 1],
  ["upper(c) = 'FR' OR id + 1 = 1", 4],
])('WHERE %s reads %i of four files', async (condition, filesScanned) => {
  const sql = `SELECT id FROM ${days} WHERE ${condition}`;
  await lake.expectAsDuckDb(sql);
  for (const shape of SHAPES)
    expect((await lake.query(sql, shape)).stats).toMatchObject({ filesTotal: 4, filesScanned });
});

test('a condition that fails on a partition fails the query', async () => {
  await expectFailure(lake.query(`FROM ${days} WHERE c::INTEGER = 7`), 'INVALID_QUERY', 'Could not convert');
});
