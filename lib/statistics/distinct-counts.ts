/** From the distinct values of some rows to those of more. */
import { clamp } from '../basics/collections.js';

/** A column with more distinct values than this share of its rows is taken to get new ones with new rows. */
const GROWING_SHARE = 0.1;
/** Below this share of the smaller half, values that two halves have in common are put down to chance. */
const LEAST_OVERLAP = 0.02;

export function grownDistinct(distinct: number, rowsThen: number, rowsNow: number): number {
  const grown = distinct > GROWING_SHARE * rowsThen ? (distinct * rowsNow) / Math.max(1, rowsThen) : distinct;
  return Math.max(1, Math.round(Math.min(grown, rowsNow)));
}

interface SampledCounts {
  readonly distinct: number;
  /** In each of two halves, which are from different stretches of the table. */
  readonly halves: readonly [number, number];
  readonly rows: number;
}

/**
 * Capture and recapture: the more values two halves share, the fewer there are to find. Unlike a count of the values that
 * come once, it is not misled by rows of one value that lie together, as the lines of an order do.
 */
export function extrapolatedDistinct({ distinct, halves, rows }: SampledCounts, allRows: number): number {
  if (distinct === 0 || allRows <= rows) return distinct;
  const [one, other] = halves;
  if (one === 0 || other === 0) return grownDistinct(distinct, rows, allRows);
  const [shared, scale] = [one + other - distinct, allRows / rows];
  if (shared <= LEAST_OVERLAP * Math.min(one, other)) return Math.round(distinct * scale);
  const population = Math.max(distinct, (one * other) / shared);
  return Math.round(clamp(population * (1 - (1 - distinct / population) ** scale), distinct, distinct * scale));
}
