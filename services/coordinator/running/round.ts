import { setMaxListeners } from 'node:events';
import { abortable } from '../../../lib/basics/abortable.js';
import { groupBy, present } from '../../../lib/basics/collections.js';
import { type ErrorBody, errorBody, NunatakError } from '../../../lib/errors.js';
import type { RetryCause } from '../../../lib/protocol/job.js';
import { readPart } from '../../../lib/protocol/shuffle-client.js';
import { type Grant, type Part, partsReadBy } from '../../../lib/protocol/task-spec.js';
import type { Vendor } from '../../../lib/storage/vendor.js';
import { type Attempts, isUnavailable, type Work } from './attempts.js';
import { digestOf, type Lineage, type Output, withParts } from './lineage.js';
import { withPasses } from './read-passes.js';
import { causeOf, type Failures, pauseBeforeRetry } from './retry-policy.js';
import type { Cluster, Run, StageOrder, Task } from './run.js';
import type { StageProgress } from './stage-progress.js';
import { produce } from './stage-tasks.js';

/** What the rounds of one query share. */
export interface Shared extends Pick<Run, 'grantFor'> {
  readonly cluster: Cluster;
  readonly lineage: Lineage<Work>;
  readonly attempts: Attempts;
  /** Digests of the tasks that no remedy gave enough memory. */
  readonly tooLarge: Set<string>;
  /** Of the pool's average leaf. */
  readonly leafSlots: number;
  progressOf(stage: StageOrder): StageProgress;
}

/** The plan cannot go on: data that it was made from is lost for good, or a task of it does not fit any leaf. */
export class PlanFailure extends NunatakError {
  constructor(
    readonly why: 'dataLost' | 'outOfMemory',
    { code, message }: ErrorBody,
  ) {
    super(code, message);
  }
}

/** A task that is too large is halved this many times. After that, its size is taken not to be the cause. */
const MOST_SPLITS = 4;

const STAGE_SEALED = new NunatakError('CONFLICT', 'The stage has enough rows');

/** One plan's go at a query. It mends what it can without changing the plan. */
export class Round implements Run {
  private readonly controller = new AbortController();
  private readonly signal: AbortSignal;
  private readonly remakes = new Map<Output<Work>, Promise<void>>();

  constructor(
    private readonly shared: Shared,
    signal: AbortSignal,
  ) {
    this.signal = AbortSignal.any([signal, this.controller.signal]);
    // Each task listens, and Node takes more than ten listeners for a leak.
    setMaxListeners(0, this.signal);
  }

  async stage(order: StageOrder, tasks: readonly Task[] | AsyncIterable<Task>, slots = 1): Promise<Part[]> {
    this.signal.throwIfAborted();
    const stage = this.shared.progressOf(order);
    const sealed = new AbortController();
    const signal = AbortSignal.any([this.signal, sealed.signal, ...(order.needless ? [order.needless] : [])]);
    setMaxListeners(0, signal);
    const make = (task: Task): Promise<Part[]> => this.make({ task, stage, number: stage.add(task) }, signal);
    const parts = await produce(tasks, make, slots, order.enoughRows);
    sealed.abort(STAGE_SEALED);
    stage.seal();
    return parts;
  }

  read(part: Part): Promise<Buffer> {
    const { cluster, lineage } = this.shared;
    return this.fetch(part, () => readPart(cluster.shuffle, lineage.locate(part), undefined, this.signal));
  }

  grantFor(vendor: Vendor | undefined): Grant | undefined {
    return this.shared.grantFor(vendor);
  }

  /**
   * Where the parts of the result are. A node may have died since it took one, even the last, whose news can be held up for
   * as long as NATS is away. Such a node would keep its lease for a while.
   */
  async deliver(parts: readonly Part[]): Promise<Part[]> {
    const { cluster, lineage } = this.shared;
    const touch = (part: Part): Promise<Buffer> =>
      readPart(cluster.shuffle, lineage.locate(part), { offset: 0, length: 1 }, this.signal);
    for (let checkedAt = -1; checkedAt !== lineage.clock || parts.some((part) => lineage.of(part).isLost);) {
      await this.restore(parts, this.signal);
      checkedAt = lineage.clock;
      const byAge = parts.toSorted((a, b) => lineage.of(a).sealedAt - lineage.of(b).sealedAt);
      const byNode = groupBy(byAge, (part) => lineage.locate(part).object.node);
      const oldest = [...byNode.values()].map(([first]) => present(first, 'a part'));
      await Promise.all(oldest.map((part) => this.fetch(part, () => touch(part))));
    }
    return parts.map((part) => lineage.locate(part));
  }

  /** Stops its tasks, and fails every call. */
  end(reason: unknown): void {
    this.controller.abort(reason);
  }

  private async make(work: Work, signal: AbortSignal, splits = 0): Promise<Part[]> {
    const { lineage } = this.shared;
    const { task, stage } = work;
    signal.throwIfAborted();
    // A remake is never split, and `split` holds on to all that is known of the task's files.
    const maker = { ...work, task: { ...task, split: undefined } };
    let parts = lineage.reuse(task.spec, maker);
    if (!parts) {
      const made = await this.perform(splits < MOST_SPLITS ? work : maker, signal, splits > 0);
      signal.throwIfAborted();
      if ('pieces' in made) {
        stage.stats.tasks += made.pieces.length - 1;
        const all = made.pieces.map((piece) => this.make({ ...work, task: piece }, signal, splits + 1));
        return (await Promise.all(all)).flat();
      }
      parts = made.parts;
      lineage.add(task.spec, stage.order.isRepeatable ?? false, parts, maker);
    }
    stage.taskDone(parts);
    return parts;
  }

