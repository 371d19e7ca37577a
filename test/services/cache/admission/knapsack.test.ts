import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sum } from '../../../../lib/basics/collections.js';
import { lowerHull, pack, type Point } from '../../../../services/cache/admission/knapsack.js';

const point = fc.record({ space: fc.integer({ min: 0, max: 12 }), cost: fc.integer({ min: -12, max: 6 }) });
const group = fc.array(point, { maxLength: 4 }).map((points) => [{ space: 0, cost: 0 }, ...points]);
const settings = { seed: 1, numRuns: 500 };

/** The least cost within `space` of any blend of two points, which is the least of any blend at all. */
function cheapestBlend(points: readonly Point[], space: number) {
  let least = Infinity;
  for (const a of points.filter((each) => each.space <= space))
    for (const b of points) {
      const share = b.space <= space ? 1 : (space - a.space) / (b.space - a.space);
      least = Math.min(least, a.cost + share * (b.cost - a.cost));
    }
  return least;
}

test('a hull has exactly the points that no blend of the others matches', () => {
  const distinct = fc.uniqueArray(point, { maxLength: 8, selector: ({ space, cost }) => `${space} ${cost}` });
  fc.assert(
    fc.property(distinct, (points) => {
      const others = (one: Point) => points.filter((other) => other !== one);
      const corners = points.filter((one) => one.cost < cheapestBlend(others(one), one.space) - 1e-9);
      expect(lowerHull(points)).toEqual(corners.sort((a, b) => a.space - b.space));
    }),
    settings,
  );
});

test('of equal points a hull keeps the first', () => {
  const points = ['first', 'second'].map((name) => ({ name, space: 1, cost: -1 }));
  expect(lowerHull(points)).toEqual([points[0]]);
});

test('a packing fits, splits at most one group, and costs what the best blend of all whole choices does', () => {
  fc.assert(
    fc.property(fc.array(group, { maxLength: 3 }), fc.integer({ min: 0, max: 30 }), (groups, space) => {
      const choices = groups.reduce(
        (totals, points) =>
          totals.flatMap((a) => points.map((b) => ({ space: a.space + b.space, cost: a.cost + b.cost }))),
        [{ space: 0, cost: 0 }],
      );
      const { cost, blends } = pack(groups, space);
      const total = (field: keyof Point) =>
        sum(blends, ({ from, to, share }) => from[field] * (1 - share) + to[field] * share);
      expect(cost).toBeCloseTo(cheapestBlend(choices, space), 9);
      expect(total('cost')).toBeCloseTo(cost, 9);
      expect(total('space')).toBeLessThan(space + 1e-9);
      expect(blends.filter(({ share }) => share < 1).length).toBeLessThan(2);
    }),
    settings,
  );
});
