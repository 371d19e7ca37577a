import { z } from 'zod';
import { present, unique } from '../../../lib/basics/collections.js';
import { formatCount, formatSize } from '../../../lib/basics/sizes.js';
import { NunatakError } from '../../../lib/errors.js';
import type { Inputs } from '../../../lib/planner/tasks/assign.js';
import { factsOf, type ScanFacts, typeOf } from '../../../lib/planner/facts.js';
import { isRepeatable, whole } from '../../../lib/planner/fragment.js';
import type { Policy } from '../../../lib/planner/policy.js';
import { hasAsofJoin, type RuntimeFilter, scansOf } from '../../../lib/planner/rules/filter-at-run-time.js';
import { countTotals, skipUnderEmpty } from '../../../lib/planner/rules/skip-under-empty.js';
import type { StagePlanner } from '../../../lib/planner/stage-planner.js';
import { purposeOf, type StagePurpose, tableLabel } from '../../../lib/planner/explaining/stage-purpose.js';
import type { SealedStage, Stage } from '../../../lib/planner/stage.js';
import { hasStreamedScan } from '../../../lib/planner/streamed-scans.js';
import type { Part } from '../../../lib/protocol/task-spec.js';
import type { PlanTypes } from '../../../lib/sql/column-type.js';
import { nodesOf, type Plan, type Relation, type Scan } from '../../../lib/sql/plan.js';
import { fileColumn } from '../../../lib/sql/read-files.js';
import { rangeEnds } from '../../../lib/sql/sort-ranges.js';
import type { Run } from '../running/run.js';
import { type KeySummary, type Narrowing, narrowingOf, NO_ROW, summarySchema } from './key-summary.js';
import type { Prepared } from './preparer.js';
import type { QueryScans } from './query-scans.js';
import type { ReadyStage } from './stage-query.js';
import { TaskSpecs } from './task-specs.js';

/** One go at a query. It runs the stages that a planner gives, and tells the planner what came of them. */
export class Execution {
  /** Those that were begun. */
  readonly stages: Stage[] = [];
  /** For each stage, what real sizes changed about it, and why. */
  readonly changes = new Map<number, string[]>();
  readonly inputs: Inputs<Part>;
  private readonly sealed = new Map<number, SealedStage<Part>>();
  /** The runtime filters that have been applied. */
  private readonly filters: { readonly stage: number; readonly scans: readonly Scan[] }[] = [];
  private readonly specs: TaskSpecs;
  /** Pruning may have left part of a group, which only the plan's scans filter out. */
  private hasPrunedGroups = false;

  /** It narrows `scans`, which must be its own. */
  constructor(
    private readonly prepared: Prepared,
    readonly scans: QueryScans,
    types: PlanTypes,
    private readonly run: Run,
  ) {
    this.inputs = {
      get scans() {
        return scans.scans;
      },
      types,
      sealed: (id) => present(this.sealed.get(id), 'a sealed stage'),
    };
    this.specs = new TaskSpecs(prepared, scans, run, this.inputs);
  }

  /** With `isOwnSql` the task runs the user's own SQL if it still can, and otherwise the plan. */
  async inOneTask(isOwnSql: boolean): Promise<Part[]> {
    const { relation } = this.prepared;
    const id = this.stages.length + 1;
    const stage = relation && stageOfAll(relation, id);
    if (stage) {
      this.stages.push(stage);
      this.changes.set(id, await this.skipScansUnderEmpty(stage.plan));
    }
    const needsPlan = !isOwnSql || this.hasPrunedGroups;
    const tasks = stage && needsPlan ? this.specs.ofStage(stage).tasks : [this.specs.wholeQuery()];
    const purpose = stage
      ? this.purposeOf(stage)
      : { inputs: [], steps: ['whole query'], tables: unique(this.prepared.tables.map(tableLabel)) };
    return this.run.stage({ id, isResult: true, purpose }, tasks);
  }

  async inStages(planner: StagePlanner): Promise<Part[]> {
    const running = new Map<Stage, { sealing: Promise<{ stage: Stage; parts: Part[] }>; stop: AbortController }>();
    for (;;) {
      for (const stage of planner.next()) {
        const stop = new AbortController();
        const sealing = this.runStage(stage, planner.policy, stop.signal).then((parts) => ({ stage, parts }));
        // It may fail while nothing waits for it.
        sealing.catch(() => undefined);
        running.set(stage, { sealing, stop });
      }
      for (const [stage, { stop }] of running) {
        if (stage.isResult || planner.awaits(stage.id)) continue;
        stop.abort(new NunatakError('CONFLICT', 'The stage is no longer needed'));
        running.delete(stage);
        this.changes.get(stage.id)?.push('stopped, because an empty input left no use for its rows');
      }
      if (running.size === 0) throw new Error('The planner has no stage to run, and no result');
      const { stage, parts } = await Promise.race([...running.values()].map(({ sealing }) => sealing));
      if (stage.isResult) return parts;
      running.delete(stage);
      this.sealed.set(stage.id, { parts, stage });
      planner.seal(stage.id, parts);
      await this.filterScans(planner);
    }
  }

