import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { sum } from '../../../../lib/basics/collections.js';
import { DiskBudget } from '../../../../lib/cache/budget/disk-budget.js';
import { MemoryBudget } from '../../../../lib/cache/budget/memory-budget.js';
import { realFileIo } from '../../../../services/cache/store/file-io.js';
import { contentOf, KIB, keyOf, keysOf, MIB } from './blocks.js';
import { Rig, signal } from './rig.js';

describe('the block store', () => {
  it('serves a block before it is written, and from flash after', async () => {
    const [rig, key] = [await Rig.open(), keyOf(0)];
    const [bytes, checksum] = contentOf(key);
    rig.admit(key);
    expect(await rig.store.read([key, keyOf(0, 999)], signal)).toEqual([
      { bytes, checksum, source: 'memory' },
      undefined,
    ]);
    await rig.store.flush();
    expect(await rig.store.read([key, key], signal)).toEqual(Array(2).fill({ bytes, checksum, source: 'flash' }));
  });

  it('keeps blocks from none to a million bytes, at any offset', async () => {
    const [rig, keys] = [await Rig.open(), [keyOf(0, 0), keyOf(0, 1), keyOf(2 ** 25, MIB), keyOf(1, 0)]];
    await rig.fill(keys);
    await rig.reopen();
    expect(await rig.hits(keys)).toEqual(keys);
  });

  it('keeps the latest blocks in memory, within the budget, and gives the memory back', async () => {
    const memory = new MemoryBudget(MIB);
    const [rig, keys] = [await Rig.open({ memory }), keysOf(40, 100_000)];
    for (const key of keys) await rig.load(key);
    expect([rig.store.locate(keys[0]!), rig.store.locate(keys[39]!)]).toEqual(['flash', 'memory']);
    await rig.hits(keys.slice(0, 1));
    expect(rig.store.locate(keys[0]!)).toBe('memory');
    expect(rig.store.usage().get('sales')).toEqual({ memoryBytes: 1_000_000, flashBytes: 4_000_000, blocks: 40 });
    expect(memory.usage.get('block index')).toBeGreaterThan(0);
    expect(sum(memory.usage.values(), (bytes) => bytes)).toBeLessThanOrEqual(MIB);
    await rig.store.close();
    expect(sum(memory.usage.values(), (bytes) => bytes)).toBe(0);
    expect([rig.admit(keyOf(99)), await rig.hits(keys)]).toEqual([false, []]);
  });

  it('does not keep the larger buffer that a block is a slice of', async () => {
    const rig = await Rig.open({ memory: new MemoryBudget(MIB) });
    const slice = Buffer.alloc(MIB, 7).subarray(5, 1005);
    rig.store.admit(keyOf(0), 'sales', slice, crc32(slice));
    const [block] = await rig.store.read([keyOf(0)], signal);
    expect([block?.bytes, block?.bytes.buffer.byteLength]).toEqual([slice, 1000]);
  });

  it('writes neighbours together, and reads them together across small gaps', async () => {
    const [rig, keys, calls] = [await Rig.open(), keysOf(100), { read: 0, write: 0 }];
    for (const kind of ['read', 'write'] as const)
      rig.io[kind] = (...call) => (calls[kind]++, realFileIo[kind](...call));
    await rig.fill(keys);
    const wanted = keys.filter((_, index) => index % 3 === 0).reverse();
    expect(await rig.hits(wanted)).toEqual(wanted);
    expect(calls).toEqual({ read: 1, write: 2 });
  });

  it('refuses blocks while the queue is full, but lets a durable one wait', async () => {
    const rig = await Rig.open({ queueBytes: 25_000 });
    const [resume, keys] = [rig.stall('write'), keysOf(4, 10_000)];
    expect(keys.slice(0, 3).map((key) => rig.admit(key))).toEqual([true, true, false]);
    const stop = new AbortController();
    const [abandoned, loaded] = [rig.load(keys[2]!, stop.signal), rig.load(keys[3]!)];
    stop.abort(new Error('cancelled'));
    await expect(abandoned).rejects.toThrow('cancelled');
    resume();
    await loaded;
    expect(keys.map((key) => rig.store.locate(key))).toEqual(['flash', 'flash', undefined, 'flash']);
    expect(rig.store.counts.droppedWrites).toBe(1);
  });

  it('refuses a block that does not match its key', async () => {
    const rig = await Rig.open();
    expect(rig.store.admit(keyOf(0, 5), 'sales', ...contentOf(keyOf(0, 6)))).toBe(false);
    await expect(rig.load({ object: 'a name', offset: 0, length: 5 })).rejects.toThrow('malformed');
  });

  it('keeps blocks that are read or touched through a scan, and across a restart', async () => {
    const rig = await Rig.open({ disk: new DiskBudget(2 * MIB) });
    const [read, touched, located] = [keyOf(0, 10_000), keyOf(1, 10_000), keyOf(2, 10_000)] as const;
    await rig.fill([read, touched, located]);
    for (const [index, key] of keysOf(600, 10_000, 2).entries()) {
      rig.admit(key);
      if (index % 50 > 0) continue;
      await rig.store.flush();
      await rig.hits([read]);
      rig.store.touch(touched);
      rig.store.locate(located);
    }
    await rig.reopen();
    expect(await rig.hits([read, touched, located])).toEqual([read, touched]);
  });

  it('never has more on the disk than its budget, even while it copies', async () => {
    const rig = await Rig.open({ disk: new DiskBudget(512 * KIB) });
    let most = 0;
    rig.io.write = (...call) => realFileIo.write(...call).finally(() => (most = Math.max(most, rig.diskBytes)));
    for (const [index, key] of keysOf(800, 2000).entries()) {
      rig.admit(key);
      rig.store.touch(key);
      if (index % 100 === 99) await rig.store.flush();
    }
    expect(rig.store.counts.reinsertedBytes).toBeGreaterThan(0);
    expect(most).toBeGreaterThan(480 * KIB);
    expect(most).toBeLessThanOrEqual(512 * KIB);
  });

  it('yields disk to a tenant that needs it, and takes it back once that is idle', async () => {
    const disk = new DiskBudget(MIB);
    const rig = await Rig.open({ disk });
    await rig.fill(keysOf(90, 10_000));
    expect(disk.makeRoom(MIB - 5000)).toBe(true);
    const mirror = {
      name: 'mirror',
      usedBytes: MIB - 5000,
      pinnedBytes: MIB - 5000,
      oldestUse: undefined as number | undefined,
      evictOldest: async () => void Object.assign(mirror, { usedBytes: 0, oldestUse: undefined }),
    };
    disk.join(mirror);
    await disk.cleared;
    expect(rig.diskBytes).toBe(0);
    await expect(rig.load(keyOf(0, 10_000))).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
    Object.assign(mirror, { pinnedBytes: 0, oldestUse: 0 });
    await rig.load(keyOf(0, 10_000));
    expect(disk.usedBytes).toBe(rig.store.usedBytes);
  });

  it('answers rightly when a block is evicted in mid-read, and counts no corruption', async () => {
    const disk = new DiskBudget(MIB);
    const [rig, keys] = [await Rig.open({ disk }), keysOf(20)];
    await rig.fill(keys);
    await rig.reopen({ memory: new MemoryBudget(MIB) });
    const resume = rig.stall('read');
    const reading = rig.hits(keys);
    await setImmediate();
    rig.io.read = realFileIo.read;
    disk.makeRoom(MIB);
    await disk.cleared;
    const others = keysOf(20, 1000, 2);
    await rig.fill(others);
    resume();
    expect(await reading).toEqual(keys);
    expect(await rig.hits([...keys, ...others])).toEqual(others);
    expect(rig.store.counts).toMatchObject({ corruptBlocks: 0, readErrors: 0 });
  });

  it('stops waiting for a slow read when its caller gives up', async () => {
    const [rig, stop] = [await Rig.open(), new AbortController()];
    await rig.fill([keyOf(0)]);
    const resume = rig.stall('read');
    const reading = rig.store.read([keyOf(0)], stop.signal);
    stop.abort(new Error('cancelled'));
    await expect(reading).rejects.toThrow('cancelled');
    resume();
  });

  it('reads from more containers than it keeps open', async () => {
    const [rig, keys] = [await Rig.open({ containerBytes: 1500 }), keysOf(200)];
    await rig.fill(keys);
    expect(await rig.hits(keys)).toEqual(keys);
  });

  it('keeps its files private', async () => {
    const rig = await Rig.open();
    await rig.fill([keyOf(0)]);
    const modes = ['.', ...readdirSync(rig.directory)].map((name) => statSync(join(rig.directory, name)).mode & 0o777);
    expect(modes).toEqual([0o700, 0o600, 0o600, 0o600]);
  });
});
