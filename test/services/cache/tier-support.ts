import { createCipheriv, createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { expect, onTestFinished } from 'vitest';
import type { Certificate } from '../../../lib/access/certificate.js';
import { Passes } from '../../../lib/access/passes.js';
import type { Range } from '../../../lib/basics/ranges.js';
import { DiskBudget } from '../../../lib/cache/budget/disk-budget.js';
import { MemoryBudget } from '../../../lib/cache/budget/memory-budget.js';
import { HttpCacheClient, type HttpCacheOptions } from '../../../lib/cache/cache-client.js';
import { type CachedFile, type CacheTier, readsOf } from '../../../lib/cache/cache-tier.js';
import { ShardedTier } from '../../../lib/cache/sharded-tier.js';
import { LocalBus } from '../../../lib/protocol/local-bus.js';
import { listen } from '../../../lib/service/http-server.js';
import { Cache, type CacheOptions } from '../../../services/cache/cache.js';
import { cacheRoutes } from '../../../services/cache/routes.js';
import { startFaultProxy } from '../../support/fault-proxy.js';
import { MemoryStore } from '../../support/memory-store.js';

export const NEVER = new AbortController().signal;
export const TABLE = { catalog: 'lake', schema: 'main', name: 'sales' };
export const MIB = 1024 * 1024;

export interface Sample extends CachedFile {
  readonly bytes: Buffer;
  readonly blocks: Range[];
}

interface NodeOptions extends Partial<CacheOptions> {
  /** There is none by default, so that a block that has been written is read from flash. */
  memoryBytes?: number;
  diskBytes?: number;
  /** Its lease names a fault proxy, which passes on no heartbeats. */
  isProxied?: boolean;
  certificate?: Certificate;
}

export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

/** Cache nodes on loopback before an origin in memory, with passes. */
export function setUpTier(clientOptions: HttpCacheOptions = {}) {
  const root = mkdtempSync(join(tmpdir(), 'nunatak-cache-'));
  const [bus, origin, passes] = [new LocalBus(), new MemoryStore(), new Passes('secret')];
  const client = new HttpCacheClient({ silenceMs: 30_000, ...clientOptions });
  const tier = new ShardedTier(bus, client);
  const warnings: string[] = [];
  const log = pino({ level: 'warn' }, { write: (line) => void warnings.push(line) });
  const stops: (() => unknown)[] = [];
  let made = 0;
  onTestFinished(async () => {
    tier.close();
    client.close();
    await Promise.all(stops.map((stop) => stop()));
    rmSync(root, { recursive: true, force: true });
  });

  function makeCache({ memoryBytes = 0, diskBytes = 256 * MIB, ...options }: NodeOptions = {}) {
    const directory = options.directory ?? join(root, `node${made++}`);
    const [metrics, memory, disk] = [new Registry(), new MemoryBudget(memoryBytes), new DiskBudget(diskBytes)];
    const cache = new Cache(
      { bus, log, metrics, scratch: root, memory, disk },
      { stores: { for: () => origin }, policy: 'onMiss', ghostBytes: 65_536, peers: client, ...options, directory },
    );
    stops.push(() => cache.stop());
    const metric = async (name: string, source?: string) => {
      const { values } = await metrics.getSingleMetric(`nunatak_cache_${name}`)!.get();
      return values.find(({ labels }) => labels.source === source)!.value;
    };
    return { cache, directory: directory as string, metrics, disk, metric };
  }

  async function addNode(options: NodeOptions = {}) {
    const node = makeCache(options);
    const { cache, metrics } = node;
    await cache.open();
    const routes = cacheRoutes(cache, passes);
    const place = { host: '127.0.0.1', port: 0, certificate: options.certificate };
    const server = await listen({ ...place, log, metrics, routes, isReady: () => cache.isReady });
    const proxy = await startFaultProxy(server.url);
    stops.push(() => proxy.stop().then(() => server.close()));
    cache.start(options.isProxied ? proxy.url : server.url);
    await bus.flush();
    await bus.flush();
    return { ...node, proxy, url: server.url };
  }

  /** Its bytes follow from its name. */
  function put(name: string, blockCount = 4, blockBytes = 2000): Sample {
    const key = createHash('md5').update(name).digest();
    const bytes = createCipheriv('aes-128-ctr', key, key).update(Buffer.alloc(blockCount * blockBytes));
    const file = origin.put(name, bytes);
    const blocks = Array.from({ length: blockCount }, (_, at): Range => [at * blockBytes, (at + 1) * blockBytes]);
    const pass = passes.issue(readsOf(TABLE, undefined, file.location));
    return { file, category: { table: TABLE, kind: 'data' }, pass, bytes, blocks };
  }

  /** Checks every byte that is served, and gives the distinct sources. `caller` stands for a block that was not served. */
  async function read(samples: Sample | Sample[], from: CacheTier = tier, signal = NEVER) {
    const sources = new Set<string>();
    for (const sample of [samples].flat()) {
      const served = await from.read(sample, sample.blocks, signal);
      expect(served).toHaveLength(sample.blocks.length);
      served.forEach((block, index) => {
        if (block) expect(block.bytes.equals(sample.bytes.subarray(...sample.blocks[index]!))).toBe(true);
        sources.add(block?.source ?? 'caller');
      });
    }
    return [...sources].sort();
  }

  const putMany = (count: number, prefix = 'file') =>
    Array.from({ length: count }, (_, at) => put(`${prefix}${at}`, 2));
  const load = (samples: Sample | Sample[], into: CacheTier = tier) =>
    Promise.all([samples].flat().map((sample) => into.load(sample, sample.blocks, NEVER)));

  return { root, bus, origin, passes, client, tier, warnings, makeCache, addNode, put, putMany, read, load };
}
