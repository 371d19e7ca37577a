import { hasFloatingPoint, stateOf } from '../sql/column-type.js';
import { type ColumnId, isVolatile, readsClock } from '../sql/expression.js';
import { ORDERLESS_AGGREGATES } from '../sql/functions.js';
import {
  type Aggregate,
  expressionsOf,
  idsOf,
  isSource,
  nodesOf,
  outputOf,
  type Plan,
  sourcesOf,
} from '../sql/plan.js';
import { rewritePlan, type StageRead } from '../sql/plan.js';
import type { Facts } from './facts.js';
import type { NullKeys } from './stage.js';

/** Rows that agree on the keys are in the same task. */
export interface Partitioning {
  readonly scheme: 'hash' | 'range';
  /** For each key, the columns that hold its value. */
  readonly keys: readonly (readonly ColumnId[])[];
  /** Set only between an exchange and the join that asked for it. */
  readonly nulls?: NullKeys;
}

/**
 * A piece of plan with no exchange in it, which may still grow before it becomes a stage. Unless it is `single`, any number
 * of tasks can run it, each on its share of the sources, and their outputs together are its output.
 */
export interface Fragment {
  readonly kind: 'fragment';
  readonly plan: Plan;
  readonly single: boolean;
  readonly partitioning?: Partitioning;
}

export function single(plan: Plan): Fragment {
  return { kind: 'fragment', plan, single: true };
}

export function spread(plan: Plan, partitioning?: Partitioning): Fragment {
  return { kind: 'fragment', plan, single: false, partitioning };
}

/** The same plan, reading all of every source. Whichever task runs it makes the whole output. */
export function whole(plan: Plan): Plan {
  return rewritePlan(plan, (node) => (isSource(node) ? { ...node, share: { kind: 'whole' } } : undefined));
}

/** Whether tasks share out any of the plan's sources. */
export function isSplit(plan: Plan): boolean {
  return sourcesOf(plan).some(({ share }) => share.kind !== 'whole');
}

/** Whether rows that agree on all these columns are sure to meet in one task. */
export function isGroupedBy({ single: isSingle, partitioning }: Fragment, columns: readonly ColumnId[]): boolean {
  return isSingle || (partitioning?.keys.every((key) => key.some((id) => columns.includes(id))) ?? false);
}

/** The output of an earlier stage, if the plan does no more than pick and rename its columns. */
export function plainRead(plan: Plan): StageRead | undefined {
  if (plan.kind === 'project' && plan.columns.every(({ expression }) => expression.kind === 'column'))
    return plainRead(plan.input);
  return plan.kind === 'stageRead' ? plan : undefined;
}

/** Whether two runs give the same rows, so that tasks may each make their own copy. */
export function isRepeatable(plan: Plan, facts: Pick<Facts, 'types'>): boolean {
  return nodesOf(plan).every((node) => {
    if (expressionsOf(node).some((it) => isVolatile(it) || readsClock(it))) return false;
    switch (node.kind) {
      case 'aggregate':
        return node.calls.every((call) => isOrderless(call, facts));
      case 'distinct':
        return outputOf(node).every((id) => node.keys.includes(id));
      case 'join':
        return node.matching === 'condition';
      case 'recursive':
        return node.keys.length === 0;
      default:
        // These pick among ties or at random.
        return !['limit', 'computedLimit', 'sample', 'window'].includes(node.kind);
    }
  });
}

function isOrderless({ id, expression }: Aggregate['calls'][number], { types }: Pick<Facts, 'types'>): boolean {
  const state = types.get(id)?.state === undefined ? types.get(stateOf(id)) : types.get(id);
  const [, name] = /^'(\w+)'/.exec(state?.state ?? '') ?? [];
  if (expression.name === 'count') return true;
  return state !== undefined && ORDERLESS_AGGREGATES.has(name ?? '') && !hasFloatingPoint(state);
}

/**
 * A projection keeps the partitioning, under the names that it gives to the keys. A name that it drops is forgotten, since
 * another copy of a shared plan may bring that name back with other values.
 */
export function renameKeys(partitioning: Partitioning | undefined, node: Plan): Partitioning | undefined {
  if (!partitioning || node.kind !== 'project') return partitioning;
  const renamed = (key: readonly ColumnId[]): ColumnId[] =>
    idsOf(node.columns.filter(({ expression }) => expression.kind === 'column' && key.includes(expression.id)));
  return { ...partitioning, keys: partitioning.keys.map(renamed) };
}
