import { sum } from '../../../lib/basics/collections.js';
import { forecastStages } from '../../../lib/planner/explaining/forecast.js';
import { isLargePipeline } from '../../../lib/planner/large-pipeline.js';
import { type Capacity, choosePolicy, type Policy, prefersOneTask } from '../../../lib/planner/policy.js';
import { StagePlanner } from '../../../lib/planner/stage-planner.js';
import type { Stage } from '../../../lib/planner/stage.js';
import { hasStreamedScan } from '../../../lib/planner/streamed-scans.js';
import type { Settings } from '../../../lib/protocol/settings.js';
import type { Part } from '../../../lib/protocol/task-spec.js';
import type { PlanTypes } from '../../../lib/sql/column-type.js';
import type { Run } from '../running/run.js';
import { Execution, stageOfAll } from './execution.js';
import type { Prepared } from './preparer.js';
import type { QueryScans } from './query-scans.js';

export interface Outline {
  readonly stages: readonly Stage[];
  readonly scans: QueryScans;
  /** For each stage, what real sizes changed about it, and why. */
  readonly changes?: ReadonlyMap<number, readonly string[]>;
}

/** One way to run a prepared query. */
export interface QueryPlan {
  /** Why the query could not be cut into stages. */
  readonly fallback?: string;
  /** Before `execute`, what is expected. After it, what ran. */
  outline(): Outline;
  /** Returns the parts of the result. */
  execute(run: Run): Promise<Part[]>;
}

/** `pressure` counts the plans for this query that have run out of memory. */
export async function planQuery(
  prepared: Prepared,
  scans: QueryScans,
  settings: Settings,
  capacity: Capacity,
  findTypes: () => Promise<PlanTypes | string>,
  pressure = 0,
): Promise<QueryPlan> {
  const { relation } = prepared;
  if (!relation) return withoutTypes(prepared, scans, prepared.fallback);
  const fitsOneTask = (own: QueryScans): boolean =>
    pressure === 0 &&
    // Counting rows reads no bytes, and many rows are still worth sharing out.
    prefersOneTask(settings, capacity, Math.max(own.bytes, sum(own.scans.values(), ({ rows }) => rows) / 100)) &&
    !isLargePipeline(relation.plan, own) &&
    !hasStreamedScan(relation.plan, own);
  const suitsOwnSql = (own: QueryScans): boolean => !prepared.needsItsPlan && !own.areUneven;
  const isOneTask = fitsOneTask(scans);
  const policyFor = (own: QueryScans): Policy => ({
    ...choosePolicy(settings, capacity, own.bytes, pressure),
    isOneTask,
  });
  const plannerWith = (types: PlanTypes): StagePlanner =>
    new StagePlanner(relation, { scans: scans.scans, types }, policyFor(scans));

  if (isOneTask && suitsOwnSql(scans) && plannerWith(new Map()).filters().length === 0)
    return withoutTypes(prepared, scans);
  const types = await findTypes();
  if (typeof types === 'string') return withoutTypes(prepared, scans, isOneTask ? undefined : types);

  let latest: Execution | undefined;
  return {
    outline() {
      if (latest) return latest;
      const planner = plannerWith(types);
      const first = planner.filters().map(({ stage }) => stage);
      const rest = isOneTask ? [stageOfAll(relation, first.length + 1)] : forecastStages(planner);
      return { stages: [...first, ...rest], scans };
    },
    async execute(run) {
      const own = scans.fork();
      const execution = (latest = new Execution(prepared, own, types, run));
      const planner = new StagePlanner(relation, execution.inputs, policyFor(own));
      await execution.filterScans(planner);
      if (isOneTask || fitsOneTask(own)) return execution.inOneTask(suitsOwnSql(own));
      planner.policy = policyFor(own);
      return execution.inStages(planner);
    },
  };
}

/** One task, which runs the user's own SQL where that gives the same rows. */
async function withoutTypes(prepared: Prepared, scans: QueryScans, fallback?: string): Promise<QueryPlan> {
  const { relation, needsItsPlan } = prepared;
  await scans.complete();
  let latest: Execution | undefined;
  return {
    fallback,
    outline: () => latest ?? { stages: relation ? [stageOfAll(relation, 1)] : [], scans },
    execute: (run) => (latest = new Execution(prepared, scans.fork(), new Map(), run)).inOneTask(!needsItsPlan),
  };
}
