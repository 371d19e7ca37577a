import type { ObjectStore, StoredObject } from './object-store.js';

export interface DatedObject extends StoredObject {
  /** By the store's clock, in milliseconds since the epoch. */
  readonly modifiedAt: number;
}

/** What has been written is durable and whole once its call resolves, and nobody ever sees a part of it. Folders are made as needed. */
export interface WritableStore extends ObjectStore {
  /** Replaces what is there. Safe to repeat. */
  put(location: string, bytes: Uint8Array, signal?: AbortSignal): Promise<void>;
  /**
   * Writes only if nothing is there, and of callers that race exactly one gets true. `bytes` must be unique to the caller, by
   * which it finds out whose write won when an answer was lost. If it fails with `UNAVAILABLE`, the write may have happened,
   * or may still happen. After any other failure but the signal's, it has not.
   */
  create(location: string, bytes: Uint8Array, signal?: AbortSignal): Promise<boolean>;
  /** As `put`, from a local file of any size, which stays where it is. */
  upload(location: string, path: string, signal?: AbortSignal): Promise<void>;
  /** One that is missing counts as removed. A link is removed, and never followed. */
  remove(locations: readonly string[], signal?: AbortSignal): Promise<void>;
  /** Removes the folders at and below this one that hold no file. */
  prune(folder: string, signal?: AbortSignal): Promise<void>;
  /** Every file below a folder, hidden ones too, in no order and without a limit. It follows no link. */
  walk(folder: string, signal?: AbortSignal): AsyncIterable<DatedObject>;
}
