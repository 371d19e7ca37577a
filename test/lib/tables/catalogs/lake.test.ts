import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { literal } from '../../../support/duckdb.js';
import { startWarehouse } from '../../../support/warehouse.js';
import { expectFailure, openLake, SHAPES } from '../lake.js';

const lake = await openLake();

async function start(options: Parameters<typeof startWarehouse>[0]) {
  const warehouse = await startWarehouse(options);
  onTestFinished(warehouse.stop);
  return async (sql: string, settings?: Record<string, string>) => (await warehouse.query(sql, settings)).rows;
}

describe('a lake', async () => {
  const files = ['folder/a.parquet', 'file.parquet', 'Spark.snappy.parquet', 'sales.db/file.pq', 'main.db/inner.parq'];
  for (const name of [...files, '_hidden/a.parquet', '.hidden.parquet']) {
    await lake.write(`../small/${name}`, `SELECT '${name}' AS source`);
  }
  lake.put('../small/README.md');
  const small = lake.at('../small');

  test('has a table for each folder and data file, and a schema for each NAME.db', async () => {
    const rows = await start({ lake: small });
    expect((await rows('SHOW TABLES')).flat()).toEqual(['Spark', 'file', 'folder', 'inner']);
    expect((await rows('SHOW SCHEMAS')).flat()).toEqual(['main', 'sales']);
    expect(await rows('SHOW TABLES FROM lake.SALES')).toEqual([['file']]);
    expect(await rows('FROM spark, lake.main.folder, "inner"')).toEqual([[files[2], files[0], files[4]]]);
    expect(await rows('FROM file a, Sales.File b, lake.file c')).toEqual([[files[1], files[3], files[1]]]);
  });

  test('finds a bare name in the current schema, and then in main', async () => {
    const rows = await start({ lake: small });
    expect(await rows('FROM file, folder', { schema: 'sales' })).toEqual([[files[3], files[0]]]);
  });

  test('lets --table take the place of a child', async () => {
    const rows = await start({ lake: small, table: [['FILE', `${small}/folder`]] });
    expect(await rows('FROM file')).toEqual([[files[0]]]);
  });

  test('is named when it has no tables, and when it disappears', async () => {
    mkdirSync(lake.at('../gone'));
    const rows = await start({ lake: lake.at('../gone') });
    await expectFailure(rows('FROM t'), 'INVALID_QUERY', `${lake.at('../gone')} has no tables`);
    rmSync(lake.at('../gone'), { recursive: true });
    await expectFailure(rows('SHOW TABLES'), 'BAD_DATA', lake.at('../gone'));
  });
});

test.each(["it's", 'a"b', 'a b', 'st*r', 'st?r', '[a]', 'é☃', '{a,b}', 'a.b', 'x=1', '%41'])(
  'a table, its file and its column may be named %s',
  async (name) => {
    const quoted = `"${name.replaceAll('"', '""')}"`;
    await lake.write(`${name}/${name}.parquet`, `SELECT ${literal(name)} AS ${quoted}`);
    // These would match, were the name taken for a glob.
    for (const decoy of ['star/star.parquet', 'a/a.parquet']) await lake.write(decoy, "SELECT 'decoy' AS d");
    for (const shape of SHAPES) {
      expect(await lake.query(`FROM ${quoted}`, shape)).toMatchObject({ columns: [{ name }], rows: [[name]] });
    }
  },
);

test('an accent in the name of a table matches however it is composed', async () => {
  await lake.write('cafe\u0301.parquet', 'SELECT 1');
  expect(await lake.rows('FROM caf\u00e9, cafe\u0301')).toEqual([[1, 1]]);
});

test('links to folders and files outside the lake are followed', async () => {
  await lake.write('../outside/folder/a.parquet', 'SELECT 1 AS n');
  await lake.write('../outside/blob [1]', 'SELECT 2 AS n');
  symlinkSync(lake.at('../outside/folder'), lake.at('linked'));
  symlinkSync(lake.at('../outside/blob [1]'), lake.at('linked/b.parquet'));
  symlinkSync(lake.at('../outside/folder'), lake.at('linked/loop'));
  symlinkSync(lake.at('../outside/blob [1]'), lake.at('linked_file.parquet'));
  for (const shape of SHAPES) expect(await lake.rows('FROM linked ORDER BY n', shape)).toEqual([[1], [2]]);
  expect(await lake.rows('FROM linked_file')).toEqual([[2]]);
});

test('a link that leads nowhere fails only the queries that need it', async () => {
  await lake.write('sound.parquet', 'SELECT 1');
  await lake.write('dangling/a.parquet', 'SELECT 1');
  symlinkSync(lake.at('circle.parquet'), lake.at('circle.parquet'));
  symlinkSync(lake.at('nowhere'), lake.at('dangling/b.parquet'));
  expect(await lake.rows('FROM sound')).toEqual([[1]]);
  await expectFailure(lake.query('FROM circle'), 'BAD_DATA', 'circle.parquet');
  await expectFailure(lake.query('FROM dangling'), 'BAD_DATA', 'b.parquet');
});

