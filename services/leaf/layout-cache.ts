import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { isRemote } from '../../lib/storage/locations.js';
import { keyOfFile } from '../../lib/storage/mirror.js';
import type { FileRef } from '../../lib/storage/object-store.js';
import { readFooterBytes, type ReadRange } from '../../lib/tables/files/parquet-footer.js';
import { footerWithoutBloomFilters, type Layout, layoutOf } from '../../lib/tables/parquet/layout.js';
import type { Page } from '../../lib/tables/parquet/page-index.js';

const LAYOUT_CACHE_BYTES = 128 * 1024 * 1024;
/** Roughly what the objects that describe each take in memory. */
const [COLUMN_BYTES, CHUNK_BYTES] = [300, 700];
const CACHED_PAGES = 100_000;

export interface OpenFile {
  /** Differs each time that a footer is read, so pages are forgotten with it. */
  readonly id: string;
  readonly file: FileRef;
  readonly layout: Layout;
  /** For a remote file: what DuckDB is to find at the end of its copy. */
  readonly suffix?: Uint8Array;
}

/** The parsed footers and page indexes of the files that a leaf has lately read. */
export class LayoutCache {
  private readonly files = new LRUCache<string, OpenFile>({ maxSize: LAYOUT_CACHE_BYTES });
  private readonly pages = new LRUCache<string, Page[]>({
    maxSize: CACHED_PAGES,
    sizeCalculation: ({ length }) => length + 1,
  });

  async open(file: FileRef, read: ReadRange): Promise<OpenFile> {
    const known = this.files.get(keyOfFile(file));
    if (known) return known;
    const bytes = await readFooterBytes(file.location, file.size, read);
    // Tasks that share a file come together, and one of them parses its footer.
    const parsed = this.files.get(keyOfFile(file));
    if (parsed) return parsed;
    const layout = layoutOf(file.location, file.size, bytes);
    const suffix = isRemote(file.location) ? footerWithoutBloomFilters(bytes) : undefined;
    const opened = { id: randomUUID(), file, layout, suffix };
    const objects = (layout.footer.columns.length + 2) * (COLUMN_BYTES + CHUNK_BYTES * layout.rowGroups.length);
    this.files.set(keyOfFile(file), opened, { size: 2 * bytes.length + objects });
    return opened;
  }

  async pagesOf({ id }: OpenFile, key: string, load: () => Promise<Page[]>): Promise<Page[]> {
    const pages = this.pages.get(id + key) ?? (await load());
    this.pages.set(id + key, pages);
    return pages;
  }

  forget(file: FileRef): void {
    this.files.delete(keyOfFile(file));
  }
}
