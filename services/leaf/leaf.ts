import { setMaxListeners } from 'node:events';
import { LRUCache } from 'lru-cache';
import { abortable } from '../../lib/basics/abortable.js';
import { type HeldLease, holdLease, newNodeId } from '../../lib/protocol/leases.js';
import {
  type Command,
  commandsFor,
  type Hint,
  hintsFor,
  LEADER,
  outcomesFor,
  RUN_LEASE_MS,
  type RunNotice,
  RUNS,
  type TaskOrder,
  type TaskOutcome,
  tasksFor,
} from '../../lib/protocol/messages.js';
import type { ServiceContext } from '../../lib/service/context.js';
import { measureLeaf } from './leaf-metrics.js';
import { failureOf, handedBack, TaskFault } from './task-faults.js';
import { mostLoad, type RunnerOptions, TaskRunner } from './task-runner.js';
import { TaskTally } from './task-tally.js';

export interface LeafOptions extends RunnerOptions {
  readonly pool?: string;
}

interface Accepted {
  readonly order: TaskOrder;
  readonly controller: AbortController;
  /** Fires when the task's coordinator has gone quiet. */
  readonly orphaned: NodeJS.Timeout;
  done?: Promise<void>;
}

/** Outcomes are kept in case one is lost. Each counts as one more than its extents. */
const KEPT_EXTENTS = 20_000;
/** A task that has not stopped by then is reported as stopped, and counts against the leaf's load until it has. */
const STOP_GRACE_MS = 2000;
const NOTHING_DONE = { elapsedMs: 0, extents: [], bytesScanned: 0, bytesFromOrigin: 0 };

/** Runs the tasks that the leader sends it. It keeps nothing but caches between tasks. */
export class Leaf {
  readonly id = newNodeId('leaf');
  private readonly tasks = new Map<string, Accepted>();
  private readonly outcomes = new LRUCache<string, TaskOutcome>({
    maxSize: KEPT_EXTENTS,
    sizeCalculation: ({ extents, error }) => 1 + extents.length + Math.floor((error?.message.length ?? 0) / 100),
  });
  private readonly runner: TaskRunner;
  private readonly subscriptions: (() => void)[] = [];
  private readonly count: ReturnType<typeof measureLeaf>;
  private lease?: HeldLease;
  /** The latest that it has heard of. */
  private leader: { readonly id?: string; readonly epoch: number } = { epoch: 0 };
  private usedSlots = 0;
  private isDraining = false;

  constructor(
    private readonly context: ServiceContext,
    private readonly options: LeafOptions,
  ) {
    this.runner = new TaskRunner(context, options);
    this.count = measureLeaf(context.metrics, {
      slots: options.slots,
      mirror: this.runner.tables.mirror,
      usedSlots: () => this.usedSlots,
    });
  }

  get isReady(): boolean {
    return this.context.bus.isConnected && !this.isDraining;
  }

  start(): void {
    const { bus } = this.context;
    const { pool = 'default', slots, memoryBytes, mirrorBytes } = this.options;
    this.subscriptions.push(
      bus.subscribe(tasksFor(this.id), (order) => this.accept(order)),
      bus.subscribe(commandsFor(this.id), (command) => this.obey(command)),
      bus.subscribe(hintsFor(this.id), (hint) => this.expect(hint)),
      bus.subscribe(LEADER, ({ id, epoch }) => this.follow(epoch, id)),
      bus.subscribe(RUNS, (notice) => this.heed(notice)),
    );
    const fixed = { role: 'leaf', pool, slots, slotMemoryBytes: memoryBytes / slots, mirrorBytes } as const;
    this.lease = holdLease(
      bus,
      this.id,
      () => ({
        ...fixed,
        epoch: this.leader.epoch,
        usedSlots: Math.min(slots, this.usedSlots),
        tasks: [...this.tasks.keys()],
      }),
      () => this.isDraining,
    );
  }

  /** Takes no more tasks and lets its own finish, or hands them back once `signal` aborts. Then it gives its lease up. */
  async drain(signal: AbortSignal): Promise<void> {
    this.isDraining = true;
    this.runner.tables.ahead.end();
    this.lease?.renew();
    for (const task of this.tasks.values()) if (!task.done) this.abort(task, 'The leaf is draining');
    const ended = Promise.all([...this.tasks.values()].map(async ({ done }) => done));
    await abortable(ended, signal).catch(() => {
      for (const task of this.tasks.values()) this.abort(task, 'The leaf is stopping');
      return ended;
    });
    // Orders that were sent before the leader heard are handed back, which does not count against their tasks as a loss does.
    if (this.lease && this.context.bus.isConnected) await this.context.bus.flush();
    this.lease?.release();
    this.lease = undefined;
  }

  /** Gives its tasks back, for other leaves to run. */
  async stop(): Promise<void> {
    await this.drain(AbortSignal.abort());
    for (const unsubscribe of this.subscriptions.splice(0)) unsubscribe();
    this.runner.close();
  }