test('of two children whose names differ by case, the one that is spelled exactly is read', async () => {
  await lake.write('pair.parquet', 'SELECT 1 AS n');
  await lake.write('Pair/a.parquet', 'SELECT 2 AS n');
  for (const shape of SHAPES) expect(await lake.rows('FROM pair a, Pair b, main.pair c', shape)).toEqual([[1, 2, 1]]);
  await expectFailure(lake.query('FROM PAIR'), 'INVALID_QUERY', 'Spell it exactly');
});

test('two children with one name are refused', async () => {
  await lake.write('twin.parquet', 'SELECT 1');
  await lake.write('twin/a.parquet', 'SELECT 2');
  await expectFailure(lake.query('FROM twin'), 'BAD_DATA', lake.at('twin.parquet'));
});

test('an unknown table or schema suggests the nearest', async () => {
  await lake.write('customers.parquet', 'SELECT 1');
  await lake.write('archive.db/invoices.parquet', 'SELECT 1');
  await expectFailure(lake.query('FROM costumers'), 'INVALID_QUERY', 'Did you mean "customers"?');
  await expectFailure(lake.query('FROM invoices'), 'INVALID_QUERY', 'Did you mean "archive.invoices"?');
  await expectFailure(lake.query('FROM archiv.invoices'), 'INVALID_QUERY', 'Did you mean "archive"?');
  await expectFailure(lake.query('FROM sea.main.customers'), 'INVALID_QUERY', 'The only one is "lake"');
});

describe('--table', async () => {
  const root = lake.at('../data (1) [x]');
  const names = ['a(1).parquet', 'a1.parquet', 'b+.parquet', '_h.parquet', 'k=1/c.parquet', 'k=2/deep/d.parquet'];
  for (const [index, name] of names.entries()) await lake.duck.write(`${root}/${name}`, `SELECT ${index} AS n`);

  test.each([
    ['', [0, 1, 2, 4, 5]],
    ['a(1).parquet', [0]],
    ['*.parquet', [0, 1, 2]],
    ['a(1)*', [0]],
    ['?+.parquet', [2]],
    ['[!a].parquet*', []],
    ['[!a]*.parquet', [2]],
    ['{a1,b+}.parquet', [1, 2]],
    ['_*.parquet', [3]],
    ['*/*.parquet', [4]],
    ['**/*.parquet', [0, 1, 2, 4, 5]],
    ['k=[2-9]/**', [5]],
  ])('reads the right files for FOLDER/%s', async (pattern, wanted) => {
    const rows = await start({ table: [['t', `${root}/${pattern}`]] });
    if (wanted.length > 0) expect((await rows('SELECT n FROM t ORDER BY n')).flat()).toEqual(wanted);
    else await expectFailure(rows('FROM t'), 'BAD_DATA', pattern);
  });

  test('does not open what a glob cannot match', async () => {
    await lake.write('../home/a.parquet', 'SELECT 1');
    mkdirSync(lake.at('../home/other'));
    symlinkSync(lake.at('nowhere'), lake.at('../home/other/broken.parquet'));
    const rows = await start({ table: [['t', lake.at('../home/*.parquet')]] });
    expect(await rows('FROM t')).toEqual([[1]]);
  });

  test('refuses at the start a location that does not exist', async () => {
    for (const location of [lake.at('typo'), lake.at('typo/*.parquet')]) {
      await expectFailure(start({ table: [['t', location]] }), 'NOT_FOUND', location);
    }
    await expectFailure(start({ lake: `${root}/a1.parquet` }), 'NOT_FOUND', 'use --table');
  });
});

test("a lake that is one table's folder gets the flag to use instead", async () => {
  await lake.write('../parted/day=1/a.parquet', 'SELECT 1');
  await expectFailure(start({ lake: lake.at('../parted') }), 'INVALID_QUERY', `--table parted=${lake.at('../parted')}`);
  await lake.write('../flat/part-0.parquet', 'SELECT 1');
  const rows = await start({ lake: lake.at('../flat') });
  await expectFailure(rows('FROM flat'), 'INVALID_QUERY', `--table flat=${lake.at('../flat')}`);
});

test('an unfinished file that is gone does no harm, and a partition may be named like one', async () => {
  await lake.write('../writing/t/name=a.tmp/a.parquet', 'SELECT 1 AS n');
  symlinkSync('nowhere', lake.at('../writing/t/b.parquet.tmp'));
  const rows = await start({ lake: lake.at('../writing') });
  expect(await rows('FROM t')).toEqual([[1, 'a.tmp']]);
});
