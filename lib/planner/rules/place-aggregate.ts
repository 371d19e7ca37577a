import type { ColumnId } from '../../sql/expression.js';
import type { Aggregate, Distinct, Plan } from '../../sql/plan.js';
import { type Fragment, isGroupedBy, plainRead, single, spread, whole } from '../fragment.js';
import { splitByRange } from '../key-ranges.js';
import { hasStates, inTwoSteps } from '../partial-aggregates.js';
import { type Exchange, hashableKeys, isBetterInOneTask, type Placement, type RuleContext } from '../rule.js';

/** Up to this many partial groups, one task merges them sooner than an exchange could share them out. */
const FEW_GROUPS = 50_000;

/**
 * Aggregates in each task first, so that one row a group crosses the exchange.
 *
 *   Aggregate(sum(x))        Project(finalize(s))
 *     input             =>     Aggregate(s = combine_aggr(s))
 *                                Exchange(keys)
 *                                  Aggregate(s = sum(x) EXPORT_STATE)
 *                                    input
 *
 * DISTINCT goes the same way. When an aggregate has no state that can be merged, the rows themselves are exchanged.
 */
export function placeAggregate(node: Aggregate | Distinct, input: Fragment, context: RuleContext): Placement {
  const grouped = isGroupedBy(input, node.keys) ? input : splitByRange(input, node.keys, context);
  if (grouped) return { ...grouped, plan: { ...node, input: grouped.plan } };

  // Without keys, one row a task moves, which costs next to nothing.
  const bytes = node.keys.length > 0 ? context.estimate.of(node).bytes : 0;
  if (isBetterInOneTask(node, bytes, context)) return single(whole(node));
  const cutPartial = (plan: Plan): Plan =>
    context.cut(spread(plan), { ...exchangeFor(node.keys, input, context), isPartial: true });
  if (node.kind === 'distinct') return { ...node, input: cutPartial(node) };

  if (hasStates(node, context.facts)) return inTwoSteps(node, context.facts, cutPartial);
  const keys = hashableKeys(node.keys, context);
  return { ...node, input: context.cut(input, keys.length > 0 ? { kind: 'hash', keys } : { kind: 'gather' }) };
}

function exchangeFor(allKeys: readonly ColumnId[], input: Fragment, context: RuleContext): Exchange {
  const keys = hashableKeys(allKeys, context);
  if (keys.length === 0) return { kind: 'gather' };
  // A guess of few groups is checked when their number is known: they come back here as a plain read, and are then hashed.
  const groups = (context.estimate.combinations(allKeys) ?? Infinity) * context.policy.parallelism;
  const few = groups <= FEW_GROUPS && context.policy.forcedTaskBytes === undefined && !plainRead(input.plan);
  return few ? { kind: 'any' } : { kind: 'hash', keys };
}
