import { present } from '../basics/collections.js';
import type { ColumnId } from '../sql/expression.js';
import { inputsOf, nodesOf, outputOf, type Plan, type Recursive, type Relation } from '../sql/plan.js';
import { isSource, rewritePlan, sourcesOf, type StageRead, type With, withInputs } from '../sql/plan.js';
import { countTasks, shareSlots } from './count-tasks.js';
import { Estimator } from './estimate.js';
import type { Facts } from './facts.js';
import { type Fragment, renameKeys, single, spread, whole } from './fragment.js';
import type { Policy } from './policy.js';
import { reshape } from './reshape.js';
import { type Exchange, gather, isBetterInOneTask, placeInOneTask, type Placement, planOf } from './rule.js';
import type { RuleContext } from './rule.js';
import { buildOnSmallerSide } from './rules/build-on-smaller-side.js';
import { findRuntimeFilters, type RuntimeFilter, scansOf } from './rules/filter-at-run-time.js';
import { placeAggregate } from './rules/place-aggregate.js';
import { placeCte, readsRounds } from './rules/place-cte.js';
import { placeJoin } from './rules/place-join.js';
import { placeLimit } from './rules/place-limit.js';
import { placeSetOperation } from './rules/place-set-operation.js';
import { placeWindow } from './rules/place-window.js';
import { countSortRanges, finalSort } from './rules/sort-by-ranges.js';
import { skipUnderEmpty } from './rules/skip-under-empty.js';
import { type PartSize, rowsOf, type SealedStage, type Stage } from './stage.js';

const SAMPLES_PER_RANGE = 50;

/**
 * Cuts a plan into stages, a few at a time. Operators are placed from the sources up, and planning pauses above each cut
 * until that stage is sealed, so that what follows is planned from its real size.
 */
export class StagePlanner implements RuleContext {
  readonly estimate: Estimator;
  private readonly stages: Stage[] = [];
  private readonly outputs = new Map<number, SealedStage>();
  private readonly placed = new WeakMap<Plan, Fragment>();
  private readonly summarized = new Set<ColumnId>();
  private remaining: Plan | undefined;

  constructor(
    private readonly root: Relation,
    readonly facts: Facts,
    /** It may be replaced until the first call of `next`. */
    public policy: Policy,
  ) {
    this.estimate = new Estimator(facts, (stage) => this.sealed(stage));
    this.remaining = policy.isOneTask ? root.plan : reshape(root, this);
  }

  /**
   * The runtime filters that are worth making before `next` is called, each with the stage that summarises its keys. The
   * caller narrows the facts of their scans, and then seals those stages.
   */
  filters(): (RuntimeFilter & { readonly stage: Stage })[] {
    if (!this.remaining) return [];
    this.remaining = this.withoutEmpty(this.remaining);
    const started = new Set(this.stages.flatMap((it) => (it.isSummary ? [] : scansOf(it.plan).map(({ id }) => id))));
    const filters = findRuntimeFilters(this.remaining, {
      facts: this.facts,
      policy: this.policy,
      estimate: this.estimate,
      isReady: (plan) => this.isSelfContained(plan),
      isStarted: ({ id }) => started.has(id),
    }).filter(({ key }) => !this.summarized.has(key));
    return filters.map((filter) => {
      this.summarized.add(filter.key);
      const stage = this.addStage(single(whole(filter.source)), [filter.key], { isResult: false, isSummary: true });
      return { ...filter, stage: { ...stage, estimatedRows: 1 } };
    });
  }

  /** The stages that can start now and were not returned before. All their inputs are sealed. */
  next(): Stage[] {
    const known = this.stages.length;
    const plan = this.remaining && this.withoutEmpty(this.remaining);
    const placement = plan && (this.placeLargeSort(plan) ?? this.advance(plan));
    if (placement?.kind === 'fragment') this.addStage(placement, this.root.columns, { isResult: true });
    this.remaining = placement?.kind === 'fragment' ? undefined : placement;
    return shareSlots(
      this.stages.slice(known).filter(({ samples }) => !samples),
      this,
    );
  }

