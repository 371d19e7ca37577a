import { groupBy } from '../basics/collections.js';
import { NunatakError } from '../errors.js';
import { Leases } from './leases.js';
import { isRemote, isS3, splitLocation } from './locations.js';
import type { S3Requests } from './s3/s3-requests.js';
import type { Route, StoreConfig, Tuning } from './store-config.js';
import type { Vendor } from './vendor.js';
import { WritableDiskStore } from './writable-disk-store.js';
import type { WritableStore } from './writable-store.js';

const TUNING: Tuning = { backoffMs: 50, stallMs: 10_000, keysPerPage: 1000, partBytes: 16 * 1024 ** 2 };

/** Every store that a process can reach. */
export class Stores {
  private readonly disk = new WritableDiskStore();
  private readonly leases = new Leases();
  private requests: S3Requests | undefined;

  constructor(
    private readonly configs: readonly StoreConfig[] = [],
    private readonly tuning: Partial<Tuning> = {},
  ) {}

  /** Sends each call to the store that its location names, with the vendor's access or else the process's own. */
  for(vendor?: Vendor): WritableStore {
    const at = async (location: string): Promise<WritableStore> =>
      isRemote(location) ? this.remote(location, vendor) : this.disk;
    return {
      stat: async (location, signal) => (await at(location)).stat(location, signal),
      file: async (location, signal) => (await at(location)).file(location, signal),
      children: async (folder, signal) => (await at(folder)).children(folder, signal),
      list: async (folder, skip, signal) => (await at(folder)).list(folder, skip, signal),
      read: async (location, offset, length, options) => (await at(location)).read(location, offset, length, options),
      put: async (location, bytes, signal) => (await at(location)).put(location, bytes, signal),
      create: async (location, bytes, signal) => (await at(location)).create(location, bytes, signal),
      upload: async (location, path, signal) => (await at(location)).upload(location, path, signal),
      prune: async (folder, signal) => (await at(folder)).prune(folder, signal),
      async remove(locations, signal) {
        const byStore = groupBy(locations, (it) => (isRemote(it) ? it.split('/', 3).join('/') : ''));
        for (const [root, same] of byStore) await (await at(root)).remove(same, signal);
      },
      async *walk(folder, signal) {
        yield* (await at(folder)).walk(folder, signal);
      },
    };
  }

  private async remote(location: string, vendor: Vendor | undefined): Promise<WritableStore> {
    const { scheme, bucket } = splitLocation(location);
    if (!isS3(location)) {
      const advice = 'Only s3:// and local paths can be read. For a copy of a table, use --path-map.';
      throw new NunatakError(
        'UNSUPPORTED',
        `The scheme ${scheme}:// of ${withoutSecrets(location)} is not supported. ${advice}`,
      );
    }
    if (!/^[\w.-]+$/.test(bucket)) {
      throw new NunatakError('BAD_DATA', `${withoutSecrets(location)} does not name a bucket, as in s3://BUCKET/KEY`);
    }
    // The SDK takes a while to load, which a query on local files should not wait for.
    const { S3Requests, WritableS3Store } = await import('./s3/writable-s3-store.js');
    this.requests ??= new S3Requests({ ...TUNING, ...this.tuning });
    return new WritableS3Store(this.requests, (each, signal) => this.route(each, vendor, signal));
  }

  private async route(location: string, vendor: Vendor | undefined, signal?: AbortSignal): Promise<Route> {
    const own = longestMatch(this.configs, location);
    const lease = vendor && (await this.leases.get(vendor, signal));
    const vended = longestMatch(lease?.access ?? [], location);
    return {
      endpoint: vended?.endpoint ?? own?.endpoint,
      region: vended?.region ?? own?.region,
      pathStyle: vended?.pathStyle ?? own?.pathStyle,
      keys: vended?.keys ?? own?.keys,
      caFile: own?.caFile,
      anonymous: own?.anonymous,
      vendor: vendor && {
        name: vendor.name,
        gaveKeys: vended?.keys !== undefined,
        renew: () => this.leases.get(vendor, signal, lease),
      },
    };
  }
}

/** A folder matches the prefix of what it holds. Of equal prefixes, the first counts. */
function longestMatch<T extends { readonly prefix: string }>(entries: readonly T[], location: string): T | undefined {
  const normal = (text: string): string => text.replace(/^s3[an]?(?=:|$)/i, 's3');
  const wanted = `${normal(location)}/`;
  let best: T | undefined;
  for (const entry of entries) {
    const prefix = normal(entry.prefix);
    // `s3://logs` means that bucket, and not `s3://logs-old`.
    const matches = wanted.startsWith(/^s3:\/\/[^/]+$/.test(prefix) ? `${prefix}/` : prefix);
    if (matches && (!best || prefix.length > normal(best.prefix).length)) best = entry;
  }
  return best;
}

/** A URL may carry a password or a signature. */
function withoutSecrets(location: string): string {
  return location.replace(/\/\/[^/:]*:.*@/, '//').replace(/\?.*/, '');
}
