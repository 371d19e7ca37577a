/** What is kept of a statement that runs again and again, and the rules that need no store. */
import { z } from 'zod';
import { principalSchema } from '../../../lib/access/principal.js';
import { digestOfJson } from '../../../lib/basics/digest.js';
import { errorSchema, jobStateSchema, type QueryRequest, queryRequestSchema } from '../../../lib/protocol/job.js';
import { tokenize } from '../../../lib/sql/parsing/tokens.js';

/** The kind of those that refresh materialized views. */
export const REFRESH = 'refresh';

export const scheduleSchema = z.object({
  id: z.string(),
  /** What it is for. Each kind has its own statements and its own table in `system`. */
  kind: z.string(),
  /** Rights are not kept, since each run has those of its own time. */
  owner: principalSchema.pick({ user: true, tokenId: true }),
  request: queryRequestSchema,
  everyMs: z.number().positive(),
  /** When the run that made it had succeeded. Later ones are due at whole intervals from then. */
  createdAt: z.number(),
  firstJobId: z.string(),
  /** How the coordinator that made it is configured. */
  tables: z.record(z.string(), z.string()),
});

export const scheduledRunSchema = z.object({
  /** None when it was refused before it became a job. */
  jobId: z.string().nullable(),
  startedAt: z.number(),
  /** Copied from the job, whose own record does not last. */
  end: z.object({ state: jobStateSchema, error: errorSchema.nullable() }).nullable(),
});

export type Schedule = z.infer<typeof scheduleSchema>;
export type Owner = Schedule['owner'];
export type ScheduledRun = z.infer<typeof scheduledRunSchema>;

/** The same for one user's statement in one session, however it is spaced or capitalised, and whatever its interval. */
export function scheduleIdOf(kind: string, user: string, { sql, params, settings }: QueryRequest): string {
  const words = [...tokenize(sql)].map(({ text, word }) => (/['$]/.test(text) ? text : word));
  const values = Object.entries(params ?? {}).sort(([one], [other]) => (one < other ? -1 : 1));
  const identity = [kind, user, words, values, settings?.catalog, settings?.schema, settings?.time_zone];
  return digestOfJson(identity).slice(0, 16);
}

/** The first whole interval after the last run began. So however many runs were missed, one is due. */
export function nextRunAt({ createdAt, everyMs }: Schedule, last: ScheduledRun | undefined): number {
  const elapsed = Math.max(0, (last?.startedAt ?? createdAt) - createdAt);
  return createdAt + (Math.floor(elapsed / everyMs) + 1) * everyMs;
}