  /** Whether anything still waits for a stage that is not sealed. */
  awaits(stage: number): boolean {
    const sources = this.remaining ? sourcesOf(this.remaining) : [];
    return sources.some((source) => source.kind === 'stageRead' && source.stage === stage);
  }

  seal(id: number, parts: readonly PartSize[]): void {
    const stage = present(this.stages[id - 1], 'a stage');
    this.outputs.set(id, { parts, stage });
    if (stage.isSummary) this.estimate.forget();
  }

  sealed(stage: number): SealedStage {
    return present(this.outputs.get(stage), `the output of stage ${stage}`);
  }

  cut(fragment: Fragment, exchange: Exchange): StageRead {
    const columns = outputOf(fragment.plan);
    const { partitions } = this.policy;
    const hash = exchange.kind === 'hash' ? { keys: exchange.keys, partitions, nulls: exchange.nulls } : undefined;
    const enoughRows = exchange.kind === 'gather' ? exchange.enoughRows : undefined;
    const stage = this.addStage(fragment, columns, {
      hash,
      enoughRows,
      isPartial: exchange.isPartial,
      isResult: false,
    });
    return { ...readOf(stage), gathered: exchange.kind === 'gather' };
  }

  private addStage(
    fragment: Fragment,
    columns: readonly ColumnId[],
    output: Pick<Stage, 'hash' | 'ranges' | 'enoughRows' | 'isPartial' | 'isResult' | 'isSummary' | 'samples'>,
  ): Stage {
    const { plan } = fragment;
    const ordered = sourcesOf(plan).flatMap((it) =>
      it.kind === 'stageRead' ? (this.sealed(it.stage).stage.ranges ?? []) : [],
    );
    const tasks = ordered[0]?.partitions ?? countTasks(fragment, this, (output.hash ?? output.ranges) !== undefined);
    const stage = {
      id: this.stages.length + 1,
      plan: rewritePlan(buildOnSmallerSide(plan, tasks, this), (node) => (isSource(node) ? { ...node } : undefined)),
      columns,
      tasks,
      estimatedRows: this.estimate.of(plan).rows,
      ...output,
    };
    this.stages.push(stage);
    return stage;
  }

  /** See `sort-by-ranges.ts`. */
  private placeLargeSort(plan: Plan): Placement | undefined {
    const { sort, read } = finalSort(plan) ?? {};
    if (!sort || !read || this.waits(read)) return undefined;
    const reading = (root: Plan, kind: 'slice' | 'partition'): Fragment =>
      spread(rewritePlan(root, (node) => (node === read ? { ...read, share: { kind } } : undefined)));
    if (this.sealed(read.stage).stage.ranges) return reading(plan, 'partition');
    const partitions = countSortRanges(sort, this);
    if (partitions <= 1) return undefined;

    const [input, columns, { order }] = [reading(sort.input, 'slice'), outputOf(sort.input), sort];
    const rows = Math.ceil((SAMPLES_PER_RANGE * partitions) / countTasks(input, this));
    const sample = this.addStage(input, columns, { isResult: false, samples: { order, rows } });
    const ranged = readOf(this.addStage(input, columns, { isResult: false, ranges: { order, partitions, sample } }));
    return rewritePlan(plan, (node) => (node === sort ? { ...sort, input: ranged } : undefined));
  }

  private withoutEmpty(plan: Plan): Plan {
    return skipUnderEmpty(plan, this.facts, (id) => this.outputs.has(id) && rowsOf(this.sealed(id)) === 0);
  }

  /** Places as much of a plan as can be placed. What still waits for a stage comes back as a plan. */
  private advance(node: Plan): Placement {
    const known = this.placed.get(node);
    if (known) return known;
    const placement = this.place(node);
    if (placement.kind === 'fragment') this.placed.set(node, placement).set(placement.plan, placement);
    return placement;
  }

