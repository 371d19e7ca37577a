import { copyFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { describeWithInstalled } from '../../engines/programs.js';
import { startPyIceberg } from '../../infra/pyiceberg.js';
import { describeWithMinio, startMinio } from '../../support/minio.js';
import { PLAN_SHAPES, startWarehouse, stateFolder } from '../../support/warehouse.js';

async function start(options: Parameters<typeof startWarehouse>[0]) {
  const warehouse = await startWarehouse(options);
  onTestFinished(warehouse.stop);
  return warehouse;
}

describeWithMinio('a write to S3', () => {
  test('leaves its blocks in a cache that admits on write, under the keys that readers ask for', async () => {
    const minio = await startMinio();
    onTestFinished(minio.stop);
    const lake = await minio.makeBucket('lake');
    const { query } = await start({ lake, stores: minio.stores(), cachePolicy: 'on-write' });
    await query('CREATE TABLE t AS SELECT range AS id, md5(range::VARCHAR) AS text FROM range(300000)');
    const { rows, stats } = await query('SELECT sum(id), count(DISTINCT text) FROM t');
    expect(rows).toEqual([['44999850000', '300000']]);
    expect(stats.bytesScanned).toBeGreaterThan(4e6);
    expect(stats.bytesFromOrigin).toBe(0);
  });
});

describeWithInstalled(['python'], 'PyIceberg', () => {
  test('reads fixed and required columns that Nunatak added rows to, and prunes on them', async () => {
    const lake = stateFolder();
    const python = await startPyIceberg({ lake });
    onTestFinished(python.stop);
    await python.run(`
from pyiceberg.schema import Schema
from pyiceberg.table import StaticTable
from pyiceberg.expressions import EqualTo
table = catalog.create_table("main.t", Schema(
    types.NestedField(1, "id", types.LongType(), required=True),
    types.NestedField(2, "code", types.FixedType(3)),
    types.NestedField(3, "codes", types.ListType(5, types.FixedType(1), element_required=True)),
    types.NestedField(4, "price", types.DecimalType(20, 2))))
replace_spec(table, ["bucket[4](code)"])`);
    // A table is written only when its metadata files are numbered.
    const metadata = join(lake, 't', 'metadata');
    copyFileSync(join(metadata, readdirSync(metadata).sort().at(-1)!), join(metadata, 'v1.metadata.json'));
    writeFileSync(join(metadata, 'version-hint.text'), '1');

    const { query } = await start({ lake });
    await query("INSERT INTO t SELECT range, encode(format('{:03}', range)), ['a'::BLOB], -range / 4 FROM range(1000)");
    await query('UPDATE t SET id = -id WHERE id % 100 = 7', PLAN_SHAPES.partitioned);
    const read = `
table = StaticTable.from_metadata(path)
found = table.scan(EqualTo("code", b"107"))
[table.scan().to_arrow().num_rows, len(list(found.plan_files())) <= 2, str(found.to_arrow().to_pylist())]`;
    expect(await python.run(read, { path: join(metadata, 'v3.metadata.json') })).toEqual([
      1000,
      true,
      "[{'id': -107, 'code': b'107', 'codes': [b'a'], 'price': Decimal('-26.75')}]",
    ]);
  });
});

test('thousands of partitions are written in little memory, and too many are refused', async () => {
  const { query } = await start({ lake: stateFolder(), memory: 256 * 1024 ** 2 });
  const rows = (partitions: number) => `SELECT range % ${partitions} AS p, md5(range::VARCHAR) FROM range(600000)`;
  await query(`CREATE TABLE t PARTITIONED BY (p) AS ${rows(2000)}`);
  expect((await query('SELECT count(*) FROM "t$files"')).rows).toEqual([['2000']]);
  expect((await query('SELECT count(*) FROM t WHERE p = 1234')).rows).toEqual([['300']]);
  await expect(query(`INSERT INTO t ${rows(30000)}`)).rejects.toThrow('20000 partitions at most');
});
