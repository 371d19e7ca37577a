import type { Range } from '../../basics/ranges.js';
import { isSliceOver, nextSlice } from '../../basics/time-slices.js';
import type { ReadNow } from '../columns/decodable.js';
import { corrupt } from '../columns/faults.js';
import type { Codec } from './codecs.js';

/** No run of any encoding is longer. */
export const RUN_BYTES = 8192;
const HEADER_BYTES = 3;
const PLAIN_STEP_BYTES = 256 * 1024;
/** A chunk costs about as much as this many bytes, however few it has. */
const CHUNK_COST_BYTES = 1024;

/**
 * A window on one stream's unpacked bytes. A decoder calls `fill`, reads up to `RUN_BYTES` from `at` without looking at `end`,
 * and calls `check` before it trusts what it read.
 */
export class Stream {
  bytes = new Uint8Array();
  view = new DataView(this.bytes.buffer);
  at = 0;
  end = 0;
  private offset: number;
  private readonly limit: number;

  constructor(
    private readonly read: ReadNow,
    range: Range,
    private readonly codec: Codec | undefined,
  ) {
    [this.offset, this.limit] = range;
  }

  /** Fails if nothing is left. */
  fill(): void {
    while (this.end - this.at < RUN_BYTES && this.offset < this.limit) this.append(this.nextChunk());
    if (this.at >= this.end) throw endsEarly();
  }

  check(): void {
    if (this.at > this.end) throw endsEarly();
  }

  copyTo(target: Uint8Array): Uint8Array {
    for (let done = 0; done < target.length;) {
      this.fill();
      const length = Math.min(this.end - this.at, target.length - done);
      target.set(this.bytes.subarray(this.at, (this.at += length)), done);
      done += length;
    }
    return target;
  }

  /** All of a stream that nothing has been read of, or nothing if it is longer than `most`. */
  async whole(most: number): Promise<Buffer | undefined> {
    const parts: Buffer[] = [];
    for (let size = 0; this.offset < this.limit;) {
      if (isSliceOver()) await nextSlice();
      const chunk = this.nextChunk();
      if ((size += Math.max(chunk.length, CHUNK_COST_BYTES)) > most) return undefined;
      parts.push(Buffer.from(chunk));
    }
    return Buffer.concat(parts);
  }

  private nextChunk(): Uint8Array {
    if (!this.codec) return this.take(Math.min(PLAIN_STEP_BYTES, this.limit - this.offset));
    const header = this.take(HEADER_BYTES).readUIntLE(0, HEADER_BYTES);
    const stored = this.take(header >> 1);
    return header & 1 ? stored : this.codec(stored);
  }

  private take(length: number): Buffer {
    if (this.offset + length > this.limit) throw endsEarly();
    return this.read((this.offset += length) - length, length);
  }

  private append(chunk: Uint8Array): void {
    const rest = this.bytes.subarray(this.at, this.end);
    if (this.bytes.length < rest.length + chunk.length + RUN_BYTES) {
      this.bytes = new Uint8Array(chunk.length + 2 * RUN_BYTES);
      this.view = new DataView(this.bytes.buffer);
    }
    this.bytes.set(rest);
    this.bytes.set(chunk, rest.length);
    [this.at, this.end] = [0, rest.length + chunk.length];
  }
}

function endsEarly(): Error {
  return corrupt('a stream ends before its values do');
}
