import { column, type Expression } from '../../sql/expression.js';
import { keeping, outputOf, type Window } from '../../sql/plan.js';
import { type Fragment, isGroupedBy, single, spread, whole } from '../fragment.js';
import { splitByRange } from '../key-ranges.js';
import { hashableKeys, isBetterInOneTask, placeInOneTask, type Placement, type RuleContext } from '../rule.js';

/** Ranking rows twice pays when the first time leaves at most this share of them. */
const WORTH_RANKING_TWICE = 1 / 4;

/**
 * Brings each partition of a window to one task. Where only the best ranks are wanted, each task first drops the rows that
 * come too late among its own.
 *
 *   Window(PARTITION BY k)         Window(PARTITION BY k)
 *     input                  =>      Exchange(k)
 *                                      input
 */
export function placeWindow(node: Window, input: Fragment, context: RuleContext): Placement {
  const grouped = isGroupedBy(input, node.keys) ? input : splitByRange(input, node.keys, context);
  if (grouped) return { ...grouped, plan: { ...node, input: grouped.plan } };
  const keys = hashableKeys(node.keys, context);
  const best = bestRows(node, context);
  const moving = best ?? input;
  if (keys.length === 0) return placeInOneTask({ ...node, lastRank: undefined }, [moving], context);
  const bytes = best ? 0 : context.estimate.of(input.plan).bytes;
  if (isBetterInOneTask(node, bytes, context)) return single(whole(node));
  return { ...node, lastRank: undefined, input: context.cut(moving, { kind: 'hash', keys }) };
}

/** A row ranks no worse among some rows than among all, so these include every row that is wanted, and all before those. */
function bestRows(node: Window, { estimate, policy }: RuleContext): Fragment | undefined {
  const { lastRank, keys, input, calls } = node;
  const [rank] = calls;
  const { rows } = estimate.of(input);
  const kept = (lastRank ?? Infinity) * (estimate.combinations(keys) ?? Infinity) * policy.parallelism;
  if (!rank || !(kept <= WORTH_RANKING_TWICE * rows)) return undefined;
  const limit: Expression = { kind: 'literal', form: 'number', text: `${lastRank}` };
  const isGood: Expression = { kind: 'operation', operator: '<=', operands: [column(rank.id), limit] };
  return spread({
    kind: 'project',
    input: { kind: 'filter', input: node, conditions: [isGood] },
    columns: keeping(outputOf(input)),
  });
}
