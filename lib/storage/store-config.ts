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
  readonly vendor?: {
    readonly name: string;
    readonly gaveKeys: boolean;
    /** Asks it again after the store has refused this route. */
    renew(): Promise<unknown>;
  };
}

export type Router = (location: string, signal?: AbortSignal) => Promise<Route>;

export interface Tuning {
  /** The first pause between attempts. Each is twice the one before. */
  readonly backoffMs: number;
  /** How long an attempt may go without progress. It doubles after each stall. */
  readonly stallMs: number;
  readonly keysPerPage: number;
  /** A larger file is uploaded in parts of this size. S3 takes none under 5 MiB. */
  readonly partBytes: number;
}
