import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { BlockKey } from '../../../../lib/cache/blocks.js';
import { DiskBudget } from '../../../../lib/cache/budget/disk-budget.js';
import { MemoryBudget } from '../../../../lib/cache/budget/memory-budget.js';
import { realFileIo } from '../../../../services/cache/store/file-io.js';
import { contentOf, KIB, keyOf } from './blocks.js';
import { Rig, signal, systemError } from './rig.js';

const CAPACITY_BYTES = 192 * KIB;
const keys = Array.from({ length: 400 }, (_, number) => keyOf(number >> 3, 400 + ((number * 7919) % 1500), number % 5));
const CALM = { admit: 30, read: 30, yield: 10, flush: 4, evict: 2, forget: 2, reopen: 1 };

type Action = keyof typeof CALM | 'break' | 'mend';

function stepsOf(weights: Partial<Record<Action, number>>): fc.Arbitrary<[Action, number][]> {
  const actions = Object.entries(weights).flatMap(([action, weight]) => Array<Action>(weight).fill(action as Action));
  const step = fc.noBias(fc.tuple(fc.constantFrom(...actions), fc.nat(keys.length - 1)));
  return fc.array(step, { minLength: 150, maxLength: 250 });
}

/** The model has the bytes that were last admitted under each key. They differ after each time an object is forgotten. */
async function run(steps: [Action, number][], memoryBytes: number, isFaulty: boolean): Promise<number> {
  const disk = new DiskBudget(CAPACITY_BYTES);
  const rig = await Rig.open({ disk, memory: new MemoryBudget(memoryBytes) });
  const [model, editions, reads] = [new Map<BlockKey, Buffer>(), new Map<string, number>(), [] as Promise<boolean[]>[]];
  const read = async (some: BlockKey[]): Promise<boolean[]> => {
    const expected = some.map((key) => model.get(key));
    const blocks = await rig.store.read(some, signal);
    return blocks.flatMap((block, index) => (block ? [expected[index]?.equals(block.bytes) ?? false] : []));
  };
  const reopen = async (): Promise<void> => {
    await rig.store.flush();
    const [{ counts }, located] = [rig.store, keys.filter((key) => rig.store.locate(key))];
    expect(counts.writtenBytes).toBeLessThanOrEqual(1.4 * counts.admittedBytes);
    await rig.reopen();
    if (isFaulty) return;
    expect(counts).toMatchObject({ corruptBlocks: 0, readErrors: 0, writeErrors: 0, droppedWrites: 0 });
    expect(rig.diskBytes).toBeLessThanOrEqual(CAPACITY_BYTES);
    expect(keys.filter((key) => rig.store.locate(key))).toEqual(located);
  };
  for (const [action, number] of steps) {
    const [some, { object }] = [keys.slice(number, number + 25), keys[number]!];
    if (action === 'admit') {
      for (const key of some) {
        const content = contentOf(key, editions.get(key.object));
        if (rig.store.admit(key, 'sales', ...content)) model.set(key, content[0]);
      }
    } else if (action === 'forget') {
      rig.store.forget(object);
      editions.set(object, (editions.get(object) ?? 0) + 1);
      for (const key of keys) if (key.object === object) model.delete(key);
    } else if (action === 'break') {
      const kind = number % 2 === 0 ? 'read' : 'write';
      rig.io[kind] = async (file, buffers, position) => {
        await realFileIo[kind](file, buffers.slice(0, 3), position);
        throw systemError(number % 4 === 1 ? 'ENOSPC' : 'EIO');
      };
    } else if (action === 'mend') {
      Object.assign(rig.io, { read: realFileIo.read, write: realFileIo.write });
      await rig.store.checkDisk();
    } else if (action === 'read') reads.push(read(some));
    else if (action === 'evict') disk.makeRoom(number * 200);
    else if (action === 'yield') await setImmediate();
    else await (action === 'flush' ? rig.store.flush() : reopen());
    expect(disk.usedBytes).toBeLessThanOrEqual(CAPACITY_BYTES);
  }
  await reopen();
  const areRight = (await Promise.all([...reads, read(keys)])).flat();
  expect(areRight).not.toContain(false);
  await rig.store.close();
  return areRight.length;
}

describe('the block store, against a map', () => {
  it.each([
    ['a sound disk', CALM, false],
    ['a disk that fails now and then', { ...CALM, break: 2, mend: 6 }, true],
  ])('serves no wrong or forgotten byte, and keeps its bounds, on %s', async (_, weights, isFaulty) => {
    let hits = 0;
    await fc.assert(
      fc.asyncProperty(stepsOf(weights), fc.constantFrom(0, 128 * KIB), async (steps, memoryBytes) => {
        hits += await run(steps, memoryBytes, isFaulty);
      }),
      { seed: 5, numRuns: 4, endOnFailure: true },
    );
    expect(hits).toBeGreaterThan(1000);
  });
});
