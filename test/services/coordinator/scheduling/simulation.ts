import { expect } from 'vitest';
import { sum } from '../../../../lib/basics/collections.js';
import { affinityKey } from '../../../../services/coordinator/running/affinity-key.js';
import type { Query } from '../../../../services/coordinator/scheduling/claims.js';
import type { Task } from '../../../../services/coordinator/scheduling/ledger.js';
import { Pool } from '../../../../services/coordinator/scheduling/pool.js';
import type { Attempt } from '../../../../services/coordinator/scheduling/task-queue.js';

export type Hints = Omit<Attempt, 'start' | 'end'>;

export interface Plan {
  /** How long each task of each stage takes, in whatever slots it gets. */
  readonly stages: readonly (readonly number[])[];
  readonly job?: string;
  readonly reservation?: string;
  readonly isBatch?: boolean;
  readonly hints?: Hints;
  /** The affinity key of each task of a stage. */
  readonly keys?: readonly number[];
}

export interface Job {
  readonly plan: Plan;
  readonly query: Query;
  readonly beganAt: number;
  readonly starts: { at: number; leaf: string; slots: number }[];
  /** The leaf on which each task last started, by its number in its stage. */
  readonly leaves: string[];
  readonly onEnd?: () => void;
  stage: number;
  unfinished: number;
  stops: number;
  slotMs: number;
  elapsedMs?: number;
}

export const STEP_MS = 10;

/** A pool on a simulated clock. Its tasks take a fixed time, and one that is stopped is submitted again, as recovery does. */
export class Simulation {
  readonly pool: Pool;
  readonly tasks = new Map<Task, { job: Job; ms: number; number: number }>();
  readonly hinted: { task: Task; leaf: string }[] = [];
  now = 0;
  private made = 0;

  constructor(leaves: readonly number[], weights: Record<string, number> = {}) {
    this.pool = new Pool(Object.entries(weights).map(([name, weight]) => ({ name, weight })));
    leaves.forEach((slots, index) => this.pool.setLeaf(`leaf-${index}`, slots, 'ready'));
  }

  get running(): Task[] {
    return [...this.pool.leaves.byId.values()].flatMap(({ tasks }) => [...tasks]);
  }

  add(plan: Plan, onEnd?: () => void): Job {
    const { job = `job-${this.made++}`, reservation = 'default', isBatch = false } = plan;
    const query = this.pool.claims.open({ job, reservation, isBatch });
    const counts = { stage: -1, unfinished: 0, stops: 0, slotMs: 0 };
    const added = { plan, query, onEnd, beganAt: this.now, starts: [], leaves: [], ...counts };
    this.nextStage(added);
    return added;
  }

  /** A client that sends the same query again as soon as the last one ends. */
  repeat(plan: Plan, jobs: Job[] = []): Job[] {
    jobs.push(this.add(plan, () => this.repeat(plan, jobs)));
    return jobs;
  }

  cancel(job: Job): void {
    for (const [task, work] of this.tasks) {
      if (work.job !== job) continue;
      this.pool.withdraw(task);
      if (task.state === 'stopping') this.pool.end(task, this.now);
      this.tasks.delete(task);
    }
    job.elapsedMs = this.now - job.beganAt;
  }

  lose(id: string): void {
    const leaf = this.pool.leaves.byId.get(id);
    for (const task of leaf?.tasks ?? []) this.end(task, { isRetry: true });
    if (leaf) this.pool.removeLeaf(leaf);
  }

  pass(ms: number, afterStep?: () => void): void {
    for (const until = this.now + ms; this.now < until; this.now += STEP_MS) {
      for (const task of this.running) if (this.now - task.startedAt >= this.tasks.get(task)!.ms) this.end(task);
      for (const task of this.pool.evict(this.now)) {
        this.tasks.get(task)!.job.stops++;
        this.end(task, { handedBack: (task.attempt.handedBack ?? 0) + 1 });
      }
      for (let task; (task = this.pool.startInFreeSlots(this.now) ?? this.pool.startInLentSlots(this.now));) {
        const { job, number } = this.tasks.get(task)!;
        job.starts.push({ at: this.now, leaf: task.leaf!.id, slots: task.slots });
        job.leaves[number] = task.leaf!.id;
      }
      for (const task of this.pool.hints.next()) this.hinted.push({ task, leaf: task.home!.id });
      for (const task of this.running) this.tasks.get(task)!.job.slotMs += task.slots * STEP_MS;
      afterStep?.();
    }
  }

