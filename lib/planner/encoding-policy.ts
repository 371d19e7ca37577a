/**
 * Chooses the columns for which codes are faster than text. They are not for a filter, a grouping or a join's key right above a
 * scan, where DuckDB works on each file's own dictionary. That is lost in a hash table and in an exchange.
 */
import { present } from '../basics/collections.js';
import { type Join, nodesOf, type Plan } from '../sql/plan.js';
import type { Snapshot } from '../tables/table.js';
import { Estimator } from './estimate.js';
import { type ScanFacts, scanFacts } from './facts.js';
import { type Capacity, choosePolicy, type PlannerSettings, prefersOneTask } from './policy.js';
import type { Candidate } from './rules/encode-strings.js';
import { scansOf } from './rules/filter-at-run-time.js';

/** With fewer, the longer plan costs more than codes save. */
export const LEAST_ENCODED_ROWS = 2_000_000;
/** How many times a join repeats each row of a small side, at least. */
const LEAST_REPEATS = 10;

export function paysToEncode(
  root: Plan,
  tables: readonly Snapshot[],
  settings: PlannerSettings,
  capacity: Capacity | undefined,
): (candidate: Candidate) => boolean {
  // No file has been listed yet, so each scan counts as one of a whole table.
  const scans = scansOf(root).map((scan): [number, ScanFacts] => {
    const table = present(tables[scan.table], 'a table');
    return [scan.id, { ...scanFacts(scan, table, []), rows: table.rows, files: table.fileCount }];
  });
  const estimate = new Estimator({ scans: new Map(scans), types: new Map() }, () => {
    throw new Error('A plan that has been cut cannot be encoded');
  });
  estimate.of(root);

  const isPartitioned = ({ left, right }: Join): boolean => {
    const sides = [left, right].map((side) => estimate.of(side).bytes);
    if (!capacity || prefersOneTask(settings, capacity, Math.max(...sides))) return false;
    return Math.min(...sides) > choosePolicy(settings, capacity, 0).broadcastLimitBytes;
  };
  return ({ scan, keyOf, carriedBy }) => {
    // As a join's key, text lets a runtime filter skip files.
    if ([...keyOf].some(({ kind }) => kind === 'join')) return false;
    return [...carriedBy].some((node) => {
      if (node.kind !== 'join') return false;
      const own = estimate.of(nodesOf(node.left).includes(scan) ? node.left : node.right).rows;
      const isRepeated = estimate.of(node).rows >= Math.max(LEAST_ENCODED_ROWS, LEAST_REPEATS * own);
      return (isRepeated && keyOf.size > 0) || (own >= LEAST_ENCODED_ROWS && isPartitioned(node));
    });
  };
}
