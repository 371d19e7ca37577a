import { inputsOf, nodesOf, type Plan, type Recursive, rewritePlan, type With } from '../../sql/plan.js';
import { COST } from '../estimate.js';
import { type Fragment, isRepeatable, plainRead } from '../fragment.js';
import { type Exchange, type RuleContext, stageCost } from '../rule.js';

/** Copies of CTEs that use CTEs multiply, so only small plans are copied. */
const MOST_COPIED_NODES = 120;
const READS = new WeakMap<With, number>();

/**
 * Runs a shared CTE once, as a stage whose output each reference reads. A CTE that is cheaper to compute again than to move,
 * and that would give the same rows again, is copied to its references instead.
 *
 *   With(cte = definition)        Join
 *     Join                   =>     Read(stage)      stage: definition
 *       cte                         Read(stage)
 *       cte
 */
export function placeCte(node: With, definition: Fragment, context: RuleContext): Plan {
  const source = isWorthCopying(node, definition, context)
    ? definition.plan
    : context.cut(definition, exchangeKeeping(definition, node));
  return rewritePlan(node.input, (each) =>
    each.kind === 'reference' && each.name === node.name
      ? { kind: 'project', input: source, columns: each.columns }
      : undefined,
  );
}

function isWorthCopying(node: With, definition: Fragment, context: RuleContext): boolean {
  const reads = copiesOf(node);
  const isReadOnce = nodesOf(node.input).filter((it) => it.kind === 'reference' && it.name === node.name).length <= 1;
  if ((isReadOnce && reads < Infinity) || plainRead(definition.plan)) return true;
  if (reads * nodesOf(definition.plan).length > MOST_COPIED_NODES || !isRepeatable(definition.plan, context.facts))
    return false;
  const { work, bytes } = context.estimate.of(definition.plan);
  const staged =
    stageCost(context) * context.policy.parallelism + work + bytes * (COST.writeByte + reads * COST.readByte);
  return reads * work <= staged;
}

/** The step of a recursion reads its inputs again in every round, and so may each copy of another CTE. */
function countReads(node: Plan, name: string): number {
  if (node.kind === 'reference') return Number(node.name === name);
  const counts = inputsOf(node).map((input) => countReads(input, name));
  const [first = 0, second = 0] = counts;
  if (node.kind === 'with' && first > 0) return first * Math.max(1, copiesOf(node)) + second;
  const total = counts.reduce((a, b) => a + b, 0);
  return node.kind === 'recursive' && counts[1] ? Infinity : total;
}

/** Remembered, since in a chain of CTEs each count asks for those of all that follow. */
function copiesOf(node: With): number {
  const count = READS.get(node) ?? countReads(node.input, node.name);
  READS.set(node, count);
  return count;
}

function isSorted(plan: Plan): boolean {
  if (plan.kind === 'project' || plan.kind === 'filter') return isSorted(plan.input);
  return (plan.kind === 'sort' || plan.kind === 'limit') && plan.order.length > 0;
}

/** Rows that are sorted stay so, as in DuckDB. So do rows that are partitioned, which may save their readers an exchange. */
function exchangeKeeping({ plan, partitioning }: Fragment, node: With): Exchange {
  if (isSorted(plan)) return { kind: 'gather' };
  const keys =
    partitioning?.scheme === 'hash' ? partitioning.keys.map((key) => key.find((id) => node.columns.includes(id))) : [];
  return keys.length > 0 && keys.every((id) => id !== undefined) ? { kind: 'hash', keys } : { kind: 'any' };
}

/** Whether a plan reads the rounds of this recursion, and so has to run inside it. */
export function readsRounds(plan: Plan, { name }: Recursive): boolean {
  return nodesOf(plan).some((node) => node.kind === 'reference' && node.name === name);
}
