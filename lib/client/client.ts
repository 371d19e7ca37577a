import { randomUUID } from 'node:crypto';
import type { z } from 'zod';
import { messageOf, NunatakError } from '../errors.js';
import { DEFAULT_WAIT_SECONDS, type DownloadFormat, type Job, type JobApi, type JobFilter } from '../protocol/job.js';
import { type JobList, jobListSchema, jobSchema, LONGEST_WAIT_SECONDS, MEDIA_TYPES } from '../protocol/job.js';
import { type Page, pageSchema, type QueryRequest, type SubmitOptions } from '../protocol/job.js';
import type { LoadApi, LoadRequest } from '../protocol/load.js';
import { localFiles, runLoad, submitLoad } from './load.js';
import { QueryResult, type Value } from './query-result.js';
import { type RunOptions, runQuery, type SucceededJob } from './run-query.js';
import { type Call, type ClientOptions, jsonOf, Servers } from './servers.js';

export type { ClientOptions };

export interface QueryOptions extends RunOptions, Omit<QueryRequest, 'sql'> {}

export interface LoadOptions extends RunOptions, Pick<LoadRequest, 'options'> {}

/** Paths on this machine, or names with the bytes that they stand for. */
export type LoadSource = readonly string[] | Pick<LoadRequest, 'files' | 'open'>;

type Query = Readonly<Record<string, string | number | undefined>>;

const JSON_BODY = { 'content-type': 'application/json' };
/** A download's first bytes wait for a window of the result to be converted. */
const DOWNLOAD_SECONDS = 20;

/** The job API of a cluster, over HTTP. Given several coordinators, it carries on with another when one fails. */
export class NunatakClient implements JobApi {
  private readonly servers: Servers;

  /** A string may have commas between several URLs. */
  constructor(urls: string | readonly string[], options: ClientOptions = {}) {
    this.servers = new Servers(urls, options);
  }

  /** Runs one statement to its end, and throws its error if it fails. `signal` also ends the reading of its result. */
  async query<Row = Record<string, Value>>(sql: string, options: QueryOptions = {}): Promise<QueryResult<Row>> {
    const { params, settings, signal } = options;
    return new QueryResult(this, await runQuery(this, { sql, params, settings }, options), signal);
  }

  /** Uploads files, and creates a table of them or appends them to it, in one commit. Throws the job's error if it fails. */
  async load(table: string, source: LoadSource, { options, ...running }: LoadOptions = {}): Promise<SucceededJob> {
    const content = 'open' in source ? source : await localFiles(source);
    const loader: LoadApi = { load: (request, submitting) => submitLoad(this.servers, request, submitting) };
    return runLoad(this, loader, { table, options, files: content.files, open: () => content.open() }, running);
  }

  async submit(request: QueryRequest, { waitSeconds, idempotencyKey, signal }: SubmitOptions = {}): Promise<Job> {
    return this.json(jobSchema, {
      path: pathOf([], { wait: waitSeconds }),
      method: 'POST',
      // With a key, a request can be repeated when nobody knows whether it arrived.
      headers: { ...JSON_BODY, 'idempotency-key': idempotencyKey || randomUUID() },
      body: JSON.stringify(request, exactly),
      signal,
      waitSeconds: waitOf(waitSeconds),
    });
  }

  get(id: string, waitSeconds?: number): Promise<Job> {
    return this.json(jobSchema, { path: pathOf([id], { wait: waitSeconds }), waitSeconds: waitOf(waitSeconds) });
  }

  cancel(id: string): Promise<Job> {
    return this.json(jobSchema, { path: pathOf([id]), method: 'DELETE' });
  }

  list(filter: JobFilter = {}): Promise<JobList> {
    return this.json(jobListSchema, { path: pathOf([], { ...filter }) });
  }

  page(id: string, pageToken?: string): Promise<Page> {
    return this.json(pageSchema, { path: pathOf([id, 'result'], { pageToken }), mayBeGone: true });
  }

  async download(id: string, format: DownloadFormat, signal?: AbortSignal): Promise<AsyncIterable<Uint8Array>> {
    const { body } = await this.servers.call({
      path: pathOf([id, 'result']),
      headers: { accept: MEDIA_TYPES[format] },
      waitSeconds: DOWNLOAD_SECONDS,
      mayBeGone: true,
      isLarge: true,
      signal,
      read: (response) => Promise.resolve(response),
    });
    return (async function* (): AsyncGenerator<Uint8Array> {
      try {
        if (body) yield* body;
      } catch (error) {
        throw new NunatakError(
          'UNAVAILABLE',
          `The result is incomplete: ${messageOf(error)}. The server's log says why.`,
        );
      }
    })();
  }

  /** Calls another route, such as `v1/tokens`. Only a GET is repeated once it may have arrived. */
  request<T>(schema: z.ZodType<T>, method: string, path: string, body?: unknown): Promise<T> {
    const content = body === undefined ? {} : { headers: JSON_BODY, body: JSON.stringify(body) };
    return this.json(schema, { path, method, isOnce: method !== 'GET', ...content });
  }

  private json<T>(schema: z.ZodType<T>, call: Omit<Call<T>, 'read'>): Promise<T> {
    return this.servers.call({ ...call, read: async (response) => schema.safeParse(await jsonOf(response)).data });
  }
}

function pathOf(steps: readonly string[], query: Query = {}): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value !== undefined) search.set(name, `${value}`);
  return ['v1/queries', ...steps.map(encodeURIComponent)].join('/') + (search.size > 0 ? `?${search.toString()}` : '');
}

function waitOf(seconds = DEFAULT_WAIT_SECONDS): number {
  return seconds > 0 ? Math.min(seconds, LONGEST_WAIT_SECONDS) : 0;
}

/** JSON would turn NaN and the infinities into null, which is another question, and has no form for a bigint. */
function exactly(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value)))
    throw new NunatakError('INVALID_QUERY', `JSON cannot hold ${value}. Send it as a string, and cast it in the SQL.`);
  return value;
}
