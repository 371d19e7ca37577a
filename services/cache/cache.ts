import { setTimeout as sleep } from 'node:timers/promises';
import { present } from '../../lib/basics/collections.js';
import type { Policy } from '../../lib/cache/blocks.js';
import type { HttpCacheClient } from '../../lib/cache/cache-client.js';
import type { CacheTier } from '../../lib/cache/cache-tier.js';
import { messageOf, NunatakError } from '../../lib/errors.js';
import { type HeldLease, holdLease, newNodeId } from '../../lib/protocol/leases.js';
import type { ServiceContext } from '../../lib/service/context.js';
import { Admission, type AdmissionOptions, OPTIMISE_EVERY_MS } from './admission/admission.js';
import { measureCache } from './cache-metrics.js';
import { CacheNode } from './cache-node.js';
import { LocalTier } from './local-tier.js';
import { OriginReads, type Origins } from './origin-reads.js';
import { PreviousOwners } from './previous-owners.js';
import { BlockStore, type BlockStoreOptions } from './store/block-store.js';
import { Traffic } from './traffic.js';

const QUIET_MS = 10_000;
const DRAIN_CHECK_MS = 50;

export interface CacheOptions
  extends
    Pick<BlockStoreOptions, 'containerBytes' | 'queueBytes' | 'io'>,
    Pick<AdmissionOptions, 'prices' | 'ghostBytes'> {
  /** A function is called once, when the store is first needed. */
  readonly directory: string | (() => string | Promise<string>);
  readonly stores: Origins;
  /** For every category, in place of the optimiser's choice. */
  readonly policy?: Policy;
  /** Reaches the other nodes, to ask them for blocks that they owned. */
  readonly peers?: HttpCacheClient;
  /** Whether hits are sent to the origin when flash is the slower way. They are by default. */
  readonly adapts?: boolean;
  /** A draining node leaves when no peer has taken a block for this long. */
  readonly quietMs?: number;
  /** A disk that ends no read for this long is done without, until it does. */
  readonly stuckMs?: number;
}

/** Keeps blocks of remote files in memory and on flash: for its own process through `tier`, or as a node of a cluster. */
export class Cache {
  readonly tier: CacheTier;
  private readonly id = newNodeId('cache');
  private readonly traffic = new Traffic();
  private readonly stops: (() => void)[] = [];
  private opening?: Promise<CacheNode>;
  private stopping?: Promise<void>;
  private store?: BlockStore;
  private previousOwners?: PreviousOwners;
  private lease?: HeldLease;
  private isDraining = false;

  constructor(
    private readonly context: ServiceContext,
    private readonly options: CacheOptions,
  ) {
    const tier = new LocalTier(this.id, () => this.open());
    this.tier = tier;
    this.stops.push(() => tier.close());
    measureCache(context.metrics, this.traffic, () => this.store);
  }

  get isReady(): boolean {
    return this.lease !== undefined && this.context.bus.isConnected && !this.isDraining;
  }

  /** Opens the store, the first time that it is called. A failure is logged once, and is final. */
  open(): Promise<CacheNode> {
    if (this.stopping) return Promise.reject(new NunatakError('UNAVAILABLE', 'The cache has stopped'));
    return (this.opening ??= this.openNode().catch((cause: unknown) => {
      const error = new NunatakError('UNAVAILABLE', `Cannot open the cache: ${messageOf(cause)}`, { cause });
      this.context.log.warn(`${error.message}. Nothing is cached.`);
      throw error;
    }));
  }

  /** To be called once it is open. `address` is where its routes are served. */
  start(address: string): void {
    const node = { role: 'cache', address, store: present(this.store, 'an open store').id } as const;
    this.lease = holdLease(
      this.context.bus,
      this.id,
      () => node,
      () => this.isDraining,
    );
  }

  /** Gives up its share, and serves the new owners until they take nothing more or `signal` aborts. Then it stops. */
  async drain(signal: AbortSignal): Promise<void> {
    const { quietMs = QUIET_MS } = this.options;
    const { lent } = this.traffic;
    this.isDraining = true;
    this.lease?.renew();
    let [blocks, lentAt] = [lent.blocks, performance.now()];
    const isNeeded = (): boolean => Boolean(this.previousOwners?.hasHeir && this.store?.usage().size);
    while (!signal.aborted && isNeeded() && performance.now() - lentAt < quietMs) {
      await sleep(DRAIN_CHECK_MS);
      if (lent.blocks > blocks) [blocks, lentAt] = [lent.blocks, performance.now()];
    }
    await this.stop();
  }

  /** Resolves when the store is closed. */
  stop(): Promise<void> {
    return (this.stopping ??= this.close());
  }

  private async close(): Promise<void> {
    this.lease?.release();
    this.lease = undefined;
    await this.opening?.catch(() => undefined);
    for (const stop of this.stops.splice(0)) stop();
    await this.store?.close();
  }

  private async openNode(): Promise<CacheNode> {
    const { bus, log, memory, disk } = this.context;
    const { stores, policy, prices, ghostBytes, containerBytes, queueBytes, io, peers } = this.options;
    const { directory: place, adapts = true, stuckMs } = this.options;
    const directory = typeof place === 'string' ? place : await place();
    const admission = new Admission({ fixed: policy, prices, ghostBytes });
    const store = await BlockStore.open({ directory, memory, disk, log, containerBytes, queueBytes, io });
    const previousOwners = peers && new PreviousOwners(bus, store.id, peers);
    [this.store, this.previousOwners] = [store, previousOwners];
    const optimise = (): void =>
      admission.optimise({ capacityBytes: store.capacityBytes, usedBytes: store.usedBytes }, Date.now());
    memory.hold('cache admission', admission.memoryBytes);
    const timer = setInterval(optimise, OPTIMISE_EVERY_MS).unref();
    this.stops.push(() => {
      clearInterval(timer);
      memory.hold('cache admission', 0);
      previousOwners?.close();
    });
    const { traffic } = this;
    const origin = new OriginReads(bus, stores, traffic);
    return new CacheNode({ store, admission, origin, traffic, previousOwners, adapts, stuckMs });
  }
}
