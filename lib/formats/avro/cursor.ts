import { FileFault } from '../columns/faults.js';

/** The file breaks Avro's rules. */
export class AvroError extends FileFault {}

export const CUT_SHORT = 'is cut short';

/** Reads Avro's binary encoding. It never passes the end of its bytes. */
export class Cursor {
  at = 0;
  private emptyItems = 0;

  constructor(readonly bytes: Buffer) {}

  get remaining(): number {
    return this.bytes.length - this.at;
  }

  /** An `int` or a `long`, which is exact up to 52 bits. */
  number(): number {
    let byte = this.byte();
    const isNegative = byte & 1;
    let magnitude = (byte & 0x7f) >> 1;
    for (let scale = 64; byte & 0x80; scale *= 128) {
      if (scale > 2 ** 62) throw new AvroError('holds a number of more than 64 bits');
      byte = this.byte();
      magnitude += (byte & 0x7f) * scale;
    }
    return isNegative ? -magnitude - 1 : magnitude;
  }

  bigint(): bigint {
    const start = this.at;
    const rounded = this.number();
    if (Number.isSafeInteger(rounded)) return BigInt(rounded);
    const zigZag = this.bytes
      .subarray(start, this.at)
      .reduceRight((all, byte) => (all << 7n) | BigInt(byte & 0x7f), 0n);
    return BigInt.asIntN(64, (zigZag >> 1n) ^ -(zigZag & 1n));
  }

  /** Moves on by `length` bytes, and gives the place where they begin. */
  skip(length: number): number {
    if (length < 0) throw new AvroError('holds a negative length');
    if (length > this.remaining) throw new AvroError(CUT_SHORT);
    return (this.at += length) - length;
  }

  /** The next bytes, not copied. Unless it is given, their number comes first. */
  take(length = this.number()): Buffer {
    return this.bytes.subarray(this.skip(length), this.at);
  }

  /** The number of items in the next run of an array or a map. The last run is empty. */
  runLength(): number {
    const count = this.number();
    // A negative count is followed by the run's size in bytes.
    if (count < 0) this.number();
    if (Math.abs(count) > this.remaining) throw new AvroError(CUT_SHORT);
    return Math.abs(count);
  }

  /** Counts items that took no bytes, such as nulls. A few bytes could otherwise stand for any number of them. */
  passEmpty(count: number): void {
    if ((this.emptyItems += count) > this.bytes.length) throw new AvroError('has a block with more items than bytes');
  }

  private byte(): number {
    const byte = this.bytes[this.at++];
    if (byte === undefined) throw new AvroError(CUT_SHORT);
    return byte;
  }
}
