import { randomUUID } from 'node:crypto';
import { mkdir, open, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { abortable } from '../basics/abortable.js';
import { allOrNone } from '../basics/all-or-none.js';
import { present, runsOf, sum } from '../basics/collections.js';
import { lengthOf, type Range, RangeSet, totalLength } from '../basics/ranges.js';
import { batchesOf } from '../cache/batches.js';

/** A file system gives out whole pages, however few bytes are written. */
const PAGE_BYTES = 4096;

/** Gets one batch of blocks and hands them to `save`. It may queue, so that few batches are in memory at once. */
export type Transfer = (
  blocks: readonly Range[],
  save: (bytes: readonly Uint8Array[]) => Promise<void>,
  signal: AbortSignal,
) => Promise<void>;

/** The mirror's own disk failed, and not the store. */
export class CopyFault extends Error {}

/** A sparse file that holds some ranges of a remote one, each at its own offset. It only ever grows. */
export class MirrorCopy {
  /** Never used again, so nothing that DuckDB remembers of one copy can be taken for another. */
  readonly path: string;
  /** What room has been set aside for. It may not have arrived. */
  readonly reserved = new RangeSet();
  diskBytes = 0;
  pins = 0;
  usedAt = 0;
  private readonly pages = new RangeSet();
  private readonly filled = new RangeSet();
  private readonly arriving = new Set<{ readonly ranges: RangeSet; readonly ended: Promise<unknown> }>();
  private created?: Promise<void>;

  constructor(
    private readonly directory: string,
    readonly key: string,
    /** Its bytes were made on this machine, and it has no ranges. */
    readonly isMade = false,
  ) {
    this.path = join(directory, randomUUID());
  }

  /** How much more disk it would take up with these ranges. */
  growth(ranges: readonly Range[]): number {
    return totalLength(this.pages.lacks(pagesOf(ranges)));
  }

  reserve(ranges: readonly Range[]): void {
    this.diskBytes += this.growth(ranges);
    for (const range of ranges) this.reserved.add(range);
    for (const range of pagesOf(ranges)) this.pages.add(range);
  }

  /** The blocks that it has not got whole. */
  lacks(blocks: readonly Range[]): Range[] {
    return blocks.filter((block) => !this.filled.covers(block));
  }

  /**
   * Waits for the blocks that others are already fetching, and fetches the rest. If they fail or are cancelled, it fetches
   * theirs too, with its own credentials. A block is fetched whole, since the cache tier knows it by its range.
   */
  async fill(blocks: readonly Range[], transfer: Transfer, signal: AbortSignal): Promise<void> {
    // The file is made only once: if something removed it, a new one would have zeros where data is thought to be.
    await (this.created?.then(() => stat(this.path)) ?? (this.created = this.create())).catch(fault);
    for (let missing = this.lacks(blocks); missing.length > 0; missing = this.lacks(blocks)) {
      signal.throwIfAborted();
      const awaited: Promise<unknown>[] = [];
      for (const other of this.arriving) {
        const rest = missing.filter((block) => !other.ranges.covers(block));
        if (rest.length < missing.length) awaited.push(other.ended);
        missing = rest;
      }
      if (missing.length > 0) await this.fetch(missing, transfer, signal);
      else await abortable(Promise.race(awaited), signal);
    }
  }

  /** Writes bytes that come from no store, unless they are there already. */
  async put(offset: number, bytes: Uint8Array): Promise<void> {
    await this.save(this.lacks([[offset, offset + bytes.length]]), [bytes]).catch(fault);
  }

  async read(range: Range): Promise<Buffer> {
    const file = await open(this.path).catch(fault);
    const { buffer, bytesRead } = await file
      .read(Buffer.allocUnsafeSlow(lengthOf(range)), 0, lengthOf(range), range[0])
      .finally(() => file.close())
      .catch(fault);
    if (bytesRead < buffer.length) throw new CopyFault('it is cut short');
    return buffer;
  }

  private async create(): Promise<void> {
    await mkdir(this.directory, { recursive: true, mode: 0o700 });
    await writeFile(this.path, '', { flag: 'wx' });
  }

  private async fetch(blocks: readonly Range[], transfer: Transfer, signal: AbortSignal): Promise<void> {
    const work = allOrNone(batchesOf(blocks), signal, (batch, stop) =>
      transfer(batch, (bytes) => this.save(batch, bytes).catch(fault), stop),
    ).finally(() => this.arriving.delete(arrival));
    const arrival = { ranges: new RangeSet(blocks), ended: work.catch(() => undefined) };
    this.arriving.add(arrival);
    await work;
  }

  private async save(blocks: readonly Range[], bytes: readonly Uint8Array[]): Promise<void> {
    if (blocks.length === 0) return;
    const file = await open(this.path, 'r+');
    try {
      for (const run of runsOf(blocks.entries(), ([, a], [, b]) => a[1] === b[0])) {
        const buffers = run.map(([index]) => present(bytes[index], 'a block'));
        const [[, [start]]] = run;
        let { bytesWritten: done } = await file.writev(buffers, start);
        // A write is cut short when the disk fills, and only the next one says so.
        const all = done < sum(buffers, ({ length }) => length) ? Buffer.concat(buffers) : undefined;
        while (all && done < all.length)
          done += (await file.write(all, done, all.length - done, start + done)).bytesWritten;
      }
    } finally {
      await file.close();
    }
    for (const block of blocks) this.filled.add(block);
  }
}

/** The system's own message is left out, since it names the copy. */
export function diskFault(cause: unknown): CopyFault {
  return new CopyFault(`its disk reports ${(cause as NodeJS.ErrnoException).code}`, { cause });
}

function fault(cause: unknown): never {
  throw diskFault(cause);
}

function pagesOf(ranges: readonly Range[]): readonly Range[] {
  const round = ([start, end]: Range): Range => [
    Math.floor(start / PAGE_BYTES) * PAGE_BYTES,
    Math.ceil(end / PAGE_BYTES) * PAGE_BYTES,
  ];
  return new RangeSet(ranges.map(round)).ranges;
}
