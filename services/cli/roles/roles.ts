/** Wires services together, all in one process or one to a process. */
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { sum } from '../../../lib/basics/collections.js';
import type { Bus } from '../../../lib/protocol/bus.js';
import { LocalBus } from '../../../lib/protocol/local-bus.js';
import type { HttpServer } from '../../../lib/service/http-server.js';
import { FileStore } from '../../../lib/state/file-store.js';
import { Stores } from '../../../lib/storage/stores.js';
import type { Authenticator } from '../../coordinator/access/authenticator.js';
import { type Coordinator, type CoordinatorOptions, startCoordinator } from '../../coordinator/coordinator.js';
import type { PostgresServer } from '../../coordinator/postgres/server.js';
import { Leaf, type LeafOptions } from '../../leaf/leaf.js';
import { Shuffle } from '../../shuffle/shuffle.js';
import { catalogOf, type DataOptions, pathMapOf, storesOf } from '../options/data-options.js';
import type { Options } from '../options/options.js';
import {
  type LeafSize,
  leavesOfPools,
  poolsWithSlots,
  shareMachine,
  sharingOf,
  type SharingOptions,
} from '../options/sharing-options.js';
import { addCache, type CacheFlags } from './caches.js';
import { type Host, threadsFor } from './host.js';
import { addServer, type Listener } from './listener.js';

export type Role = 'coordinator' | 'leaf' | 'shuffle' | 'cache';

export type EmbeddedOptions = DataOptions &
  SharingOptions &
  Partial<CacheFlags> &
  Pick<Options, 'cachedResultSize' | 'statistics'> &
  Pick<Options, 'mirrorSize' | 'metadataCacheSize' | 'slots' | 'memory' | 'shuffleMemory' | 'resultSeconds'>;

const MOST_SLOTS_IN_LEAF = 1024;

/** The same services as in a cluster, over an in-process bus. Job records go to `stateDir`, and schedules and statistics to the user's own. */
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
  const pools = poolsWithSlots(options, host.log);
  const links = { shuffle: shuffle.store, cache: (await addCache(host, bus, { stateDir, ...options })).tier };
  await addLeaves(host, bus, options, links, [{ slots: options.slots }, ...leavesOfPools(pools, MOST_SLOTS_IN_LEAF)]);
  const state = new FileStore(join(stateDir, 'records'));
  const lastingState = new FileStore(join(options.stateDir ?? stateDir, 'records'));
  return addCoordinator(host, bus, { ...options, pools }, { ...links, state, lastingState, signal });
}

export async function addLeaves(
  host: Host,
  bus: Bus,
  options: EmbeddedOptions,
  links: Pick<LeafOptions, 'shuffle' | 'cache'>,
  sizes: readonly LeafSize[],
): Promise<Leaf[]> {
  const leaves: Leaf[] = [];
  const mirrorBytes = Math.min(options.mirrorSize ?? Infinity, Math.floor(host.disk.bytes / sizes.length));
  for (const { pool, slots, memory } of shareMachine(sizes, options)) {
    const context = await host.contextFor('leaf', bus, `leaf${leaves.length || ''}`);
    // A registry takes each name once, so the process shows its first leaf's metrics.
    const metrics = leaves.length === 0 ? context.metrics : new Registry();
    const stores = new Stores(storesOf(options));
    const leaf = new Leaf({ ...context, metrics }, { pool, slots, memoryBytes: memory, stores, mirrorBytes, ...links });
    leaf.start();
    host.onStop(() => leaf.stop());
    leaves.push(leaf);
  }
  const threads = threadsFor(sum(sizes, ({ slots }) => slots));
  if (Number(process.env.UV_THREADPOOL_SIZE) < threads)
    host.log.warn(`tasks may wait for a thread. For this many slots, set UV_THREADPOOL_SIZE to ${threads}`);
  return leaves;
}

export async function addCoordinator(
  host: Host,
  bus: Bus,
  options: EmbeddedOptions,
  links: Omit<CoordinatorOptions, 'catalog' | 'stores' | 'pathMap' | 'metadataCacheBytes' | 'resultMs' | 'sharing'>,
): Promise<Coordinator> {
  const coordinator = await startCoordinator(await host.contextFor('coordinator', bus), {
    catalog: catalogOf(options),
    stores: new Stores(storesOf(options)),
    pathMap: pathMapOf(options),
    metadataCacheBytes: options.metadataCacheSize,
    cachedResultBytes: options.cachedResultSize,
    collectsStatistics: options.statistics !== 'manual',
    resultMs: options.resultSeconds * 1000,
    sharing: sharingOf(options),
    ...links,
  });
  host.onStop(() => coordinator.stop());
  return coordinator;
}

export interface JobServer extends HttpServer {
  readonly postgres?: PostgresServer;
}

export async function serveJobs(
  host: Host,
  listener: Listener,
  coordinator: Coordinator,
  authenticator: Authenticator,
): Promise<JobServer> {
  const { httpRoutes } = await import('../../coordinator/http/routes.js');
  // It listens first, so that a coordinator that is ready answers on both ports.
  const postgres = await addPostgres(host, listener, coordinator, authenticator);
  const server = await addServer(host, listener, {
    routes: httpRoutes(coordinator, authenticator),
    isReady: () => coordinator.isReady(),
    isOpen: () => !authenticator.asksForTokens,
  });
  coordinator.runSchedules(authenticator);
  // Clients that wait for a job hear what has become of it before their connections close.
  host.onStop(() => coordinator.jobs.stop());
  return { ...server, postgres };
}

async function addPostgres(
  host: Host,
  { host: name, address = name, pgPort: port, certificate }: Listener,
  { bus, jobs, results, catalogsFor }: Coordinator,
  authenticator: Authenticator,
): Promise<PostgresServer | undefined> {
  if (port === undefined) return undefined;
  const { listenForPostgres } = await import('../../coordinator/postgres/server.js');
  const backend = { jobs, results, catalogsFor, authenticator };
  const server = await listenForPostgres(await host.contextFor('postgres', bus), {
    address,
    port,
    certificate,
    backend,
  });
  host.onStop(() => server.close());
  return server;
}