  /** Makes the runtime filters that the planner wants now, and prunes their scans. */
  async filterScans(planner: StagePlanner): Promise<void> {
    const summaries = await Promise.all(
      planner.filters().map(async (filter) => {
        const parts = await this.runStage(filter.stage, planner.policy);
        return { filter, parts, summary: await this.readJson(present(parts[0], 'a summary'), summarySchema) };
      }),
    );
    for (const { filter, parts, summary } of summaries) {
      this.changes.get(filter.stage.id)?.push(...(await this.apply(filter, summary)));
      const scans = summary.count === 0 ? filter.dependents : filter.targets.map(({ scan }) => scan);
      this.filters.push({ stage: filter.stage.id, scans });
      planner.seal(filter.stage.id, parts);
    }
  }

  private async runStage(stage: ReadyStage, policy: Policy, needless?: AbortSignal): Promise<Part[]> {
    if (stage.ranges && !stage.rangeEnds) {
      const parts = await this.runStage(stage.ranges.sample, policy);
      const samples = await Promise.all(parts.map((part) => this.readJson(part, z.array(z.string()))));
      return this.runStage({ ...stage, rangeEnds: rangeEnds(samples.flat(), stage.ranges.partitions) }, policy);
    }
    const { tasks, changes } = hasStreamedScan(stage.plan, this.inputs)
      ? { tasks: this.specs.streamed(stage, policy), changes: [] }
      : this.specs.ofStage(stage);
    this.stages.push(stage);
    this.changes.set(stage.id, [...changesIn(stage.plan), ...changes]);
    return this.run.stage(
      {
        ...stage,
        needless,
        purpose: this.purposeOf(stage),
        isRepeatable: !stage.samples && isRepeatable(stage.plan, this.inputs),
      },
      tasks,
      policy.slots,
    );
  }

  private purposeOf(stage: Stage): StagePurpose {
    const purpose = purposeOf(stage, this.inputs);
    const own = new Set(scansOf(stage.plan).map(({ id }) => id));
    const filters = this.filters.filter(({ scans }) => scans.some(({ id }) => own.has(id)));
    return { ...purpose, inputs: unique([...purpose.inputs, ...filters.map((filter) => filter.stage)]) };
  }

  /** The one value in a part that is meant for the coordinator. */
  private async readJson<T>(part: Part, schema: z.ZodType<T>): Promise<T> {
    const { parquetReadObjects } = await import('hyparquet');
    const [row] = await parquetReadObjects({ file: new Uint8Array(await this.run.read(part)).buffer });
    return schema.parse(JSON.parse(String(row?.[fileColumn(0)])));
  }

  private async apply({ key, targets, dependents }: RuntimeFilter, summary: KeySummary): Promise<string[]> {
    this.hasPrunedGroups ||= targets.some(({ isGrouped }) => isGrouped);
    if (summary.count === 0) {
      for (const scan of dependents) await this.scans.narrow(scan, NO_ROW);
      const names = unique(dependents.map((scan) => factsOf(this.scans, scan).table.name.name));
      return [`skipped ${names.join(', ')}, because this side of the join is empty`];
    }
    const type = typeOf(this.inputs, key).storage.toString();
    const filter = `a runtime filter of ${summary.keys ? '' : 'the bounds of '}${formatCount(summary.count, 'key')}`;
    const changes: string[] = [];
    for (const origin of targets) {
      const { columns } = factsOf(this.scans, origin.scan).table;
      const narrowing = narrowingOf(summary, type, origin, columns, this.prepared.session.timeZone);
      if (narrowing) changes.push(`${filter} ${await this.narrow(origin.scan, narrowing)}`);
    }
    return changes;
  }

  private async narrow(scan: Scan, narrowing: Narrowing): Promise<string> {
    const size = ({ files, bytes, isUpperBound }: ScanFacts): string =>
      `${isUpperBound ? 'at most ' : ''}${formatCount(files, 'file')}, ${formatSize(bytes)}`;
    const before = factsOf(this.scans, scan);
    await this.scans.narrow(scan, narrowing);
    const after = factsOf(this.scans, scan);
    const { name } = before.table.name;
    return after.rows < before.rows
      ? `pruned ${name} from ${size(before)} to ${size(after)}`
      : `was applied to ${name}, and ruled out no file`;
  }

  private async skipScansUnderEmpty(plan: Plan): Promise<string[]> {
    const left = skipUnderEmpty(plan, this.scans, () => false);
    if (left === plan || hasAsofJoin(plan) || countTotals(left) < countTotals(plan)) return [];
    const needed = new Set(scansOf(left));
    for (const scan of scansOf(plan))
      if (!needed.has(scan) && factsOf(this.scans, scan).rows > 0) await this.scans.narrow(scan, NO_ROW);
    return changesIn(left);
  }
}

export function stageOfAll({ plan, columns }: Relation, id: number): Stage {
  return { id, plan: whole(plan), columns, tasks: 1, isResult: true, estimatedRows: NaN };
}

function changesIn(plan: Plan): string[] {
  return nodesOf(plan).flatMap((node) => ('change' in node ? (node.change ?? []) : []));
}
