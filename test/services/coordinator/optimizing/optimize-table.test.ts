import { expect, test } from 'vitest';
import { expectSameAnswer } from '../../../support/duckdb.js';
import { PLAN_SHAPES } from '../../../support/warehouse.js';
import { openEmptyLake } from './lake.js';

const { warehouse, duckDb, rows, records } = await openEmptyLake();
const optimize = async (rest: string, params?: string[]) => (await records(`OPTIMIZE ${rest}`, {}, params))[0];
const inBoth = (sql: string) =>
  Promise.all([rows(sql), duckDb.answer(sql.replace(/ (PARTITIONED BY|WITH) \(.*?\)(?= AS)/g, ''))]);
const expectSameRows = async (table: string) =>
  expectSameAnswer(await warehouse.query(`FROM ${table}`), await duckDb.answer(`FROM ${table}`));

test('compaction merges the files of the chosen partitions, folds in their deletes, and is not repeated', async () => {
  const source = (from: number) => `SELECT i, 'p' || i % 3 AS p FROM range(${from}, ${from + 30}) r(i)`;
  await inBoth(`CREATE TABLE parts PARTITIONED BY (p) AS ${source(0)}`);
  await inBoth(`INSERT INTO parts ${source(30)}`);
  await inBoth('DELETE FROM parts WHERE i % 10 = 0');
  expect(await optimize('parts WHERE p = ?', ['p1'])).toMatchObject({ files_removed: '2', files_added: '1' });
  expect(await optimize("parts WHERE p = 'none' OR false")).toMatchObject({ commits: '0' });
  expect(await optimize('PARTS')).toMatchObject({ files_removed: '4', files_added: '2', commits: '1' });
  expect(await optimize('parts')).toMatchObject({ commits: '0', note: 'No files need compacting.' });
  expect(await rows('SELECT count(*), sum(record_count) FROM "parts$files"')).toEqual([['3', '54']]);
  await expectSameRows('parts');
});

test('a Z-order lets a filter on either column skip files, lasts through compaction, and is not repeated', async () => {
  const source = `SELECT i, exp(hash(i) % 1000 / 10) AS a, {name: md5(i::VARCHAR)} AS s FROM range(8000) r(i)`;
  await inBoth(`CREATE TABLE points AS ${source}`);
  await rows("ALTER TABLE points SET ('write.target-file-size-bytes' = '20000')");
  const done = (await records('OPTIMIZE points ZORDER BY (A, s.name)', PLAN_SHAPES.partitioned))[0];
  expect(done).toMatchObject({ zorder_by: 'a, s.name', commits: '1' });
  for (const filter of ['a BETWEEN 1e5 AND 2e5', "s.name BETWEEN 'a1' AND 'a2'"]) {
    const { stats } = await warehouse.query(`FROM points WHERE ${filter}`);
    expect(stats.filesScanned).toBeLessThanOrEqual(stats.filesTotal / 2);
  }
  const caseless = "FROM points WHERE s.name COLLATE NOCASE BETWEEN 'A1' AND 'A2'";
  expectSameAnswer(await warehouse.query(caseless), await duckDb.answer(caseless));
  await inBoth('DELETE FROM points WHERE i = 7');
  expect(await optimize('points')).toMatchObject({ files_removed: '1' });
  expect(await optimize('points ZORDER BY (s.name, a)')).toMatchObject({ commits: '0' });
  await expectSameRows('points');
});

test('eight columns of awkward values and names are sorted without a change to any row', async () => {
  const source = `
    SELECT i % 2 = 0 AS place, chr(CAST(i AS INTEGER)) || '''' AS "c0 ""x""", unhex(md5(i::VARCHAR)) AS c1,
      CASE i WHEN 0 THEN 'nan'::DOUBLE WHEN 1 THEN '-inf'::DOUBLE WHEN 2 THEN NULL ELSE i / 7 END AS source,
      CAST(md5(i::VARCHAR) AS UUID) AS u, TIMESTAMPTZ '1969-12-31' + to_hours(i) AS t, [i % 3, i] AS l, NULL::DATE AS d
    FROM range(40) r(i)`;
  await inBoth(`CREATE TABLE kinds AS ${source}`);
  await optimize('kinds ZORDER BY (place, "c0 ""x""", c1, source, u, t, l, d)');
  await expectSameRows('kinds');
  await optimize('kinds ZORDER BY (t)');
  expect(await rows('SELECT t FROM kinds')).toEqual((await duckDb.answer('SELECT t FROM kinds ORDER BY t')).rows);
});

test('files of an earlier partitioning are moved and then sorted, in bounded commits', async () => {
  await inBoth('CREATE TABLE moved AS SELECT i, i % 2 AS p FROM range(100) r(i)');
  await rows('ALTER TABLE moved SET PARTITIONED BY (p)');
  await rows("ALTER TABLE moved SET ('nunatak.optimize.batch-bytes' = '1')");
  expect(await optimize('moved ZORDER BY (i)')).toMatchObject({ commits: '3' });
  expect(await optimize('moved ZORDER BY (i)')).toMatchObject({ commits: '0' });
  await expectSameRows('moved');
});

test('rows that are deleted while a table is sorted stay deleted', async () => {
  await inBoth('CREATE TABLE busy AS SELECT i, -i AS j FROM range(200) r(i)');
  await Promise.all([optimize('busy ZORDER BY (i, j)'), inBoth('DELETE FROM busy WHERE i % 3 = 0')]);
  await expectSameRows('busy');
});

test('what cannot be done is refused with the cause', async () => {
  await rows('CREATE TABLE empty (amount INTEGER, p INTEGER, m MAP(INTEGER, INTEGER)) PARTITIONED BY (p)');
  const causes = {
    'ZORDER BY (amuont)': /no column amuont.*amount/,
    'ZORDER BY (amount, AMOUNT)': /twice/,
    'ZORDER BY (m)': /has no order/,
    'ZORDER BY (p)': /partitioned by p/,
    'WHERE amount > 1': /not partitioned by amount/,
    'WHERE p IN (SELECT amount FROM empty)': /cannot read a table/,
  };
  for (const [rest, cause] of Object.entries(causes)) await expect(optimize(`empty ${rest}`)).rejects.toThrow(cause);
  expect(await optimize('empty ZORDER BY (amount)')).toMatchObject({ commits: '0' });
  expect((await optimize('empty ZORDER AUTO'))?.note).toMatch(/No column qualifies/);
});

test('a rewrite in many batches on several stages keeps every row, and a short record', async () => {
  await inBoth(
    'CREATE TABLE many PARTITIONED BY (p) AS SELECT i, hash(i) % 7 = 0 AS b, i % 10 AS p FROM range(900) r(i)',
  );
  await rows("ALTER TABLE many SET ('nunatak.optimize.batch-bytes' = '1')");
  const { rows: [done] = [], stats } = await warehouse.query('OPTIMIZE many ZORDER BY (b, i)', PLAN_SHAPES.partitioned);
  expect(done?.[4]).toBe('10');
  expect(stats.stages.length).toBeLessThanOrEqual(32);
  await expectSameRows('many');
});
