import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parseFooter } from '../../../../lib/tables/parquet/parquet-footer.js';
import { PLAN_SHAPES } from '../../../support/warehouse.js';
import { expectFailure, openLake, SHAPES } from '../lake.js';

const lake = await openLake();

async function table(name: string, ...files: string[]) {
  for (const [index, select] of files.entries()) await lake.write(`${name}/${index}.parquet`, `SELECT ${select}`);
  await lake.attach(name);
}

describe("files' columns", () => {
  test('are matched by name, whatever their order, case and presence', async () => {
    await table('mixed', "1 AS id, 'x' AS b", "'y' AS B, 2 AS ID, 3 AS c", '4 AS c');
    await lake.expectAsDuckDb('FROM mixed');
    await lake.expectAsDuckDb('SELECT id FROM mixed WHERE c IS NULL');
    await lake.expectAsDuckDb('SELECT count(*) FROM mixed WHERE id > 1 OR c = 4');
  });

  test('that are required in one file and have NULLs in another are read together', async () => {
    await table('nullable', '1 AS x', 'unnest([NULL, 3]) AS x');
    const footers = ['0', '1'].map((name) => readFileSync(lake.at(`nullable/${name}.parquet`)));
    const [one, other] = footers.map((file) =>
      parseFooter('', file.subarray(-8 - file.readUInt32LE(file.length - 8), -8)),
    );
    expect([one, other].map((it) => it!.raw.field_2[1]!.field_3)).toEqual([0, 1]);
    expect(one!.footer.schemaId).toBe(other!.footer.schemaId);
    await lake.expectAsDuckDb('SELECT count(x), count(*) FILTER (x IS NULL), 5 NOT IN (FROM nullable) FROM nullable');
  });

  test('get the type that holds them all', async () => {
    await table(
      'widened',
      "1 AS a, 9 AS b, 1.5 AS c, DATE '2024-01-01' AS d, {x: 1} AS e, [1] AS f, 1::UBIGINT AS g, 1.5 AS h",
      "5000000000 AS a, '10' AS b, 1.25::DOUBLE AS c, TIMESTAMP '2024-01-01 01:00:00' AS d, {y: 'y', x: 2} AS e, " +
        '[1.5] AS f, -1 AS g, 1.125 AS h',
    );
    await lake.expectAsDuckDb('FROM widened');
    for (const condition of ['a > 1', "b > '5'", 'c = 1.5', "d = '2024-01-01'", 'g < 0', 'h = 1.5']) {
      await lake.expectAsDuckDb(`SELECT a FROM widened WHERE ${condition}`);
    }
  });

  test('that have no common type fail with the names of the column and the file', async () => {
    await table('clash', "1 AS id, DATE '2024-01-01' AS day", '2 AS id, 20240102 AS day');
    for (const shape of SHAPES) {
      await expectFailure(lake.query('FROM clash', shape), 'BAD_DATA', `Column day of ${lake.at('clash/1.parquet')}`);
      await expectFailure(lake.query("SELECT ('x' || id)::INTEGER FROM clash", shape), 'INVALID_QUERY', 'convert');
    }
    expect(await lake.rows('SELECT max(id) FROM clash')).toEqual([[2]]);
  });

  test("may have the names of DuckDB's virtual columns, also in a file that is split", async () => {
    const select = "SELECT i, -i AS file_row_number, 'f' AS filename, 7 AS file_index, 1 AS k0 FROM range(5000) r(i)";
    for (const part of [1, 2]) await lake.write(`virtual/p=${part}/a.parquet`, select, 'ROW_GROUP_SIZE 2048');
    await lake.attach('virtual');
    await lake.expectAsDuckDb(
      'SELECT p, filename, file_index, k0, count(*), sum(file_row_number) FROM virtual WHERE file_row_number < -9 GROUP BY ALL',
    );
  });
});

