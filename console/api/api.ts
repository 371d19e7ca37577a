import { jsonIn } from '../../lib/basics/json.js';
import { type ErrorBody, hasErrorCode, NunatakError } from '../../lib/errors.js';
import type { ClusterStatus } from '../../lib/protocol/cluster-status.js';
import type { Job, JobFilter, JobList, Page, QueryRequest } from '../../lib/protocol/job.js';

/** How long the server may take over a request, beyond the wait that it was asked for. */
const REPLY_SECONDS = 60;
/** The `Date` header has whole seconds, so a smaller difference says nothing of the clocks. */
const LEAST_SKEW_MS = 2000;

type Query = Readonly<Record<string, string | number | undefined>>;

interface Call {
  readonly query?: Query;
  readonly body?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
}

/** The HTTP API, at paths relative to the page. Every failure is a `NunatakError`, but for the caller's own abort. */
export class Api {
  private skewMs = 0;

  constructor(
    readonly token: string | undefined,
    private readonly onTokenRefused?: (message: string) => void,
  ) {}

  get headers(): Record<string, string> {
    const authorization = this.token === undefined ? undefined : { authorization: `Bearer ${this.token}` };
    return { 'x-requested-with': 'nunatak-console', ...authorization };
  }

  /** By the server's clock. */
  now(): number {
    return Date.now() + this.skewMs;
  }

  submit(request: QueryRequest, wait: number): Promise<Job> {
    const call = { query: { wait }, body: request, headers: onceOnly() };
    return this.call<Job>('POST', 'v1/queries', call).catch((error: unknown) => {
      if (!hasErrorCode(error, 'UNAVAILABLE')) throw error;
      return this.call<Job>('POST', 'v1/queries', call);
    });
  }

  get(id: string, wait: number, signal?: AbortSignal): Promise<Job> {
    return this.call('GET', jobPath(id), { query: { wait }, signal });
  }

  cancel(id: string): Promise<Job> {
    return this.call('DELETE', jobPath(id));
  }

  list(filter: JobFilter, signal?: AbortSignal): Promise<JobList> {
    return this.call('GET', 'v1/queries', { query: { ...filter }, signal });
  }

  page(id: string, pageToken: string | undefined, signal?: AbortSignal): Promise<Page> {
    return this.call('GET', `${jobPath(id)}/result`, { query: { pageToken }, signal });
  }

  status(signal?: AbortSignal): Promise<ClusterStatus> {
    return this.call('GET', 'v1/status', { signal });
  }

  /** Takes the body of any reply, however it was fetched. Throws if it is an error, or not the API's at all. */
  read<T>(text: string, status?: number): T {
    const reply = jsonIn(text) as { id?: string; error?: ErrorBody | null } | undefined;
    // A job that has failed has an error too.
    const error = reply?.id === undefined ? reply?.error : undefined;
    if (error?.code === 'UNAUTHENTICATED') this.onTokenRefused?.(error.message);
    if (error?.code) throw new NunatakError(error.code, error.message);
    if (reply && status === 200) return reply as T;
    const what = status === undefined ? 'no reply' : `the status ${status} and no reply`;
    throw new NunatakError(
      'UNAVAILABLE',
      `The server gave ${what} of Nunatak's. A proxy may have answered in its place.`,
    );
  }

  private async call<T>(method: string, path: string, { query = {}, body, headers, signal }: Call = {}): Promise<T> {
    const deadline = AbortSignal.timeout((REPLY_SECONDS + Number(query.wait ?? 0)) * 1000);
    const request = new Request(withQuery(path, query), {
      method,
      headers: { ...this.headers, ...headers, accept: 'application/json', 'content-type': 'application/json' },
      body: JSON.stringify(body),
      cache: 'no-store',
      signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
    });
    const fail = (): never => {
      signal?.throwIfAborted();
      throw new NunatakError(
        'UNAVAILABLE',
        deadline.aborted ? 'The server does not answer' : 'Cannot reach the server',
      );
    };
    const response = await fetch(request).catch(fail);
    const skewMs = Date.parse(response.headers.get('date') ?? '') - Date.now();
    this.skewMs = Math.abs(skewMs) > LEAST_SKEW_MS ? skewMs : 0;
    return this.read(await response.text().catch(fail), response.status);
  }
}

/** A browser may send a request again by itself, when its connection breaks. `randomUUID` needs TLS or loopback. */
export function onceOnly(): Record<string, string> {
  return { 'idempotency-key': crypto.getRandomValues(new Uint32Array(4)).join('-') };
}

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]]));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

function jobPath(id: string): string {
  return `v1/queries/${encodeURIComponent(id)}`;
}
