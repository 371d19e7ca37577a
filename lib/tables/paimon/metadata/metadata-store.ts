/** Reads one table's metadata files, each from the nearest tier: parsed in memory, raw in the mirror, or from its store. */
import type { SharedCache } from '../../../cache/budget/shared-cache.js';
import { errorBody, NunatakError, unreadable } from '../../../errors.js';
import type { Mirror } from '../../../storage/mirror.js';
import type { FileRef, ObjectStore, StoredObject } from '../../../storage/object-store.js';
import { fromOrigin, type Supply } from '../../../storage/supply.js';
import { existingFile, parseWhole } from '../../../storage/whole-files.js';
import { type ManifestKind, parseEntries } from './manifests.js';

export interface Kept {
  readonly value: unknown;
  readonly memoryBytes: number;
}

interface MetadataTiers {
  readonly store: ObjectStore;
  readonly supply: Supply;
  readonly mirror: Mirror;
  readonly cache: SharedCache<Kept>;
}

/** What another file says of a manifest or a list. Either figure shows that it is whole. */
export interface Expected {
  readonly size?: number | null;
  readonly entries?: number;
}

const MEMORY_PER_ENTRY = 800;
const MEMORY_PER_BYTE = 4;

export class MetadataStore {
  constructor(private readonly tiers: MetadataTiers) {}

  get store(): ObjectStore {
    return this.tiers.store;
  }

  /** Whatever is kept under one key must be of one type. */
  async remember<T>(key: string, signal: AbortSignal, load: () => Promise<{ value: T } & Kept>): Promise<T> {
    return (await this.tiers.cache.get(key, signal, load)).value as T;
  }

  /** A schema or a snapshot. After a rollback another is written under its name, so it is known by its version. */
  json<T>(file: StoredObject, parse: (location: string, bytes: Buffer) => T, signal: AbortSignal): Promise<T> {
    const { mirror, store } = this.tiers;
    return this.remember(`json ${file.version} ${file.location}`, signal, async () => ({
      value: await parseWhole(mirror, fromOrigin(store), file, signal, (location, bytes) =>
        Promise.resolve().then(() => parse(location, bytes)),
      ),
      memoryBytes: MEMORY_PER_ENTRY + MEMORY_PER_BYTE * file.size,
    }));
  }

  entries<Entry>(
    kind: ManifestKind<Entry>,
    { location, tableId }: Pick<FileRef, 'location' | 'tableId'>,
    expected: Expected,
    signal: AbortSignal,
    onParse?: () => void,
  ): Promise<Entry[]> {
    const { mirror, store, supply } = this.tiers;
    const cutShort = (why: string): NunatakError =>
      new NunatakError('BAD_DATA', `The Paimon ${kind.what} ${location} is cut short: ${why}`);
    const read = async (file: FileRef): Promise<{ value: Entry[] } & Kept> => {
      const value = await parseWhole(mirror, supply, file, signal, async (_, bytes) => {
        const entries = await parseEntries(kind, location, bytes, signal);
        if (entries.length >= (expected.entries ?? 0)) return entries;
        throw cutShort(`it has ${entries.length} entries, and should have at least ${expected.entries}`);
      });
      return { value, memoryBytes: MEMORY_PER_ENTRY * (1 + value.length) + MEMORY_PER_BYTE * file.size };
    };
    const atRealSize = async (): Promise<{ value: Entry[] } & Kept> => {
      const file = await existingFile(store, `Paimon ${kind.what}`, location, signal);
      if (file.size < (expected.size ?? 0)) throw cutShort(`it should have ${expected.size} bytes`);
      return read(file);
    };
    return this.remember([kind.what, tableId, location].join(), signal, () => {
      onParse?.();
      if (!expected.size) return atRealSize();
      return read({ location, size: expected.size, tableId })
        .catch(unreadable(location))
        .catch((error: unknown) => {
          if (errorBody(error).code !== 'BAD_DATA') throw error;
          return atRealSize();
        });
    });
  }
}
