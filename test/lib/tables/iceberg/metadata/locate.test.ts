import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { expectFailure } from '../../lake.js';
import { openIcebergLake } from '../iceberg-lake.js';

const lake = await openIcebergLake();
const ids = (table: string) => lake.values(`SELECT id FROM ${table}`);

/** Version 1 is empty, and each later one adds a row. */
async function create(name: string, rows: number[], later = 0) {
  const table = lake.create(name, { columns: { id: 'int' } });
  table.metadata['last-updated-ms'] += later;
  for (const id of rows) await table.append(`VALUES (${id})`);
  const at = (file: string) => join(table.folder, 'metadata', file);
  const asFromCatalog = (suffix: string) => {
    rmSync(at('version-hint.text'));
    for (const file of readdirSync(at('')).filter((it) => /^v\d/.test(it))) {
      renameSync(at(file), at(`0000${Number.parseInt(file.slice(1)) - 1}-${suffix}.metadata.json`));
    }
  };
  return { table, at, asFromCatalog };
}

test('the newest commit is found from a hint that is behind, half written or missing', async () => {
  const { table, at } = await create('hinted', [1, 2]);
  for (let version = 0; version < 10; version++) table.alter(() => undefined);
  await table.append('VALUES (3)');
  for (const hint of ['13\n', '1', '013', '', '../x']) {
    writeFileSync(at('version-hint.text'), hint);
    expect(await ids('hinted')).toEqual([1, 2, 3]);
  }
  rmSync(at('version-hint.text'));
  expect(await ids('hinted')).toEqual([1, 2, 3]);
});

test('an older commit is not served in place of the one that the hint names', async () => {
  const { at } = await create('ahead', [1, 2]);
  rmSync(at('v3.metadata.json'));
  await expectFailure(ids('ahead'), 'BAD_DATA', 'v3.metadata.json is missing');
});

test.each(['v3.gz.metadata.json', 'v3.metadata.json.gz'])('%s is found and unzipped', async (file) => {
  const name = `zipped${file.indexOf('gz')}`;
  const { at } = await create(name, [1, 2]);
  writeFileSync(at(file), gzipSync(readFileSync(at('v3.metadata.json'))));
  rmSync(at('v3.metadata.json'));
  writeFileSync(at('version-hint.text'), '2');
  expect(await ids(name)).toEqual([1, 2]);
});

test("of a catalog's files the highest counts, unless a failed commit has the same number", async () => {
  const { at, asFromCatalog } = await create('catalogued', [1, 2]);
  asFromCatalog('a');
  cpSync(at('00001-a.metadata.json'), at('00001-b.metadata.json'));
  expect(await ids('catalogued')).toEqual([1, 2]);
  cpSync(at('00001-a.metadata.json'), at('00002-b.metadata.json'));
  await expectFailure(ids('catalogued'), 'BAD_DATA', '00002-a.metadata.json and 00002-b.metadata.json');
  writeFileSync(at('version-hint.text'), '00002-a');
  expect(await ids('catalogued')).toEqual([1, 2]);
});

test('a table that was made again beside the files of a dropped one is told from it', async () => {
  (await create('again', [1, 2, 3])).asFromCatalog('a');
  expect(await ids('again')).toEqual([1, 2, 3]);
  (await create('again', [7], 3_600_000)).asFromCatalog('b');
  expect(await ids('again')).toEqual([7]);
});

test('a table that was removed and made again is not served from a cache', async () => {
  for (const id of [1, 2]) {
    rmSync(lake.at('replaced'), { recursive: true, force: true });
    await create('replaced', [id]);
    expect(await ids('replaced')).toEqual([id]);
  }
});

test('a table that has lost its metadata files is not read as plain Parquet', async () => {
  const { at } = await create('lost', [1]);
  for (const file of ['v1', 'v2']) rmSync(at(`${file}.metadata.json`));
  await expectFailure(ids('lost'), 'BAD_DATA', 'has no file named *.metadata.json');
});

test('a folder of Parquet files may have a folder called metadata', async () => {
  await lake.write('plain/metadata/0.parquet', 'SELECT 1 AS id');
  expect(await ids('plain')).toEqual([1]);
});

test('a table that was moved whole needs no map', async () => {
  const table = lake.create('moved', { columns: { id: 'int' }, location: 'hdfs://gone:9000/warehouse/t' });
  const { files } = await table.append('VALUES (1), (2)');
  table.commit({ add: [await table.positionDeletes([files[0]!, [0]])] });
  expect(await ids('moved')).toEqual([2]);
});
