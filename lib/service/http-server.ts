import { once } from 'node:events';
import { createServer, maxHeaderSize, type ServerResponse, STATUS_CODES } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { type AddressInfo, isIPv6, type Server } from 'node:net';
import type { Duplex } from 'node:stream';
import express, { type NextFunction, type Request, type Response, type Router } from 'express';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import { z } from 'zod';
import type { Certificate } from '../access/certificate.js';
import { hasForeignOrigin, isCrossSiteFetch } from '../access/cross-origin.js';
import { isLocalName } from '../access/loopback.js';
import { abortable } from '../basics/abortable.js';
import {
  BusyError,
  errorBody,
  type ErrorBody,
  type ErrorCode,
  hasErrorCode,
  messageOf,
  NunatakError,
} from '../errors.js';
import { limitArrival } from './arrival.js';

const STATUS: Readonly<Record<ErrorCode, number>> = {
  INVALID_QUERY: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  LIMIT_EXCEEDED: 413,
  BAD_DATA: 422,
  UNSUPPORTED: 422,
  INTERNAL: 500,
  UNAVAILABLE: 503,
};

/** Longer than any client here keeps an idle connection, so that the server is never the one to close it under a request. */
const KEEP_ALIVE_MS = 75_000;
/** Node's own default, which it drops together with its limit for a whole request. */
const HEADERS_MS = 60_000;

/** How long replies that are under way may take when the server stops. */
const CLOSE_GRACE_MS = 2000;
const IDLE_CHECK_MS = 10;

export interface HttpOptions {
  readonly host: string;
  /** What `host` resolves to, for a caller that has judged that address. */
  readonly address?: string;
  readonly port: number;
  /** With one, the server speaks TLS only. */
  readonly certificate?: Certificate;
  readonly log: Logger;
  readonly metrics: Registry;
  readonly routes?: Router;
  isReady(): boolean;
  /** Whether nothing but being on this machine lets a caller at the routes. */
  reliesOnLoopback?(): boolean;
}

export interface HttpServer {
  readonly url: string;
  readonly port: number;
  /** From now on it is not ready, and ends each connection after a reply, so that clients go through their balancer anew. */
  turnAway(): void;
  /** Replies that are under way may go on until `until` aborts, or by default for two seconds. */
  close(until?: AbortSignal): Promise<void>;
}

