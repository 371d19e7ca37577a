import { LRUCache } from 'lru-cache';
import { mapInBatches } from '../../../basics/batches.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import { childOf } from '../../../storage/locations.js';
import type { ObjectStore } from '../../../storage/object-store.js';
import type { WritableStore } from '../../../storage/writable-store.js';
import { noteKey, parseNote, printNote, type ViewNote } from '../view-notes.js';
import type { LakeListing } from './lake-listing.js';

/** At the top of the lake, where every query's listing shows whether there is one. */
const FOLDER = '.nunatak-views';
const READS_AT_ONCE = 16;
const LARGEST_NOTE_BYTES = 64 * 1024;

/** Reads a lake's notes of its materialized views, each of which is a file. */
export class LakeViewNotes {
  private readonly known = new LRUCache<string, ViewNote[]>({ maxSize: 10_000, sizeCalculation: () => 1 });

  constructor(private readonly store: ObjectStore) {}

  async read(listing: LakeListing, lister: ObjectStore, signal: AbortSignal): Promise<ViewNote[]> {
    const { lake } = listing.config;
    const folder = lake === undefined ? undefined : (await listing.shelf(lake)).children.find(isNotesFolder);
    const files = folder ? await lister.list(folder.location, (path) => !path.endsWith('.json'), signal) : [];
    const notes = await mapInBatches(files, READS_AT_ONCE, async ({ location, version, size }) => {
      const key = `${version} ${location}`;
      const read = (): Promise<Buffer> => this.store.read(location, 0, Math.min(size, LARGEST_NOTE_BYTES), { signal });
      // It may just have been removed.
      const note = this.known.get(key) ?? (await read().then(String, () => undefined));
      if (typeof note !== 'string') return note ?? [];
      this.known.set(key, parseNote(note));
      return parseNote(note);
    });
    return notes.flat();
  }
}

function isNotesFolder({ name }: { readonly name: string }): boolean {
  return name === FOLDER;
}

export function writeLakeNote(
  store: WritableStore,
  lake: string,
  view: TableName,
  tables: readonly string[] | undefined,
  signal: AbortSignal,
): Promise<void> {
  const location = childOf(childOf(lake, FOLDER), `${noteKey(view)}.json`);
  if (!tables) return store.remove([location], signal);
  return store.put(
    location,
    Buffer.from(printNote({ schema: view.schema, name: view.name, tables: [...tables] })),
    signal,
  );
}
