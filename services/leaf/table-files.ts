import pLimit from 'p-limit';
import { NunatakError, unreadable } from '../../lib/errors.js';
import type { FileRead } from '../../lib/sql/read-files.js';
import { isRemote } from '../../lib/storage/locations.js';
import { keyOfFile } from '../../lib/storage/mirror.js';
import type { FileRef, ObjectStore } from '../../lib/storage/object-store.js';
import type { Footer, ReadRange } from '../../lib/tables/files/parquet-footer.js';
import type { Indexes } from '../../lib/tables/parquet/row-filter.js';
import { selectRows } from '../../lib/tables/parquet/select-rows.js';
import type { TaskFiles, Wish } from '../../lib/tables/reading/task-files.js';
import type { OpenFile } from './layout-cache.js';
import type { TaskReads } from './task-reads.js';

const CONCURRENT_FILES = 16;
const CONCURRENT_READS = 32;

/** One task's way to the files of one table. */
export class TableFiles implements TaskFiles {
  private readonly files = pLimit(CONCURRENT_FILES);
  private readonly requests = pLimit(CONCURRENT_READS);
  private readonly opened = new Map<string, Promise<OpenFile>>();

  constructor(
    private readonly store: ObjectStore,
    private readonly reads: TaskReads,
    readonly signal: AbortSignal,
  ) {}

  async footer(file: FileRef): Promise<Footer> {
    return (await this.open(file)).layout.footer;
  }

  async want(file: FileRef, wish: Wish): Promise<FileRead[]> {
    const opened = await this.open(file);
    const indexes: Indexes = {
      read: this.rangesOf(opened.file),
      remember: (key, load) => this.reads.layouts.pagesOf(opened, key, load),
    };
    const selection = await this.files(() => selectRows(opened.layout, wish, indexes, isRemote(file.location)));
    return this.reads.add(this.store, file.location, opened, wish.columns, selection);
  }

  read(file: FileRef, offset: number, length: number): Promise<Buffer> {
    return this.atTrueSize(file, (found) => this.rangesOf(found)(offset, length));
  }

  scratchPath(): string {
    return this.reads.scratchPath();
  }

  private rangesOf(file: FileRef): ReadRange {
    return (offset, length) => this.requests(() => this.reads.read(this.store, file, offset, length, this.signal));
  }

  private open(file: FileRef): Promise<OpenFile> {
    const open = (found: FileRef): Promise<OpenFile> => {
      this.reads.touch(found);
      return this.reads.layouts.open(found, this.rangesOf(found));
    };
    const opened = this.opened.get(keyOfFile(file)) ?? this.files(() => this.atTrueSize(file, open));
    this.opened.set(keyOfFile(file), opened);
    return opened;
  }

  /**
   * Some writers record a wrong size for a sound file, so the store has the last word on one that has no version. A file
   * that is really cut short has no footer. Only a local file is looked up first: that is cheap, and resolves its links.
   */
  private async atTrueSize<T>(stated: FileRef, use: (file: FileRef) => Promise<T>): Promise<T> {
    this.signal.throwIfAborted();
    const { location, size, version } = stated;
    if (version !== undefined) return use({ location, size, version });
    if (!isRemote(location)) return use(await this.lookUp(location));
    return use({ location, size }).catch(async (error: unknown) => {
      if (!(error instanceof NunatakError) || error.code !== 'BAD_DATA') throw error;
      const found = await this.lookUp(location);
      if (found.size === size) throw error;
      return use(found);
    });
  }

  private async lookUp(location: string): Promise<FileRef> {
    const found = await this.store.file(location, this.signal).catch(unreadable(location));
    if (found) return { location: found.location, size: found.size, version: found.version };
    const hint = isRemote(location) ? '' : ', or is not at that path on every leaf';
    throw new NunatakError('BAD_DATA', `${location} does not exist${hint}`);
  }
}
