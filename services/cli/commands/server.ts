/** `nunatak serve`, and the commands that run one role over NATS. */
import { once } from 'node:events';
import { hostname } from 'node:os';
import { readAuthorities } from '../../../lib/access/certificate.js';
import { Passes } from '../../../lib/access/passes.js';
import { present } from '../../../lib/basics/collections.js';
import { NunatakError } from '../../../lib/errors.js';
import type { NatsBus } from '../../../lib/protocol/nats-bus.js';
import { HttpShuffleClient } from '../../../lib/protocol/shuffle-client.js';
import { httpUrl } from '../../../lib/service/http-server.js';
import { JetStreamStore } from '../../../lib/state/jetstream-store.js';
import { cacheRoutes } from '../../cache/routes.js';
import { shuffleRoutes } from '../../shuffle/routes.js';
import { Shuffle } from '../../shuffle/shuffle.js';
import type { Options } from '../options/options.js';
import { secretOf } from '../options/secrets.js';
import { stopSignals } from '../processes/stop-signals.js';
import { addCache, addCacheClient, addCacheTier } from '../roles/caches.js';
import { DRAIN_SECONDS, drainCoordinator, type Drainer, drainWithin } from '../roles/draining.js';
import { Host } from '../roles/host.js';
import { addServer, checkExposure, type Listener, listenerOf } from '../roles/listener.js';
import { asksForCredentials, checkNatsExposure, connectBus } from '../roles/nats-client.js';
import { addCoordinator, addLeaves, type Role, serveJobs, startEmbedded } from '../roles/roles.js';
import { addAuthenticator, tokensInFolder, tokensInNats } from '../roles/token-source.js';

/** A role may start before its NATS does. */
const NATS_WAIT_MS = 60_000;

interface Started {
  readonly url: string;
  readonly postgres?: { readonly port: number };
  readonly drainer?: Drainer;
}

type Start = (host: Host, options: Options, listener: Listener, signal: AbortSignal) => Promise<Started>;

const startAll: Start = async (host, options, listener, signal) => {
  const authenticator = await addAuthenticator(host, options, tokensInFolder(options.stateDir));
  checkExposure(listener, 'tokens', authenticator.asksForTokens, host.log);
  return serveJobs(host, listener, await startEmbedded(host, options, options.stateDir, signal), authenticator);
};

const startCoordinator: Start = async (host, options, listener, signal) => {
  const passes = new Passes(secretOf(options, 'clusterSecret'));
  const shuffle = await addShuffleClient(host, options, passes);
  const bus = await addBus(host, options, signal);
  const state = await JetStreamStore.open(bus.connection, { signal, replicas: options.natsReplicas });
  const { tokenDir, nats = '', stateDir } = options;
  const tokens = tokenDir === undefined ? tokensInNats(state, nats, stateDir) : tokensInFolder(tokenDir);
  const authenticator = await addAuthenticator(host, options, tokens);
  checkExposure(listener, 'tokens', authenticator.asksForTokens, host.log);
  const cache = await addCacheTier(host, bus, options, passes);
  const links = { shuffle, cache, state, signal, passes, elects: true, isManaged: options.managed };
  const coordinator = await addCoordinator(host, bus, options, links);
  await bus.checkPermissions();
  const server = await serveJobs(host, listener, coordinator, authenticator);
  return { ...server, drainer: { bus, drain: (until) => drainCoordinator(coordinator, server, until) } };
};

const startLeaf: Start = async (host, options, listener, signal) => {
  const shuffle = await addShuffleClient(host, options);
  const bus = await addBus(host, options, signal);
  checkExposure(listener, 'nats', asksForCredentials(bus), host.log);
  // It listens first, so that a leaf whose port is taken never gets a task.
  let isReady = (): boolean => false;
  const { url } = await addServer(host, listener, { isReady: () => isReady(), isOpen: () => false });
  const cache = await addCacheTier(host, bus, options);
  const [first] = await addLeaves(host, bus, options, { shuffle, cache }, [
    { pool: options.pool, slots: options.slots },
  ]);
  const leaf = present(first, 'a leaf');
  isReady = () => leaf.isReady;
  await bus.checkPermissions();
  return { url, drainer: { bus, drain: (until) => leaf.drain(until) } };
};

