/** Wires services together: all in one process, or one to a process over NATS. */
import { once } from 'node:events';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { Router } from 'express';
import { collectDefaultMetrics } from 'prom-client';
import { NunatakError } from '../../lib/errors.js';
import type { Bus } from '../../lib/protocol/bus.js';
import { LocalBus } from '../../lib/protocol/local-bus.js';
import type { NatsBus } from '../../lib/protocol/nats-bus.js';
import { HttpShuffleClient, type ShuffleClient } from '../../lib/protocol/shuffle-client.js';
import type { HttpServer } from '../../lib/service/http-server.js';
import { FileStore } from '../../lib/state/file-store.js';
import type { StateStore } from '../../lib/state/store.js';
import { Stores } from '../../lib/storage/stores.js';
import { type Coordinator, startCoordinator } from '../coordinator/coordinator.js';
import { Leaf } from '../leaf/leaf.js';
import { Shuffle } from '../shuffle/shuffle.js';
import { catalogOf, type DataOptions, pathMapOf, storesOf } from './data-options.js';
import { defaultMemory, defaultMirrorBytes, Host, stopSignal } from './host.js';
import { DEFAULT_METADATA_CACHE_BYTES, type Options } from './options.js';

export type Role = 'coordinator' | 'leaf' | 'shuffle';

export type EmbeddedOptions = DataOptions &
  Pick<Options, 'mirrorSize' | 'metadataCacheSize' | 'slots' | 'memory' | 'shuffleMemory' | 'resultSeconds'>;

/** The same services as in a cluster, over an in-process bus. Job records go to `stateDir`. */
export async function startEmbedded(
  host: Host,
  options: EmbeddedOptions,
  stateDir: string,
  signal?: AbortSignal,
): Promise<Coordinator> {
  const bus = new LocalBus();
  host.onStop(() => bus.close());
  const shuffle = new Shuffle(await host.contextFor('shuffle', bus), options.shuffleMemory);
  shuffle.start('local');
  host.onStop(() => shuffle.stop());
  await addLeaf(host, bus, options, shuffle.store);
  return addCoordinator(host, bus, options, shuffle.store, new FileStore(join(stateDir, 'records')), signal);
}

async function addLeaf(host: Host, bus: Bus, options: EmbeddedOptions, shuffle: ShuffleClient): Promise<void> {
  const leaf = new Leaf(await host.contextFor('leaf', bus), {
    slots: options.slots,
    memoryBytes: options.memory ?? defaultMemory(),
    shuffle,
    stores: new Stores(storesOf(options)),
    mirrorBytes: options.mirrorSize ?? (await defaultMirrorBytes(host.scratch)),
  });
  leaf.start();
  host.onStop(() => leaf.stop());
}

async function addCoordinator(
  host: Host,
  bus: Bus,
  options: EmbeddedOptions,
  shuffle: ShuffleClient,
  state: StateStore,
  signal?: AbortSignal,
): Promise<Coordinator> {
  const coordinator = await startCoordinator(await host.contextFor('coordinator', bus), {
    catalog: catalogOf(options),
    stores: new Stores(storesOf(options)),
    pathMap: pathMapOf(options),
    metadataCacheBytes: options.metadataCacheSize ?? DEFAULT_METADATA_CACHE_BYTES,
    resultMs: options.resultSeconds * 1000,
    state,
    shuffle,
    signal,
  });
  host.onStop(() => coordinator.stop());
  return coordinator;
}

/** The HTTP stack and NATS are loaded only where they are used, so that `nunatak query` starts quickly. */
async function addServer(
  host: Host,
  options: Pick<Options, 'host' | 'port'>,
  isReady: () => boolean,
  routes?: Router,
): Promise<HttpServer> {
  const { listen } = await import('../../lib/service/http-server.js');
  collectDefaultMetrics({ register: host.metrics, prefix: 'nunatak_' });
  const server = await listen({
    host: options.host,
    port: options.port,
    log: host.log,
    metrics: host.metrics,
    routes,
    isReady,
  });
  host.onStop(() => server.close());
  if (!/^(127\.|localhost$|::1$)/.test(options.host))
    host.log.warn(`anyone who can reach ${server.url} can read every table`);
  return server;
}

export async function serveJobs(
  host: Host,
  options: Pick<Options, 'host' | 'port'>,
  coordinator: Coordinator,
): Promise<HttpServer> {
  const { jobRoutes } = await import('../coordinator/routes.js');
  const server = await addServer(host, options, () => coordinator.isReady(), jobRoutes(coordinator.jobs));
  // Clients that wait for a job hear that it has failed before their connections close.
  host.onStop(() => coordinator.jobs.stop());
  return server;
}

async function connect(host: Host, { nats }: Options): Promise<NatsBus> {
  if (!nats) throw new NunatakError('UNAVAILABLE', 'A role needs --nats URL. To run without NATS, use nunatak serve.');
  const bus = await (await import('../../lib/protocol/nats-bus.js')).NatsBus.connect(nats, host.log);
  host.onStop(() => bus.close());
  return bus;
}

async function startRole(host: Host, role: Role, options: Options, signal: AbortSignal): Promise<HttpServer> {
  const bus = await connect(host, options);
  const client = new HttpShuffleClient();
  host.onStop(() => client.close());
  switch (role) {
    case 'coordinator': {
      const state = await (await import('../../lib/state/jetstream-store.js')).JetStreamStore.open(bus.connection);
      return serveJobs(host, options, await addCoordinator(host, bus, options, client, state, signal));
    }
    case 'leaf': {
      const server = await addServer(host, options, () => bus.isConnected);
      await addLeaf(host, bus, options, client);
      await bus.flush();
      return server;
    }
    case 'shuffle': {
      const [{ shuffleRoutes }, { httpUrl }] = [
        await import('../shuffle/routes.js'),
        await import('../../lib/service/http-server.js'),
      ];
      const shuffle = new Shuffle(await host.contextFor(role, bus), options.shuffleMemory);
      const server = await addServer(host, options, () => bus.isConnected, shuffleRoutes(shuffle.store));
      shuffle.start(
        httpUrl(options.advertise ?? (/^(0\.0\.0\.0|::)$/.test(options.host) ? hostname() : options.host), server.port),
      );
      host.onStop(() => shuffle.stop());
      await bus.flush();
      return server;
    }
  }
}

/** Runs one role, or all of them, until the process is told to stop. */
export async function runServer(role: Role | 'all', options: Options): Promise<void> {
  const signal = stopSignal();
  await Host.with(options, async (host) => {
    const server =
      role === 'all'
        ? await serveJobs(host, options, await startEmbedded(host, options, options.stateDir, signal))
        : await startRole(host, role, options, signal);
    host.log.info({ role, url: server.url }, 'listening');
    process.send?.({ url: server.url });
    if (!signal.aborted) await once(signal, 'abort');
    host.log.info({ role }, 'stopping');
  });
}
