import type { Range } from '../../lib/basics/ranges.js';
import type { CachedFile } from '../../lib/cache/cache-tier.js';
import { OriginPaces, timed } from '../../lib/cache/origin-pace.js';
import { type Checked, checkedAtOrigin } from '../../lib/cache/wire.js';
import { messageOf, NunatakError } from '../../lib/errors.js';
import type { Bus } from '../../lib/protocol/bus.js';
import { vendorOf } from '../../lib/protocol/grants.js';
import { type RangeReader, readMerged } from '../../lib/storage/merged-reads.js';
import type { Vendor } from '../../lib/storage/vendor.js';
import type { Traffic } from './traffic.js';

/** `Stores` is one. */
export interface Origins {
  for(vendor?: Vendor): RangeReader;
}

/** A node's own reads of the origin, with the credentials of the caller that it makes them for. */
export class OriginReads {
  readonly paces = new OriginPaces();

  constructor(
    private readonly bus: Bus,
    private readonly stores: Origins,
    private readonly traffic: Traffic,
  ) {}

  async read({ file, grant }: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<Checked[]> {
    const { origin } = this.traffic;
    const store = timed(this.stores.for(grant && vendorOf(this.bus, grant)), (location, bytes, ms) => {
      origin.requests++;
      origin.bytes += bytes;
      this.paces.note(location, bytes, ms, performance.now());
    });
    const contents = await readMerged(store, file, blocks, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      origin.failures++;
      // Anything else would be taken for a fault of the node's.
      if (error instanceof NunatakError) throw error;
      throw new NunatakError('UNAVAILABLE', `Cannot read ${file.location}: ${messageOf(error)}`, { cause: error });
    });
    return contents.map(checkedAtOrigin);
  }
}
