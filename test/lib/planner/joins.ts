import { Estimator } from '../../../lib/planner/estimate.js';
import { choosePolicy } from '../../../lib/planner/policy.js';
import { type Join, type JoinType, type Plan, type Scan, sourcesOf } from '../../../lib/sql/plan.js';
import { CAPACITY, type usePlanner } from './planning.js';

/** Scans of these tables, to be joined in an order that DuckDB's optimiser has no say in. */
export async function scansOf(plan: ReturnType<typeof usePlanner>, tables: readonly string[], pressure = 0) {
  const { relation, facts } = await plan(tables.map((table) => `SELECT id, buyer FROM ${table}`).join(' UNION ALL '));
  const scans = sourcesOf(relation.plan) as Scan[];
  const estimate = new Estimator(facts, () => {
    throw new Error('No stage has run');
  });
  /** Such as `((a b) c)`, in which the scans are lettered in the order of `tables`. */
  const shapeOf = (node: Plan): string => {
    if (node.kind === 'join') return `(${shapeOf(node.left)} ${shapeOf(node.right)})`;
    return node.kind === 'project'
      ? shapeOf(node.input)
      : 'abc'[scans.findIndex(({ id }) => id === (node as Scan).id)]!;
  };
  return { scans, shapeOf, context: { facts, estimate, policy: choosePolicy({}, CAPACITY, 1e9, pressure) } };
}

export function keyOf(scan: Scan, name: 'id' | 'buyer') {
  return scan.columns[name === 'id' ? 0 : 1]!.id;
}

export function joinOf(left: Plan, right: Plan, leftKey: string, rightKey: string, type: JoinType = 'INNER'): Join {
  const keys = [{ left: leftKey, right: rightKey, nullsMatch: false }];
  return { kind: 'join', type, matching: 'condition', left, right, keys, conditions: [] };
}
