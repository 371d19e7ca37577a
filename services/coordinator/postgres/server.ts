import { once } from 'node:events';
import { createServer } from 'node:net';
import { createSecureContext } from 'node:tls';
import { z } from 'zod';
import type { Certificate } from '../../../lib/access/certificate.js';
import { abortable } from '../../../lib/basics/abortable.js';
import type { Channel } from '../../../lib/protocol/bus.js';
import type { ServiceContext } from '../../../lib/service/context.js';
import { bind } from '../../../lib/service/http-server.js';
import { readMetrics } from '../../../lib/service/read-metrics.js';
import { CatalogQueries } from './catalog/catalog-queries.js';
import { Connection, type Surroundings } from './connection.js';
import { FatalError } from './errors.js';
import { PG_LIMITS } from './limits.js';
import type { Backend } from './session/backend.js';

export interface PostgresOptions {
  readonly address: string;
  readonly port: number;
  /** With one, the server speaks TLS only. */
  readonly certificate?: Certificate;
  readonly backend: Omit<Backend, 'catalogQueries'>;
}

export interface PostgresServer {
  readonly port: number;
  /** Each connection ends when it is between transactions, or at the latest when `until` aborts, or by default in a second. */
  close(until?: AbortSignal): Promise<void>;
}

/** A request to cancel comes over a new connection, which a load balancer may give to any coordinator. */
const CANCELS: Channel<string> = { subject: 'nunatak.postgres-cancels', schema: z.string() };
/** Beyond the limit, so that a client can be told of it, and can cancel. */
const SPARE_CONNECTIONS = 200;
const KEEP_ALIVE_MS = 60_000;
const CLOSE_GRACE_MS = 1000;

/** Serves PostgreSQL's wire protocol. */
export async function listenForPostgres(context: ServiceContext, options: PostgresOptions): Promise<PostgresServer> {
  const { bus, log } = context;
  const { address, port, certificate } = options;
  const connections = new Map<string, { connection: Connection; done: Promise<void> }>();
  const signedIn = (): number => [...connections.values()].filter(({ connection }) => connection.isSignedIn).length;
  const catalogQueries = new CatalogQueries(context.scratch);
  let secureContext = certificate && createSecureContext(certificate.pair);
  const around: Surroundings = {
    backend: { ...options.backend, catalogQueries },
    log,
    tls: () => secureContext,
    cancel(key) {
      if (connections.has(key)) connections.get(key)?.connection.cancel();
      else if (key.length === 16) bus.publish(CANCELS, key);
    },
    refusal: () =>
      signedIn() < PG_LIMITS.connections
        ? undefined
        : new FatalError('tooManyConnections', `The server has its limit of ${PG_LIMITS.connections} connections`),
  };
  const server = createServer({ noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS }, (socket) => {
    const connection = new Connection(socket, around);
    const key = connection.key.toString('hex');
    connections.set(key, { connection, done: connection.run().finally(() => connections.delete(key)) });
  });
  server.maxConnections = PG_LIMITS.connections + SPARE_CONNECTIONS;
  const bound = await bind(server, address, port, '--pg-port');
  server.on('error', (err) => log.warn({ err }, 'could not take a PostgreSQL connection'));
  const unsubscribe = bus.subscribe(CANCELS, (key) => connections.get(key)?.connection.cancel());
  const unwatch = certificate?.watch(log, (pair) => (secureContext = createSecureContext(pair)));
  const help = 'Clients that are signed in on the PostgreSQL port';
  readMetrics(context.metrics).gauge('nunatak_postgres_connections', help, signedIn);

  const close = async (until: AbortSignal): Promise<void> => {
    const stopping = new FatalError('shutdown', 'The server is stopping. Connect again.');
    const closed = once(server.close(), 'close');
    const ended = Promise.all([...connections.values()].map(({ done }) => done));
    for (const { connection } of connections.values()) connection.endSoon(stopping);
    await abortable(ended, until).catch(() => connections.forEach(({ connection }) => connection.end(stopping)));
    await Promise.all([ended, closed]);
    unwatch?.();
    unsubscribe();
    catalogQueries.close();
  };
  let closing: Promise<void> | undefined;
  return {
    port: bound,
    close: (until) => (closing ??= close(until ?? AbortSignal.timeout(CLOSE_GRACE_MS))),
  };
}
