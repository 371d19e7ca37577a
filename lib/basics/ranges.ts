/** Ranges of bytes or of rows. */
import { firstIndex, sum } from './collections.js';

/** From the first number up to, but without, the second. */
export type Range = readonly [number, number];

export function lengthOf([start, end]: Range): number {
  return end - start;
}

export class RangeSet {
  /** In order, and no two touch. */
  private readonly sorted: Range[] = [];

  constructor(ranges: Iterable<Range> = []) {
    for (const range of [...ranges].sort((a, b) => a[0] - b[0])) this.add(range);
  }

  get ranges(): readonly Range[] {
    return this.sorted;
  }

  add([start, end]: Range): void {
    if (end <= start) return;
    const [first, touched] = this.touching([start, end]);
    const merged = [Math.min(start, touched[0]?.[0] ?? start), Math.max(end, touched.at(-1)?.[1] ?? end)] as const;
    this.sorted.splice(first, touched.length, merged);
  }

  covers(range: Range): boolean {
    return this.lacks([range]).length === 0;
  }

  /** The parts of `ranges` that are not in the set. */
  lacks(ranges: readonly Range[]): Range[] {
    return ranges.flatMap(([start, end]) => {
      const [, touched] = this.touching([start, end]);
      return [...touched, [end, end] as const]
        .map(([next], index): Range => [touched[index - 1]?.[1] ?? start, next])
        .filter((gap) => lengthOf(gap) > 0);
    });
  }

  private touching([start, end]: Range): [first: number, ranges: Range[]] {
    const first = firstIndex(this.sorted.length, (at) => (this.sorted[at]?.[1] ?? start) >= start);
    let last = first;
    while ((this.sorted[last]?.[0] ?? Infinity) <= end) last++;
    return [first, this.sorted.slice(first, last)];
  }
}

/** Offers each gap, the narrowest first, with the number of ranges that there then are, until one is declined. */
export function closeGaps(
  ranges: readonly Range[],
  closes: (width: number, count: number) => boolean,
): readonly Range[] {
  const set = new RangeSet(ranges);
  const gaps = set.lacks([[set.ranges[0]?.[0] ?? 0, set.ranges.at(-1)?.[1] ?? 0]]);
  gaps.sort((a, b) => lengthOf(a) - lengthOf(b));
  const declined = gaps.findIndex((gap, closed) => !closes(lengthOf(gap), set.ranges.length - closed));
  return new RangeSet([...set.ranges, ...(declined < 0 ? gaps : gaps.slice(0, declined))]).ranges;
}

export function totalLength(ranges: readonly Range[]): number {
  return sum(ranges, lengthOf);
}
