import type { Logger } from 'pino';
import type { Principal } from '../../../lib/access/principal.js';
import { hasErrorCode, messageOf, NunatakError } from '../../../lib/errors.js';
import {
  DEFAULT_WAIT_SECONDS,
  type DownloadFormat,
  type Job,
  type JobApi,
  type JobFilter,
  type JobList,
  type Page,
  type QueryRequest,
  type SubmitOptions,
} from '../../../lib/protocol/job.js';
import { download } from '../results/downloads.js';
import type { ResultReader, StoredResult } from '../results/result-reader.js';
import { type JobRecord, resultMsLeft } from './job-record.js';
import type { Jobs } from './jobs.js';

/** The job API for one principal: their jobs, with rows from the shuffle service. */
export class UserJobs implements JobApi {
  constructor(
    private readonly jobs: Jobs,
    private readonly principal: Principal,
    private readonly results: ResultReader,
    private readonly log: Logger,
  ) {}

  async submit(request: QueryRequest, options: SubmitOptions = {}): Promise<Job> {
    const { waitSeconds = DEFAULT_WAIT_SECONDS, idempotencyKey } = options;
    return this.withRows(await this.jobs.submit(this.principal, request, waitSeconds, idempotencyKey));
  }

  async get(id: string, waitSeconds = DEFAULT_WAIT_SECONDS): Promise<Job> {
    return this.withRows(await this.jobs.get(this.principal, id, waitSeconds));
  }

  async cancel(id: string): Promise<Job> {
    await this.jobs.cancel(this.principal, id);
    return this.get(id, 0);
  }

  list(filter: JobFilter = {}): Promise<JobList> {
    return this.jobs.list(this.principal, filter);
  }

  async page(id: string, pageToken = '0'): Promise<Page> {
    const result = await this.resultOf(id);
    if (!/^\d{1,15}$/.test(pageToken) || Number(pageToken) > result.totalRows) {
      throw new NunatakError('INVALID_QUERY', 'The pageToken is not one of this result');
    }
    return this.pageOf(result, Number(pageToken)).catch((error: unknown) => failReading(id, error));
  }

  async download(id: string, format: DownloadFormat, signal?: AbortSignal): Promise<AsyncIterable<Uint8Array>> {
    const pieces = download(this.results, await this.resultOf(id), format, signal);
    const { log } = this;
    return (async function* (): AsyncGenerator<Uint8Array> {
      try {
        yield* pieces;
      } catch (error) {
        // Once bytes have gone out, the client learns only that the file is incomplete.
        if (!signal?.aborted) log.warn({ queryId: id, format, err: error }, 'download failed');
        failReading(id, error);
      }
    })();
  }

  private async withRows(record: JobRecord): Promise<Job> {
    const job = structuredClone(record.job);
    if (!record.result || resultMsLeft(record, Date.now()) === 0) return { ...job, result: null };
    const { columns, totalRows } = record.result;
    const first = await this.pageOf(record.result, 0).catch((error: unknown) => {
      if (!hasErrorCode(error, 'UNAVAILABLE')) throw error;
    });
    return {
      ...job,
      result: first ? { columns: columns.map(({ name, type }) => ({ name, type })), totalRows, ...first } : null,
    };
  }

  private async resultOf(id: string): Promise<StoredResult> {
    const record = await this.jobs.get(this.principal, id, 0);
    const { state, error, resultExpiresAt } = record.job;
    if (error) throw new NunatakError(error.code, error.message);
    if (!record.result) throw new NunatakError('CONFLICT', `Query ${id} is ${state}, so it has no result`);
    if (resultMsLeft(record, Date.now()) === 0)
      throw new NunatakError('NOT_FOUND', `The result of query ${id} expired at ${resultExpiresAt}`);
    return record.result;
  }

  private async pageOf(result: StoredResult, offset: number): Promise<Page> {
    const rows = await this.results.rows(result, offset);
    const next = offset + rows.length;
    return { rows, nextPageToken: next < result.totalRows ? `${next}` : null };
  }
}

function failReading(id: string, error: unknown): never {
  if (!hasErrorCode(error, 'UNAVAILABLE')) throw error;
  const advice = 'A result does not outlive the processes that hold it, so run the query again.';
  throw new NunatakError('UNAVAILABLE', `Cannot read the result of query ${id}. ${messageOf(error)}. ${advice}`);
}
