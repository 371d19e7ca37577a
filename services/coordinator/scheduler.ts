import { NunatakError } from '../../lib/errors.js';
import type { Bus } from '../../lib/protocol/bus.js';
import { outcomesFor, type TaskOrder, type TaskOutcome, tasksFor } from '../../lib/protocol/messages.js';
import type { Nodes } from './nodes.js';
import { type Claim, nextGrant } from './placement.js';

export type Attempt = Pick<TaskOrder, 'queryId' | 'target' | 'spec'>;
export type Ending = TaskOutcome & { readonly slots: number };

interface Waiting {
  readonly attempt: Attempt;
  readonly onStart: () => void;
  readonly resolve: (ending: Ending) => void;
}

interface Running extends Waiting {
  readonly queue: TaskQueue;
  readonly leaf: string;
  readonly slots: number;
  /** How many of its leaf's leases in a row have not listed it. */
  unlisted: number;
}

/** A task or its outcome can be lost while NATS reconnects. The leaf's lease then shows that it has no such task. */
const UNLISTED_LEASES = 5;

/** One query's tasks. */
export class TaskQueue implements Claim {
  readonly waiting: Waiting[] = [];
  heldSlots = 0;
  isClosed = false;

  constructor(readonly isBatch: boolean) {}

  get waitingTasks(): number {
    return this.waiting.length;
  }
}

/** Publishes each task to a leaf when that leaf has a free slot. */
export class Scheduler {
  private readonly queues = new Set<TaskQueue>();
  private readonly running = new Map<string, Running>();
  private readonly freeSlots = new Map<string, number>();
  private readonly unsubscribe: () => void;
  private dispatched = 0;
  private isDispatchDue = false;

  constructor(
    private readonly id: string,
    private readonly bus: Bus,
    private readonly nodes: Nodes,
  ) {
    this.unsubscribe = bus.subscribe(outcomesFor(id), (outcome) => this.settle(outcome));
    nodes.on('renewed', (node) => this.renew(node)).on('lost', (node) => this.lose(node));
  }

  get load(): { queuedTasks: number; usedSlots: number } {
    const load = { queuedTasks: 0, usedSlots: 0 };
    for (const queue of this.queues) load.queuedTasks += queue.waitingTasks;
    for (const { slots } of this.running.values()) load.usedSlots += slots;
    return load;
  }

  open(isBatch: boolean): TaskQueue {
    const queue = new TaskQueue(isBatch);
    this.queues.add(queue);
    return queue;
  }

  /** Drops the tasks that wait. Those that run keep their slots until their leaves say that they have stopped. */
  close(queue: TaskQueue): void {
    this.queues.delete(queue);
    queue.isClosed = true;
    dropWaiting(queue, 'The query has ended');
  }

  /** Drops the waiting tasks whose objects' names begin with `prefix`. */
  drop(queue: TaskQueue, prefix: string): void {
    dropWaiting(queue, 'The stage has enough rows', prefix);
  }

  /** Resolves when the attempt ends, well or not. It ends with `UNAVAILABLE` when its leaf is lost, or the last of all. */
  run(queue: TaskQueue, attempt: Attempt, onStart: () => void): Promise<Ending> {
    if (queue.isClosed) return Promise.reject(new NunatakError('CONFLICT', 'The query has ended'));
    return new Promise((resolve) => {
      queue.waiting.push({ attempt, onStart, resolve });
      this.dispatchSoon();
    });
  }

  stop(): void {
    this.unsubscribe();
  }

  /** Waits for the rest of the stage's tasks, and for the stages that this outcome lets start, so that they share the slots. */
  private dispatchSoon(): void {
    if (this.isDispatchDue) return;
    this.isDispatchDue = true;
    setImmediate(() => {
      this.isDispatchDue = false;
      for (let grant; (grant = nextGrant(this.queues, this.freeSlots));) {
        const { query: queue, leaf, slots } = grant;
        const task = queue.waiting.shift() as Waiting;
        const id = `${this.id}-${this.dispatched++}`;
        this.running.set(id, { ...task, queue, leaf, slots, unlisted: 0 });
        this.hold(queue, leaf, slots);
        this.bus.publish(tasksFor(leaf), { ...task.attempt, id, coordinator: this.id, slots });
        task.onStart();
      }
    });
  }

  private settle(outcome: TaskOutcome): void {
    const task = this.running.get(outcome.id);
    if (!task) return;
    this.running.delete(outcome.id);
    this.hold(task.queue, task.leaf, -task.slots);
    task.resolve({ ...outcome, slots: task.slots });
    this.dispatchSoon();
  }

  private hold(queue: TaskQueue, leaf: string, slots: number): void {
    queue.heldSlots += slots;
    const free = this.freeSlots.get(leaf);
    if (free !== undefined) this.freeSlots.set(leaf, free - slots);
  }

  private renew(node: string): void {
    const lease = this.nodes.leaves.get(node);
    if (!lease) return;
    if (!this.freeSlots.has(node)) {
      this.freeSlots.set(node, lease.slots);
      this.dispatchSoon();
    }
    for (const [id, task] of this.running) {
      if (task.leaf !== node) continue;
      task.unlisted = lease.tasks.includes(id) ? 0 : task.unlisted + 1;
      if (task.unlisted >= UNLISTED_LEASES) this.settle(failure(id, `A message to or from ${node} was lost`));
    }
  }

  private lose(node: string): void {
    this.freeSlots.delete(node);
    for (const [id, task] of this.running)
      if (task.leaf === node) this.settle(failure(id, `The leaf ${node} was lost`));
    // Their queries then wait for a leaf, which has a deadline, rather than for a slot, which has none.
    if (this.freeSlots.size === 0) for (const queue of this.queues) dropWaiting(queue, 'No leaf node is running');
  }
}

function dropWaiting(queue: TaskQueue, why: string, prefix = ''): void {
  for (const task of queue.waiting.splice(0)) {
    if (task.attempt.target.name.startsWith(prefix)) task.resolve(failure('', why));
    else queue.waiting.push(task);
  }
}

function failure(id: string, message: string): Ending {
  return {
    id,
    elapsedMs: 0,
    slots: 0,
    extents: [],
    bytesScanned: 0,
    bytesFromOrigin: 0,
    error: { code: 'UNAVAILABLE', message },
  };
}
