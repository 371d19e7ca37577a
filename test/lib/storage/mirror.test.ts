import { createCipheriv } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { abortable } from '../../../lib/basics/abortable.js';
import type { Range } from '../../../lib/basics/ranges.js';
import { NunatakError } from '../../../lib/errors.js';
import { DiskStore } from '../../../lib/storage/disk-store.js';
import { Mirror } from '../../../lib/storage/mirror.js';
import type { FileRef } from '../../../lib/storage/object-store.js';
import { fromOrigin } from '../../../lib/storage/supply.js';
import { Random } from '../../differential/random.js';
import { MemoryStore } from '../../support/memory-store.js';
import { stateFolder } from '../../support/warehouse.js';
import { expectFailure } from '../tables/lake.js';

const KIB = 1024;
const NOISE = createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(10_240 * KIB));

const { signal: NEVER } = new AbortController();

function gate() {
  let open!: () => void;
  return { opened: new Promise<void>((resolve) => (open = resolve)), open };
}

function setUp(capacity: number) {
  const [store, mirror] = [new MemoryStore(), new Mirror(join(stateFolder(), 'mirror'), capacity)];
  /** Checks that the copies have the right bytes, both before and after `during`. */
  const hold = (wanted: [FileRef, ...Range[]][], during?: () => unknown, signal = new AbortController().signal) =>
    mirror.hold(
      wanted.map(([file, ...ranges]) => ({ supply: fromOrigin(store), file, ranges })),
      signal,
      async (paths) => {
        const isRight = () =>
          wanted.every(([, ...ranges], at) => {
            const copy = readFileSync(paths[at]!);
            return ranges.every((range) => copy.subarray(...range).equals(NOISE.subarray(...range)));
          });
        expect(isRight()).toBe(true);
        await during?.();
        expect(isRight()).toBe(true);
      },
    );
  const blocksOf = (name: string) => statSync(join(mirror.directory, name), { throwIfNoEntry: false })?.blocks ?? 0;
  const onDisk = () => readdirSync(mirror.directory).reduce((total, name) => total + 512 * blocksOf(name), 0);
  return { store, mirror, hold, onDisk, put: (name: string, size: number) => store.put(name, NOISE.subarray(0, size)) };
}

test('bytes are fetched once, and a structure that is only partly there is fetched whole', async () => {
  const { store, mirror, put } = setUp(1024 * KIB);
  const file = put('a', 100_000);
  expect(await mirror.read(fromOrigin(store), file, 1000, 500, NEVER)).toEqual(NOISE.subarray(1000, 1500));
  expect(await mirror.read(fromOrigin(store), file, 1100, 100, NEVER)).toEqual(NOISE.subarray(1100, 1200));
  expect(await mirror.read(fromOrigin(store), file, 1200, 800, NEVER)).toEqual(NOISE.subarray(1200, 2000));
  expect(store.requests.map(({ offset, bytes }) => `${offset}+${bytes}`)).toEqual(['1000+500', '1200+800']);
});

test('another version of a file shares no bytes with the one before', async () => {
  const { store, mirror } = setUp(1024 * KIB);
  for (const text of ['old', 'new'])
    expect(`${await mirror.read(fromOrigin(store), store.put('a', Buffer.from(text)), 0, 3, NEVER)}`).toBe(text);
});

test("what was fetched with one table's credentials, or for a table that was dropped, is not given for another", async () => {
  const { store, mirror, put } = setUp(1024 * KIB);
  const { location, size } = put('a', 100);
  for (const [scope, tableId] of [['one'], ['two'], [undefined, 'old'], [undefined, 'new'], ['one']])
    await mirror.read(fromOrigin(store, scope), { location, size, tableId }, 0, size, NEVER);
  expect(store.requests).toHaveLength(4);
});

test('bytes are fetched ahead only into room that is to spare', async () => {
  const { store, mirror, hold, put } = setUp(200 * KIB);
  const [small, large] = [put('small', 40 * KIB), put('large', 120 * KIB)];
  for (const file of [small, large])
    await mirror.fetchAhead([{ supply: fromOrigin(store), file, ranges: [[0, file.size]] }], NEVER);
  await hold([[small, [0, small.size]]]);
  expect(store.requests.map(({ bytes }) => bytes)).toEqual([small.size]);
  expect(mirror.usage.pinnedBytes).toBe(0);
});

test('the least recently used file is dropped first', async () => {
  const { store, hold, put } = setUp(250 * KIB);
  const files = Object.fromEntries([...'abc'].map((name) => [name, put(name, 100 * KIB)]));
  for (const name of 'abacab') await hold([[files[name]!, [0, 100 * KIB]]]);
  expect(store.requests.map(({ location }) => location.at(-1)).join('')).toBe('abcb');
});