export function httpUrl(host: string, port: number, isSecure = false): string {
  return `${isSecure ? 'https' : 'http'}://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Serves a role's routes beside those that every role has: health, readiness and metrics. */
export async function listen(options: HttpOptions): Promise<HttpServer> {
  const { host, port, log, metrics, routes, certificate } = options;
  let isTurningAway = false;
  const app = express().disable('x-powered-by').disable('etag');
  app.use((request, response, next) => {
    limitArrival(request);
    response.set('x-content-type-options', 'nosniff');
    if (isTurningAway) response.set('connection', 'close');
    next();
  });
  app.get('/healthz', (_request, response) => void response.json({ status: 'ok' }));
  app.get('/readyz', (_request, response) => {
    if (isTurningAway || !options.isReady()) throw new NunatakError('UNAVAILABLE', 'Not ready');
    response.json({ status: 'ready' });
  });
  app.get(
    '/metrics',
    async (_request, response) => void response.type(metrics.contentType).send(await metrics.metrics()),
  );
  app.use((request, _response, next) => {
    // A web page can point its own name at 127.0.0.1, but its requests still carry that name.
    if (options.reliesOnLoopback?.() && request.hostname && !isLocalName(request.hostname, host)) {
      const advice = 'Call it as localhost or by its address, or give it credentials, or --allow-unauthenticated.';
      throw new NunatakError(
        'FORBIDDEN',
        `This server is open, so it does not answer to ${request.hostname}. ${advice}`,
      );
    }
    if (isCrossSiteFetch(request) || (options.reliesOnLoopback?.() && hasForeignOrigin(request)))
      throw new NunatakError('FORBIDDEN', 'This server does not answer a web page on another origin');
    next();
  });
  if (routes) app.use(routes);
  app.use((request) => {
    throw new NunatakError('NOT_FOUND', `There is no route ${request.method} ${request.path}`);
  });
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- Express knows an error handler by its four parameters.
  app.use((error: unknown, request: Request, response: Response, _next: NextFunction) => {
    const body = describeError(error);
    if (body.code === 'INTERNAL' && !response.destroyed)
      log.error({ err: error, path: request.path }, 'request failed');
    // Cutting the connection is the only way left to say that a body is incomplete.
    if (response.headersSent) return void response.destroy();
    // A browser would save the error as the file that it asked for.
    response.status(STATUS[body.code]).removeHeader('content-disposition');
    if (body.code === 'UNAUTHENTICATED') response.set('www-authenticate', 'Bearer realm="nunatak"');
    if (error instanceof BusyError) response.status(429).set('retry-after', `${error.retryAfterSeconds}`);
    response.type('json').json({ error: body });
  });

  const settings = { keepAliveTimeout: KEEP_ALIVE_MS, headersTimeout: HEADERS_MS, requestTimeout: 0 };
  const secure = certificate && createSecureServer({ ...settings, ...certificate.pair }, app);
  const server = secure ?? createServer(settings, app);
  server.on('clientError', refuseUnparsed);
  // The HTTP server does not know a connection that is still in its handshake, and would wait for it.
  const sockets = new Set<Duplex>();
  server.on('connection', (socket: Duplex) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  const bound = await bind(server, options.address ?? host, port, '--port');
  const unwatch = certificate?.watch(log, (pair) => secure?.setSecureContext(pair));
  const close = async (until: AbortSignal): Promise<void> => {
    unwatch?.();
    const closed = once(server.close(), 'close');
    // Node closes the connections that are idle now, but not those that become so.
    const idle = setInterval(() => server.closeIdleConnections(), IDLE_CHECK_MS);
    await abortable(closed, until).catch(() => sockets.forEach((socket) => socket.destroy()));
    await closed;
    clearInterval(idle);
  };
  let closing: Promise<void> | undefined;
  return {
    url: httpUrl(host, bound, secure !== undefined),
    port: bound,
    turnAway: () => void (isTurningAway = true),
    close: (until) => (closing ??= close(until ?? AbortSignal.timeout(CLOSE_GRACE_MS))),
  };
}

/** Returns the port that it got. */
export async function bind(server: Server, address: string, port: number, flag: string): Promise<number> {
  await once(server.listen(port, address), 'listening').catch((error: unknown) => {
    const why = hasErrorCode(error, 'EADDRINUSE')
      ? `the port is in use. Choose another with ${flag}.`
      : messageOf(error);
    throw new NunatakError('UNAVAILABLE', `Cannot listen on ${address}:${port}: ${why}`);
  });
  return (server.address() as AddressInfo).port;
}

/** Node answers what it cannot parse before Express sees it, and would send no body. */
function refuseUnparsed(cause: Error, socket: Duplex & { _httpMessage?: ServerResponse | null }): void {
  const [status, error]: [number, ErrorBody] = hasErrorCode(cause, 'HPE_HEADER_OVERFLOW')
    ? [431, { code: 'LIMIT_EXCEEDED', message: `The request's headers are larger than ${maxHeaderSize} bytes` }]
    : [400, { code: 'INVALID_QUERY', message: `Bad request. ${cause.message}` }];
  // Node's own handler makes the same check, so as not to write into the middle of a reply.
  if (socket.writable && !socket._httpMessage?.headersSent) {
    const body = JSON.stringify({ error });
    const headers = [
      'content-type: application/json',
      `content-length: ${Buffer.byteLength(body)}`,
      'connection: close',
    ];
    socket.write([`HTTP/1.1 ${status} ${STATUS_CODES[status]}`, ...headers, '', body].join('\r\n'));
  }
  socket.destroy();
}

function describeError(error: unknown): ErrorBody {
  if (error instanceof z.ZodError) {
    const problems = error.issues
      .slice(0, 5)
      .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
    return { code: 'INVALID_QUERY', message: `Bad request. ${problems.join('; ')}` };
  }
  const { status, limit } = error as { status?: number; limit?: number };
  if (status === 413) return { code: 'LIMIT_EXCEEDED', message: `The request is larger than ${limit} bytes` };
  if (status && status < 500) return { code: 'INVALID_QUERY', message: `Bad request. ${messageOf(error)}` };
  return errorBody(error);
}