  /** Tries a task until it succeeds, or has to be split. */
  private async perform(
    work: Work,
    signal: AbortSignal,
    isRetry: boolean,
  ): Promise<{ parts: Part[] } | { pieces: readonly Task[] }> {
    const { cluster, lineage, attempts, tooLarge, leafSlots } = this.shared;
    const { spec } = work.task;
    const inputs = partsReadBy(spec);
    const failures: Failures = {};
    const hints = { isRetry, needsWholeLeaf: false, avoid: [] as string[], failedShuffles: [] as string[] };
    for (;;) {
      while (inputs.some((part) => lineage.of(part).isLost)) await this.restore(inputs, signal);
      const [located, locatedAt] = [withParts(spec, (part) => lineage.locate(part)), lineage.clock];
      const signed = withPasses(located, cluster);
      const finish = await attempts.try(work, signed, { ...hints, handedBack: failures.handedBack }, signal);
      if (!finish) continue;
      const { error, fault, start, extents, slots } = finish;
      if (!error) return { parts: extents.map((extent) => ({ ...extent, object: present(start, 'a start').target })) };

      const cause = causeOf(error, fault);
      if (!cause) throw new NunatakError(error.code, error.message);
      work.stage.retry(cause);
      hints.isRetry = true;
      if (fault?.kind === 'memory') {
        const pieces = work.task.split?.();
        if (pieces) return { pieces };
        if (hints.needsWholeLeaf || slots >= leafSlots || tooLarge.has(digestOf(spec))) this.giveUp(work, error);
        hints.needsWholeLeaf = true;
      } else if (fault && 'node' in fault) {
        if (cause === 'dataLost' && fault.kind === 'input') this.lose(fault.node, locatedAt);
        // A node that takes no write is most likely gone, but that shows soon enough when its objects are read.
        else if (cause === 'dataLost') cluster.nodes.suspect(fault.node);
        hints.failedShuffles.push(fault.node);
      } else if (start && cause !== 'handedBack') hints.avoid.push(start.leaf);
      await pause(failures, cause, error, signal);
    }
  }

  /** A plan that comes to the same task again shows that planning anew does not help. */
  private giveUp({ task }: Work, error: ErrorBody): never {
    const [{ tooLarge }, digest] = [this.shared, digestOf(task.spec)];
    if (tooLarge.has(digest)) throw new NunatakError(error.code, error.message);
    tooLarge.add(digest);
    throw new PlanFailure('outOfMemory', error);
  }

  /** Makes again those of the parts that are lost. */
  private async restore(parts: readonly Part[], signal: AbortSignal): Promise<void> {
    const lost = new Set(parts.map((part) => this.shared.lineage.of(part)).filter(({ isLost }) => isLost));
    const remakes = [...lost].map((output) => {
      const remake = this.remakes.get(output) ?? this.remake(output).finally(() => this.remakes.delete(output));
      this.remakes.set(output, remake);
      return remake;
    });
    await abortable(Promise.all(remakes), signal);
  }

  private async remake(output: Output<Work>): Promise<void> {
    const { lineage } = this.shared;
    output.maker.stage.retry('dataLost');
    if (output.canRemake) {
      const made = await this.perform(output.maker, this.signal, true);
      this.signal.throwIfAborted();
      if ('parts' in made && lineage.replace(output, made.parts)) return;
    }
    const message = `Shuffle data was lost again and again, last at ${output.current[0]?.object.node}. Run the query again.`;
    throw new PlanFailure('dataLost', { code: 'UNAVAILABLE', message });
  }

  /** Reads from a part, and makes it again if need be. */
  private async fetch(part: Part, read: () => Promise<Buffer>): Promise<Buffer> {
    const { lineage } = this.shared;
    for (const failures: Failures = {}; ;) {
      await this.restore([part], this.signal);
      const [{ node }, locatedAt] = [lineage.locate(part).object, lineage.clock];
      try {
        return await read();
      } catch (error) {
        if (this.signal.aborted || !isUnavailable(error)) throw error;
        this.lose(node, locatedAt);
        await pause(failures, 'dataLost', errorBody(error), this.signal);
      }
    }
  }

  private lose(node: string, sealedBy: number): void {
    const { cluster, lineage, attempts } = this.shared;
    cluster.nodes.suspect(node);
    lineage.lose(node, sealedBy);
    attempts.recall(node);
  }
}

/** Counts a failure, and waits until it is time to try again. */
async function pause(failures: Failures, cause: RetryCause, error: ErrorBody, signal: AbortSignal): Promise<void> {
  const count = (failures[cause] = (failures[cause] ?? 0) + 1);
  const ms = pauseBeforeRetry(cause, count);
  if (ms === undefined) throw new NunatakError(error.code, `A task failed ${count} times. ${error.message}`);
  if (ms > 0) await abortable(new Promise((resolve) => setTimeout(resolve, ms)), signal);
}
