/** An Iceberg REST catalog, written from the specification, whose every option and fault a test can choose. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { parse, stringify } from 'lossless-json';
import type { TableWriter } from './iceberg/table-writer.js';
import { writableRoutes } from './rest-catalog-writes.js';
import { authorizationOf } from './sigv4.js';

type Properties = Record<string, string>;

export interface CatalogRequest {
  method: string;
  /** The path and the query, as they were sent. */
  target: string;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface Answer {
  status: number;
  /** Text is sent as it is, and anything else as JSON. */
  body?: unknown;
  headers?: Properties;
}

export interface TableExtras {
  config?: Properties;
  'storage-credentials'?: { prefix: string; config: Properties }[];
  'read-restrictions'?: object;
}

export interface CatalogOptions {
  /** What `/v1/config` must be asked for. */
  warehouse?: string;
  defaults?: Properties;
  /** The server obeys its own `prefix` and `namespace-separator`. */
  overrides?: Properties;
  /** Those beyond the ones for tables and namespaces. Without any, it advertises no endpoints. */
  endpoints?: ('views' | 'credentials')[];
  /** Makes it an empty catalog that takes writes, and keeps its tables here. `addTable` and `addView` then do nothing. */
  folder?: string;
  pageSize?: number;
  ignoresCase?: boolean;
  token?: string;
  client?: { id: string; secret: string; expiresIn?: number };
  sigv4?: { accessKeyId: string; secretAccessKey: string; region: string; service: string };
  /** What comes with a table that is loaded with a request for vended credentials. */
  vend?: () => TableExtras | Promise<TableExtras>;
}

export const failure = (status: number, message = 'It went wrong', type = 'RESTException'): Answer => ({
  status,
  body: { error: { message, type, code: status } },
});

