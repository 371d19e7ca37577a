import { ANONYMOUS } from '../../../lib/access/principal.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import type { Habits } from '../../../lib/tables/zorder/advice.js';
import type { HistoryEntry, JobControl } from '../jobs/job-control.js';

export interface TableHabits {
  readonly name: TableName;
  readonly habits: Habits;
}

const RECENT_MS = 7 * 24 * 3600_000;
/** Of each table, so that a busy one follows a change of habits sooner. */
const RECENT_QUERIES = 1000;

/** A table has one order for all its users, so everyone's jobs count. Only counts of them may be shown. */
export function everyJob(jobs: JobControl, signal: AbortSignal): Promise<HistoryEntry[]> {
  return jobs.history(ANONYMOUS, signal);
}

export function keyOfTable({ catalog, schema, name }: TableName): string {
  return JSON.stringify([catalog, schema, name]);
}

/** By `keyOfTable`. `history` is newest first. */
export function habitsOf(history: readonly HistoryEntry[], now: number): Map<string, TableHabits> {
  const tables = new Map<string, TableHabits & { habits: (readonly string[])[] }>();
  for (const { job, usage } of history) {
    const createdAt = Date.parse(job.createdAt);
    if (job.state !== 'succeeded' || now - createdAt > RECENT_MS) continue;
    for (const { catalog, schema, table, filtered, skipping = filtered } of usage) {
      const name = { catalog, schema, name: table };
      const own = tables.get(keyOfTable(name)) ?? { name, habits: [] };
      if (own.habits.length < RECENT_QUERIES) own.habits.push(skipping);
      tables.set(keyOfTable(name), own);
    }
  }
  return tables;
}
