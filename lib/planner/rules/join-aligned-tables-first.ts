import { unique } from '../../basics/collections.js';
import { isKept, type Join, keeping, outputOf, type Plan } from '../../sql/plan.js';
import { isStoredBy } from '../key-ranges.js';
import { areFew, type EstimateContext } from '../rule.js';
import { opposite, SIDES } from './join-sides.js';

/** A look-up that keeps a smaller share of the rows is worth doing early. */
const KEPT_SHARE = 0.8;
/** How many times as many rows the look-up may be done for afterwards. */
const MOST_GROWTH = 3;
/** A smaller table is broadcast, which leaves the others' rows where they are. */
const FEW_ROWS = 100_000;

/**
 * Joins two tables that are stored in the order of their key before a look-up that drops no rows. They then meet without an
 * exchange, and the looked-up columns move once at most.
 *
 *   Join(lines.order = orders.id)               Join(orders.customer = customers.id)
 *     lines                                       Join(lines.order = orders.id)
 *     Join(orders.customer = customers.id)   =>     lines
 *       orders                                      orders
 *       customers                                 customers
 */
export function joinAlignedTablesFirst(node: Plan, context: EstimateContext): Plan {
  if (!isPlainInner(node)) return node;
  const { estimate } = context;
  for (const side of SIDES) {
    let lookUp = node[side];
    while (lookUp.kind === 'project' && lookUp.columns.every(isKept)) lookUp = lookUp.input;
    if (!isPlainInner(lookUp)) continue;
    const inner = lookUp;
    const near = SIDES.find((it) => node.keys.every((key) => outputOf(inner[it]).includes(key[side])));
    if (!near || areFew(estimate.of(inner[opposite(near)]).rows, FEW_ROWS, context)) continue;
    const first: Join = { ...node, [side]: inner[near] };
    const isAligned = first.keys.some((key) => SIDES.every((it) => isStoredBy(first[it], key[it], context)));
    const { rows } = estimate.of(inner[near]);
    if (!isAligned || estimate.of(inner).rows < KEPT_SHARE * rows || estimate.of(first).rows > MOST_GROWTH * rows)
      continue;

    const wanted = outputOf(node);
    const needed = unique([...wanted, ...inner.keys.map((key) => key[near])]);
    const narrowed = only(first, needed);
    return only({ ...inner, [near]: narrowed }, wanted);
  }
  return node;
}

/** A further condition could fail on a row that the other join would have dropped. */
function isPlainInner(node: Plan): node is Join {
  return (
    node.kind === 'join' &&
    node.type === 'INNER' &&
    node.matching === 'condition' &&
    node.keys.length > 0 &&
    node.conditions.length === 0
  );
}

function only(input: Plan, ids: readonly string[]): Plan {
  return { kind: 'project', input, columns: keeping(outputOf(input).filter((id) => ids.includes(id))) };
}
