import { present, sum } from '../../../lib/basics/collections.js';
import type { ErrorBody } from '../../../lib/errors.js';
import type { Bus } from '../../../lib/protocol/bus.js';
import { shortErrorBody } from '../../../lib/protocol/job.js';
import { LEASE_RENEWAL_MS } from '../../../lib/protocol/leases.js';
import {
  type Command,
  commandsFor,
  type Fault,
  hintsFor,
  outcomesFor,
  tasksFor,
} from '../../../lib/protocol/messages.js';
import { Admission } from './admission.js';
import type { Leaf, Task, Usage } from './ledger.js';
import type { Nodes } from './nodes.js';
import { Pool } from './pool.js';
import { DEFAULT_SHARING, type SharingConfig } from './sharing-config.js';
import type { Authority, Claimant, Ending, TaskQueue } from './task-queue.js';

/** While tasks wait, how often lent slots are looked for, and how often tasks to stop or to give up. */
const TICK_MS = 20;
const REVIEW_MS = 250;
/** A leaf that neither lists a task nor says how it ended, in this many leases and as many seconds, has lost it. */
const UNLISTED_LEASES = 5;

export interface PoolLoad {
  readonly pool: string;
  readonly usage: readonly Readonly<Usage>[];
  readonly startedTasks: number;
  readonly takeBacks: Readonly<Pool['takeBacks']>;
  readonly hints: Readonly<Pool['hints']['counts']>;
}

/** Carries out its pools' decisions over the bus, for one term of leadership. */
export class Scheduler {
  readonly admission: Admission;
  private readonly pools = new Map<string, Pool>();
  private readonly poolsOfLeaves = new Map<string, Pool>();
  private readonly running = new Map<string, Task>();
  /** Since when each pool has had nowhere to run. */
  private readonly barren = new Map<Pool, number>();
  private readonly detach: () => void;
  private submitted = 0;
  private reviewedAt = -Infinity;
  private tick?: NodeJS.Timeout;
  private isDispatchDue = false;
  /** The search for lent slots costs more than a dispatch, so it waits for a tick, a query with none, or a loan's end. */
  private isSearchDue = false;
  private isStopped = false;

  constructor(
    private readonly id: string,
    private readonly bus: Bus,
    private readonly nodes: Nodes,
    private readonly authority: Authority,
    readonly sharing: SharingConfig = DEFAULT_SHARING,
  ) {
    this.admission = new Admission(sharing, () => nodes.slots);
    const unsubscribe = bus.subscribe(outcomesFor(id), (outcome) => this.settle(outcome.id, outcome));
    const renewed = (node: string): void => this.compareTasks(this.track(node));
    const late = (node: string): void => void this.track(node);
    const lost = (node: string): void => this.lose(node);
    nodes.on('renewed', renewed).on('late', late).on('lost', lost);
    this.detach = () => {
      unsubscribe();
      nodes.off('renewed', renewed).off('late', late).off('lost', lost);
    };
    for (const leaf of nodes.leaves.keys()) this.track(leaf);
  }

  get load(): { queuedTasks: number; usedSlots: number } {
    const usage = this.poolLoads.flatMap((pool) => pool.usage);
    return { queuedTasks: sum(usage, (each) => each.queuedTasks), usedSlots: sum(usage, (each) => each.usedSlots) };
  }

  get poolLoads(): PoolLoad[] {
    return [...this.pools].map(([pool, { claims, startedTasks, takeBacks, hints }]) => ({
      pool,
      usage: claims.usage,
      startedTasks,
      takeBacks,
      hints: hints.counts,
    }));
  }

  open(claimant: Claimant): TaskQueue {
    const pool = this.poolNamed(claimant.pool);
    const query = pool.claims.open(claimant);
    const wanted = new Set<Task>();
    let isClosed = false;
    return {
      submit: (attempt) => {
        if (isClosed) return () => undefined;
        const id = `${this.id}-${this.authority.epoch}-${this.submitted++}`;
        const task = pool.submit(id, query, attempt, performance.now());
        task.wanted = wanted.add(task);
        this.isSearchDue ||= task.claim.heldSlots === 0;
        this.dispatchSoon();
        return () => this.withdraw(pool, task);
      },
      close: () => {
        if (isClosed) return;
        isClosed = true;
        for (const task of wanted) this.withdraw(pool, task);
        pool.claims.close(query);
      },
    };
  }

  /** Tasks that still run are left to the next leader, which stops what it does not know. */
  stop(): void {
    this.isStopped = true;
    clearTimeout(this.tick);
    this.detach();
  }

  private poolNamed(name: string): Pool {
    const pool = this.pools.get(name) ?? new Pool(this.sharing.reservations);
    this.pools.set(name, pool);
    return pool;
  }

  private withdraw(pool: Pool, task: Task): void {
    if (!task.wanted?.delete(task)) return;
    pool.withdraw(task);
    if (task.state === 'stopping') this.command('stop', task.leaf, task.id);
    this.dispatchSoon();
  }

  private command(kind: Command['kind'], leaf: Leaf | undefined, task: string): void {
    if (leaf) this.bus.publish(commandsFor(leaf.id), { kind, epoch: this.authority.epoch, task });
  }

  /** Waits for the rest of the stage's tasks, and for the stages that an outcome lets start, so that they share the slots. */
  private dispatchSoon(): void {
    if (this.isDispatchDue) return;
    this.isDispatchDue = true;
    setImmediate(() => {
      this.isDispatchDue = false;
      this.dispatch();
    });
  }

