import type { Window } from '../../sql/plan.js';
import { type Fragment, isGroupedBy, single, whole } from '../fragment.js';
import { splitByRange } from '../key-ranges.js';
import { hashableKeys, isBetterInOneTask, placeInOneTask, type Placement, type RuleContext } from '../rule.js';

/**
 * Brings each partition of a window to one task.
 *
 *   Window(PARTITION BY k)         Window(PARTITION BY k)
 *     input                  =>      Exchange(k)
 *                                      input
 */
export function placeWindow(node: Window, input: Fragment, context: RuleContext): Placement {
  const grouped = isGroupedBy(input, node.keys) ? input : splitByRange(input, node.keys, context);
  if (grouped) return { ...grouped, plan: { ...node, input: grouped.plan } };
  const keys = hashableKeys(node.keys, context);
  if (keys.length === 0) return placeInOneTask(node, [input], context);
  if (isBetterInOneTask(node, context.estimate.of(input.plan).bytes, context)) return single(whole(node));
  return { ...node, input: context.cut(input, { kind: 'hash', keys }) };
}
