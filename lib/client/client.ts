import type { z } from 'zod';
import { messageOf, NunatakError } from '../errors.js';
import {
  type DownloadFormat,
  errorSchema,
  type Job,
  type JobApi,
  type JobFilter,
  type JobList,
} from '../protocol/job.js';
import { jobListSchema, jobSchema, MEDIA_TYPES, type Page, pageSchema, type QueryRequest } from '../protocol/job.js';

export interface ClientOptions {
  /** Sent as `Authorization: Bearer`. */
  readonly token?: string;
  /** Its abort ends every request of this client. Jobs go on: to cancel one, give `runQuery` a signal. */
  readonly signal?: AbortSignal;
}

type Query = Readonly<Record<string, string | number | undefined>>;

/** The job API of a server, over HTTP. */
export class NunatakClient implements JobApi {
  private readonly base: URL;

  constructor(
    url: string,
    private readonly options: ClientOptions = {},
  ) {
    const address = `${url.includes('://') ? '' : 'http://'}${url.replace(/\/*$/, '/')}`;
    if (!URL.canParse(address))
      throw new NunatakError('UNAVAILABLE', `${url} is not a URL such as http://127.0.0.1:8080`);
    this.base = new URL(address);
  }

  async submit(request: QueryRequest, options: { waitSeconds?: number; idempotencyKey?: string } = {}): Promise<Job> {
    const { waitSeconds: wait, idempotencyKey } = options;
    const headers = {
      'content-type': 'application/json',
      ...(idempotencyKey && { 'idempotency-key': idempotencyKey }),
    };
    return this.json(jobSchema, '', { wait }, { method: 'POST', headers, body: JSON.stringify(request, exactly) });
  }

  get(id: string, waitSeconds?: number): Promise<Job> {
    return this.json(jobSchema, `/${encodeURIComponent(id)}`, { wait: waitSeconds });
  }

  cancel(id: string): Promise<Job> {
    return this.json(jobSchema, `/${encodeURIComponent(id)}`, {}, { method: 'DELETE' });
  }

  list(filter: JobFilter = {}): Promise<JobList> {
    return this.json(jobListSchema, '', { ...filter });
  }

  page(id: string, pageToken?: string): Promise<Page> {
    return this.json(pageSchema, `/${encodeURIComponent(id)}/result`, { pageToken });
  }

  async download(id: string, format: DownloadFormat): Promise<AsyncIterable<Uint8Array>> {
    const { body } = await this.send(
      `/${encodeURIComponent(id)}/result`,
      {},
      { headers: { accept: MEDIA_TYPES[format] } },
    );
    return (async function* (): AsyncGenerator<Uint8Array> {
      try {
        if (body) yield* body as AsyncIterable<Uint8Array>;
      } catch (error) {
        throw new NunatakError(
          'UNAVAILABLE',
          `The result is incomplete: ${messageOf(error)}. The server's log says why.`,
        );
      }
    })();
  }

  private async json<T>(schema: z.ZodType<T>, path: string, query: Query, init?: RequestInit): Promise<T> {
    const response = await this.send(path, query, init);
    const parsed = schema.safeParse(await response.json().catch(() => undefined));
    if (!parsed.success)
      throw new NunatakError('UNAVAILABLE', `The reply from ${this.base.origin} is cut short, or is not Nunatak's`);
    return parsed.data;
  }

  private async send(path: string, query: Query, init: RequestInit = {}): Promise<Response> {
    const url = new URL(`v1/queries${path}`, this.base);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, `${value}`);
    const headers = new Headers(init.headers);
    if (this.options.token) headers.set('authorization', `Bearer ${this.options.token}`);
    const { signal } = this.options;
    // Node's fetch gives up after five minutes of silence.
    const response = await fetch(url, { ...init, headers, signal }).catch((error: Error) => {
      signal?.throwIfAborted();
      throw new NunatakError(
        'UNAVAILABLE',
        `Cannot reach Nunatak at ${this.base.origin}: ${messageOf(error.cause ?? error)}`,
      );
    });
    if (response.ok) return response;
    const body = (await response.json().catch(() => ({}))) as { error?: unknown } | null;
    const { data: error } = errorSchema.safeParse(body?.error);
    throw new NunatakError(
      error?.code ?? 'UNAVAILABLE',
      error?.message ?? `${this.base.origin} answered HTTP ${response.status}`,
    );
  }
}

/** JSON would turn NaN and the infinities into null, which is another question, and has no form for a bigint. */
function exactly(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value)))
    throw new NunatakError('INVALID_QUERY', `JSON cannot hold ${value}. Send it as a string, and cast it in the SQL.`);
  return value;
}