  /** Sums the tasks afresh, and compares that with what the pool has counted along the way. */
  checkBooks(): void {
    const faults: string[] = [];
    const { running, pool } = this;
    const leaves = [...pool.leaves.byId.values()];
    for (const { id, tasks, slots, load } of leaves) {
      if (sum(tasks, (task) => task.slots) !== load || load > 2 * slots + 1) faults.push(`load of ${id}`);
      if (sum(tasks, (task) => task.chargedSlots) !== Math.min(load, slots)) faults.push(`charges on ${id}`);
    }
    const open = leaves.filter(({ state, booking }) => state === 'ready' && !booking);
    if (sum(open, (leaf) => leaf.freeSlots) !== pool.leaves.freeSlots) faults.push('free slots');
    const { usage } = pool.claims;
    if (sum(usage, (each) => each.usedSlots) !== sum(running, (task) => task.chargedSlots)) faults.push('used slots');
    if (sum(usage, (each) => each.runningTasks) !== running.length) faults.push('running tasks');
    if (sum(usage, (each) => each.queuedTasks) !== this.tasks.size - running.length) faults.push('queued tasks');
    const hinted = leaves.flatMap((leaf) => leaf.hinted);
    if (hinted.some(({ state }) => state !== 'waiting')) faults.push('hints of tasks that do not wait');
    if (leaves.some((leaf) => leaf.hinted.length > 2 * leaf.slots + 1)) faults.push('too many hints');
    const claims = new Set([...this.tasks.keys()].map(({ claim }) => claim));
    if (sum(claims, (claim) => claim.hintedTasks) !== hinted.length) faults.push('hinted tasks');
    const inLine = [...claims].flatMap(({ waiting }) => [...waiting]);
    const waiting = [...this.tasks.keys()].filter(({ state }) => state === 'waiting');
    if (inLine.length !== waiting.length || inLine.some(({ state }) => state !== 'waiting')) faults.push('lines');
    if (faults.length > 0) expect(faults).toEqual([]);
  }

  private submit(job: Job, ms: number, number: number, hints?: Hints): void {
    const task = this.pool.submit(`task-${this.made++}`, job.query, { ...hints } as Attempt, this.now);
    this.tasks.set(task, { job, ms, number });
  }

  private end(task: Task, again?: Hints): void {
    const { job, ms, number } = this.tasks.get(task)!;
    this.tasks.delete(task);
    this.pool.end(task, this.now);
    if (again) this.submit(job, ms, number, { ...task.attempt, ...again });
    else if (--job.unfinished === 0) this.nextStage(job);
  }

  private nextStage(job: Job): void {
    const stage = job.plan.stages[++job.stage];
    job.unfinished = stage?.length ?? 0;
    const { hints, keys } = job.plan;
    const identity = {};
    const affinityOf = (key?: number) => (key === undefined ? undefined : { key, stage: identity });
    if (stage)
      return stage.forEach((ms, at) => this.submit(job, ms, at, { ...hints, affinity: affinityOf(keys?.[at]) }));
    job.elapsedMs = this.now - job.beganAt;
    this.pool.claims.close(job.query);
    job.onEnd?.();
  }
}

/** For tasks that read remote files. */
export const REMOTE: Hints = {
  hint: {
    run: 'run',
    spec: { sql: '', inputs: [], timeZone: 'UTC', access: { directories: [], files: [] }, output: 'part' },
  },
};

/** Those of tasks that read one file each. */
export const keysOf = (table: string, count: number): number[] =>
  Array.from({ length: count }, (_, file) => {
    const slices = [{ location: `s3://lake/${table}/${file}.parquet`, firstRow: 0, rows: 1000 }];
    return affinityKey({ spec: REMOTE.hint!.spec, slices })!;
  });

export const times = (count: number, ms: number): number[] => Array<number>(count).fill(ms);
