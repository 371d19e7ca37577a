import { cpSync, existsSync, readFileSync } from 'node:fs';
import { afterEach, expect, test, vi } from 'vitest';
import { readContainer } from '../../../../../lib/formats/avro/container.js';
import { valueDecoder } from '../../../../../lib/formats/avro/decoders.js';
import type { ScanRequest } from '../../../../../lib/tables/table.js';
import { expectFailure } from '../../lake.js';
import { dataFiles, definition, job, openWritingLake, rows, signal } from './writing-lake.js';

const lake = await openWritingLake();
const plain = definition({ id: 'int' });
const parted = definition({ id: 'int', part: 'string' }, ['part']);
const summaryOf = async (name: string) => (await lake.metadata(name)).snapshots.at(-1).summary;
afterEach(() => void vi.useRealTimers());

test('appends and deletes are read back, and summaries keep the totals', async () => {
  const [a] = await lake.make('basic', parted, "VALUES (1, 'a'), (2, 'a'), (3, 'a'), (4, NULL)");
  await lake.insert('basic', "VALUES (5, 'b')");
  const table = await lake.open('basic');
  await table.commit(rows([await lake.positions(table, a!.path, 1)]), job('deleting'));
  expect(await lake.ids('basic')).toEqual([1, 3, 4, 5]);
  expect(await lake.ids('basic WHERE part IS NULL')).toEqual([4]);
  expect(await summaryOf('basic')).toMatchObject({
    ...{ operation: 'delete', 'added-position-deletes': '1', 'nunatak.job-id': 'deleting' },
    ...{ 'total-records': '5', 'total-data-files': '3', 'total-delete-files': '1', 'total-position-deletes': '1' },
  });
  expect((await lake.open('basic')).commitOf('deleting')).toEqual({ rowsAffected: 1, isNew: false });
});

test('a file whose last rows are deleted is dropped, with its delete files', async () => {
  const [file] = await lake.make('emptied', plain, 'VALUES (1), (2), (3)');
  await lake.insert('emptied', 'VALUES (4)');
  for (const places of [[0], [1, 2]]) {
    const table = await lake.open('emptied');
    await table.commit(rows([await lake.positions(table, file!.path, ...places)]), job());
  }
  expect(await lake.ids('emptied')).toEqual([4]);
  expect(await summaryOf('emptied')).toMatchObject({
    'total-data-files': '1',
    'total-delete-files': '0',
    'total-records': '1',
  });
  expect(lake.listing('emptied', 'data')).toHaveLength(3);
});

test("another writer's repeated positions do not make a file look empty", async () => {
  const other = lake.create('repeats', { columns: { id: 'int' } });
  const [file] = (await other.append('VALUES (1), (2), (3)')).files;
  other.commit({ add: [await other.positionDeletes([file!, [0]]), await other.positionDeletes([file!, [0]])] });
  const table = await lake.open('repeats');
  await table.commit(rows([await lake.positions(table, file!.file_path, 1)]), job());
  expect(await lake.ids('repeats')).toEqual([3]);
});

test('removing all rows spares those that were appended meanwhile', async () => {
  await lake.make('truncated', plain, 'VALUES (1), (2)');
  const table = await lake.open('truncated');
  await lake.insert('truncated', 'VALUES (3)');
  await table.commit({ kind: 'rows', added: [], rowsAffected: 2, removesAll: true }, job());
  expect(await lake.ids('truncated')).toEqual([3]);
});

test('merged manifests keep their sequence numbers, so that deletes apply as before', async () => {
  const properties = { 'commit.manifest.min-count-to-merge': '3' };
  const other = lake.create('merged', { columns: { id: 'int' }, properties });
  await other.append('VALUES (0), (1)');
  other.commit({ add: [await other.equalityDeletes(['id'], 'VALUES (0), (2), (3)')] });
  await other.append('VALUES (2)');
  for (let id = 3; id < 15; id++) await lake.insert('merged', `VALUES (${id})`);
  const result = await lake.query('SELECT id FROM merged ORDER BY id');
  expect(result.rows.flat()).toEqual(Array.from({ length: 14 }, (_, at) => at + 1));
  expect(result.stats.manifestsTotal).toBeLessThan(9);
});

test('a rewrite drops just the delete files that no other file needs', async () => {
  const other = lake.create('folded', { columns: { id: 'int' } });
  const [a, b] = (await other.append('VALUES (1), (2), (3), (4), (5), (6)', { rowsPerFile: 3 })).files;
  other.commit({ add: [await other.positionDeletes([a!, [0]]), await other.positionDeletes([a!, [1]], [b!, [0]])] });
  const table = await lake.open('folded');
  await table.commit({ kind: 'rewrite', added: await dataFiles(table, 'VALUES (3)'), removed: [a!.file_path] }, job());
  expect(await lake.ids('folded')).toEqual([3, 5, 6]);
  expect(await summaryOf('folded')).toMatchObject({ operation: 'replace', 'total-delete-files': '1' });
  await table.commit(
    { kind: 'rewrite', added: await dataFiles(table, 'VALUES (5), (6)'), removed: [b!.file_path] },
    job(),
  );
  expect(await lake.ids('folded')).toEqual([3, 5, 6]);
  expect(await summaryOf('folded')).toMatchObject({ 'total-delete-files': '0' });
});

test('a rewrite that has lost rows is not committed', async () => {
  const [file] = await lake.make('lossy', plain, 'VALUES (1), (2)');
  const table = await lake.open('lossy');
  const change = { kind: 'rewrite', added: await dataFiles(table, 'VALUES (1)'), removed: [file!.path] } as const;
  await expect(table.commit(change, job())).rejects.toThrow('rewritten as 1');
});