test('near ranges are one request, far ones are not, and a long one is several', async () => {
  const { store, hold, put } = setUp(20_000 * KIB);
  await hold([[put('a', 500_000), [0, 50_000], [50_100, 100_000], [400_000, 450_000]]]);
  expect(store.requests.map(({ bytes }) => bytes)).toEqual([100_000, 50_000]);
  await hold([[put('b', NOISE.length), [0, NOISE.length]]]);
  expect(store.requests.slice(2).map(({ bytes }) => bytes / KIB)).toEqual([8192, 2048]);
});

test('a suffix lies after the last byte of the file, which stays as it is', async () => {
  const { store, mirror } = setUp(1024 * KIB);
  const need = {
    supply: fromOrigin(store),
    file: store.put('a', Buffer.from('abcd')),
    ranges: [[0, 4] as const],
    suffix: Buffer.from('XY'),
  };
  expect(await mirror.hold([need], new AbortController().signal, async ([path]) => readFileSync(path!, 'utf8'))).toBe(
    'abcdXY',
  );
});

test('a task that alone needs more than the mirror is refused by name, and a read that does is just not kept', async () => {
  const { store, mirror, hold, put } = setUp(64 * KIB);
  const file = put('large', 100 * KIB);
  await expect(hold([[file, [0, file.size]]])).rejects.toMatchObject({
    code: 'LIMIT_EXCEEDED',
    message: expect.stringMatching(/s3:\/\/bucket\/large.*--mirror-size/),
  });
  expect(await mirror.read(fromOrigin(store), file, 0, file.size, NEVER)).toHaveLength(file.size);
  expect(mirror.usage.usedBytes).toBe(0);
});

test('tasks wait for room in turn, and one that is cancelled gives up its place', async () => {
  const { mirror, hold, put } = setUp(100 * KIB);
  const [first, cancel, order] = [gate(), new AbortController(), [] as string[]];
  const whole = (name: string, size: number): [FileRef, Range][] => [[put(name, size), [0, size]]];
  const running = hold(whole('a', 60 * KIB), () => first.opened);
  const large = hold(whole('b', 60 * KIB), () => order.push('large'), cancel.signal);
  const small = hold(whole('c', 8 * KIB), () => order.push('small'));
  const last = hold(whole('d', 60 * KIB), () => order.push('last'));
  expect(mirror.usage.waiting).toBe(3);
  cancel.abort(new Error('cancelled'));
  await expect(large).rejects.toThrow('cancelled');
  await small;
  expect(order).toEqual(['small']);
  first.open();
  await Promise.all([running, last]);
  expect(mirror.usage).toMatchObject({ pinnedBytes: 0, waiting: 0 });
});

test('tasks that need the same bytes at once share one request', async () => {
  const { store, hold, put } = setUp(1024 * KIB);
  const file = put('a', 100 * KIB);
  await Promise.all([1, 2, 3].map(() => hold([[file, [0, file.size]]])));
  expect(store.requests).toHaveLength(1);
});

test.for(['is cancelled', 'is refused'])(
  'when the task that is fetching %s, another fetches for itself',
  async (how) => {
    const { store, hold, put } = setUp(1024 * KIB);
    const [file, asked, cancel, refusal] = [put('a', 100 * KIB), gate(), new AbortController(), gate()];
    store.before = async (_, signal) => {
      store.before = undefined;
      asked.open();
      await abortable(refusal.opened, signal);
      throw new NunatakError('FORBIDDEN', how);
    };
    const first = hold([[file, [0, file.size]]], undefined, cancel.signal);
    await asked.opened;
    const second = hold([[file, [0, file.size]]]);
    await hold([[put('b', 10), [0, 10]]]);
    if (how === 'is cancelled') cancel.abort(new Error(how));
    else refusal.open();
    await Promise.all([expect(first).rejects.toThrow(how), second]);
  },
);

test("other tasks' stalled requests keep a task neither from its bytes nor from being cancelled", async () => {
  const { store, mirror, hold, put } = setUp(1024 * KIB);
  const [stall, cancel] = [gate(), new AbortController()];
  let asked = 0;
  store.before = async (location) => (location.includes('/sound') ? undefined : (asked++, stall.opened));
  const files = (name: string) =>
    Array.from({ length: 12 }, (_, at): [FileRef, Range] => [put(`${name}${at}`, 10), [0, 10]]);
  const stalled = [hold(files('a')), hold(files('b')), hold(files('d'))];
  await vi.waitUntil(() => asked === 24 + 3, 60_000);
  const queued = hold(files('c'), undefined, cancel.signal);
  await vi.waitUntil(() => readdirSync(mirror.directory).length === 48 && asked === 28, 60_000);
  await hold(files('sound'));
  cancel.abort(new Error('cancelled'));
  await expect(queued).rejects.toThrow('cancelled');
  stall.open();
  await Promise.all(stalled);
  expect([asked, mirror.usage.pinnedBytes]).toEqual([3 * 12 + 1, 0]);
});

