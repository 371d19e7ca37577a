import { inputsOf, type Join, type JoinType, type Plan, withInputs } from '../../sql/plan.js';
import { isSplit } from '../fragment.js';
import { areFew, type EstimateContext } from '../rule.js';

const MIRRORED: Partial<Readonly<Record<JoinType, JoinType>>> = {
  INNER: 'INNER',
  FULL: 'FULL',
  LEFT: 'RIGHT',
  RIGHT: 'LEFT',
  SEMI: 'RIGHT_SEMI',
  RIGHT_SEMI: 'SEMI',
  ANTI: 'RIGHT_ANTI',
  RIGHT_ANTI: 'ANTI',
};

/** A hash table of fewer rows costs too little to be worth the risk of a wrong estimate. */
const FEW_ROWS = 50_000;
/** How many times smaller the other side must seem. */
const MARGIN = 2;
/** What a row takes in a hash table beside its values. */
const ROW_BYTES = 24;

/**
 * Has each task build its hash tables on the side of which it gets less. DuckDB chose for whole tables, without histograms or
 * the sizes of earlier stages. The keys of a hash table also filter the other side's scan.
 *
 *   Join                            Join
 *     a slice of few rows      =>     a broadcast of many
 *     a broadcast of many             a slice of few rows
 */
export function buildOnSmallerSide(node: Plan, tasks: number, context: EstimateContext): Plan {
  // A wrong estimate may be why the last plan ran out of memory.
  if (context.policy.pressure > 0 || node.kind === 'recursive') return node;
  const inputs = inputsOf(node).map((input) => buildOnSmallerSide(input, tasks, context));
  const placed = withInputs(node, inputs);
  if (placed.kind !== 'join' || node.kind !== 'join' || !canMirror(node)) return placed;

  const perTask = (side: Plan): { rows: number; bytes: number } => {
    const { rows, bytes } = context.estimate.of(side);
    const sharers = isSplit(side) ? tasks : 1;
    return { rows: rows / sharers, bytes: (bytes + ROW_BYTES * rows) / sharers };
  };
  const [probe, build] = [perTask(node.left), perTask(node.right)];
  const isSmaller = probe.rows < build.rows && MARGIN * probe.bytes < build.bytes;
  return isSmaller && !areFew(build.rows, FEW_ROWS, context) ? mirrored(placed) : placed;
}

export function canMirror({ type, matching, keys, conditions }: Join): boolean {
  // What a further condition costs any but an inner join depends on its sides, so DuckDB's choice stands.
  const isHashed = matching === 'condition' && keys.length > 0 && (type === 'INNER' || conditions.length === 0);
  return isHashed && type in MIRRORED;
}

function mirrored(node: Join): Join {
  const keys = node.keys.map((key) => ({ ...key, left: key.right, right: key.left }));
  return { ...node, type: MIRRORED[node.type] ?? node.type, left: node.right, right: node.left, keys };
}
