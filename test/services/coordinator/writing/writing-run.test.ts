import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { NunatakError } from '../../../../lib/errors.js';
import { TaskShuffle } from '../../../../services/leaf/task-shuffle.js';
import { PlanFailure, Round } from '../../../../services/coordinator/running/round.js';
import { openDuckDb } from '../../../support/duckdb.js';
import { PLAN_SHAPES, startWarehouse, temporaryFolder, type Warehouse } from '../../../support/warehouse.js';

const lake = temporaryFolder();
const MANY = PLAN_SHAPES.partitioned;
let warehouse: Warehouse;

beforeAll(async () => {
  const duckDb = await openDuckDb();
  const rows = 'SELECT range AS id, md5(range::VARCHAR) AS text FROM range(20000)';
  await duckDb.write(join(lake.path, 'source', 'a.parquet'), rows, 'ROW_GROUP_SIZE 2048');
  duckDb.close();
  warehouse = await startWarehouse({ lake: lake.path });
});
afterAll(() => warehouse.stop().then(lake.remove));

const rowsOf = async (sql: string) => (await warehouse.query(sql)).rows;
const dataFiles = (table: string) =>
  readdirSync(join(lake.path, table), { recursive: true, encoding: 'utf8' }).filter((it) => it.endsWith('.parquet'));
const expectWhole = async (table: string) =>
  expect(await rowsOf(`SELECT count(*), count(DISTINCT id) FROM ${table}`)).toEqual([['20000', '20000']]);

test("small tasks' files are joined in a further stage, and large ones stay as they are", async () => {
  const small = await warehouse.query('CREATE TABLE joined AS FROM source', MANY);
  expect(small.stats.stages.map(({ tasks }) => tasks)).toEqual([4, 1]);
  expect(dataFiles('joined')).toHaveLength(1);
  await expectWhole('joined');
  const sql = "CREATE TABLE direct WITH ('write.target-file-size-bytes' = '300000') AS FROM source";
  expect((await warehouse.query(sql, MANY)).stats.stages.map(({ tasks }) => tasks)).toEqual([4]);
  await expectWhole('direct');
});

test('each partition gets one file, and each data file one file of deletes, however many tasks there are', async () => {
  await warehouse.query('CREATE TABLE parts PARTITIONED BY (bucket(5, id)) AS FROM source', MANY);
  expect(dataFiles('parts')).toHaveLength(5);
  const { job } = await warehouse.query('UPDATE parts SET id = -id WHERE id % 10 = 1', MANY);
  expect(Number(job.rowsAffected)).toBe(2000);
  expect(dataFiles('parts').filter((name) => name.endsWith('-deletes.parquet'))).toHaveLength(5);
  expect(dataFiles('parts')).toHaveLength(15);
  await expectWhole('parts');
  expect(await rowsOf('SELECT count(*) FROM parts WHERE id IN (-11, 11, 12)')).toEqual([['2']]);
});

test('a large partition is shared by several writers', async () => {
  const sql = `CREATE TABLE skewed PARTITIONED BY (truncate(100000, id))
    WITH ('write.target-file-size-bytes' = '100000') AS FROM source`;
  expect((await warehouse.query(sql, MANY)).stats.stages[1]!.tasks).toBeGreaterThan(1);
  await expectWhole('skewed');
});

test('rows keep the order that was asked for, and values that differ only in case keep their partitions', async () => {
  await warehouse.query('CREATE TABLE sorted AS FROM source ORDER BY id DESC');
  expect(await rowsOf('SELECT id FROM sorted LIMIT 2')).toEqual([['19999'], ['19998']]);
  await warehouse.query(`CREATE TABLE cased PARTITIONED BY (text) AS
    SELECT range AS id, (['a', 'A', '../..'])[range % 3 + 1] COLLATE nocase AS text FROM range(9) ORDER BY id DESC`);
  expect(dataFiles('cased')).toHaveLength(3);
  expect(await rowsOf("SELECT id FROM cased WHERE text = 'A'")).toEqual([['7'], ['4'], ['1']]);
  await warehouse.query('INSERT INTO cased SELECT id, $1 FROM source WHERE id = 77', {}, ['b']);
  expect(await rowsOf("SELECT id FROM cased WHERE text = 'b'")).toEqual([['77']]);
});

test('an attempt that fails after its upload removes its files, and the next repeats no row', async () => {
  const upload = vi.spyOn(TaskShuffle.prototype, 'upload');
  onTestFinished(() => upload.mockRestore());
  upload.mockRejectedValueOnce(new NunatakError('UNAVAILABLE', 'The network is down'));
  expect((await warehouse.query('CREATE TABLE retried AS FROM source')).stats.stages[0]!.attempts).toBe(2);
  expect(dataFiles('retried')).toHaveLength(1);
  await expectWhole('retried');
});

test('a write that is planned anew keeps the files that it has', async () => {
  const read = vi.spyOn(Round.prototype, 'read');
  onTestFinished(() => read.mockRestore());
  read.mockRejectedValueOnce(new PlanFailure('dataLost', { code: 'UNAVAILABLE', message: 'A report is lost' }));
  await warehouse.query('CREATE TABLE replanned PARTITIONED BY (bucket(3, id)) AS FROM source', MANY);
  expect(dataFiles('replanned')).toHaveLength(3);
  await expectWhole('replanned');
});

test("a value that one task cannot write fails the statement, and the other tasks' files are removed", async () => {
  await warehouse.query(
    "CREATE TABLE strict (id BIGINT NOT NULL, text VARCHAR) WITH ('write.target-file-size-bytes' = '300000')",
  );
  const insert = warehouse.query('INSERT INTO strict SELECT nullif(id, 19999), text FROM source', MANY);
  await expect(insert).rejects.toThrow('The column id is NOT NULL');
  // One that ends just as it is stopped is left to VACUUM, and one other task can be running.
  await vi.waitFor(() => expect(dataFiles('strict').length).toBeLessThanOrEqual(1));
  expect(await rowsOf('FROM strict')).toEqual([]);
});