export async function startFakeCatalog(options: CatalogOptions = {}) {
  const entries: { namespace: string[]; name: string; table?: TableWriter; view?: object }[] = [];
  const requests: CatalogRequest[] = [];
  /** Those that are valid now. */
  const tokens = new Set<string>();
  const writable = options.folder && writableRoutes(options.folder);
  /** After `lose`, the request has its effect and gets no answer. */
  let rule: ((request: CatalogRequest) => Answer | 'reset' | 'stall' | 'lose' | undefined) | undefined;
  const fold = (name: string) => (options.ignoresCase ? name.toLowerCase() : name);
  const isSame = (a: string[], b: string[]) => fold(JSON.stringify(a)) === fold(JSON.stringify(b));

  function issueToken({ body }: CatalogRequest): Answer {
    const form = Object.fromEntries(new URLSearchParams(body));
    const { id, secret, expiresIn } = options.client ?? {};
    if (form.grant_type !== 'client_credentials' || form.client_id !== id || form.client_secret !== secret) {
      return { status: 401, body: { error: 'invalid_client', error_description: `No client for ${body}` } };
    }
    const token = `issued-${randomUUID()}`;
    tokens.add(token);
    return { status: 200, body: { access_token: token, token_type: 'bearer', expires_in: expiresIn } };
  }

  function isAllowed(request: CatalogRequest) {
    const { sigv4, token, client } = options;
    const { authorization = '', 'original-authorization': moved } = request.headers;
    if (sigv4) {
      const names = /SignedHeaders=([^,]*)/.exec(authorization)?.[1]?.split(';') ?? [];
      const right = authorizationOf(request, names, sigv4, sigv4.region, sigv4.service);
      if (authorization !== right || !names.includes('host')) return false;
    }
    const bearer = /^Bearer (.*)$/.exec(String(sigv4 ? moved : authorization))?.[1] ?? '';
    return !(token ?? client) || bearer === token || tokens.has(bearer);
  }

  function page(key: string, items: unknown[], query: URLSearchParams): Answer {
    const token = query.get('pageToken');
    const start = Number(token?.replace('a+b/=&', '') ?? 0);
    const end = token === null ? Infinity : start + (options.pageSize ?? Infinity);
    return {
      status: 200,
      body: { [key]: items.slice(start, end), 'next-page-token': end < items.length ? `a+b/=&${end}` : null },
    };
  }

  async function load(table: TableWriter, { headers }: CatalogRequest, isForCredentials: boolean): Promise<Answer> {
    const extras = headers['x-iceberg-access-delegation']?.includes('vended-credentials') && (await options.vend?.());
    if (isForCredentials)
      return { status: 200, body: { 'storage-credentials': (extras || {})['storage-credentials'] } };
    const etag = `"${table.metadata['table-uuid']}-${table.metadata['last-updated-ms']}"`;
    if (headers['if-none-match'] === etag) return { status: 304 };
    const metadata = parse(readFileSync(table.pathOf(table.metadataLocation), 'utf8'));
    return {
      status: 200,
      headers: { etag },
      body: { 'metadata-location': table.metadataLocation, metadata, ...extras },
    };
  }

  async function answer(request: CatalogRequest): Promise<Answer> {
    const [path = '', search] = request.target.split('?');
    const query = new URLSearchParams(search);
    if (request.method === 'POST' && path.endsWith('/tokens')) return issueToken(request);
    if (!isAllowed(request)) return failure(options.sigv4 ? 403 : 401, `Not with ${JSON.stringify(request.headers)}`);
    const { warehouse, defaults = {}, overrides = {}, endpoints } = options;
    if (path === '/v1/config') {
      if ((query.get('warehouse') ?? undefined) !== warehouse) return failure(404, 'No such warehouse');
      const paths = { tables: 'tables', views: 'views', credentials: 'tables/{table}/credentials' };
      const listed =
        endpoints &&
        (['tables', ...endpoints] as const).map((it) => `GET /v1/{prefix}/namespaces/{namespace}/${paths[it]}`);
      return { status: 200, body: { defaults, overrides, endpoints: listed } };
    }
    const { prefix, 'namespace-separator': separator = '%1F' } = { ...defaults, ...overrides };
    const root = `/v1/${prefix ? `${prefix}/` : ''}namespaces`;
    if (!path.startsWith(root)) return failure(400, 'No such route');
    const steps = path.slice(root.length).split('/').slice(1).map(decodeURIComponent);
    if (writable) return writable(steps, request);
    const [joined = query.get('parent'), kind, name, last] = steps;
    const namespace = joined?.split(decodeURIComponent(separator)) ?? [];
    const below = entries.filter((entry) => isSame(entry.namespace.slice(0, namespace.length), namespace));
    if (namespace.length > 0 && below.length === 0)
      return failure(404, 'No such namespace', 'NoSuchNamespaceException');
    if (kind === undefined) {
      const children = below.map((entry) => entry.namespace.slice(0, namespace.length + 1));
      const distinct = new Map(
        children.filter(({ length }) => length > namespace.length).map((it) => [JSON.stringify(it), it]),
      );
      return page('namespaces', [...distinct.values()], query);
    }
    if (kind === 'views' && !endpoints?.includes('views')) return failure(500, 'No such route');
    const inside = below.filter(
      (entry) => isSame(entry.namespace, namespace) && (kind === 'views' ? entry.view : entry.table),
    );
    if (name === undefined)
      return page(
        'identifiers',
        inside.map((entry) => ({ namespace, name: entry.name })),
        query,
      );
    const entry = inside.find((each) => fold(each.name) === fold(name));
    if (!entry) return failure(404, 'No such table', 'NoSuchTableException');
    return entry.table ? load(entry.table, request, last === 'credentials') : { status: 200, body: entry.view };
  }

  const server = createServer(async (incoming, response) => {
    const request = {
      method: incoming.method!,
      target: incoming.url!,
      headers: incoming.headers,
      body: await text(incoming),
    };
    requests.push(request);
    const reply = rule?.(request) ?? (await answer(request));
    if (reply === 'lose') await answer(request);
    if (reply === 'reset' || reply === 'lose') return void incoming.socket.resetAndDestroy();
    if (reply === 'stall') return;
    response.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers });
    response.end(typeof reply.body === 'string' ? reply.body : stringify(reply.body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const drop = (...path: string[]) => {
    const index = entries.findIndex(({ namespace, name }) => isSame([...namespace, name], path));
    if (index >= 0) entries.splice(index, 1);
  };
  const add = (path: string[], content: { table?: TableWriter; view?: object }) => {
    drop(...path);
    entries.push({ namespace: path.slice(0, -1), name: path.at(-1)!, ...content });
  };
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    options,
    requests,
    tokens,
    /** `path` is the levels of a namespace and then a name. It serves the table's latest commit. */
    addTable: (path: string[], table: TableWriter) => add(path, { table }),
    /** With one column, `n`, and its SQL in each dialect. */
    addView(path: string[], texts: Properties) {
      const representations = Object.entries(texts).map(([dialect, sql]) => ({ type: 'sql', dialect, sql }));
      const metadata = {
        'format-version': 1,
        'current-version-id': 2,
        versions: [[], representations].map((each, at) => ({
          'version-id': at + 1,
          'schema-id': 0,
          representations: each,
        })),
        schemas: [{ 'schema-id': 0, type: 'struct', fields: [{ id: 1, name: 'n', required: false, type: 'long' }] }],
      };
      add(path, { view: { 'metadata-location': 's3://views/v2.metadata.json', metadata } });
    },
    drop,
    /** Answers in the catalog's place, from now on, whenever it gives something. */
    inject: (next?: typeof rule) => void (rule = next),
    /** The requests whose targets match, since the last call. */
    take: (pattern = /./) => requests.splice(0).filter(({ target }) => pattern.test(target)),
    async stop() {
      if (!server.listening) return;
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

export type FakeCatalog = Awaited<ReturnType<typeof startFakeCatalog>>;
