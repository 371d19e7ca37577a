import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { abortable } from '../../lib/basics/abortable.js';
import { allOrNone } from '../../lib/basics/all-or-none.js';
import { present, sum } from '../../lib/basics/collections.js';
import { watchForSilence } from '../../lib/basics/silence.js';
import type { TaskOrder } from '../../lib/protocol/messages.js';
import type { PartRows } from '../../lib/protocol/part-rows.js';
import {
  blame,
  LARGEST_COPY_BYTES,
  readPart,
  type ShuffleClient,
  ShuffleError,
  type ShuffleReader,
} from '../../lib/protocol/shuffle-client.js';
import type { Extent, Part, PartRead } from '../../lib/protocol/task-spec.js';
import type { FileRead } from '../../lib/sql/read-files.js';
import type { KeptParts } from './kept-parts.js';
import { shuffleFault } from './task-faults.js';
import type { Written } from './task-sql.js';

export const CONCURRENT_DOWNLOADS = 8;
const UPLOAD_BUFFER_BYTES = 1024 * 1024;
/** A copy may take this much longer than the original did, or as long again if that is more. */
const COPY_GRACE_MS = 1000;

/** One task's way to the shuffle service. It shows the task's pass, and a failure there is a fault that names the node. */
export class TaskShuffle {
  private readonly reader: ShuffleReader;

  constructor(
    private readonly client: ShuffleClient,
    private readonly rows: PartRows,
    private readonly kept: KeptParts,
    private readonly order: Pick<TaskOrder, 'target' | 'copyTo' | 'pass'>,
  ) {
    this.reader = { read: (object, ...range) => client.read({ ...object, pass: order.pass }, ...range) };
  }

  read(part: Part, signal: AbortSignal): Promise<Buffer> {
    return readPart(this.reader, part, undefined, signal).catch(failInput);
  }

  /** Saves the parts in a folder, and gives the way to each one's file. What several inputs read is fetched once. */
  async save(parts: readonly PartRead[], folder: string, signal: AbortSignal): Promise<(part: PartRead) => FileRead> {
    const pathOf = ({ object, offset, range }: PartRead): string =>
      join(folder, `${[object.name, offset, ...(range ?? [])].join('-')}.parquet`);
    const limit = pLimit(CONCURRENT_DOWNLOADS);
    const saved = await allOrNone(
      [...new Map(parts.map((part) => [pathOf(part), part]))],
      signal,
      ([path, part], stop) => limit(() => this.saveOne(part, path, stop)),
    );
    const files = new Map(saved.map((file) => [file.path, file]));
    return (part) => present(files.get(pathOf(part)), 'a saved part');
  }

  /** Uploads the files as one object, and says where in it each lies. With `isInput`, later tasks are to read them. */
  async upload(files: readonly Written[], signal: AbortSignal, isInput: boolean): Promise<Extent[]> {
    if (files.length > 0) await this.write(files, signal);
    let end = 0;
    const placed = files.map(({ path, ...sizes }) => ({
      path,
      ...sizes,
      offset: (end += sizes.length) - sizes.length,
    }));
    if (isInput && !signal.aborted)
      await Promise.all(placed.map((file) => this.kept.keep({ ...file, object: this.order.target }, file.path)));
    return placed.map(({ partition, offset, length, rows }) => ({ partition, offset, length, rows }));
  }

  private async saveOne(part: PartRead, path: string, signal: AbortSignal): Promise<FileRead> {
    signal.throwIfAborted();
    if (this.kept.has(part) && (await this.kept.linkTo(part, path, signal))) return { path, rows: part.range };
    const saving = this.rows.save(this.reader, part, path, signal).catch(failInput);
    const [saved] = await Promise.all([saving, part.range ? undefined : this.kept.keep(part, path, saving)]);
    return saved;
  }

  private async write(files: readonly Written[], signal: AbortSignal): Promise<void> {
    const { target, copyTo, pass } = this.order;
    const length = sum(files, (file) => file.length);
    const only = files.length === 1 ? files[0] : undefined;
    const send = async (node: string, stop: AbortSignal): Promise<void> => {
      const object = { ...target, node, pass };
      if (only && (await this.client.adopt?.(object, length, only.path))) return;
      await this.client.write(object, length, concatenate(files), stop);
    };
    const began = performance.now();
    const original = send(target.node, signal).catch((error: unknown) => {
      throw shuffleFault('output', blame(target.node, error));
    });
    if (copyTo === undefined || length > LARGEST_COPY_BYTES) return original;

    const copying = new AbortController();
    const copy = send(copyTo, copying.signal).catch(() => undefined);
    let stopWatching: (() => void) | undefined;
    try {
      await original;
      // It cannot be left to finish by itself, since a node takes no more writes once the run has ended.
      const graceMs = Math.max(COPY_GRACE_MS, performance.now() - began);
      stopWatching = watchForSilence(
        graceMs,
        () => 0,
        () => copying.abort(),
      );
      await abortable(copy, signal);
    } catch (error) {
      copying.abort();
      throw error;
    } finally {
      stopWatching?.();
    }
  }
}

function failInput(error: unknown): never {
  throw error instanceof ShuffleError ? shuffleFault('input', error) : error;
}

async function* concatenate(files: readonly Written[]): AsyncGenerator<Uint8Array> {
  for (const { path, length } of files) {
    yield* createReadStream(path, { highWaterMark: Math.min(length, UPLOAD_BUFFER_BYTES) }) as AsyncIterable<Buffer>;
  }
}
