import type { StoreAccess } from './vendor.js';

/** How this process reaches the objects whose locations begin with `prefix`. What is absent follows the AWS SDK's variables. */
export interface StoreConfig extends Omit<StoreAccess, 'expiresAt'> {
  /** The certificates of the authorities to trust, in PEM. */
  readonly caFile?: string;
  /** Requests go unsigned, as for a public bucket. */
  readonly anonymous?: boolean;
}

/** How to reach one object. It may hold secrets. */
export interface Route extends Omit<StoreConfig, 'prefix'> {
  /** Who gave the keys, if a vendor did. */
  readonly keysFrom?: string;
  /** Asks the vendor again after the store has refused this route. */
  readonly renew?: () => Promise<void>;
}

export type Router = (location: string, signal?: AbortSignal) => Promise<Route>;

export interface Patience {
  /** The first pause between attempts. Each is twice the one before. */
  readonly backoffMs: number;
  /** How long an attempt may go without progress. */
  readonly stallMs: number;
}
