import { expect, test } from 'vitest';
import { expectedSaving, judge } from '../../../../lib/tables/zorder/advice.js';

/** A hundred queries, of which so many filter on each column. */
const habits = (uses: Record<string, number>) =>
  Array.from({ length: 100 }, (_, query) => Object.keys(uses).filter((name) => query < uses[name]!));
const chosen = (uses: Record<string, number>, distinct: Record<string, number> = {}) =>
  judge(habits(uses), (name) => ({ distinct: distinct[name] ?? 1000 })).flatMap((it) => (it.position ? it.name : []));

test('a column needs 15% of the queries and 15 values', () => {
  expect(chosen({ a: 15, b: 14, c: 90, d: 90 }, { c: 14, d: 15 })).toEqual(['d', 'a']);
});

test('the three most used of those that qualify are chosen', () => {
  expect(chosen({ a: 20, b: 30, c: 40, d: 50, e: 60 }, { e: 2 })).toEqual(['d', 'c', 'b']);
});

test('the saving is that of the queries that filter, on the part that is sorted', () => {
  const partitions = [100, 1].map((cells) => ({ bytes: 1000, cells }));
  expect(expectedSaving(habits({ a: 50 }), [{ name: 'a', distinct: 20 }], partitions)).toBeCloseTo(0.5 * 0.5 * 0.95);
  expect(expectedSaving(habits({ a: 50 }), [], partitions)).toBe(0);
});
