import { expect, test } from 'vitest';
import { closeGaps, type Range, RangeSet } from '../../../lib/basics/ranges.js';
import { Random } from '../../differential/random.js';

const numbersIn = (ranges: readonly Range[]) =>
  ranges.flatMap(([start, end]) => Array.from({ length: end - start }, (_, index) => start + index));

test('a set of ranges holds the same numbers as a plain set, in ranges that do not touch', () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = new Random(seed);
    const range = (longest: number, start = random.integer(0, 60)): Range => [
      start,
      start + random.integer(0, longest),
    ];
    const [set, plain] = [new RangeSet(), new Set<number>()];
    for (const added of random.times(0, 12, () => range(9))) {
      set.add(added);
      for (const number of numbersIn([added])) plain.add(number);
    }
    expect(numbersIn(set.ranges)).toEqual([...plain].sort((a, b) => a - b));
    expect(set.ranges).toHaveLength([...plain].filter((number) => !plain.has(number - 1)).length);
    const asked = range(40);
    expect(numbersIn(set.lacks([asked]))).toEqual(numbersIn([asked]).filter((number) => !plain.has(number)));
  }
});

test('the narrowest gaps are closed first', () => {
  const ranges = [0, 10, 13, 40].map((start): Range => [start, start + 1]);
  expect(closeGaps(ranges, (width) => width < 5).flat()).toEqual([0, 1, 10, 14, 40, 41]);
  expect(closeGaps(ranges, (_, count) => count > 2).flat()).toEqual([0, 14, 40, 41]);
  expect(closeGaps([], () => true)).toEqual([]);
});
