/** ORC's run-length encoding of bytes, and the bits that are packed in it. */
import type { Stream } from './stream.js';

export class ByteRuns {
  private readonly run = new Uint8Array(130);
  private used = 0;
  private length = 0;

  constructor(private readonly stream: Stream) {}

  read(count: number): Uint8Array {
    const values = new Uint8Array(count);
    for (let done = 0; done < count;) {
      if (this.used === this.length) this.nextRun();
      const length = Math.min(this.length - this.used, count - done);
      values.set(this.run.subarray(this.used, (this.used += length)), done);
      done += length;
    }
    return values;
  }

  private nextRun(): void {
    const { stream, run } = this;
    stream.fill();
    const header = stream.view.getInt8(stream.at++);
    [this.used, this.length] = [0, header < 0 ? -header : header + 3];
    if (header < 0) run.set(stream.bytes.subarray(stream.at, (stream.at += this.length)));
    else run.fill(stream.view.getUint8(stream.at++), 0, this.length);
    stream.check();
  }
}

export class BitRuns {
  private readonly bytes: ByteRuns;
  /** The last byte that was read, and how many of its low bits are still to be given. */
  private byte = 0;
  private left = 0;

  constructor(stream: Stream) {
    this.bytes = new ByteRuns(stream);
  }

  /** A byte for each bit. */
  read(count: number): Uint8Array {
    const bytes = this.bytes.read(Math.max(0, Math.ceil((count - this.left) / 8)));
    const bits = new Uint8Array(count);
    let { byte, left } = this;
    for (let at = 0, next = 0; at < count; at++) {
      if (left === 0) {
        byte = bytes[next++] ?? 0;
        left = 8;
      }
      bits[at] = (byte >> --left) & 1;
    }
    [this.byte, this.left] = [byte, left];
    return bits;
  }
}
