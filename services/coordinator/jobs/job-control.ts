import type { Principal } from '../../../lib/access/principal.js';
import type { JobSummary } from '../../../lib/protocol/job.js';
import type { TableUsage } from '../../../lib/protocol/usage.js';

export interface HistoryEntry {
  readonly job: JobSummary;
  readonly priority: string;
  readonly resultRows: number | null;
  readonly usage: readonly TableUsage[];
}

/** What a statement can do with other jobs. A principal who is no admin has only their own. */
export interface JobControl {
  /** Newest first, with the present state of those that run. Long SQL is cut. Entries must not be changed. */
  history(principal: Principal, signal: AbortSignal): Promise<HistoryEntry[]>;
  /** Of every user's jobs that this leader runs. They are not for users to see. */
  runningIds(): string[];
  /** Returns the job once it has ended, or as it is after a few seconds. Fails with `NOT_FOUND`. */
  cancel(principal: Principal, id: string): Promise<JobSummary>;
}
