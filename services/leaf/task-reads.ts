import { randomUUID } from 'node:crypto';
import { symlink } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { allOrNone } from '../../lib/all-or-none.js';
import { present, unique } from '../../lib/collections.js';
import { NunatakError } from '../../lib/errors.js';
import type { TaskOutcome } from '../../lib/protocol/messages.js';
import { lengthOf } from '../../lib/ranges.js';
import type { Sandbox } from '../../lib/sql/engine.js';
import type { FileRead } from '../../lib/sql/read-files.js';
import { isRemote } from '../../lib/storage/locations.js';
import { keyOfFile, type Mirror, type MirrorNeed, type RangeReader } from '../../lib/storage/mirror.js';
import type { FileRef } from '../../lib/storage/object-store.js';
import type { SchemaNode } from '../../lib/tables/files/parquet-footer.js';
import type { Selection } from '../../lib/tables/parquet/select-rows.js';
import type { LayoutCache, OpenFile } from './layout-cache.js';

export type ByteCounts = { -readonly [Key in 'bytesScanned' | 'bytesFromOrigin']: TaskOutcome[Key] };

export interface ReadsOptions {
  readonly mirror: Mirror;
  readonly layouts: LayoutCache;
  /** The task's own. */
  readonly folder: string;
  readonly counts: ByteCounts;
}

/** What the task's SQL reads of one Parquet file. */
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
export class TaskReads {
  readonly folder: string;
  readonly layouts: LayoutCache;
  private readonly touched = new Map<string, FileRef>();
  private readonly scans: Scan[] = [];
  /** The mirror chooses a file's copy only when it has room for the whole task, so the SQL names a link to it. */
  private readonly needs = new Map<string, MirrorNeed & { readonly link: string }>();

  constructor(private readonly options: ReadsOptions) {
    this.folder = options.folder;
    this.layouts = options.layouts;
  }

  scratchPath(): string {
    return join(this.folder, randomUUID());
  }

  /** Notes that the task's answer depends on the file, even if a cache saves it from reading any. */
  touch(file: FileRef): void {
    this.touched.set(keyOfFile(file), file);
  }

  read(store: RangeReader, file: FileRef, offset: number, length: number, signal: AbortSignal): Promise<Buffer> {
    this.touch(file);
    return this.options.mirror.read(this.counting(store), file, offset, length, signal);
  }

  /** `location` is what the table calls the file. */
  add(
    store: RangeReader,
    location: string,
    opened: OpenFile,
    columns: readonly number[],
    selection: Selection,
  ): FileRead[] {
    const { file, layout, suffix } = opened;
    if (selection.runs.length === 0) return [];
    let path = file.location;
    if (isRemote(path)) {
      const earlier = this.needs.get(keyOfFile(file));
      path = earlier?.link ?? this.scratchPath();
      const ranges = [...(earlier?.ranges ?? []), ...selection.pages];
      this.needs.set(keyOfFile(file), { store: this.counting(store), file, ranges, suffix, link: path });
    }
    const reads = selection.runs.map((rows) => (lengthOf(rows) === layout.rows ? { path } : { path, rows }));
    this.scans.push({ location, path, schema: layout.footer.schema, columns, reads });
    this.options.counts.bytesScanned += selection.bytes;
    return reads;
  }

  /** Adds the local files that lie outside. An engine serves one sandbox, so it is the same one if there are none. */
  widen({ directories, files }: Sandbox): Sandbox {
    const folders = [...directories, this.folder].map((directory) => join(directory, sep));
    const outside = this.scans.map(({ path }) => path).filter((path) => !folders.some((it) => path.startsWith(it)));
    return { directories, files: unique([...files, ...outside.sort()]) };
  }

  /** Fetches what the scans need, and keeps it while `work` runs. */
  whileLocal<T>(signal: AbortSignal, work: (scans: readonly Scan[]) => Promise<T>): Promise<T> {
    const needs = [...this.needs.values()];
    return this.options.mirror.hold(needs, signal, async (paths) => {
      const copies = new Map(needs.map(({ link }, index) => [link, present(paths[index], 'a copy')]));
      await allOrNone([...copies], signal, ([link, copy]) => symlink(copy, link));
      return work(this.scans.map((scan) => ({ ...scan, copy: copies.get(scan.path) })));
    });
  }

  /** Those that may have changed under the task. A store refuses to give bytes of another version of a remote one. */
  localFiles(): FileRef[] {
    return [...this.touched.values()].filter(({ location, version }) => version !== undefined && !isRemote(location));
  }

  /** Drops what is cached of a file that the error blames, so that the next query sees whether it has been mended. */
  forgetCorrupt(error: unknown): void {
    if (!(error instanceof NunatakError) || error.code !== 'BAD_DATA') return;
    for (const file of this.touched.values()) {
      if (!error.message.includes(file.location)) continue;
      this.options.mirror.forget(file);
      this.layouts.forget(file);
    }
  }

  private counting(store: RangeReader): RangeReader {
    return {
      read: async (location, ...range) => {
        const bytes = await store.read(location, ...range);
        if (isRemote(location)) this.options.counts.bytesFromOrigin += bytes.length;
        return bytes;
      },
    };
  }
}
