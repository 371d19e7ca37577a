import { sum } from '../../basics/collections.js';
import { isCollated, isHashable, sameType } from '../../sql/column-type.js';
import type { ColumnId } from '../../sql/expression.js';
import { distinctOf, isNothing, isUnionAll, type Plan, type SetOperation, withInputs } from '../../sql/plan.js';
import { typeOf } from '../facts.js';
import { type Fragment, single, spread, whole } from '../fragment.js';
import { isBetterInOneTask, placeInOneTask, type Placement, type RuleContext } from '../rule.js';

/**
 * UNION ALL needs no exchange: each task takes its share of every arm. An arm that runs once becomes a stage first, or every
 * task would add its rows. The other operations hash each arm by the same columns, without the duplicates that do not count.
 *
 *   Except           Except
 *     a         =>     Exchange(columns) a
 *     b                Exchange(columns) b
 */
export function placeSetOperation(node: SetOperation, inputs: readonly Fragment[], context: RuleContext): Placement {
  if (inputs.every((input) => input.single)) return single(node);
  const isConcatenation = isUnionAll(node);
  const runsOnce = (input: Fragment): boolean => input.single && !isNothing(input.plan);
  if (isConcatenation && !inputs.some(runsOnce)) return spread(node);

  const moved = sum(inputs, ({ plan }) => (isConcatenation ? 0 : context.estimate.of(plan).bytes));
  if (isBetterInOneTask(node, moved, context)) return single(whole(node));
  if (isConcatenation) {
    return withInputs(
      node,
      inputs.map((input) => (runsOnce(input) ? context.cut(input, { kind: 'any' }) : input.plan)),
    );
  }

  // Unlike for a join, the exported plan leaves these columns' collations for the operator to apply.
  const isKey = node.columns.map((id, index) =>
    [id, ...node.inputColumns.map((arm) => arm[index] ?? id)].every((each) => {
      const type = typeOf(context.facts, each);
      return isHashable(type) && !isCollated(type) && sameType(type, typeOf(context.facts, id));
    }),
  );
  if (!isKey.includes(true)) return placeInOneTask(node, inputs, context);

  const arms = inputs.map((input, arm) => {
    const keys = node.inputColumns[arm]?.filter((_, index) => isKey[index]) ?? [];
    const { scheme, keys: present = [] } = input.partitioning ?? {};
    const fits =
      scheme === 'hash' && present.length === keys.length && keys.every((id, at) => present[at]?.includes(id));
    if (fits || isNothing(input.plan)) return input.plan;
    const columns = node.inputColumns[arm] ?? [];
    const isDistinct = !node.all && !isKey.includes(false) && hasDuplicates(input.plan, columns, context);
    const distinct = { ...input, plan: distinctOf(input.plan, columns) };
    return context.cut(isDistinct ? distinct : input, { kind: 'hash', keys, isPartial: isDistinct });
  });
  const keys = node.columns.filter((_, index) => isKey[index]).map((id) => [id]);
  const placed = withInputs(node, arms);
  return placed === node ? spread(node, { scheme: 'hash', keys }) : placed;
}

function hasDuplicates(plan: Plan, columns: readonly ColumnId[], { estimate }: RuleContext): boolean {
  return 2 * (estimate.combinations(columns) ?? Infinity) <= estimate.of(plan).rows;
}
