import fc from 'fast-check';
import { expect, it } from 'vitest';
import { FileCells } from '../../../lib/views/cells.js';

interface File {
  id: string;
  values: (bigint | null)[];
}

function cellsOf(files: readonly File[]) {
  const cells = new FileCells('BIGINT');
  for (const { id, values } of files) {
    const known = values.filter((it) => it !== null).sort((a, b) => Number(a - b));
    cells.add(id, values.length, { min: known[0], max: known.at(-1), nulls: values.length - known.length });
  }
  return cells;
}

const changesBetween = (before: File[], after: File[]) =>
  cellsOf(after).changesSince(JSON.parse(JSON.stringify(cellsOf(before).toCells())));
const days = (count: number) =>
  Array.from({ length: count }, (_, at): File => ({ id: `${at}`, values: [BigInt(10 * at)] }));

it('covers every value of every file that came or went', () => {
  const file = fc.record({
    start: fc.integer({ min: -3000, max: 3000 }),
    steps: fc.array(fc.option(fc.nat(9), { freq: 30 }), { minLength: 1, maxLength: 3 }),
    fate: fc.nat(9),
  });
  let partial = 0;
  const property = fc.property(fc.array(file, { maxLength: 1500, size: 'max' }), (made) => {
    const files = made.map(({ start, steps, fate }, id) => ({
      ...{ id: `${id}`, fate },
      values: steps.map((step) => (step === null ? null : BigInt(start + step))),
    }));
    const changes = changesBetween(
      files.filter(({ fate }) => fate !== 0),
      files.filter(({ fate }) => fate !== 1),
    );
    if (!changes) return true;
    partial++;
    const isCovered = (value: bigint | null) =>
      value === null ? changes.hasNulls : changes.ranges.some(({ min, max }) => min <= value && value <= max);
    return changes.ranges.length <= 64 && files.every(({ fate, values }) => fate > 1 || values.every(isCovered));
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
  expect(partial).toBeGreaterThan(20);
});

it('touches no more than the file that was added, between or after the others', () => {
  const after = [...days(50), { id: 'late', values: [15n] }, { id: 'new', values: [500n, 501n] }];
  expect(changesBetween(days(50), after)).toEqual({
    ranges: [
      { min: 15n, max: 15n },
      { min: 500n, max: 501n },
    ],
    hasNulls: false,
  });
  expect(changesBetween(days(50), days(50).reverse())).toEqual({ ranges: [], hasNulls: false });
});

it('keeps a bounded record of many files, and notices a file that is listed two more times', () => {
  expect(cellsOf(days(5000)).toCells().length).toBeLessThanOrEqual(512);
  const [first] = days(1) as [File];
  expect(changesBetween(days(3), [...days(3), first, first])?.ranges).toEqual([{ min: 0n, max: 0n }]);
});

it.each([
  ['BIGINT', {}],
  ['DATE', { min: 0n, max: 2n ** 31n - 1n }],
  ['VARCHAR', { min: 'a', max: 'b\xc3' }],
  ['VARCHAR', { min: 'a', max: 'b\u0100' }],
])('takes any %s to have changed when a new file has the bounds %o', (type, bounds) => {
  const cells = new FileCells(type);
  cells.add('new', 1, { ...bounds, nulls: 0 });
  expect(cells.changesSince([])).toBeUndefined();
});
