/** What is kept of a job, and the rules that need no store. */
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { ErrorBody } from '../../../lib/errors.js';
import { type JobState, type JobStats, jobSummarySchema } from '../../../lib/protocol/job.js';
import { tableUsageSchema } from '../../../lib/protocol/usage.js';
import { storedResultSchema } from '../results/result-reader.js';
import type { Submission } from './submissions.js';

export const jobRecordSchema = z.object({
  job: jobSummarySchema,
  priority: z.string(),
  usage: z.array(tableUsageSchema).readonly(),
  result: storedResultSchema.optional(),
  /** The run in the shuffle service that holds the files which it loads. */
  upload: z.string().optional(),
  /** The leader that has taken the job on. */
  owner: z.object({ leader: z.string(), epoch: z.number() }).optional(),
  /** Its owner keeps moving this on while the job runs. */
  savedAt: z.number(),
  /** How often it has been begun again after its leader was lost, and not merely stopped. */
  crashes: z.number(),
  /** Its statement may be taking effect, or may have. Only the leader that finds out can end it. */
  isCommitting: z.boolean().optional(),
  /** It failed for no fault of its own, before it began, so its idempotency key may be used again. */
  wasRefused: z.boolean().optional(),
});

export type JobRecord = z.infer<typeof jobRecordSchema>;

export const COORDINATOR_STOPPED = 'The coordinator stopped while the query ran. Run it again.';
export const HEARTBEAT_MS = 10_000;
/** An embedded process that has not saved its job for this long is taken to be gone. */
export const ALIVE_MS = 4 * HEARTBEAT_MS;

/** A record has to fit in one NATS message. */
const RECORDED_SQL_CHARACTERS = 64 * 1024;

/** Ids sort by the time at which they were made. */
export function newJobId(now: number): string {
  return `${now.toString(36).padStart(9, '0')}-${randomBytes(6).toString('hex')}`;
}

export function isJobId(text: string): boolean {
  return /^[0-9a-z]{9}-[0-9a-f]{12}$/.test(text);
}

export function timeOfJob(id: string): number {
  return parseInt(id.slice(0, 9), 36);
}

/** A mere slice would keep the whole text in memory. */
export function shortened(text: string, characters: number): string {
  return text.length > characters ? structuredClone(text.slice(0, characters)) : text;
}

export function firstRecord({ id, request, principal, reservation, load }: Submission): JobRecord {
  const job = {
    id,
    state: 'queued' as const,
    sql: shortened(request.sql, RECORDED_SQL_CHARACTERS),
    user: principal.user,
    createdAt: new Date(timeOfJob(id)).toISOString(),
    startedAt: null,
    endedAt: null,
    resultExpiresAt: null,
    rowsAffected: null,
    settingsChanged: null,
    error: null,
    stats: { ...emptyStats(), reservation },
  };
  const priority = `${request.settings?.priority ?? 'interactive'}`;
  return { job, priority, usage: [], savedAt: timeOfJob(id), crashes: 0, ...(load && { upload: load.upload.run }) };
}

export function ended(record: JobRecord, now: number, state: JobState, error: ErrorBody | null = null): JobRecord {
  const { job } = record;
  const endedAt = new Date(now).toISOString();
  // Tasks that are being stopped still report, and a job that has ended must stay equal to its record.
  const stats = structuredClone(job.stats);
  return {
    ...record,
    savedAt: now,
    job: { ...job, state, error, stats, startedAt: job.startedAt ?? endedAt, endedAt },
  };
}

/** The error of a job that was committing when its coordinator was lost, which must not simply be run again. */
export function inDoubt({ code, message }: ErrorBody, id: string): ErrorBody {
  const doubt = 'The statement was being committed when its coordinator was lost, and may have taken effect.';
  const advice = `Look for ${id} in the summaries of the table's snapshots before you repeat it.`;
  return {
    code,
    message: `${doubt} ${advice} ${message.replace(/ (Run it|If a change is being rolled out, try) again\.$/, '')}`,
  };
}

/** How much longer the result can be read. */
export function resultMsLeft({ job }: JobRecord, now: number): number {
  return job.resultExpiresAt ? Math.max(0, Date.parse(job.resultExpiresAt) - now) : 0;
}

/** For a job that drops what it has done, and begins again. */
export function resetStats(stats: JobStats): void {
  Object.assign(stats, emptyStats(), { reservation: stats.reservation, failovers: stats.failovers });
}

export function emptyStats(): JobStats {
  return {
    fallback: null,
    filesTotal: 0,
    filesScanned: 0,
    manifestsTotal: 0,
    manifestsOpened: 0,
    manifestsParsed: 0,
    manifestsParsedOnLeaves: 0,
    bytesScanned: 0,
    bytesFromOrigin: 0,
    bytesShuffled: 0,
    pool: 'default',
    reservation: 'default',
    failovers: 0,
    materializedViews: [],
    resultCacheHit: false,
    dictionaries: [],
    dictionaryRetries: 0,
    planningMs: 0,
    stages: [],
    scans: [],
  };
}
