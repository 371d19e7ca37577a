import { unique } from '../../basics/collections.js';
import { isCollated, isHashable, stateOf } from '../../sql/column-type.js';
import type { Call, ColumnId } from '../../sql/expression.js';
import { type Aggregate, type Defined, isKept, type Join, outputOf, type Plan } from '../../sql/plan.js';
import { type Facts, typeOf } from '../facts.js';
import { inTwoSteps } from '../partial-aggregates.js';
import { areFew, type EstimateContext } from '../rule.js';
import { canReplicate, opposite, type Side, SIDES } from './join-sides.js';

/** These pass over NULLs, so a row that an outer join adds counts for as little as a missing state does. */
const MERGEABLE = /^(sum|count|count_star|min|max|avg)$/;
/** No sum of these overflows, as one of rows that the join would have dropped must not. */
const NARROW = /^(U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\((\d|1[0-8]),\d+\))$/;
/** A side of fewer rows is broadcast, and the other's rows then do not move. */
const FEW_ROWS = 100_000;
/** How many rows there must be to a group. */
const ROWS_PER_GROUP = 4;
/** A join that keeps a smaller share of the rows had better come first. */
const KEPT_SHARE = 0.5;

/**
 * Aggregates the rows of a join's large side by its keys first, so that one row a key is moved and joined.
 *
 *   Aggregate(by d.name: sum(f.x))          Aggregate(by d.name: combine(s))
 *     Join(f.k = d.k)                  =>     Join(f.k = d.k)
 *       f                                       Aggregate(by f.k: s = state of sum(f.x))
 *       d                                         f
 *                                               d
 *
 * Only bare columns are aggregated, since an expression might fail on a row that the join would have dropped.
 */
export function aggregateBelowJoin(node: Plan, context: EstimateContext): Plan {
  if (node.kind !== 'aggregate' || node.calls.length === 0) return node;
  let join = node.input;
  while (join.kind === 'project' && join.columns.every(isKept)) join = join.input;
  if (join.kind !== 'join' || !isEquiJoin(join)) return node;
  for (const side of SIDES) {
    const below = groupedSide(node, join, side, context);
    if (below) return inTwoSteps(node, context.facts, ({ calls }) => ({ ...join, [side]: { ...below, calls } }));
  }
  return node;
}

function isEquiJoin({ type, matching, keys, conditions }: Join): boolean {
  return /^(INNER|LEFT|RIGHT)$/.test(type) && matching === 'condition' && keys.length > 0 && conditions.length === 0;
}

function groupedSide(node: Aggregate, join: Join, side: Side, context: EstimateContext): Aggregate | undefined {
  const { facts, estimate } = context;
  const own = outputOf(join[side]);
  const isExtended = !canReplicate(join, opposite(side));
  // Only the side's own rows are counted below the join, and not those that it is extended with.
  const isOwn = (call: Call): boolean => (call.args.length > 0 ? own.includes(argumentOf(call)) : !isExtended);
  const canMerge = node.calls.every((it) => isMergeable(it, facts) && isOwn(it.expression));
  const keys = unique([...join.keys.map((key) => key[side]), ...node.keys.filter((id) => own.includes(id))]);
  if (!canMerge || keys.some((id) => !isHashable(typeOf(facts, id)) || isCollated(typeOf(facts, id)))) return undefined;

  const { rows } = estimate.of(join[side]);
  const shrinks = ROWS_PER_GROUP * (estimate.combinations(keys) ?? Infinity) <= rows;
  const isSmall = SIDES.some((it) => areFew(estimate.of(join[it]).rows, FEW_ROWS, context));
  if (!shrinks || isSmall || estimate.of(join).rows < KEPT_SHARE * rows) return undefined;
  return { kind: 'aggregate', input: join[side], keys, calls: [] };
}

function isMergeable({ id, expression: call }: Defined<Call>, facts: Facts): boolean {
  const isPlain =
    MERGEABLE.test(call.name) && !call.distinct && !call.filter && !call.order?.length && !call.exportState;
  if (!isPlain || !facts.types.has(stateOf(id)) || isCollated(typeOf(facts, id))) return false;
  return !/sum|avg/.test(call.name) || NARROW.test(facts.types.get(argumentOf(call))?.storage.toString() ?? '');
}

/** It is empty unless the call has one argument, which is a bare column. */
function argumentOf({ args: [first, ...others] }: Call): ColumnId {
  return first?.kind === 'column' && others.length === 0 ? first.id : '';
}
