import { clamp } from '../../../lib/basics/collections.js';
import type { PoolStatus } from '../../../lib/protocol/cluster-status.js';
import type { Pool } from './pools.js';

type Load = Pick<PoolStatus, 'runningTasks' | 'queuedTasks' | 'startedTasks'>;

/** Sizes one pool for the most slots that it has needed within its quiet period. Times are milliseconds on any one clock. */
export class Autoscaler {
  /** Each is later and smaller than the one before. */
  private needs: { readonly slots: number; readonly at: number }[] = [];
  private last: Load | undefined;

  /** An operator that has just started does not know why the pool has `leaves`, so it keeps them for a quiet period. */
  constructor(pool: Pool, leaves: number, now: number) {
    this.need(leaves > pool.leastLeaves ? leaves * pool.slotsPerLeaf : 0, now);
  }

  /** Without a load, because no leader answered, the pool stays as it is. */
  observe(load: Load | undefined, now: number): void {
    const { last } = this;
    this.last = load ?? last;
    if (!load) return this.need(this.needs[0]?.slots ?? 0, now);
    const tasksOf = (it?: Load): number => (it ? it.runningTasks + it.queuedTasks : 0);
    const isInUse = tasksOf(load) > 0 || load.startedTasks !== (last ?? load).startedTasks;
    // Tasks that only one look saw would have ended before a new leaf had started.
    this.need(Math.max(Math.min(tasksOf(load), tasksOf(last)), Number(isInUse)), now);
  }

  leaves(pool: Pool, now: number): number {
    const newest = this.needs.at(-1);
    this.needs = this.needs.filter((need) => need === newest || now - need.at < pool.quietMs);
    return clamp(Math.ceil((this.needs[0]?.slots ?? 0) / pool.slotsPerLeaf), pool.leastLeaves, pool.mostLeaves);
  }

  private need(slots: number, at: number): void {
    this.needs = [...this.needs.filter((need) => need.slots > slots), { slots, at }];
  }
}