const startShuffle: Start = async (host, options, listener, signal) => {
  const secret = secretOf(options, 'clusterSecret');
  checkExposure(listener, 'secret', secret !== undefined, host.log);
  const passes = new Passes(secret);
  const peers = await addShuffleClient(host, options, passes);
  const bus = await addBus(host, options, signal);
  const shuffle = new Shuffle(await host.contextFor('shuffle', bus), options.shuffleMemory, peers);
  const { address, url } = await addInnerServer(host, options, listener, {
    routes: shuffleRoutes(shuffle.store, passes),
    isReady: () => shuffle.isReady,
    isOpen: () => secret === undefined,
  });
  shuffle.start(address);
  host.onStop(() => shuffle.stop());
  await bus.checkPermissions();
  return { url, drainer: { bus, drain: (until) => shuffle.drain(until) } };
};

const startCache: Start = async (host, options, listener, signal) => {
  const secret = secretOf(options, 'clusterSecret');
  checkExposure(listener, 'secret', secret !== undefined, host.log);
  const passes = new Passes(secret);
  const peers = await addCacheClient(host, options, passes);
  const bus = await addBus(host, options, signal);
  const cache = await addCache(host, bus, options, peers);
  await cache.open();
  const { address, url } = await addInnerServer(host, options, listener, {
    routes: cacheRoutes(cache, passes),
    isReady: () => cache.isReady,
    isOpen: () => secret === undefined,
  });
  cache.start(address);
  // Its lease ends before its server closes.
  host.onStop(() => cache.stop());
  await bus.checkPermissions();
  return { url, drainer: { bus, drain: (until) => cache.drain(until) } };
};

const STARTS = {
  all: startAll,
  coordinator: startCoordinator,
  leaf: startLeaf,
  shuffle: startShuffle,
  cache: startCache,
};

/** Runs one role, or all of them, until the process is told to stop. */
export async function runServer(role: Role | 'all', options: Options): Promise<void> {
  const seconds = role === 'all' ? undefined : (options.drainSeconds ?? DRAIN_SECONDS[role]);
  const { stop, hurry } = stopSignals(seconds !== undefined);
  const listener = await listenerOf(options);
  await Host.with(options, async (host) => {
    const started = await STARTS[role](host, options, listener, stop).catch((error: unknown) => {
      // A role that is stopped while it waits for NATS has not failed.
      if (role === 'all' || !stop.aborted) throw error;
    });
    if (!started) return;
    const [url, pgPort] = [started.url, started.postgres?.port];
    host.log.info({ role, url, pgPort, pool: options.pool }, 'listening');
    if (process.connected) process.send?.({ url, pgPort }, () => undefined);
    if (!stop.aborted) await once(stop, 'abort');
    if (started.drainer && seconds !== undefined && !hurry.aborted) {
      host.log.info({ role, seconds }, 'draining');
      await drainWithin(started.drainer, seconds, hurry);
    }
    host.log.info({ role }, 'stopping');
  });
}

/** Serves a node that other services call. `address` is where they find it. */
async function addInnerServer(
  host: Host,
  { advertise }: Options,
  listener: Listener,
  service: Parameters<typeof addServer>[2],
): Promise<{ address: string; url: string }> {
  const name = advertise ?? (/^(0\.0\.0\.0|::)$/.test(listener.address ?? listener.host) ? hostname() : listener.host);
  const isSecure = listener.certificate !== undefined;
  const { port } = await addServer(host, { ...listener, host: name }, service);
  return { address: httpUrl(name, port, isSecure), url: httpUrl(listener.host, port, isSecure) };
}

async function addBus(host: Host, options: Options, signal: AbortSignal): Promise<NatsBus> {
  if (!options.nats)
    throw new NunatakError('UNAVAILABLE', 'A role needs --nats URL. To run without NATS, use nunatak serve.');
  const bus = await connectBus(options.nats, options, host.log, { waitMs: NATS_WAIT_MS, signal });
  host.onStop(() => bus.close());
  await checkNatsExposure(bus, options, host.log);
  return bus;
}

async function addShuffleClient(host: Host, { tlsCa }: Options, passes?: Passes): Promise<HttpShuffleClient> {
  const client = new HttpShuffleClient({ ca: tlsCa && (await readAuthorities(tlsCa)), passes });
  host.onStop(() => client.close());
  return client;
}
