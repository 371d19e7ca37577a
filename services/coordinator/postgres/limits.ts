import { LIMITS } from '../../../lib/limits.js';

/** `docs/limits.md` lists these for users. */
export const PG_LIMITS = {
  connections: 1000,
  /** Of a message from a client that has not signed in. */
  startupBytes: 10_000,
  startupMs: 30_000,
  messageBytes: LIMITS.requestBytes,
  /** Of one connection. */
  statements: 10_000,
  portals: 100,
  savepoints: 1000,
  /** What one connection's statements hold together, and likewise its portals, and the writes that wait for its Sync. */
  heldBytes: 32 * 1024 * 1024,
  /** Of a query of `pg_catalog`, which the coordinator runs itself. */
  catalogMs: 120_000,
  /** Of its result, and of all those that a connection has open. */
  catalogBytes: 128 * 1024 * 1024,
  /** Casts to `regclass` and its like. */
  catalogCasts: 1000,
} as const;
