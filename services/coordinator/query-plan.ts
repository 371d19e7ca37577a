import { sum, unique } from '../../lib/collections.js';
import { explainStages } from '../../lib/planner/explain.js';
import { whole } from '../../lib/planner/fragment.js';
import { isLargePipeline } from '../../lib/planner/large-pipeline.js';
import { type Capacity, choosePolicy, prefersOneTask } from '../../lib/planner/policy.js';
import { forecastStages, StagePlanner } from '../../lib/planner/stage-planner.js';
import type { Stage } from '../../lib/planner/stage.js';
import type { JobStats, StageStats } from '../../lib/protocol/job.js';
import type { Part } from '../../lib/protocol/messages.js';
import type { Settings } from '../../lib/protocol/settings.js';
import { formatCount, formatSize } from '../../lib/sizes.js';
import type { PlanTypes } from '../../lib/sql/column-type.js';
import type { Prepared, Preparer } from './preparer.js';
import type { Run } from './run.js';
import { type SealedStage, stageTasks, wholeQueryTask } from './task-specs.js';

/** One way to run a prepared query. */
export interface QueryPlan {
  /** Why the query could not be cut into stages. */
  readonly fallback?: string;
  /** Before `execute`, the stages that are expected. After it, those that ran. */
  stages(): readonly Stage[];
  /** Returns the parts of the result. */
  execute(run: Run): Promise<Part[]>;
}

export function inputBytesOf({ facts }: Prepared): number {
  return sum(facts.scans.values(), ({ bytes }) => bytes);
}

export function fileCountsOf({ tables, facts }: Prepared): Pick<JobStats, 'filesTotal' | 'filesScanned'> {
  const files = [...facts.scans.values()].flatMap(({ rowGroups }) => rowGroups.map(({ file }) => file));
  return { filesTotal: sum(tables, ({ fileCount }) => fileCount), filesScanned: unique(files).length };
}

export async function planQuery(
  prepared: Prepared,
  settings: Settings,
  capacity: Capacity,
  preparer: Preparer,
  signal: AbortSignal,
): Promise<QueryPlan> {
  const { relation } = prepared;
  const inputBytes = inputBytesOf(prepared);
  // Counting rows reads no bytes, and many rows are still worth sharing out.
  const size = Math.max(inputBytes, sum(prepared.facts.scans.values(), ({ rows }) => rows) / 100);
  if (!relation) return inOneTask(prepared, prepared.fallback);
  const isOneTask = prefersOneTask(settings, capacity, size) && !isLargePipeline(relation.plan, prepared.facts);
  if (isOneTask && !prepared.isUnstable) return inOneTask(prepared);
  const types = await preparer.typesOf(prepared, signal);
  if (typeof types === 'string') return inOneTask(prepared, isOneTask ? undefined : types);
  if (isOneTask) return inOneTask(prepared, undefined, types);

  const facts = { ...prepared.facts, types };
  const policy = choosePolicy(settings, capacity, inputBytes);
  const ran: Stage[] = [];
  return {
    stages: () => (ran.length > 0 ? ran : forecastStages(relation, facts, policy)),
    execute: (run) =>
      new Promise((resolve, reject) => {
        const planner = new StagePlanner(relation, facts, policy);
        const sealed = new Map<number, SealedStage>();
        const runStage = async (stage: Stage): Promise<void> => {
          ran.push(stage);
          const parts = await run.stage(stage.id, stageTasks(stage, prepared, types, sealed), stage.isResult);
          if (stage.isResult) return resolve(parts);
          sealed.set(stage.id, { parts, width: Math.max(1, stage.columns.length), hash: stage.hash });
          planner.seal(
            stage.id,
            sum(parts, ({ rows }) => rows),
          );
          startNext();
        };
        const startNext = (): void => {
          for (const stage of planner.next()) runStage(stage).catch(reject);
          if (ran.length === sealed.size) throw new Error('The planner has no stage to run, and no result');
        };
        startNext();
      }),
  };
}

function inOneTask(prepared: Prepared, fallback?: string, types: PlanTypes = new Map()): QueryPlan {
  const { relation, isUnstable } = prepared;
  const stage = relation && {
    id: 1,
    plan: whole(relation.plan),
    columns: relation.columns,
    tasks: 1,
    isResult: true,
    estimatedRows: NaN,
  };
  return {
    fallback,
    stages: () => (stage ? [stage] : []),
    // Files were pruned for the time that the plan holds, so such a plan has to be the one that runs.
    execute: (run) =>
      run.stage(
        1,
        stage && isUnstable ? stageTasks(stage, prepared, types, new Map()) : [wholeQueryTask(prepared)],
        true,
      ),
  };
}

/** The lines of EXPLAIN or, with `stats`, of EXPLAIN ANALYZE. */
export function explainPlan(plan: QueryPlan, prepared: Prepared, stats?: JobStats): string[] {
  const measured = ({ rowsIn, bytesIn, rowsOut, bytesOut, elapsedMs, slotMs, attempts, tasks }: StageStats): string =>
    `in ${formatCount(rowsIn, 'row')}, ${formatSize(bytesIn)}; out ${formatCount(rowsOut, 'row')}, ${formatSize(bytesOut)}; ` +
    `${elapsedMs} ms, ${slotMs} slot ms${attempts > tasks ? `; ${attempts} attempts` : ''}`;
  const measure = ({ id, estimatedRows }: Pick<Stage, 'id' | 'estimatedRows'>): string => {
    const ran = stats?.stages.findLast((stage) => stage.id === id);
    if (ran) return measured(ran);
    return Number.isNaN(estimatedRows)
      ? `in ${formatSize(inputBytesOf(prepared))}`
      : `out about ${formatCount(estimatedRows, 'row')}`;
  };
  const stages = plan.stages();
  const { filesTotal, filesScanned } = fileCountsOf(prepared);
  const files = `${filesScanned} of ${formatCount(filesTotal, 'file')}`;
  return [
    ...(plan.fallback === undefined ? [] : [`The query runs whole, because ${plan.fallback}.`]),
    ...(stages.length > 0
      ? explainStages(stages, prepared.facts, measure)
      : ['Stage 1: 1 task -> result', `  ${measure({ id: 1, estimatedRows: NaN })}`]),
    stats
      ? `Scanned ${files}, ${formatSize(stats.bytesScanned)}. Shuffled ${formatSize(stats.bytesShuffled)}. Planned in ${stats.planningMs} ms.`
      : `Scans ${files}, ${formatSize(inputBytesOf(prepared))}.`,
  ];
}
