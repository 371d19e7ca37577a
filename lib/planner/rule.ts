import { isHashable } from '../sql/column-type.js';
import type { ColumnId } from '../sql/expression.js';
import { type Plan, type StageRead, withInputs } from '../sql/plan.js';
import { countTasks } from './count-tasks.js';
import { COST, type Estimator } from './estimate.js';
import { type Facts, typeOf } from './facts.js';
import { type Fragment, isSplit, plainRead, single, spread, whole } from './fragment.js';
import type { Policy } from './policy.js';
import type { NullKeys, SealedStage, Stage } from './stage.js';
import { hasStreamedScan } from './streamed-scans.js';

/** How a stage's output is to reach its consumers. */
export type Exchange = Pick<Stage, 'isPartial'> &
  (
    | { readonly kind: 'gather'; readonly enoughRows?: number }
    | { readonly kind: 'any' }
    | { readonly kind: 'hash'; readonly keys: readonly ColumnId[]; readonly nulls?: NullKeys }
  );

export interface RuleContext {
  readonly facts: Facts;
  readonly policy: Policy;
  readonly estimate: Estimator;
  sealed(stage: number): SealedStage;
  /** Makes a stage of a fragment, and returns the node that reads its output. */
  cut(fragment: Fragment, exchange: Exchange): StageRead;
}

/** All that a rule needs if it cuts no stage. */
export type EstimateContext = Pick<RuleContext, 'facts' | 'estimate' | 'policy'>;

/**
 * A rule places one operator above inputs that are already placed. Either the operator joins their fragment, or the rule
 * cuts stages and returns the plan that is left. That plan comes back to the rules when those stages' sizes are known.
 */
export type Placement = Fragment | Plan;

/** A user who forces small tasks on less input than this is not after speed, and gets stages as if they were free. */
const SMALL_INPUT_BYTES = 64 * 1024 * 1024;

/** What one more stage adds to the query's time. */
export function stageCost({ policy }: Pick<RuleContext, 'policy'>): number {
  return policy.forcedTaskBytes !== undefined && policy.inputBytes < SMALL_INPUT_BYTES ? 0 : COST.stage;
}

/** Whether so many rows are too few, beside `least`, to change a plan for. None are where stages are free. */
export function areFew(rows: number, least: number, context: Pick<RuleContext, 'policy'>): boolean {
  return rows <= least && stageCost(context) > 0;
}

/** Whether it is as fast to do all of `plan` in one task as to share it out and move `movedBytes`. */
export function isBetterInOneTask(plan: Plan, movedBytes: number, context: RuleContext): boolean {
  const { forcedTaskBytes, parallelism } = context.policy;
  if (hasStreamedScan(plan, context.facts) || context.policy.pressure > 0) return false;
  if (forcedTaskBytes !== undefined) return movedBytes <= forcedTaskBytes && fitsOneTask(plan, context);
  const { work } = context.estimate.of(plan);
  // A saving that is small beside the estimate's error is not worth running a large plan on one slot.
  const moving = Math.min(movedBytes * (COST.writeByte / parallelism + COST.readByte), 4 * COST.stage);
  return work <= work / parallelism + COST.stage + moving;
}

/** Whether a stage of this plan would get one task, which then has all its rows without an exchange. */
function fitsOneTask(plan: Plan, context: RuleContext): boolean {
  return isSplit(plan) && !hasStreamedScan(plan, context.facts) && countTasks(spread(plan), context) === 1;
}

/** Brings all of a fragment's rows to one task. */
export function gather(input: Fragment, context: RuleContext): Placement {
  if (input.single) return input;
  const { plan } = input;
  if (
    plainRead(plan) ||
    (context.policy.pressure === 0 && fitsOneTask(plan, context)) ||
    isBetterInOneTask(plan, context.estimate.of(plan).bytes, context)
  ) {
    return single(whole(plan));
  }
  return context.cut(input, { kind: 'gather' });
}

export function planOf(placement: Placement): Plan {
  return placement.kind === 'fragment' ? placement.plan : placement;
}

/** For an operator that needs all its rows in one place. Everything under it stays parallel. */
export function placeInOneTask(node: Plan, inputs: readonly Fragment[], context: RuleContext): Placement {
  const gathered = inputs.map((input) => gather(input, context));
  const plan = withInputs(node, gathered.map(planOf));
  return gathered.every(({ kind }) => kind === 'fragment') ? single(plan) : plan;
}

/** Partitioning by any of an operator's keys keeps its groups together, so those that cannot be hashed are left out. */
export function hashableKeys(keys: readonly ColumnId[], { facts }: RuleContext): ColumnId[] {
  return keys.filter((id) => isHashable(typeOf(facts, id)));
}
