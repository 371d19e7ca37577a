import { LRUCache } from 'lru-cache';

/** The distinct counts that a plan was made from. */
type Counts = readonly (number | undefined)[];

/** What a plan has cost. */
export interface Account {
  readonly planningMs: number;
  runningMs: number;
}

/** Statements that never come again would otherwise keep the heap growing for hours. */
export const CACHED_STATEMENTS = 4000;
const CACHED_BYTES = 64 * 1024 * 1024;
/** A count that has changed by less than this factor would hardly give another plan. */
const LARGE_CHANGE = 1.5;
/** How many times as long as its making a plan runs, before newer statistics are worth making it again. */
const PATIENCE = 5;

/** Plans, by all that their rows depend on. Statistics are not among that: with better ones, a plan is only outdated. */
export class PlanCache<Plan extends { readonly account: Account }> {
  private readonly entries = new LRUCache<string, { plan: Plan; counts: Counts }>({
    max: CACHED_STATEMENTS,
    maxSize: CACHED_BYTES,
  });

  get(key: string, counts: Counts): Plan | undefined {
    const entry = this.entries.get(key);
    if (!entry) return undefined;
    const { planningMs, runningMs } = entry.plan.account;
    const differs = (now = 0, at: number): boolean => {
      const then = entry.counts[at] ?? 0;
      return Math.max(now, then) > LARGE_CHANGE * Math.min(now, then);
    };
    return runningMs > PATIENCE * planningMs && counts.some(differs) ? undefined : entry.plan;
  }

  set(key: string, counts: Counts, plan: Plan, size: number): void {
    this.entries.set(key, { plan, counts }, { size });
  }

  clear(): void {
    this.entries.clear();
  }
}
