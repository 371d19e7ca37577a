import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { sum } from '../../../../lib/basics/collections.js';
import { ContainerLog } from '../../../../services/cache/store/container-log.js';
import { KIB, keyOf, keysOf, MIB, objectOf } from './blocks.js';

describe('the container log', () => {
  it('makes containers of 1 GiB, or of a sixteenth of a small capacity', () => {
    expect(new ContainerLog({ capacityBytes: 2 ** 40 }).containerBytes).toBe(2 ** 30);
    expect(new ContainerLog({ capacityBytes: 16 * MIB }).containerBytes).toBe(MIB);
  });

  it('evicts unused blocks in the order in which they came', () => {
    const [log, keys] = [new ContainerLog({ capacityBytes: MIB }), keysOf(300, 10_000)];
    for (const key of keys) log.admit(key, 'sales', 0);
    const kept = keys.filter((key) => log.placeOf(key));
    expect(kept.length).toBeGreaterThan(90);
    expect(kept).toEqual(keys.slice(-kept.length));
    expect(log.counts).toMatchObject({ reinsertedBytes: 0, evictedBlocks: 300 - kept.length });
  });

  it('gives a second chance to the most recently used 28% of a container, and no third without a use', () => {
    const [log, keys] = [new ContainerLog({ capacityBytes: 16 * MIB }), keysOf(10, 100_000)];
    for (const key of keys) log.admit(key, 'sales', 0);
    for (const [now, number] of [1, 8, 7, 3].entries()) log.use(keyOf(number, 100_000), now);
    expect(log.dropOldest(5).moves.map(({ key }) => key)).toEqual([keys[3], keys[7]]);
    expect(log.dropOldest(6).moves).toEqual([]);
    expect(log.usedBytes).toBe(0);
  });

  it('dates a container by its last append, unless more of it is in use than can stay', () => {
    const [log, keys] = [new ContainerLog({ capacityBytes: 16 * MIB }), keysOf(10)];
    for (const key of keys) log.admit(key, 'sales', 1);
    log.use(keyOf(0), 2);
    expect(log.oldestUse).toBe(1);
    for (const key of keys) log.use(key, 3);
    expect(log.oldestUse).toBe(3);
  });

  it.each([300, 4 * KIB, 60 * KIB])(
    'writes under 1.4 times what it admits when all blocks of %i bytes are hot',
    (size) => {
      const log = new ContainerLog({ capacityBytes: 2000 * size });
      for (const [now, key] of keysOf(30_000, size).entries()) {
        log.admit(key, 'sales', now);
        log.use(key, now);
      }
      const amplification = log.counts.writtenBytes / log.counts.admittedBytes;
      expect(amplification).toBeGreaterThan(1.3);
      expect(amplification).toBeLessThan(1.4);
    },
  );

  it('indexes a block in under 100 bytes, and evicts to keep the index within its bound', () => {
    const log = new ContainerLog({ capacityBytes: 2 ** 40, mostIndexBytes: 4 * MIB });
    for (let number = 0; number < 200_000; number++) log.admit(keyOf(number, 100, number >> 8), 'sales', number);
    const blocks = log.usage().get('sales')?.blocks ?? 0;
    expect(blocks).toBeGreaterThan(60_000);
    expect(log.memoryBytes).toBeLessThan(Math.min(6 * MIB, 100 * blocks));
  });

  it('agrees with a map through any admissions, uses, drops and forgetting', () => {
    const action = fc.constantFrom(...Array<string>(8).fill('admit'), 'use', 'use', 'use', 'use', 'drop', 'forget');
    const steps = fc.array(fc.tuple(action, fc.nat(199)), { minLength: 300, maxLength: 900 });
    const keys = Array.from({ length: 200 }, (_, at) => keyOf((at >> 3) * 4096, 400 + ((at * 7919) % 3000), at % 4));
    fc.assert(
      fc.property(steps, fc.integer({ min: 8 * KIB, max: 400 * KIB }), (steps, capacityBytes) => {
        const model = new Map<number, number>();
        const log = new ContainerLog({ capacityBytes, onLeave: (slot) => expect(model.delete(slot)).toBe(true) });
        for (const [now, [action, number]] of steps.entries()) {
          const key = keys[number]!;
          if (action === 'admit' && log.admit(key, `table ${number % 3}`, now))
            model.set(log.placeOf(key)!.slot, number);
          if (action === 'use') log.use(key, now);
          if (action === 'drop' && number < 50 && log.usedBytes > 0) log.dropOldest(now);
          if (action === 'forget' && number < 20) {
            log.forget(objectOf(number % 4));
            expect([...model.values()].filter((kept) => kept % 4 === number % 4)).toEqual([]);
          }
          if (log.usedBytes > capacityBytes) expect.fail('over capacity');
        }
        const found = keys.flatMap((key, number) =>
          log.placeOf(key) ? [[log.placeOf(key)!.slot, number] as const] : [],
        );
        expect(new Map(found)).toEqual(model);
        const bytes = sum(model.values(), (number) => keys[number]!.length);
        expect(sum(log.usage().values(), ({ flashBytes }) => flashBytes)).toBe(bytes);
        expect(log.counts.writtenBytes).toBeLessThan(1.4 * log.counts.admittedBytes);
      }),
      { seed: 5, numRuns: 40 },
    );
  });
});
