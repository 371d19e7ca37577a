import { Readable } from 'node:stream';
import { messageOf, NunatakError } from '../../../lib/errors.js';
import { jobOfRun, type TaskOrder } from '../../../lib/protocol/messages.js';
import { type ObjectRef, partsReadBy, type TaskSpec } from '../../../lib/protocol/task-spec.js';
import type { Claimant, TaskQueue } from '../scheduling/task-queue.js';
import { affinityKey } from './affinity-key.js';
import { type Finish, type Hints, Race, shuffleFailure, type Start } from './race.js';
import type { Cluster, Task } from './run.js';
import type { StageProgress } from './stage-progress.js';
import { STRAGGLER_CHECK_MS } from './stragglers.js';

/** A task, and its place in the query. */
export interface Work {
  readonly task: Task;
  readonly stage: StageProgress;
  readonly number: number;
}

/** Well under the 1 MiB that NATS allows a message. */
const LARGEST_INLINE_SPEC = 256 * 1024;

/** Sends one run's tasks to leaves, and a second copy of those that straggle. */
export class Attempts {
  private readonly queue: TaskQueue;
  private readonly races = new Map<Race, { work: Work; sources: ReadonlySet<string> }>();
  private readonly timer = setInterval(() => this.hurry(), STRAGGLER_CHECK_MS).unref();
  private objects = 0;

  /** `onStart` is called whenever a task gets its slots. */
  constructor(
    private readonly run: string,
    private readonly cluster: Cluster,
    private readonly claimant: Claimant,
    private readonly onStart: () => void,
  ) {
    this.queue = cluster.scheduler.open(claimant);
  }

  /** Tries a task once, unless it is recalled. It writes to one of `failedShuffles` only when there is no other. */
  async try(
    work: Work,
    whole: TaskSpec,
    { failedShuffles, ...hints }: Hints & { readonly failedShuffles: readonly string[] },
    signal: AbortSignal,
  ): Promise<Finish | undefined> {
    const { nodes, shuffle } = this.cluster;
    const { stage, task, number } = work;
    const newObject = (): ObjectRef => ({
      node: nodes.pickShuffle(failedShuffles),
      run: this.run,
      name: `${stage.order.id}-${number}-${++this.objects}`,
    });
    let spec: TaskOrder['spec'] = whole;
    const sources = new Set(partsReadBy(whole).map(({ object }) => object.node));
    const json = JSON.stringify(whole);
    if (Buffer.byteLength(json) > LARGEST_INLINE_SPEC) {
      await nodes.capacity(this.claimant.pool, signal);
      const [object, bytes] = [newObject(), Buffer.from(json)];
      try {
        await shuffle.write(object, bytes.length, Readable.from([bytes]), signal);
      } catch (error) {
        if (signal.aborted || !isUnavailable(error)) throw error;
        return shuffleFailure(object.node, messageOf(error));
      }
      spec = { object, partition: 0, offset: 0, length: bytes.length, rows: 0 };
      sources.add(object.node);
    }

    const order = (isSpare: boolean): Pick<TaskOrder, 'queryId' | 'target' | 'copyTo' | 'pass' | 'spec'> => {
      const target = newObject();
      stage.stats.attempts++;
      if (isSpare) stage.retry('straggler');
      this.onStart();
      const copyTo = stage.order.isResult ? nodes.pickCopy(target.node) : undefined;
      return { queryId: jobOfRun(this.run), target, copyTo, pass: this.cluster.passFor(this.run), spec };
    };
    const onEnd = (finish: Finish): void => {
      const { start, error, extents } = finish;
      stage.attemptEnded(finish, task.bytesIn);
      if (start && !error) stage.order.onOutput?.(extents.map((extent) => ({ ...extent, object: start.target })));
    };
    const key = affinityKey(task);
    const affinity = key === undefined ? undefined : { key, stage };
    // A stage that ends when it has enough rows needs its tasks in their order, and may never need those that wait.
    const isWorthFetching =
      stage.order.enoughRows === undefined && 'sql' in spec && spec.inputs.some((it) => it.remote);
    const hint = isWorthFetching ? { run: this.run, spec: whole } : undefined;
    const race = new Race(this.queue, { hints: { ...hints, affinity, hint }, order, onEnd }, signal);
    this.races.set(race, { work, sources });
    return race.finish.finally(() => this.races.delete(race));
  }

  /** Stops the attempts that would write to a shuffle node that is gone. */
  abandon(node: string): void {
    for (const race of this.races.keys()) race.abandon(node);
  }

  /** Takes back the waiting tasks that would read from a shuffle node. Each might otherwise spend seconds to find it gone. */
  recall(node: string): void {
    for (const [race, { sources }] of this.races) if (sources.has(node)) race.recall();
  }

  close(): void {
    clearInterval(this.timer);
    this.queue.close();
  }

  private hurry(): void {
    const now = performance.now();
    for (const [race, { work }] of this.races) {
      const { stage, task } = work;
      const isSlow = ({ leaf, at }: Start): boolean =>
        this.cluster.nodes.isLate(leaf) ||
        stage.pace.isStraggler({ elapsedMs: now - at, bytesIn: task.bytesIn }, stage.stats);
      race.hurry(isSlow);
    }
  }
}

export function isUnavailable(error: unknown): boolean {
  return error instanceof NunatakError && error.code === 'UNAVAILABLE';
}
