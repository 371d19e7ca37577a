import { rmSync, truncateSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { DiskBudget } from '../../../../lib/cache/budget/disk-budget.js';
import { realFileIo } from '../../../../services/cache/store/file-io.js';
import { keyOf, keysOf, MIB, objectOf } from './blocks.js';
import { Rig, systemError } from './rig.js';

const failing = (code: string) => () => Promise.reject(systemError(code));

describe('a block store on a short or faulty disk', () => {
  it('shrinks to leave some of the disk free, and grows back', async () => {
    const [rig, keys] = [await Rig.open({ disk: new DiskBudget(10 * MIB) }), keysOf(80, 100_000)];
    await rig.fill(keys);
    let volumeBytes = 5 * MIB;
    rig.io.freeBytes = async () => volumeBytes - rig.diskBytes;
    await rig.store.checkDisk();
    expect(rig.store.capacityBytes).toBe(4 * MIB);
    await rig.fill(keysOf(20, 100_000, 2));
    expect(rig.diskBytes).toBeLessThanOrEqual(4 * MIB);
    expect(await rig.hits(keys.slice(-10))).toHaveLength(10);
    volumeBytes = 100 * MIB;
    await rig.store.checkDisk();
    await rig.fill(keys);
    expect([rig.store.capacityBytes, await rig.hits(keys)]).toEqual([10 * MIB, keys]);
  });

  it.each(['ENOSPC', 'EIO'])('serves what it has after %s, and writes again when it can', async (code) => {
    const [rig, keys, lost] = [await Rig.open(), keysOf(50, 100_000), keysOf(3, 1000, 2)];
    await rig.fill(keys);
    rig.io.write = failing(code);
    rig.admit(lost[0]!);
    await expect(rig.load(lost[1]!)).rejects.toMatchObject({
      code: 'UNAVAILABLE',
      message: expect.stringContaining(code),
    });
    await rig.store.checkDisk();
    expect(rig.admit(lost[2]!)).toBe(false);
    expect(rig.store.counts).toMatchObject({ writeErrors: 1, droppedWrites: 3 });
    expect(rig.store.capacityBytes < 5 * MIB).toBe(code === 'ENOSPC');
    expect(await rig.hits([...lost, ...keys.slice(10)])).toEqual(keys.slice(10));
    rig.io.write = realFileIo.write;
    await rig.store.checkDisk();
    await rig.fill(lost);
    expect([rig.store.capacityBytes, await rig.hits(lost)]).toEqual([16 * MIB, lost]);
  });

  it('opens on a full disk, and saves its id later', async () => {
    const rig = new Rig();
    rig.io.write = failing('ENOSPC');
    await rig.reopen();
    const { id } = rig.store;
    expect(rig.admit(keyOf(0))).toBe(false);
    rig.io.write = realFileIo.write;
    await rig.store.checkDisk();
    await rig.fill([keyOf(0)]);
    await rig.reopen();
    expect(rig.store.id).toBe(id);
  });

  it('finishes short reads and writes', async () => {
    const [rig, keys] = [await Rig.open(), keysOf(5)];
    for (const kind of ['read', 'write'] as const) {
      rig.io[kind] = (file, [first], position) => realFileIo[kind](file, [first!.subarray(0, 300)], position);
    }
    await rig.fill(keys);
    expect(await rig.hits(keys)).toEqual(keys);
  });

  it.each([
    ['drops a block that the disk cannot read', 'EIO', undefined],
    ['keeps a block that it had no descriptor to read', 'EMFILE', 'flash'],
  ])('%s', async (_, code, location) => {
    const rig = await Rig.open();
    await rig.fill([keyOf(0)]);
    rig.io.read = failing(code);
    expect([await rig.hits([keyOf(0)]), rig.store.locate(keyOf(0))]).toEqual([[], location]);
    expect(rig.store.counts).toMatchObject({ readErrors: 1, corruptBlocks: 0 });
  });

  it('gives a corrupt block no second chance', async () => {
    const disk = new DiskBudget(MIB);
    const rig = await Rig.open({ disk });
    await rig.fill(keysOf(20));
    truncateSync(rig.paths('blocks')[0]!, 5000);
    for (const number of [1, 15]) rig.store.touch(keyOf(number));
    disk.makeRoom(MIB - 10_000);
    await disk.cleared;
    expect([rig.store.counts.corruptBlocks, await rig.hits(keysOf(20))]).toEqual([1, [keyOf(1)]]);
  });

  it('forgets for good even when it cannot write', async () => {
    const rig = await Rig.open();
    await rig.fill(keysOf(3));
    rig.io.write = failing('EIO');
    rig.store.forget(objectOf(1));
    await rig.reopen();
    expect(await rig.hits(keysOf(3))).toEqual([]);
  });

  it('writes nothing more until it can remove what it evicted', async () => {
    const disk = new DiskBudget(MIB);
    const rig = await Rig.open({ disk });
    await rig.fill(keysOf(3));
    rig.io.remove = failing('EIO');
    disk.makeRoom(MIB);
    await disk.cleared;
    await rig.store.checkDisk();
    expect(rig.admit(keyOf(9))).toBe(false);
    rig.io.remove = realFileIo.remove;
    await rig.store.checkDisk();
    expect([rig.diskBytes, rig.admit(keyOf(9))]).toEqual([0, true]);
  });

  it('makes its directory again when that is removed', async () => {
    const [rig, keys] = [await Rig.open(), keysOf(3)];
    rmSync(rig.directory, { recursive: true });
    await rig.fill(keys);
    await rig.store.checkDisk();
    await rig.fill(keys);
    await rig.reopen();
    expect(await rig.hits(keys)).toEqual(keys);
  });
});
