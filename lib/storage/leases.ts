import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { abortable } from '../basics/abortable.js';
import { errorBody } from '../errors.js';
import { expiryOf, type StoreAccess, type Vendor } from './vendor.js';

const KEPT_VENDORS = 1000;
/** A vendor is asked at least this often, so that access that it has withdrawn ends. */
const LONGEST_MS = 5 * 60_000;

/** One answer of a vendor. */
interface Lease {
  readonly access: readonly StoreAccess[];
  renewAt: number;
}

interface Renewal {
  readonly vendor: Vendor;
  readonly signal?: AbortSignal;
  readonly lease: Promise<Lease>;
}

/** Keeps what vendors gave, by their ids. It asks only the vendor that a caller brings, whose query is still running. */
export class Leases {
  private readonly held = new LRUCache<string, Lease>({ max: KEPT_VENDORS });
  private readonly renewals = new Map<string, Renewal>();

  /** However many callers bring the same `refused`, the vendor is asked once. */
  async get(vendor: Vendor, signal?: AbortSignal, refused?: Lease): Promise<Lease> {
    for (;;) {
      const held = this.held.get(vendor.id);
      if (held && held !== refused && Date.now() < held.renewAt) return held;
      const other = this.renewals.get(vendor.id);
      if (!other) {
        const wasRefused = held !== undefined && held === refused;
        const lease = this.renew(vendor, held, wasRefused, signal).finally(() => this.renewals.delete(vendor.id));
        this.renewals.set(vendor.id, { vendor, signal, lease });
        return lease;
      }
      try {
        const lease = await abortable(other.lease, signal);
        if (lease !== refused) return lease;
      } catch (error) {
        // The end of another query or task is no failure of this one.
        if (signal?.aborted || (other.vendor === vendor && !other.signal?.aborted)) throw error;
      }
    }
  }

  private async renew(
    vendor: Vendor,
    held: Lease | undefined,
    wasRefused: boolean,
    signal?: AbortSignal,
  ): Promise<Lease> {
    const good = wasRefused ? undefined : held;
    const access = await vendor.vend(wasRefused, signal).catch((error: unknown) => {
      // A catalog's outage need not stop reads for as long as what it last gave is valid.
      if (good && errorBody(error).code === 'UNAVAILABLE' && expiryOf(good.access) > Date.now()) return good.access;
      throw error;
    });
    const lease = good && isDeepStrictEqual(good.access, access) ? good : { access, renewAt: 0 };
    lease.renewAt = Date.now() + Math.min((expiryOf(access) - Date.now()) / 2, LONGEST_MS);
    this.held.set(vendor.id, lease);
    return lease;
  }
}
