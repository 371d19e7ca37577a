import type { Allowance } from './faults.js';

/** Bytes that are written in order, when their number is not known beforehand. */
export class Growing {
  bytes = Buffer.alloc(0);
  length = 0;

  constructor(private readonly allowance: Allowance) {}

  /** Adds so many, and gives the place where they begin. Read `bytes` only afterwards. */
  claim(count: number): number {
    if (this.length + count > this.bytes.length) {
      const more = this.allowance.take(Math.max(count, this.bytes.length >> 1, 256));
      const bytes = Buffer.alloc(this.bytes.length + more);
      this.bytes.copy(bytes);
      this.bytes = bytes;
    }
    return (this.length += count) - count;
  }

  addByte(value: number): void {
    const at = this.claim(1);
    this.bytes[at] = value;
  }

  addInt(value: number): void {
    const at = this.claim(4);
    this.bytes.writeInt32LE(value, at);
  }

  /** The bytes of `source` from `start` on. */
  addBytes(source: Buffer, start: number, count: number): void {
    const at = this.claim(count);
    const { bytes } = this;
    // A call costs as much as copying this many by hand.
    if (count > 32) source.copy(bytes, at, start, start + count);
    else for (let done = 0; done < count; done++) bytes[at + done] = source[start + done] ?? 0;
  }

  get written(): Uint8Array {
    return new Uint8Array(this.bytes.buffer, this.bytes.byteOffset, this.length);
  }
}
