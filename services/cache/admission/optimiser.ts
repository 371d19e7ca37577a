import { present, sum } from '../../../lib/basics/collections.js';
import type { Policy } from '../../../lib/cache/blocks.js';
import { type Blend, pack } from './knapsack.js';
import { type Ledger, type Outcome, RETENTIONS_MS } from './ledger.js';

interface Plan {
  readonly retentionMs: number;
  /** One for each ledger. */
  readonly blends: readonly Blend<Policy>[];
}

const NEVER: Outcome = { policy: 'never', space: 0, cost: 0 };

/** The retention and the policies that would have cost least within `space`, in byte-milliseconds. */
export function cheapestPlan(ledgers: readonly Ledger[], space: number): Plan {
  // A tie goes to the earlier policy. Where nothing has been read twice, second miss is as free as never, and is ready for
  // a change. Where nothing has been written, on write is on miss.
  const curves = ledgers.map((ledger) => [
    ledger.outcomesOf('onSecondMiss'),
    RETENTIONS_MS.map(() => NEVER),
    ledger.outcomesOf('onMiss'),
    ledger.outcomesOf('onWrite'),
  ]);
  const { retentionMs, blends } = RETENTIONS_MS.map((retentionMs, step) => {
    const groups = curves.map((policies) => policies.map((outcomes) => present(outcomes[step], 'an outcome')));
    return { retentionMs, ...pack(groups, space) };
  }).reduce((best, next) => (next.cost <= best.cost ? next : best));
  return { retentionMs, blends: blends.map(({ from, to, share }) => ({ from: from.policy, to: to.policy, share })) };
}

/** How long blocks stay when every category is admitted on second miss: the first retention that overfills `space`. */
export function secondMissRetention(ledgers: readonly Ledger[], space: number): number {
  const curves = ledgers.map((ledger) => ledger.outcomesOf('onSecondMiss'));
  return RETENTIONS_MS.find((_, step) => sum(curves, (outcomes) => outcomes[step]?.space ?? 0) > space) ?? Infinity;
}