  /** Whether whoever has this epoch may be obeyed. A new leader begins every job again, so it has no use for older tasks. */
  private follow(epoch: number, id?: string): boolean {
    if (epoch < this.leader.epoch) return false;
    const isNew = epoch > this.leader.epoch;
    this.leader = { epoch, id: id ?? (isNew ? undefined : this.leader.id) };
    if (!isNew) return true;
    for (const task of this.tasks.values()) this.abort(task, 'Another coordinator has become the leader');
    this.runner.parts.end();
    return true;
  }

  private accept(order: TaskOrder): void {
    const isDeposed = !this.follow(order.epoch, order.coordinator);
    if (this.tasks.has(order.id) || this.outcomes.has(order.id)) return;
    const orphaned = setTimeout(() => this.abort(task, 'The coordinator has gone quiet'), RUN_LEASE_MS);
    const task: Accepted = { order, controller: new AbortController(), orphaned };
    // Each of the task's downloads listens, and Node takes more than ten listeners for a leak.
    setMaxListeners(0, task.controller.signal);
    this.tasks.set(order.id, task);
    if (isDeposed) this.abort(task, 'Another coordinator has become the leader');
    else if (this.isDraining) this.abort(task, 'The leaf is draining');
    else this.startWaiting();
  }

  private expect({ epoch, run, spec }: Hint): void {
    if (this.follow(epoch) && !this.isDraining && 'sql' in spec) this.runner.tables.fetchAhead(run, spec);
  }

  /** A command for a task that is not here means that a message was lost: its outcome, or else its order. */
  private obey({ kind, epoch, task: id }: Command): void {
    if (!this.follow(epoch)) return;
    const task = this.tasks.get(id);
    if (task && kind === 'stop') this.abort(task, 'The task was stopped');
    if (task || this.leader.id === undefined) return;
    const message = `The order for a task did not reach ${this.id}`;
    const fault = new TaskFault({ kind: kind === 'stop' ? 'handedBack' : 'leaf' }, { code: 'UNAVAILABLE', message });
    this.report(this.leader.id, this.outcomes.get(id) ?? { id, ...NOTHING_DONE, ...failureOf(fault) });
  }

  private heed(notice: RunNotice): void {
    if (notice.kind === 'ended') {
      this.runner.tables.ahead.end(notice.run);
      this.runner.parts.end(notice.run);
    }
    if (this.tasks.size === 0) return;
    const alive = new Set(notice.kind === 'alive' ? notice.runs : []);
    for (const task of this.tasks.values()) {
      const { run } = task.order.target;
      if (notice.kind === 'ended' && notice.run === run) this.abort(task, 'The query has ended');
      else if (alive.has(run)) task.orphaned.refresh();
    }
  }

  private abort(task: Accepted, why: string): void {
    task.controller.abort(handedBack(why));
    task.done ??= this.run(task, 0);
  }

  /** A task waits here only when the leader does not know of all that runs, as after a change of leader. */
  private startWaiting(): void {
    for (const task of this.tasks.values()) {
      if (task.done) continue;
      const slots = Math.min(task.order.slots, this.options.slots);
      if (this.usedSlots + slots > mostLoad(this.options.slots)) return;
      task.done = this.run(task, slots);
    }
  }

  private async run({ order, controller: { signal }, orphaned }: Accepted, slots: number): Promise<void> {
    const began = performance.now();
    this.usedSlots += slots;
    const tally = new TaskTally();
    const work = this.runner.run(order, slots, tally, signal).finally(() => {
      this.usedSlots -= slots;
      this.startWaiting();
    });
    const ending: Pick<TaskOutcome, 'extents' | 'error' | 'fault'> = await abortable(work, signal)
      // DuckDB heeds an interrupt between batches of rows, and one batch can take any time.
      .catch(() => abortable(work, AbortSignal.timeout(STOP_GRACE_MS)))
      .then(
        (extents) => ({ extents }),
        (error: unknown) => ({ extents: [], ...failureOf(signal.reason ?? error) }),
      );
    const outcome = { id: order.id, elapsedMs: performance.now() - began, ...tally.counts, ...ending };
    clearTimeout(orphaned);
    this.tasks.delete(order.id);
    this.report(order.coordinator, outcome);

    const { error, fault, elapsedMs } = outcome;
    const verdict = !error ? 'succeeded' : signal.aborted ? 'cancelled' : 'failed';
    this.count(outcome, verdict);
    this.context.log[error?.code === 'INTERNAL' ? 'error' : 'info'](
      { queryId: order.queryId, task: order.target.name, slots, elapsedMs: Math.round(elapsedMs), error, fault },
      `task ${verdict}`,
    );
  }

  private report(coordinator: string, outcome: TaskOutcome): void {
    this.outcomes.set(outcome.id, outcome);
    this.context.bus.publish(outcomesFor(coordinator), outcome);
  }
}
