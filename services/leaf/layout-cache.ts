import { randomUUID } from 'node:crypto';
import type { BudgetedCache, MemoryBudget } from '../../lib/cache/budget/memory-budget.js';
import type { FileSource } from '../../lib/formats/columns/decodable.js';
import { isRemote } from '../../lib/storage/locations.js';
import type { FileRef } from '../../lib/storage/object-store.js';
import { type DecodedFile, openDataFile } from '../../lib/tables/decoded/open-data-file.js';
import { footerWithoutBloomFilters, type Layout, layoutOf, layoutOfStripes } from '../../lib/tables/parquet/layout.js';
import type { Page } from '../../lib/tables/parquet/page-index.js';

/** Roughly what the objects that describe each take in memory. */
const [COLUMN_BYTES, CHUNK_BYTES, PAGE_BYTES] = [300, 700, 300];

export interface OpenFile {
  /** Differs each time that a footer is read, so pages are forgotten with it. */
  readonly id: string;
  readonly file: FileRef;
  readonly layout: Layout;
  /** For a remote file: what DuckDB is to find at the end of its copy. */
  readonly suffix?: Uint8Array;
  /** For a file that is not Parquet. */
  readonly decoded?: DecodedFile;
  readonly isOfTableFormat?: boolean;
}

/** The parsed footers and page indexes of the files that a leaf has lately read. Keys come from `keyOfFile`. */
export class LayoutCache {
  private readonly files: BudgetedCache<OpenFile>;
  private readonly pages: BudgetedCache<Page[]>;

  constructor(memory: MemoryBudget) {
    this.files = memory.cache('layouts');
    this.pages = memory.cache('page_indexes');
  }

  async open(key: string, file: FileRef, source: FileSource): Promise<OpenFile> {
    const { isOfTableFormat } = source;
    const lookUp = (): OpenFile | undefined => {
      const found = this.files.get(key);
      return found?.decoded && found.isOfTableFormat !== isOfTableFormat ? undefined : found;
    };
    const known = lookUp();
    if (known) return known;
    const { bytes, decoded } = await openDataFile(file.location, source);
    // Tasks that share a file come together, and one of them parses its footer.
    const parsed = lookUp();
    if (parsed) return parsed;
    const layout = decoded ? layoutOfStripes(decoded.footer) : layoutOf(file.location, file.size, bytes);
    const suffix = isRemote(file.location) && !decoded ? footerWithoutBloomFilters(bytes) : undefined;
    const opened = { id: randomUUID(), file, layout, suffix, decoded, isOfTableFormat };
    const objects = (layout.footer.columns.length + 2) * (COLUMN_BYTES + CHUNK_BYTES * layout.rowGroups.length);
    this.files.set(key, opened, 2 * bytes.length + objects);
    return opened;
  }

  async pagesOf({ id }: OpenFile, key: string, load: () => Promise<Page[]>): Promise<Page[]> {
    const known = this.pages.get(id + key);
    if (known) return known;
    const pages = await load();
    this.pages.set(id + key, pages, PAGE_BYTES * (pages.length + 1));
    return pages;
  }

  forget(key: string): void {
    this.files.delete(key);
  }
}
