import fc from 'fast-check';
import { expect, test } from 'vitest';
import { lengthOf, type Range, RangeSet, totalLength } from '../../../lib/basics/ranges.js';
import { readMerged, spansOf } from '../../../lib/storage/merged-reads.js';
import { MemoryStore } from '../../support/memory-store.js';

const MIB = 1024 ** 2;
const mebibytes = (...ranges: Range[]) => ranges.map(([start, end]): Range => [start * MIB, end * MIB]);
const rangesWithin = (size: number, longest: number) =>
  fc.array(
    fc
      .tuple(fc.nat(size - 1), fc.integer({ min: 1, max: longest }))
      .map(([at, n]): Range => [at, Math.min(size, at + n)]),
    { maxLength: 40 },
  );

test('a gap of up to 1 MiB is fetched, and no request spans more than 8 MiB', () => {
  const far = mebibytes([100, 108], [110, 118]);
  expect(spansOf([...mebibytes([0, 3], [4, 7]), ...far])).toEqual([...mebibytes([0, 7]), ...far]);
  expect(spansOf([...mebibytes([0, 3], [4.25, 7]), ...far])).toHaveLength(4);
  expect(spansOf(mebibytes([0, 4], [4, 8], [8, 9]))).toEqual(mebibytes([0, 8], [8, 9]));
});

test('the gaps come to at most a tenth of what is wanted', () => {
  const property = fc.property(rangesWithin(40 * MIB, MIB), (ranges) => {
    const spans = spansOf(ranges);
    expect(totalLength(new RangeSet(spans).ranges)).toBeLessThanOrEqual(1.1 * totalLength(new RangeSet(ranges).ranges));
    expect(Math.max(...spans.map(lengthOf))).toBeLessThanOrEqual(8 * MIB);
    expect(ranges.every(([start, end]) => spans.some((span) => span[0] <= start && end <= span[1]))).toBe(true);
  });
  fc.assert(property, { seed: 1 });
});

test('each range gets its own bytes, in whatever order and however they overlap', async () => {
  const content = Buffer.from(Uint16Array.from({ length: 500 }, (_, at) => at).buffer);
  const store = new MemoryStore();
  const file = store.put('a', content);
  const property = fc.asyncProperty(rangesWithin(content.length, 100), async (ranges) => {
    const read = await readMerged(store, file, ranges, new AbortController().signal);
    expect(read).toEqual(ranges.map((range) => content.subarray(...range)));
  });
  await fc.assert(property, { seed: 1 });
});