test('an upgraded table has its old manifests and unknown metadata carried over', async () => {
  const other = lake.create('upgraded', { columns: { id: 'int', part: 'string' }, version: 1, partitionBy: ['part'] });
  const [a, b] = (await other.append("VALUES (1, 'a'), (2, 'b'), (3, 'b')")).files;
  await expectFailure(lake.open('upgraded'), 'UNSUPPORTED', 'format version 1');
  other.alter((metadata) => Object.assign(metadata, { 'format-version': 2, 'x-vendor': { big: 2n ** 63n - 1n } }));
  const table = await lake.open('upgraded');
  await table.commit(
    rows([await lake.positions(table, a!.file_path, 0), await lake.positions(table, b!.file_path, 0)]),
    job(),
  );
  expect(await lake.ids('upgraded')).toEqual([3]);
  expect(readFileSync(await lake.metadataFile('upgraded'), 'utf8')).toContain('"x-vendor":{"big":9223372036854775807}');

  const read = (path: string) =>
    readContainer(path, readFileSync(path), signal, async (file) => {
      const [decode, records] = [valueDecoder(file.schema, ({ name }) => name), new Array<Record<string, unknown>>()];
      await file.forEach((cursor) => records.push(decode(cursor) as Record<string, unknown>));
      return records;
    });
  const [listed] = await read((await lake.metadata('upgraded')).snapshots.at(-1)['manifest-list']);
  expect(listed).toMatchObject({ min_sequence_number: 0n, existing_files_count: 1, deleted_files_count: 1 });
  const before = await read(other.manifests()[0]!);
  expect(await read(listed!.manifest_path as string)).toMatchObject([
    { status: 2, sequence_number: 0n, data_file: { ...(before[0]!.data_file as object), content: 0 } },
    { status: 0, sequence_number: 0n, snapshot_id: before[1]!.snapshot_id, data_file: before[1]!.data_file },
  ]);
});

test('a copy of a table is written in its own folder', async () => {
  await lake.make('original', plain, 'VALUES (1)');
  cpSync(lake.at('original'), lake.at('copy'), { recursive: true });
  const before = lake.listing('original', 'metadata');
  await lake.insert('copy', 'VALUES (2)');
  expect([await lake.ids('original'), await lake.ids('copy')]).toEqual([[1], [1, 2]]);
  expect(lake.listing('original', 'metadata')).toEqual(before);
});

test('a delete goes before a concurrent append, but not past a change to its file', async () => {
  const [file] = await lake.make('raced', plain, 'VALUES (1), (2), (3)');
  const [first, second, compaction] = [await lake.open('raced'), await lake.open('raced'), await lake.open('raced')];
  await lake.insert('raced', 'VALUES (4)');
  await first.commit(rows([await lake.positions(first, file!.path, 0)]), job());
  const late = await lake.positions(second, file!.path, 0);
  await expectFailure(second.commit(rows([late]), job()), 'CONFLICT', 'Run it again');
  expect(existsSync(late.path)).toBe(false);
  const added = await dataFiles(compaction, 'VALUES (1), (2), (3)');
  await expectFailure(
    compaction.commit({ kind: 'rewrite', added, removed: [file!.path] }, job()),
    'CONFLICT',
    'deleted rows from',
  );
  expect(await lake.ids('raced')).toEqual([2, 3, 4]);
});

test('a delete from a file that was rewritten meanwhile conflicts', async () => {
  const [file] = await lake.make('moved', plain, 'VALUES (1), (2)');
  const table = await lake.open('moved');
  await table.commit(
    { kind: 'rewrite', added: await dataFiles(table, 'VALUES (2), (1)'), removed: [file!.path] },
    job(),
  );
  await expectFailure(
    table.commit(rows([await lake.positions(table, file!.path, 0)]), job()),
    'CONFLICT',
    'removed or rewrote',
  );
});

test('two merges cannot both insert a key, but may insert different ones', async () => {
  await lake.make('merges', plain, 'VALUES (1)');
  const table = await lake.open('merges');
  const merge = async (id: number) => {
    const scan: ScanRequest = {
      columns: [],
      conditions: [],
      predicate: { kind: 'compare', column: 0, order: '=', value: BigInt(id) },
    };
    return table.commit(rows(await dataFiles(table, `VALUES (${id})`), [scan]), job());
  };
  await merge(2);
  await expectFailure(merge(2), 'CONFLICT', 'may have read');
  await merge(3);
  await expectFailure(
    table.commit(rows(await dataFiles(table, 'VALUES (4)'), 'all'), job()),
    'CONFLICT',
    'may have read',
  );
  expect(await lake.ids('merges')).toEqual([1, 2, 3]);
});

test('an insert outlives a widening, but not a replacement of the table', async () => {
  await lake.make('shifting', definition({ id: 'int' }, ['id']));
  const table = await lake.open('shifting');
  await lake.alter('shifting', { kind: 'widenColumn', path: ['id'], type: 'long' });
  await table.commit(rows(await dataFiles(table, 'VALUES (1)')), job());
  expect(await lake.ids('shifting WHERE id = 1')).toEqual(['1']);
  await lake.make('shifting', definition({ id: 'string' }));
  await expectFailure(table.commit(rows(await dataFiles(table, 'VALUES (2)')), job()), 'CONFLICT', 'columns');
});

test('a write that is older than VACUUM spares is refused', async () => {
  await lake.make('stale', plain);
  const table = await lake.open('stale');
  const change = rows(await dataFiles(table, 'VALUES (1)'));
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 49 * 3_600_000 });
  await expectFailure(table.commit(change, job()), 'LIMIT_EXCEEDED', '48 hours');
});
