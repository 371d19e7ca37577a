import type { z } from 'zod';
import { NunatakError } from '../errors.js';

export interface Versioned<T> {
  readonly value: T;
  readonly revision: number;
}

/**
 * Records that outlive a process. Collections and keys are made of letters, digits, `_` and `-`. A write is atomic, and
 * takes effect only if the record is still at the revision that the writer saw, so several processes can share a store.
 */
export interface StateStore {
  get(collection: string, key: string): Promise<Versioned<Uint8Array> | undefined>;
  /** `expected` is 0 for a new record. Returns the new revision, or undefined when another write came first. */
  put(collection: string, key: string, value: Uint8Array, expected: number): Promise<number | undefined>;
  delete(collection: string, key: string): Promise<void>;
  /** In no particular order. */
  keys(collection: string): Promise<string[]>;
}

/** One kind of record, stored as JSON together with the version of its format. */
export class Records<T> {
  constructor(
    private readonly store: StateStore,
    private readonly collection: string,
    private readonly format: number,
    private readonly schema: z.ZodType<T>,
  ) {}

  async get(key: string): Promise<Versioned<T> | undefined> {
    const stored = await this.store.get(this.collection, key);
    if (!stored) return undefined;
    const { format, record } = JSON.parse(new TextDecoder().decode(stored.value)) as {
      format: number;
      record: unknown;
    };
    if (format !== this.format) {
      const message = `Record ${this.collection}/${key} has format ${format}, and this version reads ${this.format}. Upgrade Nunatak.`;
      throw new NunatakError('UNSUPPORTED', message);
    }
    return { value: this.schema.parse(record), revision: stored.revision };
  }

  put(key: string, record: T, expected: number): Promise<number | undefined> {
    return this.store.put(this.collection, key, Buffer.from(JSON.stringify({ format: this.format, record })), expected);
  }

  delete(key: string): Promise<void> {
    return this.store.delete(this.collection, key);
  }

  keys(): Promise<string[]> {
    return this.store.keys(this.collection);
  }
}
