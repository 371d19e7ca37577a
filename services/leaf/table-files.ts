import pLimit from 'p-limit';
import type { Range } from '../../lib/basics/ranges.js';
import type { BlockKind } from '../../lib/cache/blocks.js';
import { NunatakError, unreadable } from '../../lib/errors.js';
import type { FileRead } from '../../lib/sql/read-files.js';
import { isRemote } from '../../lib/storage/locations.js';
import type { FileRef } from '../../lib/storage/object-store.js';
import { keyOfFile, type Supply } from '../../lib/storage/supply.js';
import type { ReadRange } from '../../lib/tables/parquet/footer-bytes.js';
import type { Footer, SchemaNode } from '../../lib/tables/parquet/parquet-footer.js';
import type { Indexes } from '../../lib/tables/parquet/row-filter.js';
import { type Selection, selectRows, selectStripes } from '../../lib/tables/parquet/select-rows.js';
import type { TaskFiles, Wish } from '../../lib/tables/reading/task-files.js';
import type { StripeNeed } from './decoded-stripes.js';
import type { InputSupply } from './input-supply.js';
import type { LayoutCache, OpenFile } from './layout-cache.js';
import type { Sifter } from './sifter.js';

const CONCURRENT_FILES = 16;
const CONCURRENT_READS = 32;

/** The part of one Parquet file that a task has chosen. */
export interface Chosen {
  /** What the table calls the file. */
  readonly location: string;
  readonly opened: OpenFile;
  readonly columns: readonly number[];
  readonly selection: Selection;
}

/** One stripe of an ORC or Avro file that a task has chosen. */
export interface ChosenStripe {
  readonly location: string;
  readonly schema: readonly SchemaNode[];
  readonly need: StripeNeed;
  /** About what its wanted columns take in the file. */
  readonly bytes: number;
}

/** What becomes of the bytes that a task asks for. */
export interface Keeper {
  readonly layouts: LayoutCache;
  /** Notes that the task's answer depends on the file, even if a cache saves it from reading any. */
  touch(supply: Supply, file: FileRef): void;
  read(input: InputSupply, file: FileRef, kind: BlockKind, range: Range, signal: AbortSignal): Promise<Buffer>;
  add(input: InputSupply, chosen: Chosen): FileRead[];
  /** Gives the path of a Parquet file that will hold the stripe. */
  addStripe(chosen: ChosenStripe): string;
  /** As `add`, for a text file that is local at `path` already. */
  addLocal(location: string, path: string, bytes: number): void;
  scratchPath(): string;
}

/** One task's way to the files of one table. */
export class TableFiles implements TaskFiles {
  private readonly files = pLimit(CONCURRENT_FILES);
  private readonly requests = pLimit(CONCURRENT_READS);
  private readonly opened = new Map<string, Promise<OpenFile>>();

  constructor(
    private readonly input: InputSupply,
    private readonly keeper: Keeper,
    readonly signal: AbortSignal,
    private readonly sifter?: Pick<Sifter, 'siftOf'>,
  ) {}

  async footer(file: FileRef): Promise<Footer> {
    return (await this.open(file)).layout.footer;
  }

  async want(file: FileRef, wish: Wish): Promise<FileRead[]> {
    const opened = await this.open(file);
    const indexes: Indexes = {
      read: this.rangesOf(opened.file),
      remember: (key, load) => this.keeper.layouts.pagesOf(opened, key, load),
    };
    const { decoded, layout, isOfTableFormat } = opened;
    if (decoded) {
      const { input } = this;
      const key = `${keyOfFile(input.of(opened.file, 'data'), opened.file)}\0${isOfTableFormat}`;
      const shared = { input, file: opened.file, decoded, columns: wish.columns, read: indexes.read };
      return selectStripes(layout, wish, indexes).map(({ index, firstRow, bytes }) => {
        const need = { ...shared, key: `${key}\0${index}`, index };
        return {
          path: this.keeper.addStripe({ location: file.location, schema: layout.footer.schema, need, bytes }),
          firstRow,
        };
      });
    }
    const isFetched = isRemote(file.location);
    const sift = isFetched ? this.sifter?.siftOf(opened, wish) : undefined;
    const selection = await this.files(() => selectRows(layout, wish, indexes, isFetched, sift));
    return this.keeper.add(this.input, { location: file.location, opened, columns: wish.columns, selection });
  }

  read(file: FileRef, offset: number, length: number): Promise<Buffer> {
    return this.atTrueSize(file, (found) => this.rangesOf(found)(offset, length));
  }

  readData(file: FileRef, range: Range): Promise<Buffer> {
    return this.requests(() => this.keeper.read(this.input, file, 'data', range, this.signal));
  }

  noteScan(file: FileRef, path: string, bytes: number): void {
    this.keeper.touch(this.input.of(file, 'data'), file);
    this.keeper.addLocal(file.location, path, bytes);
  }

  scratchPath(): string {
    return this.keeper.scratchPath();
  }

  private rangesOf(file: FileRef): ReadRange {
    return (offset, length) =>
      this.requests(() => this.keeper.read(this.input, file, 'footer', [offset, offset + length], this.signal));
  }

  private open(file: FileRef): Promise<OpenFile> {
    const supply = this.input.of(file, 'footer');
    const open = (found: FileRef): Promise<OpenFile> => {
      this.keeper.touch(supply, found);
      const source = {
        size: found.size,
        read: this.rangesOf(found),
        isOfTableFormat: this.input.tableId !== undefined,
      };
      return this.keeper.layouts.open(keyOfFile(supply, found), found, source);
    };
    const key = keyOfFile(supply, file);
    const opened = this.opened.get(key) ?? this.files(() => this.atTrueSize(file, open));
    this.opened.set(key, opened);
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
    return use({ location, size, tableId: this.input.tableId }).catch(async (error: unknown) => {
      if (!(error instanceof NunatakError) || error.code !== 'BAD_DATA') throw error;
      const found = await this.lookUp(location);
      if (found.size === size) throw error;
      return use(found);
    });
  }

  private async lookUp(location: string): Promise<FileRef> {
    const found = await this.input.store.file(location, this.signal).catch(unreadable(location));
    if (found) return { location: found.location, size: found.size, version: found.version };
    const hint = isRemote(location) ? '' : ', or is not at that path on every leaf';
    throw new NunatakError('BAD_DATA', `${location} does not exist${hint}`);
  }
}
