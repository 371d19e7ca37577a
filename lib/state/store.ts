import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { z } from 'zod';
import { hasErrorCode, messageOf, NunatakError } from '../errors.js';

export interface Versioned<T> {
  readonly value: T;
  readonly revision: number;
}

/**
 * Records that outlive a process. Collections and keys must pass `isName`, and a value is never empty. A write is atomic,
 * and takes effect only if the record is still at the revision that the writer saw, so several processes can share a store.
 */
export interface StateStore {
  get(collection: string, key: string): Promise<Versioned<Uint8Array> | undefined>;
  /** `expected` is 0 for a new record. Returns the new revision, or undefined when another write came first. */
  put(collection: string, key: string, value: Uint8Array, expected: number): Promise<number | undefined>;
  delete(collection: string, key: string): Promise<void>;
  /** In no particular order. */
  keys(collection: string): Promise<string[]>;
}

/** A name is part of a file's path, where case may not count, and of a NATS subject, where `.`, `*` and `>` have a meaning. */
export function isName(name: string): boolean {
  return /^[a-z0-9_-]{1,128}$/.test(name);
}

export function checkedNames(...names: string[]): string[] {
  const bad = names.find((name) => !isName(name));
  if (bad !== undefined) throw new Error(`${JSON.stringify(bad)} cannot name a record or a collection`);
  return names;
}

const envelopeSchema = z.object({ format: z.number(), record: z.unknown() });

/** NATS takes 1 MiB in a message. Records grow that large only by long lists, which compress well. */
const LARGEST_PLAIN_RECORD = 128 * 1024;
const GZIP_FIRST_BYTE = 0x1f;
const WRITE_ATTEMPTS = 200;

/** Of a record's JSON: under what NATS takes in a message, however badly it compresses. */
export const LARGEST_RECORD_BYTES = 1_000_000;

/** One kind of record, stored as JSON together with the version of its format. */
export class Records<T> {
  constructor(
    private readonly store: StateStore,
    private readonly collection: string,
    private readonly format: number,
    private readonly schema: z.ZodType<T>,
  ) {}

  /** Throws `UNSUPPORTED` for a record of another format, and `BAD_DATA` for one that is damaged. */
  async get(key: string): Promise<Versioned<T> | undefined> {
    const stored = await this.store.get(this.collection, key);
    return stored && { value: await this.decode(key, stored.value), revision: stored.revision };
  }

  /** Stores what `edit` makes of the record, again if another write comes first. One of another format is never replaced. */
  async change(key: string, edit: (record: T | undefined) => T, { replacesDamaged = false } = {}): Promise<T> {
    for (let attempt = 0; attempt < WRITE_ATTEMPTS; attempt++) {
      const stored = await this.store.get(this.collection, key);
      const record = edit(
        stored && (await this.decode(key, stored.value).catch(replacesDamaged ? skipDamaged : undefined)),
      );
      if ((await this.put(key, record, stored?.revision ?? 0)) !== undefined) return record;
    }
    const why = 'others keep changing it, or it is damaged';
    throw new NunatakError('CONFLICT', `Cannot write the record ${this.collection}/${key}: ${why}`);
  }

  async put(key: string, record: T, expected: number): Promise<number | undefined> {
    const json = Buffer.from(JSON.stringify({ format: this.format, record }));
    const value = json.length > LARGEST_PLAIN_RECORD ? await promisify(gzip)(json) : json;
    return this.store.put(this.collection, key, value, expected);
  }

  delete(key: string): Promise<void> {
    return this.store.delete(this.collection, key);
  }

  keys(): Promise<string[]> {
    return this.store.keys(this.collection);
  }

  private async decode(key: string, bytes: Uint8Array): Promise<T> {
    const name = `Record ${this.collection}/${key}`;
    try {
      const json = bytes[0] === GZIP_FIRST_BYTE ? await promisify(gunzip)(bytes) : bytes;
      const { format, record } = envelopeSchema.parse(JSON.parse(new TextDecoder().decode(json)));
      if (format === this.format) return this.schema.parse(record);
      const message = `${name} has format ${format}, and this version reads ${this.format}. Upgrade Nunatak.`;
      throw new NunatakError('UNSUPPORTED', message);
    } catch (error) {
      if (error instanceof NunatakError) throw error;
      throw new NunatakError('BAD_DATA', `${name} in the state store is damaged: ${messageOf(error)}`);
    }
  }
}

/** For a listing, in which one record that is damaged, or of another format, must not hide all the others. */
export function skipUnreadable(error: unknown): undefined {
  return hasErrorCode(error, 'UNSUPPORTED') ? undefined : skipDamaged(error);
}

/** For a reader that acts on a record's absence, which it must not do to a later version's. */
export function skipDamaged(error: unknown): undefined {
  if (hasErrorCode(error, 'BAD_DATA')) return undefined;
  throw error;
}
