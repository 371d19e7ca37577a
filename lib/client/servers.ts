import { setTimeout as sleep } from 'node:timers/promises';
import { abortable } from '../basics/abortable.js';
import { jsonIn } from '../basics/json.js';
import { hasErrorCode, messageOf, NunatakError } from '../errors.js';
import { errorSchema } from '../protocol/job.js';
import { type Reply, Sender } from './senders.js';

export interface ClientOptions {
  /** Sent as `Authorization: Bearer`. */
  readonly token?: string;
  /** Certificates to trust in place of the usual ones, as PEM text. */
  readonly ca?: string;
  /** Its abort ends every request of this client. Jobs go on: to cancel one, give `runQuery` a signal. */
  readonly signal?: AbortSignal;
  /** How long a request is repeated after it first fails. The default is 60, and at 0 each server is asked once. */
  readonly retrySeconds?: number;
  /** How long past `wait` a server may stay silent before the next is asked. The default is 10. */
  readonly silenceSeconds?: number;
}

export interface Call<T> {
  readonly path: string;
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** A stream is opened anew for each attempt, and silence counts from its latest bytes. */
  readonly body?: string | (() => AsyncIterable<Uint8Array>);
  /** How long the server may take by right. */
  readonly waitSeconds?: number;
  /** It must not take effect twice, so it is repeated only where it cannot have arrived. */
  readonly isOnce?: boolean;
  /** The server's own `UNAVAILABLE` may be for good, as for a result that is lost. */
  readonly mayBeGone?: boolean;
  /** It is a GET whose body may be of any size. */
  readonly isLarge?: boolean;
  readonly signal?: AbortSignal;
  /** Gives undefined for a reply that is not what it should be. */
  read(response: Reply): Promise<T | undefined>;
}

/**
 * `absent`: nothing took the request. `foreign`: something did, and its answer is not Nunatak's. `broken` and `silent`: it gave
 * no answer. `refused`: Nunatak answered `UNAVAILABLE`.
 */
interface Failure {
  readonly kind: 'absent' | 'foreign' | 'broken' | 'silent' | 'refused';
  readonly message: string;
}

const RETRY_SECONDS = 60;
const SILENCE_SECONDS = 10;
/** What hangs up, and has never answered, is more likely a wrong address than a server that died just then. */
const STRANGER_SECONDS = 10;
const ROUNDS_IF_GONE = 4;
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [100, 1000];
const GATEWAY_FAILURES = [502, 503, 504];

/** The coordinators of one cluster. A request goes to the one that last answered, and on a failure to the next. */
export class Servers {
  private readonly bases: URL[];
  private current = 0;
  private hasBeenAnswered = false;
  private readonly sender: Sender;

  constructor(
    urls: string | readonly string[],
    private readonly options: ClientOptions,
  ) {
    this.sender = new Sender(options.ca);
    this.bases = (typeof urls === 'string' ? urls.split(',') : urls).map((url) => parseBase(url.trim()));
    if (this.bases.length === 0) throw new NunatakError('UNAVAILABLE', 'The client needs the URL of a server');
    if (/[^ -~]/.test(options.token ?? ''))
      throw new NunatakError('UNAUTHENTICATED', 'The token has a line break, or another character that no token has');
  }

