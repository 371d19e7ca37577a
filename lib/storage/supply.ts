import type { Range } from '../basics/ranges.js';
import { type RangeReader, readMerged } from './merged-reads.js';
import type { FileRef } from './object-store.js';

/** Where a mirror gets the bytes that it lacks. */
export interface Supply {
  /** Whose credentials it reads with. What was fetched in one scope is never given to a reader in another. */
  readonly scope?: string;
  /** Exactly the bytes of each block, which are one batch of `batchesOf`. It is safe to repeat. */
  fetch(file: FileRef, blocks: readonly Range[], signal: AbortSignal): Promise<Buffer[]>;
  /** Told of a file that turned out to be corrupt. */
  forget?(file: FileRef): void;
}

export function fromOrigin(store: RangeReader, scope?: string): Supply {
  return { scope, fetch: (file, blocks, signal) => readMerged(store, file, blocks, signal) };
}

/** The same for two references exactly when they are to the same bytes. */
export function keyOfFile({ scope = '' }: Supply, { location, size, version = '', tableId = '' }: FileRef): string {
  return [scope, size, version, tableId, location].join('\0');
}
