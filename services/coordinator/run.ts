import { Readable } from 'node:stream';
import { sum, unique } from '../../lib/collections.js';
import { NunatakError } from '../../lib/errors.js';
import type { Bus } from '../../lib/protocol/bus.js';
import type { JobStats, StageStats } from '../../lib/protocol/job.js';
import { jobOfRun, type ObjectRef, type Part, RUNS, type TaskSpec } from '../../lib/protocol/messages.js';
import type { ShuffleClient } from '../../lib/protocol/shuffle-client.js';
import type { Nodes } from './nodes.js';
import type { Scheduler, TaskQueue } from './scheduler.js';
import type { Task } from './task-specs.js';

export interface Cluster {
  readonly bus: Bus;
  readonly nodes: Nodes;
  readonly scheduler: Scheduler;
  readonly shuffle: ShuffleClient;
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

  constructor(
    readonly id: string,
    private readonly cluster: Cluster,
    private readonly options: RunOptions,
  ) {
    this.queue = cluster.scheduler.open(options.isBatch);
  }

  /** Runs a stage until it is sealed, and returns its parts in the order of its tasks. */
  async stage(id: number, tasks: readonly Task[], isResult: boolean): Promise<Part[]> {
    const { stats: job, signal } = this.options;
    signal.throwIfAborted();
    const began = performance.now();
    const [rowsIn, bytesIn] = [sum(tasks, (task) => task.rowsIn), sum(tasks, (task) => task.bytesIn)];
    const stats = {
      id,
      tasks: tasks.length,
      tasksDone: 0,
      attempts: 0,
      rowsIn,
      rowsOut: 0,
      bytesIn,
      bytesOut: 0,
      slotMs: 0,
      elapsedMs: 0,
    };
    job.stages.push(stats);
    const outputs = tasks.map(async (task, index) => {
      const parts = await this.task(`${id}-${index}`, task.spec, stats);
      const bytes = sum(parts, ({ length }) => length);
      stats.tasksDone++;
      stats.rowsOut += sum(parts, ({ rows }) => rows);
      stats.bytesOut += bytes;
      stats.elapsedMs = Math.round(performance.now() - began);
      job.bytesScanned += task.bytesScanned;
      job.bytesFromOrigin += task.bytesScanned;
      if (!isResult) job.bytesShuffled += bytes;
      return parts;
    });
    return (await Promise.all(outputs)).flat();
  }

  /** Stops the tasks that still run, and frees everything but the parts in `keep`. */
  end(keep: readonly Part[] = [], keepMs = 0): void {
    this.cluster.scheduler.close(this.queue);
    this.cluster.bus.publish(RUNS, {
      kind: 'ended',
      run: this.id,
      keep: unique(keep.map(({ object }) => object.name)),
      keepMs,
    });
  }

  private async task(name: string, whole: TaskSpec, stats: StageStats): Promise<Part[]> {
    const { nodes, scheduler } = this.cluster;
    const { signal, onTaskStart } = this.options;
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
        const { extents, error, elapsedMs, slots } = await scheduler.run(this.queue, order, () => {
          stats.attempts++;
          onTaskStart();
        });
        stats.slotMs += Math.round(elapsedMs * slots);
        if (error) throw new NunatakError(error.code, error.message);
        return extents.map((extent) => ({ ...extent, object: target }));
      } catch (error) {
        if (!(error instanceof NunatakError) || error.code !== 'UNAVAILABLE' || this.queue.isClosed) throw error;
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
