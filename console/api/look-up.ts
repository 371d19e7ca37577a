/** The statements that the console runs for itself. */
import { NunatakError } from '../../lib/errors.js';
import type { Job, JobSummary, QueryRequest } from '../../lib/protocol/job.js';
import type { Api } from './api.js';
import { finishJob, PROGRESS_SECONDS } from './follow-job.js';

const MARK = '/* nunatak console */ ';
const TIMEOUT_MS = 60_000;
const MOST_ROWS = 50_000;

export type JobWithResult = Job & { readonly result: NonNullable<Job['result']> };

export function isLookUp({ sql }: Pick<JobSummary, 'sql'>): boolean {
  return sql.startsWith(MARK);
}

/** Throws the job's error. An abort cancels the job. */
export async function lookUpJob(api: Api, request: QueryRequest, signal: AbortSignal): Promise<JobWithResult> {
  const marked = { ...request, sql: MARK + request.sql, settings: { ...request.settings, timeout_ms: TIMEOUT_MS } };
  const job = await finishJob(api, await api.submit(marked, PROGRESS_SECONDS), signal);
  if (!job.result) throw new NunatakError('UNAVAILABLE', 'The result of a look-up was lost');
  return { ...job, result: job.result };
}

/** All the rows, by their columns' names. */
export async function lookUp<Row>(api: Api, request: QueryRequest, signal: AbortSignal): Promise<Row[]> {
  const { id, result } = await lookUpJob(api, request, signal);
  if (result.totalRows > MOST_ROWS)
    throw new NunatakError(
      'LIMIT_EXCEEDED',
      `The console lists at most ${MOST_ROWS} rows, and there are ${result.totalRows}`,
    );
  let { rows } = result;
  for (let token = result.nextPageToken; token !== null;) {
    const page = await api.page(id, token, signal);
    [rows, token] = [rows.concat(page.rows), page.nextPageToken];
  }
  return rows.map((row) => Object.fromEntries(result.columns.map(({ name }, at) => [name, row[at]])) as Row);
}
