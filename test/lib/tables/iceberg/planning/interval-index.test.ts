import fc from 'fast-check';
import { expect, test } from 'vitest';
import { IntervalIndex } from '../../../../../lib/tables/iceberg/planning/interval-index.js';

test('it finds exactly the intervals that hold a point', () => {
  const point = fc.string({ unit: fc.constantFrom('a', 'b', 'c'), maxLength: 3 });
  const intervals = fc.array(fc.record({ least: point, greatest: point }), { maxLength: 40, size: 'max' });
  const property = fc.property(intervals, point, (all, at) => {
    const expected = all.filter(({ least, greatest }) => least <= at && at <= greatest);
    const found = new IntervalIndex(all).holding(at);
    expect(found.map((it) => all.indexOf(it)).sort()).toEqual(expected.map((it) => all.indexOf(it)).sort());
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
