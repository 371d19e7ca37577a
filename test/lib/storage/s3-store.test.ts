import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import type { ObjectStore, StoredObject } from '../../../lib/storage/object-store.js';
import { Stores } from '../../../lib/storage/stores.js';
import { type Fault, type FaultProxy, startFaultProxy, THROTTLED } from '../../support/fault-proxy.js';
import { describeWithMinio, freePort, type Minio, startMinio } from '../../support/minio.js';
import { eventually } from '../../support/waiting.js';
import { expectFailure } from '../tables/lake.js';

const BYTES = randomBytes(300_000);
const FILE = 's3://data/file.bin';
const HASTY = { backoffMs: 1, stallMs: 60_000, keysPerPage: 10 };
const none = () => false;
const paths = (objects: StoredObject[]) => objects.map(({ path }) => path);

describeWithMinio('an S3 store', () => {
  let [minio, proxy, store] = [] as unknown as [Minio, FaultProxy, ObjectStore];
  const readAll = (from = store) => from.read(FILE, 0, BYTES.length);
  const versionOf = async (location: string) => ((await store.stat(location)) as StoredObject).version;

  beforeAll(async () => {
    minio = await startMinio();
    proxy = await startFaultProxy(minio.endpoint);
    store = new Stores(minio.stores(proxy.url), HASTY).for();
    await minio.makeBucket('data');
    await minio.put(FILE, BYTES);
  });
  beforeEach(() => proxy.reset());
  afterAll(() => proxy.stop().finally(minio.stop));

  describe('reading', () => {
    test.each([
      [0, 10],
      [123_456, 70_000],
      [299_990, 100],
      [300_000, 5],
      [400_000, 5],
      [7, 0],
      [0, 2 ** 40],
    ])('from %i, %i bytes are those of the object', async (offset, length) => {
      const read = await store.read(FILE, offset, length, { version: await versionOf(FILE) });
      expect(read.equals(BYTES.subarray(offset, offset + length))).toBe(true);
    });

    test.each(['a b+c', '100%25 %zz', 'x?y#z&=', 'é/雪/😀', "it's (*) [1]", ' padded ', 'line\r\nbreak\x01'])(
      'the key %j is literal',
      async (name) => {
        const folder = `s3://data/${randomBytes(4).toString('hex')}`;
        await minio.put(`${folder}/${name}`, name);
        const [listed] = await store.list(folder, none);
        expect(listed).toMatchObject({ location: `${folder}/${name}`, path: name, size: Buffer.byteLength(name) });
        expect(await versionOf(listed!.location)).toBe(listed!.version);
        expect(String(await store.read(listed!.location, 0, 99, listed))).toBe(name);
        expect(await store.children(folder)).toMatchObject([{ name: name.split('/')[0] }]);
      },
    );

    test.each(['s3a', 's3n'])('%s:// names the same objects', async (scheme) => {
      expect(await store.stat(`${scheme}://data/file.bin`)).toMatchObject({ path: 'file.bin', size: BYTES.length });
    });

    test('an object that was overwritten, even by a shorter one, is a conflict', async () => {
      await minio.put('s3://data/changing', 'the first text');
      const version = await versionOf('s3://data/changing');
      await minio.put('s3://data/changing', 'second');
      for (const offset of [0, 10]) {
        await expectFailure(store.read('s3://data/changing', offset, 3, { version }), 'CONFLICT', 's3://data/changing');
      }
    });

    test('so it is on a store that ignores the condition', async () => {
      proxy.failNext({ status: 206, body: 'new', headers: { etag: '"b"', 'content-range': 'bytes 0-2/3' } });
      await expectFailure(store.read(FILE, 0, 3, { version: 'a' }), 'CONFLICT', FILE);
    });

    test('a store that ignores ranges never gives the wrong bytes', async () => {
      proxy.inject(() => ({ status: 200, body: 'abcdef', headers: { 'content-length': '6' } }));
      expect(String(await store.read(FILE, 0, 2))).toBe('ab');
      await expectFailure(store.read(FILE, 2, 2), 'UNAVAILABLE', 'other bytes');
    });

    test('a missing object or bucket is named, and not asked for again', async () => {
      await expectFailure(store.read('s3://data/absent', 0, 1), 'BAD_DATA', 's3://data/absent: it does not exist');
      await expectFailure(store.read('s3://absent/x', 0, 1), 'BAD_DATA', 'no such bucket');
      await expectFailure(store.read('s3://data', 0, 1), 'BAD_DATA', 'it is a bucket');
      expect(proxy.requests).toHaveLength(2);
    });

    test('no more than 64 requests to a bucket are open at once, and Node warns of nothing', async () => {
      const warn = vi.spyOn(process, 'emitWarning');
      const { signal } = new AbortController();
      const reads = await Promise.all(Array.from({ length: 200 }, (_, at) => store.read(FILE, at, 1, { signal })));
      expect(Buffer.concat(reads)).toEqual(BYTES.subarray(0, 200));
      expect(proxy.mostOpen()).toBeLessThanOrEqual(64);
      expect(warn).not.toHaveBeenCalled();
    });
  });

  describe('listing', () => {
    const many = Array.from({ length: 45 }, (_, index) => `big/${String(index).padStart(4, '0')}`);
    beforeAll(async () => {
      const markers = ['t/', 't/empty/', 't/a_$folder$', 't/a/1', 't/a/b/2', 't/z', 't2/3', 'marked/'];
      const keys = [...markers, 'paged/a', ...many.map((path) => `paged/${path}`), 'paged/big0', 'paged/z'];
      await Promise.all(keys.map((key) => minio.put(`s3://data/${key}`)));
    });

    test('a folder is a prefix of some key', async () => {
      for (const folder of ['s3://data', 's3://data/t', 's3://data/marked']) {
        expect([await store.stat(folder), await store.stat(`${folder}/`)]).toEqual([{ folder }, { folder }]);
      }
      expect([await store.stat('s3://data/pag'), await store.stat('s3://data/file.bin/')]).toEqual([
        undefined,
        undefined,
      ]);
    });

    test('the markers of folders are not files', async () => {
      expect(paths(await store.list('s3://data/t/', none))).toEqual(['a/1', 'a/b/2', 'z']);
      expect(await store.children('s3://data/t')).toEqual([
        { name: 'a', location: 's3://data/t/a', isFolder: true },
        { name: 'empty', location: 's3://data/t/empty', isFolder: true },
        { name: 'z', location: 's3://data/t/z', isFolder: false },
      ]);
    });

    test('nor is an empty object with the name of a folder', async () => {
      const contents = ['m/x.parquet', 'm/x.parquet/1'].map(
        (key) => `<Contents><Key>${key}</Key><Size>0</Size></Contents>`,
      );
      const body = `<ListBucketResult><IsTruncated>false</IsTruncated>${contents.join('')}</ListBucketResult>`;
      proxy.inject(() => ({ status: 200, body }));
      expect(paths(await store.list('s3://data/m', none))).toEqual(['x.parquet/1']);
      expect(await store.children('s3://data/m')).toHaveLength(2);
    });

    test('every page is read, though each fails once', async () => {
      const faults: Fault[] = [THROTTLED, { cutAfter: 500 }, 'reset'];
      proxy.inject(() => (proxy.requests.length % 2 === 1 ? faults.shift() : undefined));
      expect(paths(await store.list('s3://data/paged', none))).toEqual(['a', ...many, 'big0', 'z']);
      expect(await store.children('s3://data/paged/big')).toHaveLength(many.length);
    });

    test('the rest of a skipped folder is not paged through', async () => {
      expect(paths(await store.list('s3://data/paged', (path) => path === 'big'))).toEqual(['a', 'big0', 'z']);
      expect(proxy.requests).toHaveLength(2);
    });

    test('a store that begins again when told to leap repeats no file', async () => {
      const pages = [['a', '_x/1'], ['b', '_y/1'], ['c']];
      proxy.inject(({ path }) => {
        const at = Number(/continuation-token=(\d)/.exec(path)?.[1] ?? 0);
        const keys = pages[at]!.map((key) => `<Contents><Key>m/${key}</Key><Size>1</Size></Contents>`).join('');
        const rest = `<IsTruncated>${at < 2}</IsTruncated><NextContinuationToken>${at + 1}</NextContinuationToken>`;
        return { status: 200, body: `<ListBucketResult>${rest}${keys}</ListBucketResult>` };
      });
      expect(paths(await store.list('s3://data/m', (path) => path.startsWith('_')))).toEqual(['a', 'b', 'c']);
    });

    test.each([
      '<html><body>Sign in</body></html>',
      '',
      '<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>',
      '<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>t/a</Key></Contents><Conte',
    ])('the answer %j is not taken for a whole listing', async (body) => {
      proxy.inject(() => ({ status: 200, body }));
      await expectFailure(store.list('s3://data/t', none), 'UNAVAILABLE', proxy.url);
    });

    test('where a policy forbids a look at missing keys, listings tell what is there', async () => {
      proxy.inject(({ method }) => (method === 'HEAD' ? { status: 403 } : undefined));
      expect(await store.stat('s3://data/t')).toEqual({ folder: 's3://data/t' });
      expect(await store.stat('s3://data/file')).toBeUndefined();
      await expectFailure(store.stat(FILE), 'FORBIDDEN', FILE);
    });
  });

  describe('faults', () => {
    test('throttling, server errors and resets pass', async () => {
      proxy.failNext(THROTTLED, { status: 429 }, { status: 500, code: 'InternalError' }, 'reset', {
        status: 502,
        body: '<html>',
      });
      expect((await readAll()).equals(BYTES)).toBe(true);
      expect(proxy.requests).toHaveLength(6);
    });

    test('a body that is cut short is taken up where it ended', async () => {
      proxy.inject(() => ({ cutAfter: 110_000 }));
      expect((await readAll()).equals(BYTES)).toBe(true);
      expect(proxy.requests.at(-1)?.headers).toMatchObject({ range: expect.not.stringContaining('=0-') });
    });

    test('two versions are never joined', async () => {
      await minio.put('s3://data/joined', BYTES);
      proxy.inject(async () => {
        if (proxy.requests.length === 1) return { cutAfter: 200_000 };
        await minio.put('s3://data/joined', randomBytes(BYTES.length));
        return undefined;
      });
      await expectFailure(store.read('s3://data/joined', 0, BYTES.length), 'CONFLICT', 'overwritten');
    });

    test('a stall before or within the body passes, and a lasting one is an outage', async () => {
      const impatient = new Stores(minio.stores(proxy.url), { backoffMs: 1, stallMs: 500 }).for();
      proxy.inject(({ path }) => (path.includes('silent') ? 'stall' : faults.shift()));
      const faults: Fault[] = [{ stallAfter: 1000 }];
      const lasting = expectFailure(impatient.read('s3://data/silent', 0, 1), 'UNAVAILABLE', 'does not answer in time');
      expect((await readAll(impatient)).equals(BYTES)).toBe(true);
      await lasting;
    });

    test('an outage names the store, and repeats nothing that the store said', async () => {
      proxy.inject(() => THROTTLED);
      const error = await readAll().catch((it) => it);
      expect(error).toMatchObject({
        code: 'UNAVAILABLE',
        message: `Cannot read ${FILE}: the store at ${proxy.url} is overloaded or failing (HTTP 503 SlowDown)`,
      });
      expect(error.cause).toBeUndefined();
      expect(proxy.requests).toHaveLength(9);
    });

    test('so does a store that is not there', async () => {
      const url = `http://127.0.0.1:${await freePort()}`;
      await expectFailure(
        readAll(new Stores(minio.stores(url), HASTY).for()),
        'UNAVAILABLE',
        `${url} cannot be reached`,
      );
    });

    test.each<Fault>(['stall', { stallAfter: 10 }])('a signal ends a request that meets %j', async (fault) => {
      proxy.inject(() => fault);
      const controller = new AbortController();
      const read = store.read(FILE, 0, 1000, { signal: controller.signal });
      await eventually(() => proxy.requests.length).toBe(1);
      controller.abort('enough');
      await expect(read).rejects.toBe('enough');
    });
  });
});
