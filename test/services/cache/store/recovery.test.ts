import { execFile } from 'node:child_process';
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { sum } from '../../../../lib/basics/collections.js';
import { DiskBudget } from '../../../../lib/cache/budget/disk-budget.js';
import { MemoryBudget } from '../../../../lib/cache/budget/memory-budget.js';
import { realFileIo } from '../../../../services/cache/store/file-io.js';
import { entryFrame, HEADER_BYTES } from '../../../../services/cache/store/format.js';
import { keyOf, keysOf, MIB, objectOf } from './blocks.js';
import { Rig } from './rig.js';

const RECORD_BYTES = HEADER_BYTES + 1000;
const keys = keysOf(10);

/** A closed store with one container. */
async function written(): Promise<{ rig: Rig; blocks: string; index: string }> {
  const rig = await Rig.open();
  await rig.fill(keys);
  await rig.store.close();
  return { rig, blocks: rig.paths('blocks')[0]!, index: rig.paths('index')[0]! };
}

function flip(path: string, bit: number): void {
  const bytes = readFileSync(path);
  bytes[(bit >> 3) % bytes.length]! ^= 1 << (bit & 7);
  writeFileSync(path, bytes);
}

describe('a block store that is reopened', () => {
  it('has its id, blocks and categories, having read only the indexes', async () => {
    const [rig, many] = [await Rig.open(), keysOf(50, 100_000, 2)];
    await rig.fill(many, 'größe');
    for (const key of keys) rig.admit(key);
    const { id } = rig.store;
    let readBytes = 0;
    rig.io.read = async (...call) => {
      const bytes = await realFileIo.read(...call);
      readBytes += bytes;
      return bytes;
    };
    await rig.reopen();
    expect([rig.store.id, readBytes]).toEqual([id, sum(rig.paths('index'), (path) => statSync(path).size)]);
    expect(Object.fromEntries(rig.store.usage())).toMatchObject({ größe: { blocks: 50 }, sales: { blocks: 10 } });
    expect(await rig.hits([...many, ...keys])).toHaveLength(60);
  });

  it('goes on with its last container, after a torn tail', async () => {
    const { rig, blocks, index } = await written();
    appendFileSync(blocks, 'half a record');
    truncateSync(index, statSync(index).size - 5);
    await rig.reopen();
    await rig.fill([keyOf(10)]);
    await rig.reopen();
    expect(await rig.hits(keysOf(11))).toEqual([...keys.slice(0, 9), keyOf(10)]);
    expect(rig.paths('blocks')).toEqual([blocks]);
  });

  it('loses only what was cut from a truncated container', async () => {
    const { rig, blocks } = await written();
    truncateSync(blocks, 4.5 * RECORD_BYTES);
    await rig.reopen();
    expect([await rig.hits(keys), rig.store.counts.corruptBlocks]).toEqual([keys.slice(0, 4), 6]);
    await rig.fill(keys);
    await rig.reopen();
    expect([await rig.hits(keys), rig.store.counts.corruptBlocks]).toEqual([keys, 0]);
  });

  it.each([0, 17, 25, 29, 33, 500])(
    'drops and counts a block whose record has a flipped bit in byte %i',
    async (byte) => {
      const { rig, blocks } = await written();
      flip(blocks, (3 * RECORD_BYTES + byte) * 8);
      await rig.reopen();
      expect(await rig.hits(keys)).toEqual(keys.toSpliced(3, 1));
      expect(rig.store.counts.corruptBlocks).toBe(1);
      await rig.reopen();
      expect(rig.store.locate(keyOf(3))).toBeUndefined();
    },
  );

  it('loses one block to a flipped bit in an entry', async () => {
    for (const bit of fc.sample(fc.integer({ min: 30 * 8, max: 450 * 8 }), { seed: 5, numRuns: 12 })) {
      const { rig, index } = await written();
      flip(index, bit);
      await rig.reopen();
      expect(await rig.hits(keys)).toHaveLength(9);
    }
  });

  it("does not serve another block's record that the index points to", async () => {
    const { rig, index } = await written();
    appendFileSync(index, entryFrame({ key: keyOf(77), category: 'sales', position: 0 }));
    await rig.reopen();
    expect(rig.store.locate(keyOf(77))).toBe('flash');
    expect([await rig.hits([keyOf(77)]), rig.store.counts.corruptBlocks]).toEqual([[], 1]);
  });

  it.each([
    [
      'is of another format',
      (index: string) => writeFileSync(index, readFileSync(index, 'latin1').replace('1\n', '2\n'), 'latin1'),
    ],
    ['has no index', (index: string) => rmSync(index)],
    ['has no records', (index: string) => rmSync(index.replace(/index$/, 'blocks'))],
  ])('removes a container that %s', async (_, damage) => {
    const { rig, index } = await written();
    damage(index);
    await rig.reopen();
    expect([await rig.hits(keys), rig.diskBytes]).toEqual([[], 0]);
    await rig.fill(keys);
    expect(await rig.hits(keys)).toEqual(keys);
  });

  it('takes a new id if its own is unreadable, and keeps its blocks', async () => {
    const { rig } = await written();
    writeFileSync(join(rig.directory, 'cache-identity.json'), '{"id":');
    await rig.reopen();
    const { id } = rig.store;
    await rig.reopen();
    expect([rig.store.id, await rig.hits(keys)]).toEqual([id, keys]);
  });

  it('leaves alone what is not its own', async () => {
    const { rig } = await written();
    const strays = ['notes.txt', '7.blocks', '000000000002.blocks', '000000000003.index'].map((name) =>
      join(rig.directory, name),
    );
    for (const path of strays.slice(0, 2)) writeFileSync(path, 'mine');
    mkdirSync(strays[2]!);
    symlinkSync(strays[0]!, strays[3]!);
    await rig.reopen({ disk: new DiskBudget(MIB) });
    await rig.fill(keysOf(30, 100_000));
    expect(rig.store.counts.writeErrors).toBe(0);
    expect([strays.filter((path) => existsSync(path)), readFileSync(strays[0]!, 'utf8')]).toEqual([strays, 'mine']);
  });

  it('names a directory that it cannot use', async () => {
    const rig = new Rig();
    writeFileSync(rig.directory, '');
    await expect(rig.reopen()).rejects.toThrow(`Cannot keep a cache in ${rig.directory}`);
  });

  it('has still forgotten an object, whether or not its blocks had been written', async () => {
    const [rig, others] = [await Rig.open(), keysOf(5, 1000, 2)];
    await rig.fill([...keys.slice(0, 5), ...others]);
    for (const key of keys) rig.admit(key);
    rig.store.forget(objectOf(1));
    rig.admit(keyOf(2));
    await rig.reopen();
    expect(await rig.hits([...keys, ...others])).toEqual([keyOf(2), ...others]);
  });

  it('keeps the newest blocks under a smaller disk budget', async () => {
    const [rig, many] = [await Rig.open(), keysOf(100, 100_000)];
    await rig.fill(many);
    await rig.reopen({ disk: new DiskBudget(3.5 * MIB) });
    expect(rig.diskBytes).toBeLessThanOrEqual(3.5 * MIB);
    expect(await rig.hits(many)).toEqual(many.slice(-30));
  });

  it('keeps the newest blocks under a memory budget too small for its index', async () => {
    const [rig, many] = [await Rig.open({ containerBytes: 100_000 }), keysOf(20_000, 4)];
    await rig.reopen({ memory: new MemoryBudget(64 * MIB) });
    await rig.fill(many);
    await rig.reopen();
    expect([rig.store.locate(many[0]!), rig.store.locate(many.at(-1)!)]).toEqual([undefined, 'flash']);
  });

  it.each([200, 201])('has what was durable when its process was killed halfway through write %i', async (write) => {
    const rig = new Rig({ disk: new DiskBudget(MIB) });
    const command = ['--import', 'tsx', join(import.meta.dirname, 'endless-writer.ts'), rig.directory, String(write)];
    const ended: { signal?: string; stdout: string } = await promisify(execFile)(process.execPath, command).catch(
      (error) => error,
    );
    expect(ended.signal).toBe('SIGKILL');
    const durable = Number(ended.stdout.trim().split('\n').at(-1)) + 1;
    const all = keysOf(durable + 10, 5000);
    await rig.reopen();
    expect(durable).toBeGreaterThan(220);
    expect(await rig.hits(all)).toEqual(expect.arrayContaining(all.slice(durable - 100, durable)));
    expect(rig.store.counts.corruptBlocks).toBe(0);
    rig.store.forget(objectOf(1));
    await rig.fill(keysOf(3, 1000, 2));
    await rig.reopen();
    expect([await rig.hits(all), await rig.hits(keysOf(3, 1000, 2))]).toEqual([[], keysOf(3, 1000, 2)]);
  });
});
