import { stringify } from 'lossless-json';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { abortable } from '../../../basics/abortable.js';
import { errorBody, type ErrorCode, NunatakError } from '../../../errors.js';
import { LIMITS } from '../../../limits.js';
import { configSchema, type Page, pageSchema, parseReply } from './replies.js';
import { Secrets } from './secrets.js';
import { baseOf, headersOf, isTrue, type Properties, secretsOf, type Settings } from './settings.js';
import type { Signer } from './sigv4.js';
import { Tokens } from './tokens.js';
import { type Mutation, type Reply, type Request, Transport } from './transport.js';

interface ServerConfig {
  /** Where requests go from now on. */
  readonly url: string;
  /** The server's defaults, under the user's properties, under the server's overrides. */
  readonly properties: Properties;
  /** Unknown where the server lists no endpoints. */
  readonly hasViews: boolean | undefined;
  readonly hasCredentials: boolean;
}

/** Something to get, below the catalog's prefix. */
export interface Call {
  /** Completes "refused to". */
  readonly purpose: string;
  /** With none, the call is about namespaces, and `parent` may be set. */
  readonly namespace?: readonly string[];
  readonly parent?: readonly string[];
  /** What follows the namespace. */
  readonly path?: readonly string[];
  readonly pageToken?: string;
  readonly purges?: boolean;
  readonly etag?: string;
  /** A table's own, in place of the catalog's. */
  readonly token?: string;
  /** Statuses that mean that there is no such thing. With `any`, every failure does but that of a busy server. */
  readonly absentOn?: readonly number[] | 'any';
}

interface ChangeCall extends Call {
  readonly method?: Mutation['method'];
  readonly body?: object;
  /** Statuses of failure that the caller deals with. */
  readonly expected?: readonly number[];
}

const REFUSALS: Readonly<Record<number, ErrorCode>> = {
  405: 'UNSUPPORTED',
  406: 'UNSUPPORTED',
  409: 'CONFLICT',
  413: 'INVALID_QUERY',
  422: 'INVALID_QUERY',
  501: 'UNSUPPORTED',
};
const CONCURRENT_REQUESTS = 16;
const CONFIG_MS = 5 * 60_000;
/** 419 says that a token has expired. */
const NOT_LOGGED_IN = [401, 419];

/** Speaks Iceberg's REST protocol to one catalog. A refusal is `FORBIDDEN`: it is not the user of Nunatak who must log in. */
export class RestClient {
  /** For messages. */
  readonly server: string;
  readonly secrets: Secrets;
  private readonly transport: Transport;
  private readonly tokens: Tokens;
  private readonly limit = pLimit(CONCURRENT_REQUESTS);
  private readonly configs = new LRUCache<'only', ServerConfig>({
    max: 1,
    ttl: CONFIG_MS,
    fetchMethod: () => this.fetchConfig(),
  });
  private signer: Promise<Signer> | undefined;

  constructor(private readonly settings: Settings) {
    this.server = `the catalog ${settings.name}`;
    this.secrets = new Secrets(secretsOf(settings.properties));
    this.transport = new Transport(settings, this.secrets);
    this.tokens = new Tokens(settings, this.transport);
  }

  config(signal: AbortSignal | undefined): Promise<ServerConfig> {
    return abortable(this.configs.forceFetch('only'), signal);
  }

  /** The reply has the status 200 or, to an `etag`, 304. */
  async get(call: Call, signal: AbortSignal | undefined): Promise<Reply | undefined> {
    const { etag, absentOn = [] } = call;
    if (!isAddressable(call)) return undefined;
    const { url, headers } = await this.address(call, signal);
    const reply = await this.send(url, headers, signal, { isProbe: absentOn === 'any' });
    if (reply.status === 200 || (reply.status === 304 && etag !== undefined)) return reply;
    if (absentOn === 'any' || absentOn.includes(reply.status)) return undefined;
    throw this.failure(reply, call.purpose);
  }