  private dispatch(): void {
    if (this.isStopped) return;
    const [now, mayBorrow] = [performance.now(), this.isSearchDue];
    this.isSearchDue = false;
    for (const pool of this.pools.values()) {
      while (this.nodes.canStoreOutputs && this.mayDispatch()) {
        const task = pool.startInFreeSlots(now) ?? (mayBorrow ? pool.startInLentSlots(now) : undefined);
        if (!task) break;
        this.send(task);
      }
      if (this.mayDispatch()) for (const task of pool.hints.next()) this.hint(task);
    }
    if (now - this.reviewedAt >= REVIEW_MS) this.review(now);
    if (this.tick || ![...this.pools.values()].some(({ isUnsettled }) => isUnsettled)) return;
    this.tick = setTimeout(() => {
      this.tick = undefined;
      this.isSearchDue = true;
      this.dispatch();
    }, TICK_MS).unref();
  }

  private mayDispatch(): boolean {
    return !this.isStopped && this.bus.isConnected && this.authority.holds();
  }

  private send(task: Task): void {
    const { id, slots } = task;
    const leaf = present(task.leaf, 'the leaf of a running task').id;
    this.running.set(id, task);
    try {
      const order = { id, coordinator: this.id, epoch: this.authority.epoch, slots };
      this.bus.publish(tasksFor(leaf), Object.assign(order, task.attempt.start(leaf)));
    } catch (error) {
      this.settle(id, failure(shortErrorBody(error)));
    }
  }

  private hint({ home, attempt: { hint } }: Task): void {
    if (home && hint) this.bus.publish(hintsFor(home.id), { epoch: this.authority.epoch, ...hint });
  }

  private review(now: number): void {
    this.reviewedAt = now;
    for (const [name, pool] of this.pools) {
      if (this.mayDispatch()) for (const task of pool.evict(now)) this.command('stop', task.leaf, task.id);
      const isBarren = this.nodes.shuffles.size === 0 || !this.nodes.capacityNow(name);
      if (isBarren) pool.cancelBookings();
      if (!isBarren || !pool.claims.hasWaitingTasks) this.barren.delete(pool);
      else if (!this.barren.has(pool)) this.barren.set(pool, now);
      if (now - (this.barren.get(pool) ?? now) < this.nodes.waitMs) continue;
      const ending = { ...failure(shortErrorBody(this.nodes.missingNodes(name)), { kind: 'noNodes' }), slots: 0 };
      for (const task of pool.waitingSince(now - this.nodes.waitMs)) {
        if (task.state !== 'waiting') continue;
        this.withdraw(pool, task);
        task.attempt.end(ending);
      }
    }
  }

  private settle(id: string, outcome: Omit<Ending, 'slots'>): void {
    const task = this.running.get(id);
    if (!task?.leaf) return;
    this.running.delete(id);
    this.isSearchDue ||= task.leaf.isCrowded;
    this.poolsOfLeaves.get(task.leaf.id)?.end(task, performance.now());
    this.dispatchSoon();
    if (task.wanted?.delete(task)) task.attempt.end({ slots: task.slots, ...outcome });
  }

  /** Brings a leaf's state up to date. */
  private track(id: string): Leaf | undefined {
    const lease = this.nodes.leaves.get(id);
    if (!lease) return undefined;
    const pool = this.poolsOfLeaves.get(id) ?? this.poolNamed(lease.pool);
    this.poolsOfLeaves.set(id, pool);
    const state = this.nodes.isDraining(id) ? 'draining' : this.nodes.isLate(id) ? 'late' : 'ready';
    if (pool.setLeaf(id, lease.slots, state)) this.dispatchSoon();
    return pool.leaves.byId.get(id);
  }

  /** Any message can be lost while NATS reconnects. A leaf's lease shows which: an order, an outcome or a stop. */
  private compareTasks(leaf: Leaf | undefined): void {
    if (!leaf || !this.mayDispatch()) return;
    const listed = new Set(this.nodes.leaves.get(leaf.id)?.tasks);
    const now = performance.now();
    for (const task of leaf.tasks) {
      const leases = Math.floor((now - task.startedAt) / LEASE_RENEWAL_MS);
      const isListed = task.state === 'running' ? listed.delete(task.id) : listed.has(task.id);
      task.unlisted = isListed ? 0 : Math.min(task.unlisted + 1, leases);
      if (task.unlisted >= UNLISTED_LEASES)
        this.settle(task.id, leafFailure(`A message to or from ${leaf.id} was lost`));
      else if (task.unlisted > 0) this.command('report', leaf, task.id);
    }
    for (const unwanted of listed) this.command('stop', leaf, unwanted);
  }

  private lose(id: string): void {
    const pool = this.poolsOfLeaves.get(id);
    const leaf = pool?.leaves.byId.get(id);
    if (!pool || !leaf) return;
    for (const task of leaf.tasks) this.settle(task.id, leafFailure(`The leaf ${id} was lost`));
    pool.removeLeaf(leaf);
    this.poolsOfLeaves.delete(id);
    this.dispatchSoon();
  }
}

function leafFailure(message: string): Omit<Ending, 'slots'> {
  return failure({ code: 'UNAVAILABLE', message }, { kind: 'leaf' });
}

function failure(error: ErrorBody, fault?: Fault): Omit<Ending, 'slots'> {
  return { elapsedMs: 0, extents: [], bytesScanned: 0, bytesFromOrigin: 0, error, fault };
}
