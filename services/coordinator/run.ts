import { Readable } from 'node:stream';
import { sum, unique } from '../../lib/collections.js';
import { NunatakError } from '../../lib/errors.js';
import type { Stage } from '../../lib/planner/stage.js';
import type { Bus } from '../../lib/protocol/bus.js';
import type { Grants } from '../../lib/protocol/grants.js';
import type { JobStats, StageStats } from '../../lib/protocol/job.js';
import { type Grant, jobOfRun, type ObjectRef, type Part, RUNS, type TaskSpec } from '../../lib/protocol/messages.js';
import type { ShuffleClient } from '../../lib/protocol/shuffle-client.js';
import type { Vendor } from '../../lib/storage/vendor.js';
import type { Nodes } from './nodes.js';
import type { Scheduler, TaskQueue } from './scheduler.js';
import { produce } from './stage-tasks.js';

export interface Cluster {
  readonly bus: Bus;
  readonly nodes: Nodes;
  readonly scheduler: Scheduler;
  readonly shuffle: ShuffleClient;
  readonly grants: Grants;
}

export interface Task {
  readonly spec: TaskSpec;
  readonly rowsIn: number;
  readonly bytesIn: number;
}

export interface RunOptions {
  readonly isBatch: boolean;
  readonly signal: AbortSignal;
  /** Updated as tasks end. */
  readonly stats: JobStats;
  /** Called whenever a task gets its slots. */
  readonly onTaskStart: () => void;
}

const MOST_ATTEMPTS = 3;
/** Well under the 1 MiB that NATS allows a message. */
const LARGEST_INLINE_SPEC = 256 * 1024;

/** The tasks of one query, and what they leave in the shuffle service. */
export class Run {
  private readonly queue: TaskQueue;
  private readonly grants = new Map<Vendor, Grant>();
  private readonly sealed = new WeakSet<StageStats>();

  constructor(
    readonly id: string,
    private readonly cluster: Cluster,
    private readonly options: RunOptions,
  ) {
    this.queue = cluster.scheduler.open(options.isBatch);
  }

  /** Runs a stage until it is sealed, and returns its parts in the order of its tasks. `slots` are those of the whole pool. */
  async stage(
    { id, isResult, enoughRows }: Pick<Stage, 'id' | 'isResult' | 'enoughRows'>,
    tasks: readonly Task[] | AsyncIterable<Task>,
    slots = 1,
  ): Promise<Part[]> {
    const { stats: job, signal } = this.options;
    signal.throwIfAborted();
    const began = performance.now();
    const stats = {
      id,
      tasks: 0,
      tasksDone: 0,
      attempts: 0,
      rowsIn: 0,
      rowsOut: 0,
      bytesIn: 0,
      bytesOut: 0,
      slotMs: 0,
      elapsedMs: 0,
    };
    job.stages.push(stats);
    const runTask = async ({ spec, rowsIn, bytesIn }: Task): Promise<Part[]> => {
      stats.rowsIn += rowsIn;
      stats.bytesIn += bytesIn;
      const parts = await this.task(`${id}-${stats.tasks++}`, spec, stats);
      const bytes = sum(parts, ({ length }) => length);
      stats.tasksDone++;
      stats.rowsOut += sum(parts, ({ rows }) => rows);
      stats.bytesOut += bytes;
      stats.elapsedMs = Math.round(performance.now() - began);
      if (!isResult) job.bytesShuffled += bytes;
      return parts;
    };
    const parts = await produce(tasks, runTask, slots, enoughRows);
    this.sealed.add(stats);
    if (stats.tasksDone < stats.tasks) {
      this.cluster.scheduler.drop(this.queue, `${id}-`);
      this.cluster.bus.publish(RUNS, { kind: 'satisfied', run: this.id, prefix: `${id}-` });
    }
    return parts;
  }

  /** Lets this run's tasks get the vendor's credentials, until it ends. */
  grantFor(vendor: Vendor | undefined): Grant | undefined {
    if (!vendor || this.queue.isClosed) return undefined;
    const grant = this.grants.get(vendor) ?? this.cluster.grants.issue(vendor);
    this.grants.set(vendor, grant);
    return grant;
  }

  /** Stops the tasks that still run, and frees everything but the parts in `keep`. */
  end(keep: readonly Part[] = [], keepMs = 0): void {
    this.cluster.scheduler.close(this.queue);
    for (const grant of this.grants.values()) this.cluster.grants.revoke(grant);
    this.cluster.bus.publish(RUNS, {
      kind: 'ended',
      run: this.id,
      keep: unique(keep.map(({ object }) => object.name)),
      keepMs,
    });
  }

  private async task(name: string, whole: TaskSpec, stats: StageStats): Promise<Part[]> {
    const { nodes, scheduler } = this.cluster;
    const { signal, onTaskStart, stats: job } = this.options;
    const json = JSON.stringify(whole);
    const fits = Buffer.byteLength(json) <= LARGEST_INLINE_SPEC;
    const triedShuffles: string[] = [];
    for (let attempt = 1; ; attempt++) {
      if (!nodes.canRunTasks) await nodes.capacity(signal);
      const target = { node: nodes.pickShuffle(triedShuffles), run: this.id, name: `${name}-${attempt}` };
      triedShuffles.push(target.node);
      try {
        const spec = fits ? whole : await this.store({ ...target, name: `spec-${target.name}` }, Buffer.from(json));
        const order = { queryId: jobOfRun(this.id), target, spec };
        const { extents, error, elapsedMs, slots, bytesScanned, bytesFromOrigin } = await scheduler.run(
          this.queue,
          order,
          () => {
            stats.attempts++;
            onTaskStart();
          },
        );
        stats.slotMs += Math.round(elapsedMs * slots);
        job.bytesFromOrigin += bytesFromOrigin;
        if (error) throw new NunatakError(error.code, error.message);
        job.bytesScanned += bytesScanned;
        return extents.map((extent) => ({ ...extent, object: target }));
      } catch (error) {
        if (
          !(error instanceof NunatakError) ||
          error.code !== 'UNAVAILABLE' ||
          this.queue.isClosed ||
          this.sealed.has(stats)
        )
          throw error;
        if (attempt === MOST_ATTEMPTS)
          throw new NunatakError(
            'UNAVAILABLE',
            `A task failed ${attempt} times. ${error.message}. Run the query again.`,
          );
      }
    }
  }

  private async store(object: ObjectRef, bytes: Buffer): Promise<Part> {
    await this.cluster.shuffle.write(object, bytes.length, Readable.from([bytes]), this.options.signal);
    return { object, partition: 0, offset: 0, length: bytes.length, rows: 0 };
  }
}
