import { randomUUID } from 'node:crypto';
import { mkdir, open, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { abortable } from '../abortable.js';
import { allOrNone } from '../all-or-none.js';
import { lengthOf, type Range, RangeSet, totalLength } from '../ranges.js';

/** A file system gives out whole blocks, however few bytes are written. */
const BLOCK_BYTES = 4096;
const PIECE_BYTES = 4 * 1024 * 1024;

/** Gets one piece and hands it to `save`. It may queue, so that few pieces are in memory at once. */
export type Transfer = (piece: Range, save: (bytes: Uint8Array) => Promise<void>, signal: AbortSignal) => Promise<void>;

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
  private readonly blocks = new RangeSet();
  private readonly filled = new RangeSet();
  private readonly arriving = new Set<{ readonly ranges: RangeSet; readonly ended: Promise<unknown> }>();
  private created?: Promise<void>;

  constructor(
    private readonly directory: string,
    readonly key: string,
  ) {
    this.path = join(directory, randomUUID());
  }

  /** How much more disk it would take up with these ranges. */
  growth(ranges: readonly Range[]): number {
    return totalLength(this.blocks.lacks(blocksOf(ranges)));
  }

  reserve(ranges: readonly Range[]): void {
    this.diskBytes += this.growth(ranges);
    for (const range of ranges) this.reserved.add(range);
    for (const range of blocksOf(ranges)) this.blocks.add(range);
  }

  /**
   * Waits for what others are already fetching, and fetches the rest. If they fail or are cancelled, it fetches their part
   * too, with its own credentials.
   */
  async fill(ranges: readonly Range[], transfer: Transfer, signal: AbortSignal): Promise<void> {
    // The file is made only once: if something removed it, a new one would have zeros where data is thought to be.
    await (this.created?.then(() => stat(this.path)) ?? (this.created = this.create())).catch(fault);
    for (let missing = this.filled.lacks(ranges); missing.length > 0; missing = this.filled.lacks(ranges)) {
      signal.throwIfAborted();
      const awaited: Promise<unknown>[] = [];
      for (const other of this.arriving) {
        const rest = other.ranges.lacks(missing);
        if (totalLength(rest) < totalLength(missing)) awaited.push(other.ended);
        missing = rest;
      }
      if (missing.length > 0) await this.fetch(missing, transfer, signal);
      else await abortable(Promise.race(awaited), signal);
    }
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

  private async fetch(ranges: readonly Range[], transfer: Transfer, signal: AbortSignal): Promise<void> {
    const work = allOrNone(ranges.flatMap(piecesOf), signal, (piece, stop) =>
      transfer(piece, (bytes) => this.save(piece, bytes).catch(fault), stop),
    ).finally(() => this.arriving.delete(arrival));
    const arrival = { ranges: new RangeSet(ranges), ended: work.catch(() => undefined) };
    this.arriving.add(arrival);
    await work;
  }

  private async save(piece: Range, bytes: Uint8Array): Promise<void> {
    const file = await open(this.path, 'r+');
    try {
      for (let done = 0; done < bytes.length;) {
        done += (await file.write(bytes, done, bytes.length - done, piece[0] + done)).bytesWritten;
      }
    } finally {
      await file.close();
    }
    this.filled.add(piece);
  }
}

/** The system's own message is left out, since it names the copy. */
function fault(cause: unknown): never {
  throw new CopyFault(`its disk reports ${(cause as NodeJS.ErrnoException).code}`, { cause });
}

function blocksOf(ranges: readonly Range[]): readonly Range[] {
  const round = ([start, end]: Range): Range => [
    Math.floor(start / BLOCK_BYTES) * BLOCK_BYTES,
    Math.ceil(end / BLOCK_BYTES) * BLOCK_BYTES,
  ];
  return new RangeSet(ranges.map(round)).ranges;
}

function piecesOf([start, end]: Range): Range[] {
  return Array.from({ length: Math.ceil((end - start) / PIECE_BYTES) }, (_, index) => [
    start + index * PIECE_BYTES,
    Math.min(end, start + (index + 1) * PIECE_BYTES),
  ]);
}
