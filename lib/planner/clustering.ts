import { sum } from '../basics/collections.js';
import type { Bounds } from '../tables/bounds.js';
import type { Split } from '../tables/table.js';
import type { ScanFacts } from './facts.js';

const SAMPLES = 16;
/** A partition's bucket has keys from all over, so the bounds of its files do not show it. */
const SHARE_OF_A_PARTITION = 0.1;

/** About what share of a scan is still read when one value of a column is wanted. It is 1 where values lie in no order. */
export function shareForOneKey(scan: ScanFacts, position: number): number {
  const splits = scan.firstSplits ?? scan.splits;
  const step = Math.ceil(splits.length / SAMPLES);
  const samples = splits.filter((split, index) => index % step === 0 && !isAllNull(split, position));
  const rowsNear = (sample: Split): number =>
    sum(splits, (split) =>
      !isAllNull(split, position) && overlap(sample.bounds[position], split.bounds[position]) ? split.rows : 0,
    );
  const listedRows = sum(splits, ({ rows }) => rows);
  // The first files of a long listing may all be of one key, as the latest day's are. That does not make it the only key.
  const rowsAround = (sample: Split): number =>
    scan.isUpperBound && hasOneValue(sample.bounds[position]) ? scan.rows : listedRows;
  const share = samples.length > 0 ? sum(samples, (it) => rowsNear(it) / rowsAround(it)) / samples.length : 1;
  const isPartitioned = scan.table.columns[position]?.isPartitionSource && scan.files > 1;
  return isPartitioned ? Math.min(share, SHARE_OF_A_PARTITION) : share;
}

function isAllNull({ bounds, rows }: Split, position: number): boolean {
  return bounds[position]?.nulls === rows;
}

function hasOneValue({ min, max }: Bounds = {}): boolean {
  return min !== undefined && min === max;
}

/** Neighbours in a sorted table often share the value at which they meet, which does not count. */
function overlap(a: Bounds = {}, b: Bounds = {}): boolean {
  if (a.min === undefined || a.max === undefined || b.min === undefined || b.max === undefined) return true;
  return (a.min === b.min && a.max === b.max) || (a.min < b.max && b.min < a.max);
}
