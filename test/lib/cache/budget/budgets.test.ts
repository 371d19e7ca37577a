import { expect, test } from 'vitest';
import { DiskBudget } from '../../../../lib/cache/budget/disk-budget.js';
import { MemoryBudget } from '../../../../lib/cache/budget/memory-budget.js';

test('memory goes to the cache that uses it, from the one that does not', () => {
  const budget = new MemoryBudget(100);
  const [idle, busy] = [budget.cache<number>('idle'), budget.cache<number>('busy')];
  for (const key of 'abcd') idle.set(key, 1, 20);
  idle.get('a');
  for (const key of 'abcd') busy.set(key, 2, 20);
  expect(Object.fromEntries(budget.usage)).toEqual({ idle: 20, busy: 80 });
  expect([idle.get('a'), idle.get('b'), busy.get('a')]).toEqual([1, undefined, 2]);
});

test('memory that is held is taken from the caches, and an entry that cannot fit evicts nothing', () => {
  const [budget, left] = [new MemoryBudget(100), [] as string[]];
  const cache = budget.cache<number>('cache', (_, key) => left.push(key));
  for (const key of 'abcd') cache.set(key, 1, 20);
  budget.hold('index', 50);
  cache.set('huge', 1, 60);
  expect(left).toEqual(['a', 'b', 'huge']);
  expect(cache.usedBytes).toBe(40);
});

function tenant(name: string, uses: number[], pinnedBytes = 0) {
  return {
    name,
    pinnedBytes,
    get usedBytes() {
      return pinnedBytes + 10 * uses.length;
    },
    get oldestUse() {
      return uses[0];
    },
    evictOldest: async () => void uses.shift(),
  };
}

test('disk is taken from whichever cache used it longest ago, and never from what is pinned', () => {
  const budget = new DiskBudget(100);
  budget.join(tenant('mirror', [1, 5, 6], 30));
  budget.join(tenant('flash', [2, 3, 4, 7]));
  expect(budget.makeRoom(30)).toBe(true);
  expect(Object.fromEntries(budget.usage)).toEqual({ mirror: 50, flash: 20 });
  expect(budget.makeRoom(71)).toBe(false);
  expect(budget.usedBytes).toBe(70);
});
