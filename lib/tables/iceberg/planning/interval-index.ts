import { compare } from '../../../basics/collections.js';

export interface Interval {
  readonly least: string;
  readonly greatest: string;
}

/** Finds the intervals that hold a point, in a time that grows with their number and not with that of the others. */
export class IntervalIndex<T extends Interval> {
  /** A search tree: the middle of each stretch is the root of its two halves. */
  private readonly sorted: readonly T[];
  /** How far the intervals at and below each root reach. */
  private readonly reach: string[];

  constructor(intervals: readonly T[]) {
    this.sorted = intervals.toSorted((a, b) => compare(a.least, b.least));
    this.reach = this.sorted.map(({ greatest }) => greatest);
    this.measure(0, intervals.length);
  }

  holding(point: string, start = 0, end = this.sorted.length, found: T[] = []): T[] {
    const root = (start + end) >>> 1;
    const interval = this.sorted[root];
    if (start >= end || !interval || (this.reach[root] ?? '') < point) return found;
    this.holding(point, start, root, found);
    if (point < interval.least) return found;
    if (point <= interval.greatest) found.push(interval);
    return this.holding(point, root + 1, end, found);
  }

  private measure(start: number, end: number): string {
    if (start >= end) return '';
    const root = (start + end) >>> 1;
    const ends = [this.measure(start, root), this.reach[root] ?? '', this.measure(root + 1, end)];
    return (this.reach[root] = ends.reduce((a, b) => (a > b ? a : b)));
  }
}