describe('a folder', () => {
  test('may hold markers, hidden files, notes and Parquet files without an ending', async () => {
    await lake.write('job/part-0.parquet', 'SELECT 1 AS n');
    await lake.write('job/000001_0', 'SELECT 2 AS n');
    for (const name of ['_temporary/0/a.parquet', '.a.parquet', '_metadata', 'b.parquet.tmp']) {
      await lake.write(`job/${name}`, 'SELECT 99 AS n');
    }
    for (const name of ['_SUCCESS', '.part-0.parquet.crc', 'README.md', 'schema.json']) lake.put(`job/${name}`, '{}');
    mkdirSync(lake.at('job/empty'));
    expect(await lake.query('FROM job ORDER BY n')).toMatchObject({ rows: [[1], [2]], stats: { filesTotal: 2 } });
  });

  test('without data files is named', async () => {
    lake.put('bare/_SUCCESS');
    await expectFailure(
      lake.query('FROM bare'),
      'BAD_DATA',
      `no Parquet, ORC, Avro, CSV or JSON file in ${lake.at('bare')}`,
    );
  });

  test('of files without rows is a table without rows', async () => {
    await table('vacant', "1 AS a, 'x' AS b WHERE false");
    await lake.expectAsDuckDb('FROM vacant');
    await lake.expectAsDuckDb('SELECT count(*), max(b) FROM vacant');
  });

  test('is read anew by each query', async () => {
    const expectRows = async (rows: unknown[][]) => {
      for (const shape of SHAPES) expect(await lake.rows('FROM live WHERE n > 1 ORDER BY n', shape)).toEqual(rows);
    };
    await lake.write('live/a.parquet', 'SELECT 1 AS n');
    await expectRows([]);
    await lake.write('live/a.parquet', 'SELECT 2 AS n');
    await expectRows([[2]]);
    await lake.write('live/b.parquet', "SELECT 3 AS n, 'new' AS note");
    await expectRows([
      [2, null],
      [3, 'new'],
    ]);
    rmSync(lake.at('live/b.parquet'));
    await expectRows([[2]]);
  });
});

describe('a damaged file is named', async () => {
  await table('damaged', ...Array(2).fill('i, md5(i::VARCHAR) AS s FROM range(5000) r(i)'));
  const sound = readFileSync(lake.at('damaged/1.parquet'));
  const filled = (from: number, to: number) => Buffer.from(sound).fill(0xff, from, to);

  test.each([
    ['is empty', Buffer.alloc(0)],
    ['is cut short', sound.subarray(0, 9000)],
    ['is text', Buffer.from('<html>Access denied</html>')],
    ['has a wrong length for its footer', filled(sound.length - 8, sound.length - 4)],
    ['has a broken footer', filled(sound.length - 200, sound.length - 100)],
    ['has a broken page header', filled(4, 60)],
    ['has a broken page', filled(100, 3000)],
    ['lacks its middle', Buffer.concat([sound.subarray(0, 1000), sound.subarray(-3000)])],
  ])('when it %s', async (_, bytes) => {
    lake.put('damaged/1.parquet', bytes);
    for (const shape of SHAPES) {
      const query = lake.query('SELECT sum(i), max(s) FROM damaged', shape);
      await expectFailure(query, 'BAD_DATA', lake.at('damaged/1.parquet'));
    }
  });
});

describe('other formats are refused by name', () => {
  test.each([
    ['delta', '_delta_log/0.json', 'Delta Lake'],
    ['hudi', '.hoodie/hoodie.properties', 'Hudi'],
    ['warehouse', 'events/schema/schema-0', 'events is a Paimon table'],
    ['schemaless', 'snapshot/snapshot-1', 'snapshots of a Paimon table'],
    ['namespace', 'events/metadata/00001-a.metadata.json', 'events is an Iceberg table'],
    ['with_orc', 'b.orc', 'b.orc'],
    ['with_csv', 'day=2/b.csv', 'b.csv'],
    ['with_json', 'part-0001.json', 'part-0001.json'],
  ])('in the folder %s, which holds %s', async (name, file, message) => {
    await lake.write(`${name}/a.parquet`, 'SELECT 1');
    lake.put(`${name}/${file}`, '{}');
    await expectFailure(lake.query(`FROM ${name}`), 'UNSUPPORTED', message);
  });

  test('as a child of the lake', async () => {
    lake.put('sheet.orc.gz', 'packed');
    await expectFailure(lake.query('FROM sheet'), 'UNSUPPORTED', 'sheet.orc.gz is packed with gzip');
  });
});

test('one large file is shared out between tasks, and each row is read once and in order', async () => {
  await lake.write('large.parquet', 'SELECT i FROM range(20000) r(i)', 'ROW_GROUP_SIZE 2048');
  const { rows, stats } = await lake.query('FROM large', PLAN_SHAPES.broadcast);
  expect(stats.stages[0]).toMatchObject({ tasks: 3, rowsIn: 20000 });
  expect(rows.flat()).toEqual(Array.from({ length: 20000 }, (_, index) => `${index}`));
});
