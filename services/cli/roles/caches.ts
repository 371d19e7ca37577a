/** Gives a process its cache node, or its way to those of a cluster. */
import { join, resolve } from 'node:path';
import { readAuthorities } from '../../../lib/access/certificate.js';
import type { Passes } from '../../../lib/access/passes.js';
import { HttpCacheClient } from '../../../lib/cache/cache-client.js';
import { ShardedTier } from '../../../lib/cache/sharded-tier.js';
import type { Bus } from '../../../lib/protocol/bus.js';
import { Stores } from '../../../lib/storage/stores.js';
import { Cache } from '../../cache/cache.js';
import { type DataOptions, storesOf } from '../options/data-options.js';
import { CACHE_POLICIES, type Options } from '../options/options.js';
import { lockFolder } from '../processes/folder-lock.js';
import type { Host } from './host.js';

export type CacheFlags = Pick<Options, 'stateDir' | 'cacheDir' | 'cachePolicy'>;

export function cacheFolderOf({ stateDir, cacheDir }: CacheFlags): string {
  return resolve(cacheDir ?? join(stateDir, 'cache'));
}

/** Nothing is written until the cache is opened or used. */
export async function addCache(
  host: Host,
  bus: Bus,
  options: CacheFlags & DataOptions,
  peers?: HttpCacheClient,
): Promise<Cache> {
  const context = await host.contextFor('cache', bus);
  let unlock: (() => Promise<void>) | undefined;
  const directory = async (): Promise<string> => {
    const folder = cacheFolderOf(options);
    unlock = await lockFolder(folder);
    if (!unlock) context.log.warn(`another process is using ${folder}, so this one's cache will not outlive it`);
    return unlock ? folder : context.scratch;
  };
  const policy = CACHE_POLICIES[options.cachePolicy ?? 'auto'];
  const cache = new Cache(context, { directory, stores: new Stores(storesOf(options)), policy, peers });
  host.onStop(() => cache.stop().finally(() => unlock?.()));
  return cache;
}

export async function addCacheClient(host: Host, { tlsCa }: Options, passes?: Passes): Promise<HttpCacheClient> {
  const client = new HttpCacheClient({ ca: tlsCa && (await readAuthorities(tlsCa)), passes });
  host.onStop(() => client.close());
  return client;
}

export async function addCacheTier(host: Host, bus: Bus, options: Options, passes?: Passes): Promise<ShardedTier> {
  const tier = new ShardedTier(bus, await addCacheClient(host, options, passes), host.log);
  host.onStop(() => tier.close());
  return tier;
}
