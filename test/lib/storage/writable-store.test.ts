import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ListMultipartUploadsCommand } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { Stores } from '../../../lib/storage/stores.js';
import type { WritableStore } from '../../../lib/storage/writable-store.js';
import { type Fault, type FaultProxy, type SeenRequest, startFaultProxy } from '../../support/fault-proxy.js';
import { describeWithMinio, type Minio, startMinio } from '../../support/minio.js';
import { temporaryFolder } from '../../support/warehouse.js';
import { expectFailure } from '../tables/lake.js';

const folder = temporaryFolder();
afterAll(folder.remove);

const PART_BYTES = 5 * 1024 ** 2;
const LARGE = randomBytes(PART_BYTES + 1000);
const largeFile = join(folder.path, 'large');
writeFileSync(largeFile, LARGE);

const bytes = (text: string) => Buffer.from(text);
const textAt = async (store: WritableStore, location: string) => String(await store.read(location, 0, 99));

async function pathsBelow(store: WritableStore, location: string) {
  const paths: string[] = [];
  for await (const { path, modifiedAt } of store.walk(location)) {
    expect(Math.abs(Date.now() - modifiedAt)).toBeLessThan(600_000);
    paths.push(path);
  }
  return paths.sort();
}

function keepsTheContract(root: string, storeOf: () => WritableStore) {
  test('of callers that race to create a file, exactly one does', async () => {
    const store = storeOf();
    for (const location of [1, 2, 3].map((round) => `${root}/race/${round}`)) {
      const won = await Promise.all([...'abcdefgh'].map((text) => store.create(location, bytes(text))));
      expect([...'abcdefgh'].filter((_, index) => won[index])).toEqual([await textAt(store, location)]);
    }
    expect(await pathsBelow(store, `${root}/race`)).toEqual(['1', '2', '3']);
  });

  test('files of any name are replaced, walked and removed', async () => {
    const [store, names] = [storeOf(), ['.hidden/a', '100%25 +?#', 'deep/er/é']];
    const locations = names.map((name) => `${root}/names/${name}`);
    for (const text of ['', 'new']) await Promise.all(locations.map((it) => store.put(it, bytes(text))));
    await store.put(`${root}/names-beside`, bytes('x'));
    expect(await pathsBelow(store, `${root}/names`)).toEqual(names);
    expect(await textAt(store, locations[1]!)).toBe('new');
    await store.remove([...locations, `${root}/names/missing`]);
    await store.prune(`${root}/names`);
    expect(await store.stat(`${root}/names`)).toBeUndefined();
    expect(await pathsBelow(store, `${root}/names`)).toEqual([]);
  });

  test('a large file is uploaded whole', async () => {
    await storeOf().upload(`${root}/copy`, largeFile);
    expect((await storeOf().read(`${root}/copy`, 0, 2 ** 30)).equals(LARGE)).toBe(true);
  });
}

describe('writing to a disk', () => {
  const [root, store] = [join(folder.path, 'disk'), new Stores().for()];
  keepsTheContract(root, () => store);

  test('a link is walked, removed and pruned without being followed', async () => {
    await store.put(`${root}/outside/kept`, bytes('x'));
    mkdirSync(`${root}/outside/empty`);
    mkdirSync(`${root}/linked`);
    symlinkSync(`${root}/outside`, `${root}/linked/link`);
    await store.prune(`${root}/linked`);
    expect(await pathsBelow(store, `${root}/linked`)).toEqual(['link']);
    await store.remove([`${root}/linked/link`]);
    expect(readdirSync(`${root}/outside`).sort()).toEqual(['empty', 'kept']);
  });

  test('a write that cannot be made, or is cancelled, leaves nothing', async () => {
    await expectFailure(store.put(`${largeFile}/below`, bytes('x')), 'BAD_DATA', `Cannot write ${largeFile}/below`);
    await expect(store.put(`${root}/cancelled`, bytes('x'), AbortSignal.abort())).rejects.toThrow();
    expect(existsSync(`${root}/cancelled`)).toBe(false);
  });
});

describeWithMinio('writing to S3', () => {
  let [minio, proxy, store] = [] as unknown as [Minio, FaultProxy, WritableStore];
  const connect = () =>
    new Stores(minio.stores(proxy.url), { backoffMs: 1, stallMs: 60_000, keysPerPage: 2, partBytes: PART_BYTES }).for();
  const spoil = (matches: (request: SeenRequest) => boolean, ...faults: Fault[]) =>
    proxy.inject((request) => (matches(request) ? faults.shift() : undefined));
  const isCommit = ({ method, path }: SeenRequest) => method === 'PUT' && !path.includes('.tmp');

  beforeAll(async () => {
    minio = await startMinio();
    proxy = await startFaultProxy(minio.endpoint);
    store = connect();
    await minio.makeBucket('data');
  });
  beforeEach(() => proxy.reset());
  afterAll(() => proxy.stop().finally(minio.stop));

  keepsTheContract('s3://data/root', () => store);

  test('a creation whose answer was lost finds out whose it was', async () => {
    for (const [text, isMine] of [
      ['one', true],
      ['two', false],
    ] as const) {
      spoil(isCommit, { status: 409, code: 'ConditionalRequestConflict' }, 'lose');
      expect(await store.create('s3://data/lost', bytes(text))).toBe(isMine);
    }
  });

  test('a refusal is final only if no attempt before it may have got through', async () => {
    const denied = { status: 403, code: 'AccessDenied' };
    spoil(isCommit, denied);
    await expectFailure(store.create('s3://data/denied', bytes('x')), 'FORBIDDEN', 'Cannot write s3://data/denied');
    spoil(isCommit, 'lose', denied);
    await expectFailure(store.create('s3://data/denied', bytes('x')), 'UNAVAILABLE', 's3://data/denied');
  });

  test.each([200, 501])('a store that answers every conditional write with %i is refused', async (status) => {
    proxy.inject(({ headers }) => (headers['if-none-match'] ? { status } : undefined));
    await expectFailure(connect().create('s3://data/careless/v1', bytes('x')), 'UNSUPPORTED', 'If-None-Match');
    expect(await pathsBelow(store, 's3://data/careless')).toEqual([]);
  });

  test('an upload in parts outlives the loss of its last answer, and is aborted when it fails', async () => {
    spoil(({ method, path }) => method === 'POST' && path.includes('uploadId'), 'lose');
    await store.upload('s3://data/completed', largeFile);
    expect(await store.file('s3://data/completed')).toMatchObject({ size: LARGE.length });
    spoil(({ path }) => path.includes('partNumber=2'), { status: 403, code: 'AccessDenied' });
    await expectFailure(store.upload('s3://data/failed', largeFile), 'FORBIDDEN', 's3://data/failed');
    const { Uploads = [] } = await minio.client.send(
      new ListMultipartUploadsCommand({ Bucket: 'data', Prefix: 'failed' }),
    );
    expect(Uploads).toEqual([]);
    expect(await store.file('s3://data/failed')).toBeUndefined();
  });
});