test('tasks that overlap go through a file ten times the mirror, two at a time', async () => {
  const { mirror, hold, put, onDisk } = setUp(400 * KIB);
  const file = put('huge', 4000 * KIB);
  let previous = { end: gate(), done: Promise.resolve() };
  for (let start = 0; start < file.size; start += 50 * KIB) {
    const [began, end] = [gate(), gate()];
    const done = hold([[file, [start, start + 50 * KIB]]], () => (began.open(), end.opened));
    await began.opened;
    expect(onDisk()).toBeLessThanOrEqual(mirror.capacityBytes);
    previous.end.open();
    await previous.done;
    previous = { end, done };
  }
  previous.end.open();
  await previous.done;
});

test('under random tasks, failures and cancellations, every copy is right and the disk stays bounded', async () => {
  const { store, mirror, hold, put, onDisk } = setUp(200 * KIB);
  const random = new Random(1);
  const files = [3000, 40_000, 300_000, 900_000].map((size) => put(`f${size}`, size));
  store.before = async () => {
    await turn();
    if (random.chance(0.02)) throw new Error('expected');
  };
  let succeeded = 0;
  const worker = async () => {
    for (let task = 0; task < 50; task++) {
      const wanted = random.some(files, 1, 3).map((file): [FileRef, ...Range[]] => {
        const starts = random.times(1, 3, () => random.integer(0, file.size - 1));
        return [file, ...starts.map((at): Range => [at, Math.min(file.size, at + random.integer(1, 12_000))])];
      });
      const cancel = new AbortController();
      if (random.chance(0.1)) void turn().then(() => cancel.abort(new Error('expected')));
      const check = () => {
        expect(onDisk()).toBeLessThanOrEqual(mirror.capacityBytes);
        succeeded++;
        return turn();
      };
      await hold(wanted, check, cancel.signal).catch((error) => expect(error.message).toBe('expected'));
    }
  };
  await Promise.all(Array.from({ length: 6 }, worker));
  expect(succeeded).toBeGreaterThan(150);
  expect(mirror.usage).toMatchObject({ pinnedBytes: 0, waiting: 0 });
});

test('a file that is not of the size stated fails by name', async () => {
  const { store, mirror, put } = setUp(1024 * KIB);
  const file = put('a', 1000);
  await expectFailure(
    mirror.read(fromOrigin(store), { ...file, size: 1001 }, 0, 1001, NEVER),
    'BAD_DATA',
    's3://bucket/a is cut short',
  );
  await expectFailure(
    mirror.read(fromOrigin(store), { ...file, size: 999 }, 0, 999, NEVER),
    'BAD_DATA',
    's3://bucket/a is too long',
  );
  await expectFailure(
    mirror.read(fromOrigin(store), file, 990, 20, NEVER),
    'BAD_DATA',
    's3://bucket/a is 1000 bytes long',
  );
});

test('a file that is forgotten is fetched again, and stays for the task that has it', async () => {
  const { store, mirror, hold, put } = setUp(1024 * KIB);
  const file = put('a', 1000);
  await hold([[file, [0, 1000]]], async () => {
    mirror.forget(fromOrigin(store), file);
    await mirror.read(fromOrigin(store), file, 0, 1000, NEVER);
  });
  expect(store.requests).toHaveLength(2);
  await vi.waitFor(() => expect(readdirSync(mirror.directory)).toHaveLength(1));
});

test('a copy that something else has removed is never refilled around its holes', async () => {
  const { store, mirror, hold, put } = setUp(1024 * KIB);
  const file = put('a', 100_000);
  await hold([[file, [0, 1000]]]);
  rmSync(mirror.directory, { recursive: true });
  await expectFailure(hold([[file, [0, 2000]]]), 'UNAVAILABLE', 's3://bucket/a');
  await hold([[file, [0, 2000]]]);
  rmSync(mirror.directory, { recursive: true });
  expect(await mirror.read(fromOrigin(store), file, 0, 10, NEVER)).toEqual(NOISE.subarray(0, 10));
});

test('a local file is read where it is', async () => {
  const { mirror } = setUp(1024 * KIB);
  const location = join(stateFolder(), 'a');
  writeFileSync(location, 'abcd');
  expect(`${await mirror.read(fromOrigin(new DiskStore()), { location, size: 4 }, 1, 3, NEVER)}`).toBe('bcd');
  expect(mirror.usage.usedBytes).toBe(0);
});
