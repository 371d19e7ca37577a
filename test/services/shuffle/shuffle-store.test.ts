import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { RUN_LEASE_MS } from '../../../lib/protocol/messages.js';
import { ShuffleStore } from '../../../services/shuffle/shuffle-store.js';
import { filesUnder, stateFolder, temporaryFolder } from '../../support/warehouse.js';

const EMPTY = { memoryBytes: 0, diskBytes: 0, objects: 0, files: 0 };
let folder: ReturnType<typeof temporaryFolder>;
let store: ShuffleStore;
let now: number;

const open = (budget: number) => (store = new ShuffleStore(folder.path, budget, () => now));
const ref = (name: string, run = 'run') => ({ node: '', run, name });
const write = (name: string, value: string, run?: string) =>
  store.write(ref(name, run), value.length, Readable.from([Buffer.from(value)]));
const read = async (name: string, offset: number, length: number) => text(await store.read(ref(name), offset, length));
const usage = () => ({ ...store.usage, files: filesUnder(folder.path).length });

beforeEach(() => {
  folder = temporaryFolder();
  now = 0;
});
afterEach(() => folder.remove());

it('fills its memory and then uses the disk, counting uploads that are under way', async () => {
  open(10);
  await Promise.all([write('a', '123456'), write('b', 'abcdef'), write('c', 'wxyz')]);
  expect(usage()).toEqual({ memoryBytes: 10, diskBytes: 6, objects: 3, files: 1 });
  expect([await read('a', 1, 3), await read('b', 4, 2)]).toEqual(['234', 'ef']);
  await store.end('run');
  await write('a', '1234567890', 'next');
  expect(usage()).toEqual({ ...EMPTY, memoryBytes: 10, objects: 1 });
});

it('moves a large result to disk, where it can still be read', async () => {
  open(10_000_000);
  await Promise.all([write('a', `${'x'.repeat(1_000_000)}end`), write('b', 'small')]);
  await store.end('run', ['a', 'b'], 1000);
  expect(usage()).toEqual({ memoryBytes: 5, diskBytes: 1_000_003, objects: 2, files: 1 });
  expect(await read('a', 1_000_000, 3)).toBe('end');
});

it('keeps half its memory for running queries, however many small results wait', async () => {
  open(100);
  for (let run = 0; run < 20; run++) {
    await write('a', '1234567890', `run${run}`);
    await store.end(`run${run}`, ['a'], 1000);
  }
  expect(usage()).toMatchObject({ memoryBytes: 50, objects: 20 });
});

it('frees a result that expires while it moves to disk', async () => {
  open(10);
  await write('a', '1234567890');
  await Promise.all([store.end('run', ['a'], 0), Promise.resolve().then(() => store.expire())]);
  expect(usage()).toEqual(EMPTY);
});

describe.each([
  ['in memory', 1000],
  ['on disk', 0],
])('an object %s', (_, budget) => {
  beforeEach(() => void open(budget));

  it('keeps its first bytes when it is written again, and has none past its end', async () => {
    await write('a', 'first');
    await write('a', 'other');
    expect([await read('a', 0, 5), usage().objects]).toEqual(['first', 1]);
    await expect(read('a', 1, 5)).rejects.toThrow('only 5 bytes');
  });

  it('is dropped when its upload is short or breaks off', async () => {
    await expect(store.write(ref('a'), 9, Readable.from([Buffer.from('abc')]))).rejects.toThrow('cut short');
    const body = new PassThrough();
    const upload = store.write(ref('a'), 9, body);
    body.destroy(new Error('gone'));
    await expect(upload).rejects.toThrow('gone');
    await expect(read('a', 0, 1)).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(usage()).toEqual(EMPTY);
  });

  it('is refused when its run ends during or before its upload', async () => {
    const body = new PassThrough();
    const upload = store.write(ref('a'), 3, body);
    await store.end('run');
    body.end('abc');
    await expect(upload).rejects.toMatchObject({ code: 'CONFLICT' });
    await expect(write('b', 'late')).rejects.toMatchObject({ code: 'CONFLICT' });
    expect(usage()).toEqual(EMPTY);
  });

  it('outlives its run only as a result, and only for its time', async () => {
    await Promise.all([write('a', 'result'), write('b', 'other')]);
    await store.end('run', ['a'], 1000);
    await expect(read('b', 0, 1)).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    now = 999;
    store.renew('run');
    await store.expire();
    expect(await read('a', 0, 6)).toBe('result');
    now = 1000;
    await store.expire();
    expect(usage()).toEqual(EMPTY);
  });

  it('is freed when its coordinator goes quiet', async () => {
    await Promise.all([write('a', 'x', 'quiet'), write('a', 'x', 'renewed')]);
    now = RUN_LEASE_MS - 1;
    store.renew('renewed');
    now = RUN_LEASE_MS;
    expect(await store.expire()).toEqual(['quiet']);
    expect(usage().objects).toBe(1);
  });
});

it('takes a file that is too large for its memory as it is, and keeps none for a run that has ended', async () => {
  const file = join(stateFolder(), 'part');
  writeFileSync(file, 'abcdef');
  expect(await open(6).adopt(ref('a'), 6, file)).toBe(false);
  expect(await open(5).adopt(ref('a'), 6, `${file}-missing`)).toBe(false);
  expect(await store.adopt(ref('a'), 6, file)).toBe(true);
  rmSync(file);
  expect([await read('a', 4, 2), usage()]).toEqual(['ef', { ...EMPTY, diskBytes: 6, objects: 1, files: 1 }]);
  await store.end('run');
  writeFileSync(file, 'abcdef');
  await expect(store.adopt(ref('b'), 6, file)).rejects.toThrow('has ended');
  expect(usage()).toEqual(EMPTY);
});