  /**
   * Has at most one effect, and waits for its answer whatever becomes of the statement. The reply is a success, or has an
   * `expected` status. A failure that is not `isRefusal` leaves it open whether the change was made.
   */
  async change(call: ChangeCall): Promise<Reply> {
    const { method = 'POST', body, expected = [], purpose } = call;
    if (!isAddressable(call)) throw new NunatakError('INVALID_QUERY', `Cannot ${purpose}: a URL cannot hold that name`);
    const { url, headers } = await this.address(call, undefined);
    const type = { 'content-type': body && 'application/json' };
    const reply = await this.send(url, { ...headers, ...type }, undefined, {
      change: { method, body: stringify(body) },
    });
    if (isSuccess(reply) || expected.includes(reply.status)) return reply;
    const failure = this.failure(reply, purpose);
    const code = REFUSALS[reply.status];
    throw code ? new NunatakError(code, failure.message) : failure;
  }

  /** All the pages of a listing. Only the first may turn out to be absent. */
  async list(call: Call, signal: AbortSignal): Promise<Page[]> {
    const pages: Page[] = [];
    const tokens = new Set<string>();
    // An empty token asks the server to page.
    for (let pageToken = '', count = 0; ;) {
      const reply = await this.get({ ...call, pageToken, absentOn: pageToken ? [] : call.absentOn }, signal);
      if (!reply) return [];
      const page = parseReply(pageSchema, reply.text, this.server);
      pages.push(page);
      pageToken = page['next-page-token'] ?? '';
      if (!pageToken) return pages;
      if (tokens.has(pageToken))
        throw new NunatakError('BAD_DATA', `The pages of a listing by ${this.server} go round in a circle`);
      tokens.add(pageToken);
      count += page.namespaces.length + page.identifiers.length;
      if (count > LIMITS.catalogNames || pages.length > LIMITS.catalogPages) {
        const most = `${LIMITS.catalogNames} names or ${LIMITS.catalogPages} pages`;
        throw new NunatakError('LIMIT_EXCEEDED', `A listing by ${this.server} has more than ${most}`);
      }
    }
  }

