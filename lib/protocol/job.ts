/** The HTTP API's requests and replies. */
import { z } from 'zod';
import { bytesBySourceSchema } from '../cache/blocks.js';
import { ERROR_CODES, type ErrorBody, errorBody } from '../errors.js';
import { LIMITS } from '../limits.js';

const scalar = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const parameter = z.union([scalar, z.array(scalar)]);

export const parametersSchema = z.union(
  [z.array(parameter).max(LIMITS.parameters), z.record(z.string(), parameter)],
  'expected a list or an object of strings, numbers, booleans, nulls and lists of those',
);

export const queryRequestSchema = z.strictObject({
  sql: z.string(),
  params: parametersSchema.nullish(),
  settings: z.record(z.string(), scalar).nullish(),
});

export const errorSchema = z.object({ code: z.enum(ERROR_CODES), message: z.string() });

/** An error may quote a value of any size, and has to fit in a message and in a record. */
const LONGEST_ERROR = 8192;

export function shortErrorBody(error: unknown): ErrorBody {
  const { code, message } = errorBody(error);
  return { code, message: message.slice(0, LONGEST_ERROR) };
}

export const jobStateSchema = z.enum(['queued', 'running', 'succeeded', 'failed', 'cancelled']);

export const RETRY_CAUSES = ['leafLost', 'dataLost', 'unreachable', 'handedBack', 'straggler', 'outOfMemory'] as const;
export type RetryCause = (typeof RETRY_CAUSES)[number];

const stageStatsSchema = z.object({
  id: z.number(),
  /** The stages whose rows, samples or runtime filters it uses. Ids repeat in a job of several queries: the latest before it is meant. */
  inputs: z.array(z.number()).default(() => []),
  /** What it does, such as `scan`, `join` and `partial aggregate`. */
  steps: z.array(z.string()).default(() => []),
  /** The full names of the first 16 tables that it scans. */
  tables: z.array(z.string()).default(() => []),
  startedAt: z.string().nullable().default(null),
  /** Null while it runs, and if it was stopped. */
  endedAt: z.string().nullable().default(null),
  tasks: z.number(),
  tasksDone: z.number(),
  attempts: z.number(),
  /** The rows of all the inputs given to the stage's tasks, before any filter. */
  rowsIn: z.number(),
  rowsOut: z.number(),
  bytesIn: z.number(),
  bytesOut: z.number(),
  /** The rows given to the largest task, and to the middle one. */
  maxTaskRowsIn: z.number(),
  medianTaskRowsIn: z.number(),
  /** Why there were more attempts than tasks. */
  retries: z.partialRecord(z.enum(RETRY_CAUSES), z.number()),
  slotMs: z.number(),
  elapsedMs: z.number(),
});

/** Where the bytes of one scan of remote files came from, in all the attempts of one stage. */
const scanStatsSchema = z.object({
  stage: z.number(),
  scan: z.number(),
  table: z.string(),
  bytes: bytesBySourceSchema,
});

const statsSchema = z.object({
  fallback: z.string().nullable(),
  filesTotal: z.number(),
  filesScanned: z.number(),
  manifestsTotal: z.number(),
  manifestsOpened: z.number(),
  /** Those that were not in memory. */
  manifestsParsed: z.number(),
  manifestsParsedOnLeaves: z.number(),
  bytesScanned: z.number(),
  bytesFromOrigin: z.number(),
  bytesShuffled: z.number(),
  pool: z.string(),
  reservation: z.string(),
  /** How often it was begun again by a new leader. */
  failovers: z.number(),
  materializedViews: z.array(z.string()),
  resultCacheHit: z.boolean(),
  /** The columns that it worked on as codes, each after its table's name. */
  dictionaries: z.array(z.string()).default(() => []),
  /** 1 if it met a value that a dictionary lacked, and was run again. */
  dictionaryRetries: z.number().default(0),
  planningMs: z.number(),
  stages: z.array(stageStatsSchema),
  scans: z.array(scanStatsSchema).default(() => []),
});

