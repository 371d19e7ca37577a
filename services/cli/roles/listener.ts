/** Where and how a server listens, and whether it may. */
import type { Router } from 'express';
import type { Logger } from 'pino';
import { collectDefaultMetrics } from 'prom-client';
import { Certificate } from '../../../lib/access/certificate.js';
import { addressOf, isLoopback, unbracketed } from '../../../lib/access/loopback.js';
import { NunatakError } from '../../../lib/errors.js';
import type { HttpServer } from '../../../lib/service/http-server.js';
import type { Options } from '../options/options.js';
import type { Host } from './host.js';

export type ListenerOptions = Pick<Options, 'host' | 'port' | 'pgPort' | 'tlsCert' | 'tlsKey' | 'allowUnauthenticated'>;

export interface Listener {
  readonly host: string;
  /** What `host` resolves to, if it is not an address itself. */
  readonly address?: string;
  readonly port: number;
  /** For PostgreSQL's clients, whom only a coordinator serves. */
  readonly pgPort?: number;
  readonly certificate?: Certificate;
  readonly allowsUnauthenticated?: boolean;
}

const LACKS = {
  tokens:
    'anyone who can reach it could read every table. Create a token first (nunatak token create --user NAME, with the same --state-dir or --nats), or set NUNATAK_ADMIN_TOKEN.',
  secret:
    "anyone who can reach it could read and forge queries' rows. Give every coordinator and shuffle node the same NUNATAK_CLUSTER_SECRET.",
  nats: 'its NATS asks for none, so anyone could give it tasks. Set up authentication in NATS, and give --nats nats://TOKEN@host:port or --nats-creds.',
};

export async function listenerOf({
  host,
  port,
  pgPort,
  tlsCert,
  tlsKey,
  allowUnauthenticated,
}: ListenerOptions): Promise<Listener> {
  if ((tlsCert === undefined) !== (tlsKey === undefined))
    throw new NunatakError('INVALID_QUERY', 'Give both --tls-cert and --tls-key, or neither');
  return {
    host: unbracketed(host),
    address: await addressOf(host),
    port,
    pgPort,
    certificate: tlsCert === undefined || tlsKey === undefined ? undefined : await Certificate.read(tlsCert, tlsKey),
    allowsUnauthenticated: allowUnauthenticated,
  };
}

/** Refuses a listener that other machines could reach without credentials, unless it is told to allow that. */
export function checkExposure(listener: Listener, needs: keyof typeof LACKS, has: boolean, log?: Logger): void {
  const { host, address = host, certificate } = listener;
  if (isLoopback(address)) return;
  if (!has && !listener.allowsUnauthenticated) {
    const place = host === address ? host : `${host} (${address})`;
    const message = `Will not listen on ${place} without credentials: ${LACKS[needs]} To run open all the same, give --allow-unauthenticated.`;
    throw new NunatakError('FORBIDDEN', message);
  }
  if (!has) log?.warn(`listening on ${host} without credentials: ${LACKS[needs]}`);
  else if (!certificate && needs !== 'nats')
    log?.warn(
      `listening on ${host} without TLS, so credentials and rows travel in the clear. Give --tls-cert and --tls-key.`,
    );
}

interface Served {
  readonly routes?: Router;
  readonly isReady: () => boolean;
  /** Whether the routes ask for no credentials. */
  readonly isOpen: () => boolean;
}

/** The HTTP stack is loaded only where it is used, so that `nunatak query` starts quickly. */
export async function addServer(
  host: Host,
  listener: Listener,
  { routes, isReady, isOpen }: Served,
): Promise<HttpServer> {
  const { listen } = await import('../../../lib/service/http-server.js');
  collectDefaultMetrics({ register: host.metrics, prefix: 'nunatak_' });
  const reliesOnLoopback = (): boolean => isOpen() && !listener.allowsUnauthenticated;
  const server = await listen({ ...listener, log: host.log, metrics: host.metrics, routes, isReady, reliesOnLoopback });
  host.onStop(() => server.close());
  return server;
}