  async call<T>(call: Call<T>): Promise<T> {
    const { retrySeconds = RETRY_SECONDS, silenceSeconds = SILENCE_SECONDS } = this.options;
    const signal = AbortSignal.any([this.options.signal, call.signal].filter((each) => each !== undefined));
    let [silence, refusals, wasTaken] = [silenceSeconds, 0, false];
    let firstFailed: number | undefined;
    for (let round = 0; ; round++) {
      const failures: Failure[] = [];
      for (let index = this.current; failures.length < this.bases.length; index = (index + 1) % this.bases.length) {
        const outcome = await this.attempt(this.bases[index] as URL, call, silence, signal);
        if ('value' in outcome) return outcome.value;
        if (call.isOnce && outcome.kind !== 'absent') throw new NunatakError('UNAVAILABLE', outcome.message);
        if (this.current === index) this.current = (index + 1) % this.bases.length;
        firstFailed ??= performance.now();
        failures.push(outcome);
      }
      const refusal = failures.find(({ kind }) => kind === 'refused');
      if (refusal) refusals++;
      // The work may just be slow.
      if (failures.some(({ kind }) => kind === 'silent')) silence *= 2;
      wasTaken ||= failures.some(({ kind }) => kind !== 'absent' && kind !== 'foreign');
      const patience = Math.min(retrySeconds, this.hasBeenAnswered ? Infinity : wasTaken ? STRANGER_SECONDS : 0);
      if (performance.now() - (firstFailed ?? 0) >= patience * 1000 || (call.mayBeGone && refusals >= ROUNDS_IF_GONE))
        throw new NunatakError('UNAVAILABLE', refusal?.message ?? failures.map(({ message }) => message).join('. '));
      // By chance, so that the clients of a server that died do not all come back at once.
      await abortable(sleep(Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** round) * (0.5 + Math.random())), signal);
    }
  }

  private async attempt<T>(
    base: URL,
    call: Call<T>,
    silenceSeconds: number,
    signal: AbortSignal,
  ): Promise<Failure | { value: T }> {
    const { token } = this.options;
    const { path, method, body, waitSeconds = 0 } = call;
    const headers = new Headers({ ...call.headers, ...(token && { authorization: `Bearer ${token}` }) });
    const silent = new AbortController();
    const timer = setTimeout(() => silent.abort(), (waitSeconds + silenceSeconds) * 1000);
    let ownFault: { readonly error: unknown } | undefined;
    async function* watched(open: () => AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
      try {
        for await (const chunk of open()) {
          timer.refresh();
          yield chunk;
        }
      } catch (error) {
        ownFault = { error };
        throw error;
      }
    }
    // To be able to follow a redirect, fetch would keep all of a stream in memory.
    const sent =
      typeof body === 'function' ? ({ body: watched(body), duplex: 'half', redirect: 'error' } as const) : { body };
    try {
      const init = { method, headers, ...sent, signal: AbortSignal.any([signal, silent.signal]) } as RequestInit;
      return await this.judge(
        base,
        call,
        await this.sender[call.isLarge ? 'download' : 'fetch'](new URL(path, base), init),
      );
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof NunatakError) throw error;
      if (ownFault) throw ownFault.error;
      const unreachable = `Cannot reach Nunatak at ${base.origin}`;
      if (silent.signal.aborted) return { kind: 'silent', message: `${unreachable}: it does not answer` };
      const cause = (error as Error).cause ?? error;
      const wasConnected = hasErrorCode(cause, 'UND_ERR_SOCKET', 'UND_ERR_HEADERS_TIMEOUT', 'ECONNRESET', 'EPIPE');
      return { kind: wasConnected ? 'broken' : 'absent', message: `${unreachable}: ${messageOf(cause)}` };
    } finally {
      clearTimeout(timer);
    }
  }

  private async judge<T>({ origin }: URL, call: Call<T>, response: Reply): Promise<Failure | { value: T }> {
    if (response.ok) {
      const value = await call.read(response);
      if (value === undefined)
        return { kind: 'foreign', message: `The reply from ${origin} is cut short, or is not Nunatak's` };
      this.hasBeenAnswered = true;
      return { value };
    }
    const { data: error } = errorSchema.safeParse(((await jsonOf(response)) as { error?: unknown } | undefined)?.error);
    if (!error) {
      const kind = GATEWAY_FAILURES.includes(response.status) ? 'broken' : 'foreign';
      return { kind, message: `${origin} answered HTTP ${response.status}` };
    }
    this.hasBeenAnswered = true;
    if (error.code !== 'UNAVAILABLE') throw new NunatakError(error.code, error.message);
    return { kind: 'refused', message: error.message };
  }
}

/** It throws when the connection breaks. */
export async function jsonOf(response: Reply): Promise<unknown> {
  return jsonIn(await response.text());
}

function parseBase(url: string): URL {
  const address = `${url.includes('://') ? '' : 'http://'}${url.replace(/\/*$/, '/')}`;
  if (!URL.canParse(address))
    throw new NunatakError('UNAVAILABLE', `${url} is not a URL such as http://127.0.0.1:8080`);
  return new URL(address);
}
