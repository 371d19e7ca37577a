import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { MemoryBudget } from '../../../../../lib/cache/budget/memory-budget.js';
import { MetadataSupplies } from '../../../../../lib/cache/metadata-supplies.js';
import { Mirror } from '../../../../../lib/storage/mirror.js';
import { Stores } from '../../../../../lib/storage/stores.js';
import { IcebergTables } from '../../../../../lib/tables/iceberg/iceberg-tables.js';
import { parseManifest } from '../../../../../lib/tables/iceberg/parse-manifest.js';
import { ANY_ROW } from '../../../../../lib/tables/predicate.js';
import type { ManifestParsers, Snapshot } from '../../../../../lib/tables/table.js';
import { TableWriter } from '../../../../support/iceberg/table-writer.js';
import { temporaryFolder } from '../../../../support/warehouse.js';

const folder = temporaryFolder();
afterAll(folder.remove);

const MANIFESTS = 40;
const writer = new TableWriter(join(folder.path, 't'), { columns: { id: 'int', kind: 'string' } });
const [file] = await writer.dataFiles("SELECT i, ['a', 'b', 'c', 'd'][1 + (hash(i) % 4)::INT] FROM range(10000) r(i)");
const paths = Array.from({ length: 2 * MANIFESTS }, (_, at) => `${writer.location}/data/${at}.parquet`);
writer.commit({ add: paths.map((file_path) => ({ ...file!, file_path })), filesPerManifest: 2 });

async function open(cacheBytes = 2 ** 24, wantsStatistics = false) {
  const mirror = new Mirror(join(folder.path, 'mirror'), 2 ** 20);
  const tables = new IcebergTables({
    stores: new Stores(),
    mirror,
    supplies: new MetadataSupplies(),
    memory: new MemoryBudget(cacheBytes),
    pathMap: [],
  });
  const { signal } = new AbortController();
  const table = tables.open(
    { catalog: 'lake', schema: 'main', name: 't' },
    (await tables.locate(writer.folder, signal))!,
  );
  return table.snapshot({ signal, wantsStatistics });
}

async function scan(
  snapshot: Snapshot,
  { most = Infinity, parsers = undefined as ManifestParsers | undefined, signal = new AbortController().signal } = {},
) {
  const counts = { manifestsTotal: 0, manifestsOpened: 0, manifestsParsed: 0 };
  const context = { signal, counts, parsers, useEngine: () => Promise.reject(new Error('No engine is needed')) };
  const { atMost, batches } = await snapshot.scan({ columns: [], conditions: [], predicate: ANY_ROW }, context);
  const found: string[] = [];
  for await (const batch of batches) if (found.push(...batch.map((split) => split.file.location)) >= most) break;
  return { found, atMost, ...counts };
}

/** Parses as a leaf does, and notes the size of each task. */
function leaves(isForced: boolean, before: (signal: AbortSignal) => unknown = () => undefined) {
  const tasks: number[] = [];
  const parse: ManifestParsers['parse'] = async (files, _, signal) => {
    tasks.push(files.length);
    await before(signal);
    const parsed = await Promise.all(files.map(({ location }) => parseManifest(location, readFileSync(location))));
    // Bytes from the network may lie anywhere in a larger buffer.
    return parsed.map((bytes) => Buffer.concat([Buffer.alloc(3), bytes]).subarray(3));
  };
  return { tasks, parallelism: 2, isForced, parse };
}

test('files come in the order of the list, and a second scan parses nothing', async () => {
  const snapshot = await open();
  const atMost = { files: paths.length, rows: 10000 * paths.length, bytes: file!.file_size_in_bytes * paths.length };
  expect(await scan(snapshot)).toEqual({
    found: paths,
    atMost,
    manifestsTotal: MANIFESTS,
    manifestsOpened: MANIFESTS,
    manifestsParsed: MANIFESTS,
  });
  expect(await scan(snapshot)).toMatchObject({ found: paths, manifestsOpened: MANIFESTS, manifestsParsed: 0 });
});

test('a cache that is too small only costs parsing', async () => {
  const snapshot = await open(1);
  await scan(snapshot);
  expect(await scan(snapshot)).toMatchObject({ found: paths, manifestsParsed: MANIFESTS });
});

test('a reader who leaves early has few manifests opened', async () => {
  expect(await scan(await open(), { most: 1 })).toMatchObject({ manifestsOpened: 1 });
  expect(await scan(await open(), { most: 3 })).toMatchObject({ manifestsOpened: 3 });
});

test('scans at the same time share each parse', async () => {
  const snapshot = await open();
  const [a, b] = await Promise.all([scan(snapshot), scan(snapshot)]);
  expect([a.found, b.found, a.manifestsParsed + b.manifestsParsed]).toEqual([paths, paths, MANIFESTS]);
});

test('a scan goes on when the one whose parse it shares is cancelled', async () => {
  const snapshot = await open();
  const controller = new AbortController();
  let other: ReturnType<typeof scan> | undefined;
  const parsers = leaves(true, async (signal) => {
    await new Promise(setImmediate);
    other = scan(snapshot);
    await new Promise(setImmediate);
    controller.abort(new Error('cancelled'));
    signal.throwIfAborted();
  });
  await expect(scan(snapshot, { parsers, signal: controller.signal })).rejects.toThrow('cancelled');
  expect(await other).toMatchObject({ found: paths });
});

test('leaves get tasks that grow, and none when there is little to parse', async () => {
  const [forced, offered] = [leaves(true), leaves(false)];
  expect(await scan(await open(), { parsers: forced })).toMatchObject({ found: paths });
  expect(await scan(await open(), { parsers: offered })).toMatchObject({ found: paths });
  expect([forced.tasks, offered.tasks]).toEqual([[1, 1, 2, 4, 8, 16, 8], []]);
});

test('a join is told the bounds of the columns, and about how many values they have', async () => {
  expect((await open()).columns[0]).toEqual({ name: 'id', type: 'INTEGER' });
  const [id, kind] = (await open(undefined, true)).columns;
  expect(id).toMatchObject({ bounds: { min: 0n, max: 9999n, nulls: 0 }, distinct: 10000 });
  expect(kind!.distinct).toSatisfy((count: number) => count >= 3 && count <= 8);
});