export const pageSchema = z.object({
  /** Values as `getRowsJson()` of `@duckdb/node-api` gives them. */
  rows: z.custom<unknown[][]>(Array.isArray),
  nextPageToken: z.string().nullable(),
});

/** A job without its rows. */
export const jobSummarySchema = z.object({
  id: z.string(),
  state: jobStateSchema,
  sql: z.string(),
  user: z.string(),
  createdAt: z.string(),
  startedAt: z.string().nullable(),
  endedAt: z.string().nullable(),
  resultExpiresAt: z.string().nullable(),
  /** The rows that a statement inserted, deleted or updated. */
  rowsAffected: z.number().nullable(),
  /** What a SET or USE changed. The server keeps no session, so the client sends these with its next statements. */
  settingsChanged: z.record(z.string(), z.string().nullable()).nullable(),
  error: errorSchema.nullable(),
  stats: statsSchema,
});

export const jobSchema = jobSummarySchema.extend({
  result: pageSchema
    .extend({ columns: z.array(z.object({ name: z.string(), type: z.string() })), totalRows: z.number() })
    .nullable(),
});

export const jobListSchema = z.object({ queries: z.array(jobSummarySchema), nextPageToken: z.string().nullable() });

export type QueryRequest = z.infer<typeof queryRequestSchema>;
export type JobState = z.infer<typeof jobStateSchema>;
export type StageStats = z.infer<typeof stageStatsSchema>;
export type ScanStats = z.infer<typeof scanStatsSchema>;
export type JobStats = z.infer<typeof statsSchema>;
export type Page = z.infer<typeof pageSchema>;
export type JobSummary = z.infer<typeof jobSummarySchema>;
export type Job = z.infer<typeof jobSchema>;
export type JobList = z.infer<typeof jobListSchema>;

export interface JobFilter {
  readonly state?: JobState;
  readonly user?: string;
  readonly pageToken?: string;
  readonly pageSize?: number;
}

export interface SubmitOptions {
  readonly waitSeconds?: number;
  readonly idempotencyKey?: string;
  /** Its abort stops a client from sending the request again. A job that has begun goes on. */
  readonly signal?: AbortSignal;
}

export const DEFAULT_WAIT_SECONDS = 10;
/** Proxies and HTTP clients give up on a longer silence. A client that asks for more gets the job sooner, and asks again. */
export const LONGEST_WAIT_SECONDS = 120;

export const MEDIA_TYPES = {
  csv: 'text/csv',
  /** CSV with a byte order mark, in which no text can be taken for a formula. */
  spreadsheet: 'text/csv; profile=spreadsheet',
  arrow: 'application/vnd.apache.arrow.stream',
  parquet: 'application/vnd.apache.parquet',
} as const;

export type DownloadFormat = keyof typeof MEDIA_TYPES;

export function hasEnded({ state }: Pick<JobSummary, 'state'>): boolean {
  return state !== 'queued' && state !== 'running';
}

/** The job API, whether it is reached over HTTP or in the same process. Every failure is a `NunatakError`. */
export interface JobApi {
  /** Returns when the job ends, or after `waitSeconds`. A repeat with the same key returns the first request's job. */
  submit(request: QueryRequest, options?: SubmitOptions): Promise<Job>;
  get(id: string, waitSeconds?: number): Promise<Job>;
  /** Does nothing to a job that has ended. */
  cancel(id: string): Promise<Job>;
  /** Newest first. */
  list(filter?: JobFilter): Promise<JobList>;
  page(id: string, pageToken?: string): Promise<Page>;
  /** The whole result. A failure partway throws from the iterator, so a short file is never taken for a complete one. */
  download(id: string, format: DownloadFormat, signal?: AbortSignal): Promise<AsyncIterable<Uint8Array>>;
}
