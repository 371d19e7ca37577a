import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { jsonIn } from '../../../basics/json.js';
import { formatSize } from '../../../basics/sizes.js';
import { hasErrorCode, messageOf, NunatakError } from '../../../errors.js';
import { LIMITS } from '../../../limits.js';
import type { Secrets } from './secrets.js';
import type { Settings } from './settings.js';

export interface Mutation {
  readonly method: 'POST' | 'DELETE';
  /** JSON. */
  readonly body?: string;
}

export interface Request {
  readonly url: URL;
  /** Who is asked, for messages. */
  readonly server: string;
  /** Called for each attempt, since a signature is for one URL and time. */
  headers(url: URL): Promise<Record<string, string>>;
  /** Makes it a POST. */
  readonly form?: URLSearchParams;
  /** It is sent again only when it has surely had no effect. */
  readonly change?: Mutation;
  /** It asks for what the server may not offer, and some servers say so with an internal error. */
  readonly isProbe?: boolean;
}

export interface Reply {
  readonly status: number;
  readonly headers: Headers;
  readonly text: string;
}

const PASSING_STATUSES = [408, 429, 500, 502, 503, 504];
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
/** The others ask for a GET. */
const REPEATING_REDIRECTS = [307, 308];
const TOO_MANY_REQUESTS = 429;
const UNKNOWN_AUTHORITY = /self.signed|issuer certificate|first certificate/;
const MOST_REDIRECTS = 5;
const FIRST_BACKOFF_MS = 100;
const LONGEST_BACKOFF_MS = 5000;

/** A failure that another attempt may not meet. */
class Passing extends NunatakError {
  constructor(
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super('UNAVAILABLE', message);
  }
}

/** HTTP with retries, deadlines and bounded bodies. Its errors hold no secret, and have no cause that could. */
export class Transport {
  constructor(
    private readonly settings: Pick<Settings, 'retries' | 'timeoutMs'>,
    private readonly secrets: Secrets,
  ) {}

  /** No attempt begins once the time that one may take has passed. */
  async send(request: Request, signal?: AbortSignal): Promise<Reply> {
    const { retries, timeoutMs } = this.settings;
    const deadline = Date.now() + timeoutMs;
    return pRetry(() => this.attempt(request, signal), {
      signal,
      retries,
      minTimeout: FIRST_BACKOFF_MS,
      maxTimeout: LONGEST_BACKOFF_MS,
      randomize: true,
      async onFailedAttempt(error) {
        if (!(error instanceof Passing) || error.retriesLeft === 0 || Date.now() + error.retryAfterMs >= deadline)
          throw error;
        await sleep(error.retryAfterMs, undefined, { signal });
      },
    }).catch((error: unknown) => {
      signal?.throwIfAborted();
      throw error;
    });
  }

  /** The status, and what the server said of it. */
  explain({ status, text }: Reply): string {
    const said = this.secrets.quote(errorTextOf(text));
    return `HTTP ${status}${said && `: ${said}`}`;
  }

  private async attempt(request: Request, signal: AbortSignal | undefined): Promise<Reply> {
    const { server, url, isProbe, change } = request;
    const { timeoutMs } = this.settings;
    const controller = new AbortController();
    const abort = (): void => controller.abort();
    const timer = setTimeout(abort, timeoutMs);
    signal?.addEventListener('abort', abort);
    try {
      signal?.throwIfAborted();
      const reply = await follow(request, controller.signal);
      if ((isProbe && reply.status === 500) || !PASSING_STATUSES.includes(reply.status)) return reply;
      if (change && reply.status !== TOO_MANY_REQUESTS) return reply;
      const retryAfterMs = 1000 * Math.max(0, Number(reply.headers.get('retry-after')) || 0);
      throw new Passing(`Cannot use ${server}, which answers ${this.explain(reply)}`, retryAfterMs);
    } catch (error) {
      if (error instanceof NunatakError) throw error;
      const cause = error instanceof Error ? (error.cause ?? error) : error;
      const reason = messageOf(cause) || String((cause as { code?: string }).code);
      const why = controller.signal.aborted ? `no answer in ${timeoutMs} ms` : this.secrets.quote(reason);
      const advice = UNKNOWN_AUTHORITY.test(reason) ? '. To trust a private authority, set NODE_EXTRA_CA_CERTS.' : '';
      const message = `Cannot reach ${server} at ${url.origin}: ${why}${advice}`;
      const mayHaveChanged = change && !hasErrorCode(cause, 'ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN');
      throw mayHaveChanged ? new NunatakError('UNAVAILABLE', message) : new Passing(message);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    }
  }
}

/** `fetch` would send a form and our own headers on to any origin. */
async function follow(request: Request, signal: AbortSignal): Promise<Reply> {
  const { server, form, change } = request;
  const { method, body } = change ?? { method: form ? 'POST' : 'GET', body: form };
  for (let url = request.url, redirects = 0; ; redirects++) {
    const init = { method, body, headers: await request.headers(url), signal };
    const response = await fetch(url, { ...init, redirect: 'manual' });
    const { status, headers } = response;
    const location = (change ? REPEATING_REDIRECTS : REDIRECT_STATUSES).includes(status)
      ? headers.get('location')
      : null;
    if (location === null) return { status, headers, text: await readBody(response, server) };
    await response.body?.cancel();
    url = new URL(location, url);
    if (url.origin !== request.url.origin) {
      const message = `No credentials are sent on to ${url.origin}, to which ${server} redirects. If you trust it, give that URL.`;
      throw new NunatakError('FORBIDDEN', message);
    }
    if (redirects === MOST_REDIRECTS)
      throw new NunatakError('UNAVAILABLE', `Cannot use ${server}, which redirects without end`);
  }
}

async function readBody({ body }: Response, server: string): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    chunks.push(chunk);
    if ((bytes += chunk.length) <= LIMITS.catalogReplyBytes) continue;
    throw new NunatakError(
      'LIMIT_EXCEEDED',
      `An answer of ${server} is over ${formatSize(LIMITS.catalogReplyBytes)} long`,
    );
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** From an error as Iceberg, OAuth2 or AWS writes it. Any other body may be a whole page, and is left out. */
function errorTextOf(body: string): string {
  const json = (jsonIn(body) ?? {}) as { error?: { message?: unknown }; [key: string]: unknown };
  const parts = [json.error, json.error?.message, json.error_description, json.message, json.Message];
  return parts.filter((part) => typeof part === 'string').join(': ');
}
