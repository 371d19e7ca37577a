import { randomUUID } from 'node:crypto';
import { symlink } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { allOrNone } from '../../lib/basics/all-or-none.js';
import { present, unique } from '../../lib/basics/collections.js';
import { lengthOf, type Range } from '../../lib/basics/ranges.js';
import type { BlockKind } from '../../lib/cache/blocks.js';
import { NunatakError } from '../../lib/errors.js';
import type { Sandbox } from '../../lib/sql/engine.js';
import type { FileRead } from '../../lib/sql/read-files.js';
import { isRemote } from '../../lib/storage/locations.js';
import type { Mirror, MirrorNeed } from '../../lib/storage/mirror.js';
import type { FileRef } from '../../lib/storage/object-store.js';
import { keyOfFile, type Supply } from '../../lib/storage/supply.js';
import { isUploaded } from '../../lib/storage/upload.js';
import type { SchemaNode } from '../../lib/tables/parquet/parquet-footer.js';
import type { DecodedStripes } from './decoded-stripes.js';
import type { InputSupply } from './input-supply.js';
import type { LayoutCache } from './layout-cache.js';
import type { Chosen, ChosenStripe, Keeper } from './table-files.js';
import { TaskStripes } from './task-stripes.js';

export interface ReadsOptions {
  readonly mirror: Mirror;
  readonly layouts: LayoutCache;
  readonly stripes: DecodedStripes;
  /** The task's own. */
  readonly folder: string;
}

/** What the task's SQL reads of one file. Of a text file, only the names are known. */
export interface Scan {
  readonly location: string;
  readonly path: string;
  /** Where `path` leads in the mirror. */
  readonly copy?: string;
  readonly schema: readonly SchemaNode[];
  readonly columns: readonly number[];
  readonly reads: readonly FileRead[];
}

/** Everything that one task reads of tables' files, whichever of its inputs asks. */
export class TaskReads implements Keeper {
  bytesScanned = 0;
  readonly folder: string;
  readonly layouts: LayoutCache;
  private readonly touched = new Map<string, { readonly supply: Supply; readonly file: FileRef }>();
  private readonly scans: Scan[] = [];
  /** The mirror chooses a file's copy only when it has room for the whole task, so the SQL names a link to it. */
  private readonly needs = new Map<string, MirrorNeed & { readonly link: string; readonly input: InputSupply }>();
  private readonly stripes: TaskStripes;

  constructor(private readonly options: ReadsOptions) {
    this.folder = options.folder;
    this.layouts = options.layouts;
    this.stripes = new TaskStripes(options.stripes, options.mirror);
  }

  scratchPath(): string {
    return join(this.folder, randomUUID());
  }

  touch(supply: Supply, file: FileRef): void {
    this.touched.set(keyOfFile(supply, file), { supply, file });
  }

  read(input: InputSupply, file: FileRef, kind: BlockKind, range: Range, signal: AbortSignal): Promise<Buffer> {
    const supply = input.of(file, kind);
    this.touch(supply, file);
    input.need(file, [range]);
    return this.options.mirror.read(supply, file, range[0], lengthOf(range), signal);
  }

  add(input: InputSupply, { location, opened, columns, selection }: Chosen): FileRead[] {
    const { file, layout, suffix } = opened;
    if (selection.runs.length === 0) return [];
    let path = file.location;
    if (isRemote(path)) {
      const supply = input.of(file, 'data');
      const earlier = this.needs.get(keyOfFile(supply, file));
      path = earlier?.link ?? this.scratchPath();
      const ranges = [...(earlier?.ranges ?? []), ...selection.pages];
      // A file that two inputs read is fetched by the first.
      this.needs.set(keyOfFile(supply, file), { supply, file, suffix, input, ...earlier, ranges, link: path });
      (earlier?.input ?? input).need(file, selection.pages);
    }
    const reads = selection.runs.map((rows) => (lengthOf(rows) === layout.rows ? { path } : { path, rows }));
    this.scans.push({ location, path, schema: layout.footer.schema, columns, reads });
    this.bytesScanned += selection.bytes;
    return reads;
  }

  addStripe({ location, schema, need, bytes }: ChosenStripe): string {
    const path = this.stripes.add(need, this.scratchPath());
    this.scans.push({ location, path, schema, columns: need.columns, reads: [{ path }] });
    this.bytesScanned += bytes;
    return path;
  }

  addLocal(location: string, path: string, bytes: number): void {
    this.scans.push({ location, path, schema: [], columns: [], reads: [] });
    this.bytesScanned += bytes;
  }

  /** Adds the local files that lie outside. An engine serves one sandbox, so it is the same one if there are none. */
  widen({ directories, files }: Sandbox): Sandbox {
    const folders = [...directories, this.folder].map((directory) => join(directory, sep));
    const outside = this.scans.map(({ path }) => path).filter((path) => !folders.some((it) => path.startsWith(it)));
    return { directories, files: unique([...files, ...outside.sort()]) };
  }

  /** Fetches and decodes what the scans need, and keeps it while `work` runs. */
  whileLocal<T>(signal: AbortSignal, work: (scans: readonly Scan[]) => Promise<T>): Promise<T> {
    const needs = [...this.needs.values()];
    // Decoding comes first, since it too holds room in the mirror, and two holds at once could wait for each other.
    return this.stripes.whileDecoded(signal, (decoded) =>
      this.options.mirror.hold(needs, signal, async (paths) => {
        const copies = new Map(needs.map(({ link }, index) => [link, present(paths[index], 'a copy')]));
        await allOrNone([...copies], signal, ([link, copy]) => symlink(copy, link));
        return work(this.scans.map((scan) => ({ ...scan, copy: copies.get(scan.path) ?? decoded.get(scan.path) })));
      }),
    );
  }

  /** Fetches what the scans need for a task that has not begun, if the mirror has room to spare. */
  async fetchAhead(signal: AbortSignal): Promise<void> {
    await this.options.mirror.fetchAhead([...this.needs.values()], signal);
    await this.stripes.fetchAhead(signal);
  }

  /** Those that may have changed under the task. A store refuses to give bytes of another version of a remote one. */
  localFiles(): FileRef[] {
    const files = [...this.touched.values()].map(({ file }) => file);
    return files.filter(({ location, version }) => version !== undefined && !isRemote(location));
  }

  /** Nothing reads an upload a second time, and no copy of it should outlast its load. */
  forgetUploads(): void {
    for (const { supply, file } of this.touched.values())
      if (isUploaded(file.location)) this.options.mirror.forget(supply, file);
    this.stripes.forget(isUploaded);
  }

  /** Drops what is cached of a file that the error blames, so that the next query sees whether it has been mended. */
  forgetCorrupt(error: unknown): void {
    if (!(error instanceof NunatakError) || error.code !== 'BAD_DATA') return;
    this.stripes.forget((location) => error.message.includes(location));
    for (const [key, { supply, file }] of this.touched) {
      if (!error.message.includes(file.location)) continue;
      this.options.mirror.forget(supply, file);
      this.layouts.forget(key);
      supply.forget?.(file);
    }
  }
}