  private place(original: Plan): Placement {
    if (original.kind === 'with') return this.placeWith(original);
    if (original.kind === 'recursive') return this.placeRecursion(original);
    const inputs = inputsOf(original).map((input) => this.advance(input));
    const node = withInputs(original, inputs.map(planOf));
    if (this.waits(node) || !inputs.every((input) => input.kind === 'fragment')) return node;
    const placement = this.applyRule(node, inputs);
    return placement.kind === 'fragment' ? placement : this.advance(placement);
  }

  private waits(node: Plan): boolean {
    return node.kind === 'reference' || (node.kind === 'stageRead' && !this.outputs.has(node.stage));
  }

  private applyRule(node: Plan, inputs: readonly Fragment[]): Placement {
    const input = (index = 0): Fragment => present(inputs[index], 'an input');
    switch (node.kind) {
      case 'scan':
        return spread({ ...node, share: { kind: 'slice' } });
      case 'stageRead': {
        const { hash } = present(this.stages[node.stage - 1], 'a stage');
        if (node.gathered) return single({ ...node, share: { kind: 'whole' } });
        const partitioning = hash && {
          scheme: 'hash' as const,
          keys: hash.keys.map((id) => [id]),
          nulls: hash.nulls,
        };
        return spread({ ...node, share: { kind: hash ? 'partition' : 'slice' } }, partitioning);
      }
      case 'values':
        return single(node);
      case 'filter':
      case 'project':
      case 'unnest':
      case 'generate':
        return { ...input(), plan: node, partitioning: renameKeys(input().partitioning, node) };
      case 'sample':
        return node.divisible ? { ...input(), plan: node } : placeInOneTask(node, inputs, this);
      case 'aggregate':
      case 'distinct':
        return placeAggregate(node, input(), this);
      case 'window':
        return placeWindow(node, input(), this);
      case 'limit':
        return placeLimit(node, input(), this);
      case 'join':
        return placeJoin(node, input(0), input(1), this);
      case 'setOperation':
        return placeSetOperation(node, inputs, this);
      default:
        return placeInOneTask(node, inputs, this);
    }
  }

  private placeWith(node: With): Placement {
    if (this.isSelfContained(node) && isBetterInOneTask(node, 0, this)) return single(whole(node));
    const definition = this.advance(node.definition);
    if (definition.kind === 'fragment') return this.advance(placeCte(node, definition, this));
    return withInputs(node, [definition, planOf(this.advance(node.input))]);
  }

  /** The rounds run in one task. Whatever they read that does not change from round to round is gathered for it. */
  private placeRecursion(node: Recursive): Placement {
    let isReady = true;
    const gatherFixed = (plan: Plan, inner: readonly string[]): Plan => {
      const isInside = readsRounds(plan, node) || freeReferences(plan).some((name) => inner.includes(name));
      if (isInside) {
        const names = plan.kind === 'with' || plan.kind === 'recursive' ? [...inner, plan.name] : inner;
        return withInputs(
          plan,
          inputsOf(plan).map((input) => gatherFixed(input, names)),
        );
      }
      const placed = this.advance(plan);
      const gathered = placed.kind === 'fragment' ? gather(placed, this) : placed;
      isReady &&= gathered.kind === 'fragment';
      return planOf(gathered);
    };
    const plan = withInputs(
      node,
      node.inputs.map((input) => gatherFixed(input, [])),
    );
    return isReady ? single(plan) : plan;
  }

  private isSelfContained(plan: Plan): boolean {
    return (
      freeReferences(plan).length === 0 && !nodesOf(plan).some((node) => node.kind === 'stageRead' && this.waits(node))
    );
  }
}

function readOf({ id: stage, columns }: Stage): StageRead {
  const read = columns.map((id, position) => ({ id, position }));
  return { kind: 'stageRead', stage, columns: read, share: { kind: 'whole' }, gathered: false };
}

/** The CTEs that a plan reads and does not define. */
function freeReferences(plan: Plan): string[] {
  const nodes = nodesOf(plan);
  const defined = new Set(
    nodes.flatMap((node) => (node.kind === 'with' || node.kind === 'recursive' ? [node.name] : [])),
  );
  return nodes.flatMap((node) => (node.kind === 'reference' && !defined.has(node.name) ? [node.name] : []));
}