  private async address(call: Call, signal: AbortSignal | undefined): Promise<{ url: URL; headers: Properties }> {
    const { namespace = [], parent, path = [], pageToken, purges, etag, token } = call;
    const { url, properties } = await this.config(signal);
    const join = (levels: readonly string[]): string =>
      levels.map(encode).join(properties['namespace-separator'] || '%1F');
    // The prefix is as it should stand in a URL, and may have several parts.
    const prefix = properties.prefix?.replace(/^\/+|\/+$/g, '').replace(/[?#]/g, encode);
    const steps = [url, 'v1', prefix, 'namespaces', join(namespace), ...path.map(encode)];
    const query = queryOf({
      parent: parent && join(parent),
      pageToken: pageToken && encode(pageToken),
      purgeRequested: purges?.toString(),
    });
    const headers = {
      'x-iceberg-access-delegation': 'vended-credentials',
      ...headersOf({ ...properties, ...(token && { 'header.authorization': `Bearer ${token}` }) }),
      'if-none-match': etag,
    };
    return { url: new URL(steps.filter(Boolean).join('/') + query), headers };
  }

  private async fetchConfig(): Promise<ServerConfig> {
    const { url, properties: own } = this.settings;
    const query = queryOf({ warehouse: own.warehouse ? encode(own.warehouse) : undefined });
    const reply = await this.send(new URL(`${url}/v1/config${query}`), headersOf(own), undefined);
    if (reply.status !== 200)
      throw this.failure(reply, 'give its configuration', ' Check its URL and the property warehouse.');
    const { defaults, overrides, endpoints } = parseReply(configSchema, reply.text, this.server);
    const properties = { ...defaults, ...own, ...overrides };
    this.secrets.add(...secretsOf(defaults), ...secretsOf(overrides));
    const offers = (ending: string): boolean =>
      endpoints.some((each) => each.startsWith('GET ') && each.includes(ending));
    // Behind a proxy, a server may give an address that only the proxy can reach. Nor should credentials go elsewhere.
    const moved = URL.canParse(overrides.uri ?? '') ? new URL(overrides.uri ?? '') : undefined;
    return {
      url: moved?.origin === new URL(url).origin ? baseOf(moved) : url,
      properties,
      hasViews: endpoints.length > 0 ? offers('/views') : isTrue(properties['view-endpoints-supported']) || undefined,
      hasCredentials: offers('/credentials'),
    };
  }

  private async send(
    url: URL,
    given: Properties,
    signal: AbortSignal | undefined,
    kind: Pick<Request, 'isProbe' | 'change'> = {},
  ): Promise<Reply> {
    const { server, settings } = this;
    const attempt = (token: string | undefined): Promise<Reply> => {
      this.secrets.add(token);
      const all = { accept: 'application/json', authorization: token && `Bearer ${token}`, ...given };
      const headers = Object.fromEntries(
        Object.entries(all).flatMap(([name, value]) => (value ? [[name, value]] : [])),
      );
      const sign = async (to: URL): Promise<Record<string, string>> => {
        if (!settings.signs) return headers;
        this.signer ??= import('./sigv4.js').then(({ signerOf }) => signerOf(settings, this.secrets));
        return (await this.signer)(to, headers, kind.change);
      };
      return this.transport.send({ url, server, headers: sign, ...kind }, signal);
    };
    const withToken = async (): Promise<Reply> => {
      signal?.throwIfAborted();
      const token = await this.tokens.get(signal);
      const reply = await attempt(token);
      const canRenew = NOT_LOGGED_IN.includes(reply.status) && settings.properties.credential;
      return canRenew ? attempt(await this.tokens.get(signal, token)) : reply;
    };
    return abortable(this.limit(withToken), signal);
  }

  private failure(reply: Reply, purpose: string, advice = ''): NunatakError {
    const [subject, why] = [`The catalog ${this.settings.name}`, this.transport.explain(reply)];
    if (NOT_LOGGED_IN.includes(reply.status)) {
      const { signs, properties } = this.settings;
      const given = ['credential', 'token'].find((key) => properties[key]);
      const check = signs ? 'Check the AWS credentials' : given && `Check its property ${given}`;
      const remedy = check ?? 'Give it the property token or credential, under catalogs in the config file';
      return new NunatakError('FORBIDDEN', `${subject} refused Nunatak's credentials (${why}). ${remedy}.`);
    }
    if (reply.status === 403) return new NunatakError('FORBIDDEN', `${subject} refused to ${purpose} (${why}).`);
    const code = reply.status === 400 ? 'INVALID_QUERY' : reply.status === 404 ? 'NOT_FOUND' : 'UNAVAILABLE';
    return new NunatakError(code, `${subject} failed to ${purpose} (${why}).${advice}`);
  }
}

export function isSuccess({ status }: Reply): boolean {
  return status >= 200 && status < 300;
}

/** Whether the failure of a change says that it was not made. */
export function isRefusal(error: unknown): boolean {
  return !['UNAVAILABLE', 'LIMIT_EXCEEDED', 'INTERNAL'].includes(errorBody(error).code);
}

/** A URL would take some names for steps in its path. */
function isAddressable({ namespace, path = [] }: Call): boolean {
  return ![...path, ...(namespace ? [namespace.join('/')] : [])].some((part) => /^\.{0,2}$/.test(part));
}

/** Leaves only what RFC 3986 calls unreserved, which is how a signature sees a URL. */
function encode(text: string): string {
  return new URLSearchParams({ '': text })
    .toString()
    .slice(1)
    .replaceAll('+', '%20')
    .replaceAll('*', '%2A')
    .replaceAll('%7E', '~');
}

function queryOf(encoded: Properties): string {
  const pairs = Object.entries(encoded).flatMap(([name, value]) => (value === undefined ? [] : [`${name}=${value}`]));
  return pairs.length > 0 ? `?${pairs.join('&')}` : '';
}
