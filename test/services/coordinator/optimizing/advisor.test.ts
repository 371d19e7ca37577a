import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { REST_MS } from '../../../../services/coordinator/optimizing/background-sorter.js';
import { reader } from '../../../support/principals.js';
import { queryAll } from '../../../support/warehouse.js';
import { openEmptyLake } from './lake.js';

const { path, warehouse, duckDb, rows, records } = await openEmptyLake();
const as = (user: string, ...tables: string[]) => warehouse.coordinator.jobs.as(reader(user, ...tables));
const SOURCE = 'SELECT i AS a, i % 15 AS b, i % 14 AS few, -i AS rare FROM range(60) r(i)';
const addFiles = () => Promise.all(Array.from({ length: 11 }, () => rows(`INSERT INTO t ${SOURCE}`)));
const advice = (columns: string) =>
  rows(`SELECT ${columns} FROM system.zorder_advice WHERE table_name = 't' ORDER BY column_name`);

beforeAll(async () => {
  await rows(`CREATE TABLE t AS ${SOURCE} LIMIT 0`);
  await addFiles();
  for (const filter of [
    'a = 1 AND rare = -1',
    'a = 2 AND b = 2',
    'b = 3 AND few = 3',
    'few = 4',
    'a = 5',
    'true',
    'true',
  ])
    await queryAll(as('ann', 't'), `FROM t WHERE ${filter}`);
}, 60_000);

test("the advice comes of everyone's queries, and gives its reasons", async () => {
  expect(await advice('column_name, key_position, distinct_values, files_to_sort, reason')).toEqual([
    ['a', 1, '60', '11', 'Filtered on in 3 of the last 7 queries, and a sample has 60 distinct values.'],
    ['b', 2, '15', '11', 'Filtered on in 2 of the last 7 queries, and a sample has 15 distinct values.'],
    ['few', null, '14', '11', 'A sample has 14 distinct values, and 15 are needed.'],
    ['rare', null, null, '11', 'Filtered on in 1 of the last 7 queries, which is under 15%.'],
  ]);
});

test('a user has advice only on the tables that they may read, and needs more to follow it', async () => {
  const sql = 'SELECT count(*) FROM system.zorder_advice';
  expect((await queryAll(as('bo', 't'), sql)).rows).toEqual([['4']]);
  expect((await queryAll(as('cy', 'other'), sql)).rows).toEqual([['0']]);
  await expect(queryAll(as('bo', 't'), 'OPTIMIZE t ZORDER AUTO')).rejects.toMatchObject({ code: 'FORBIDDEN' });
});

test('a read-only table says why it has no advice, and a dropped one is left out', async () => {
  await duckDb.write(join(path, 'plain.parquet'), SOURCE);
  for (const sql of [
    `CREATE TABLE gone AS ${SOURCE}`,
    'FROM plain, gone WHERE plain.a = 1 AND gone.b = 1',
    'DROP TABLE gone',
  ])
    await rows(sql);
  expect(await rows("SELECT table_name, is_chosen, reason FROM system.zorder_advice WHERE table_name <> 't'")).toEqual([
    ['plain', false, expect.stringMatching(/read-only/)],
  ]);
});

test('only filters that could skip files count, and none that a MERGE makes for itself', async () => {
  await rows(`CREATE TABLE merged AS ${SOURCE}`);
  for (const sql of [
    'MERGE INTO merged USING (SELECT 1 AS a) s USING (a) WHEN MATCHED THEN UPDATE SET b = 0 WHEN NOT MATCHED THEN INSERT BY NAME',
    'FROM merged WHERE b = 5 AND a % 2 = 0 AND few <> 3',
    'FROM merged WHERE rare = 1 OR a % 2 = 0',
  ])
    await rows(sql);
  expect(await rows("SELECT column_name, queries FROM system.zorder_advice WHERE table_name = 'merged'")).toEqual([
    ['b', '1'],
  ]);
});

test('ZORDER AUTO follows the advice, and then nothing is left to sort', async () => {
  expect(await records('OPTIMIZE t ZORDER AUTO')).toMatchObject([{ zorder_by: 'a, b', files_removed: '11' }]);
  expect(await advice('partitions_to_sort, expected_saving, statement')).toContainEqual(['0', 0, null]);
});

test('a property has new data sorted in the background, on the keys of the day', async () => {
  const { coordinator } = warehouse;
  const jobsAfterTick = async (now: number) => {
    await (await coordinator.sorter()).tick(now);
    return rows("SELECT id, priority FROM system.queries WHERE user = 'system:optimizer'");
  };
  await addFiles();
  for (const value of [1, 2]) await rows(`FROM t WHERE rare = ${value}`);
  expect(await jobsAfterTick(Date.now())).toEqual([]);

  await rows("ALTER TABLE t SET ('nunatak.zorder.auto' = 'true')");
  const [[id, priority] = []] = await jobsAfterTick(Date.now());
  expect(priority).toBe('batch');
  const { result } = await warehouse.jobs.get(id as string, 60);
  expect(result?.rows).toEqual([['11', '1', expect.anything(), expect.anything(), '1', 'a, rare, b', null]]);
  expect(await jobsAfterTick(Date.now() + 2 * REST_MS)).toHaveLength(1);
  expect(await rows('SELECT count(*), sum(a) FROM t')).toEqual([[`${22 * 60}`, `${22 * 1770}`]]);
});
