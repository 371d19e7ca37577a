/**
 * Both of ORC's run-length encodings of integers. A value is a pair of 32-bit words, the low one first, which is how Parquet
 * stores it, and which costs far less than a bigint.
 */
import { corrupt } from '../columns/faults.js';
import type { Stream } from './stream.js';

const MOST_RUN = 512;
const WIDTHS = [...Array.from({ length: 24 }, (_, at) => at + 1), 26, 28, 30, 32, 40, 48, 56, 64];
const [SHORT_REPEAT, DIRECT, PATCHED_BASE] = [0, 1, 2];
/** The largest low word. A sum above it carries. */
const FULL = 0xffffffff;

export class IntegerRuns {
  private readonly run = new Int32Array(2 * MOST_RUN);
  private readonly runLongs = new BigUint64Array(this.run.buffer);
  private readonly spare = new Int32Array(64);
  /** In words. */
  private used = 0;
  private length = 0;
  /** All of the run's values are the first, and only that has been written. */
  private isConstant = false;

  constructor(
    private readonly stream: Stream,
    private readonly isSigned: boolean,
    private readonly version: 1 | 2,
  ) {}

  /** Two words for each value. */
  readLongs(count: number): Int32Array {
    const longs = new BigUint64Array(count);
    const words = new Int32Array(longs.buffer);
    for (let done = 0; done < words.length;) {
      if (this.used === this.length) this.nextRun();
      const length = Math.min(this.length - this.used, words.length - done);
      if (this.isConstant) longs.fill(this.runLongs[0] ?? 0n, done / 2, (done + length) / 2);
      else words.set(this.run.subarray(this.used, this.used + length), done);
      this.used += length;
      done += length;
    }
    return words;
  }

  /** Fails for a value outside the bounds. */
  readInts(count: number, least: number, most: number): Int32Array {
    const values = new Int32Array(count);
    for (let done = 0; done < count;) {
      if (this.used === this.length) this.nextRun();
      const length = Math.min((this.length - this.used) / 2, count - done);
      const [from, checked] = this.isConstant ? [0, 1] : [this.used, length];
      if (!narrow(this.run, from, values, done, checked, least, most)) throw corrupt('a number is out of range');
      if (this.isConstant) values.fill(values[done] ?? 0, done, done + length);
      this.used += 2 * length;
      done += length;
    }
    return values;
  }

  private nextRun(): void {
    this.stream.fill();
    this.isConstant = false;
    [this.used, this.length] = [0, 2 * (this.version === 1 ? this.firstVersion() : this.secondVersion())];
    this.stream.check();
  }

  private firstVersion(): number {
    const { stream, run } = this;
    const header = stream.view.getInt8(stream.at++);
    if (header < 0) {
      for (let at = 0; at < -header; at++) this.varint(run, 2 * at, this.isSigned);
      return -header;
    }
    const step = stream.view.getInt8(stream.at++);
    this.varint(run, 0, this.isSigned);
    return this.progress(header + 3, step, step >> 31);
  }

  private secondVersion(): number {
    const { stream, run } = this;
    const header = this.byte();
    const kind = header >> 6;
    if (kind === SHORT_REPEAT) {
      unpack(stream, run, 0, 1, 8 * (((header >> 3) & 7) + 1));
      if (this.isSigned) unzigzag(run, 0, 1);
      return this.progress((header & 7) + 3, 0, 0);
    }
    const code = (header >> 1) & 31;
    const width = WIDTHS[code] ?? 0;
    const count = (((header & 1) << 8) | this.byte()) + 1;
    if (kind === PATCHED_BASE) return this.patched(count, width);
    if (kind !== DIRECT) return this.deltas(count, code && width);
    unpack(stream, run, 0, count, width);
    if (this.isSigned) unzigzag(run, 0, count);
    return count;
  }

  /** Offsets from a base, with the high bits of a few outliers in a list of their own. */
  private patched(count: number, width: number): number {
    const { stream, run, spare } = this;
    const [third, fourth] = [this.byte(), this.byte()];
    const [baseBits, patchBits] = [8 * ((third >> 5) + 1), WIDTHS[third & 31] ?? 0];
    const [gapBits, patches] = [(fourth >> 5) + 1, fourth & 31];
    const entryBits = WIDTHS.find((each) => each >= patchBits + gapBits);
    if (!entryBits) throw corrupt('a patch is too wide');
    const [entries, values] = [new BigUint64Array(spare.buffer), this.runLongs];

    unpack(stream, spare, 0, 1, baseBits);
    const magnitude = BigInt.asUintN(baseBits - 1, entries[0] ?? 0n);
    entries[0] = magnitude === entries[0] ? magnitude : -magnitude;
    const [low = 0, high = 0] = spare;
    unpack(stream, run, 0, count, width);
    unpack(stream, spare, 0, patches, entryBits);
    let position = 0;
    for (const entry of entries.subarray(0, patches)) {
      position += Number(entry >> BigInt(patchBits));
      if (position >= count) throw corrupt('a patch lies outside its run');
      values[position] = (values[position] ?? 0n) | (BigInt.asUintN(patchBits, entry) << BigInt(width));
    }
    for (let at = 0; at < 2 * count; at += 2) add(run, at, low, high);
    return count;
  }

  /** A first value and a first step, which gives the sign of the later steps. Without a width, all steps are the same. */
  private deltas(count: number, width: number): number {
    const { stream, run } = this;
    this.varint(run, 0, this.isSigned);
    this.varint(run, 2, true);
    if (width === 0) return this.progress(count, run[2] ?? 0, run[3] ?? 0);
    if (count < 2) throw corrupt('a run of deltas is too short');
    unpack(stream, run, 4, count - 2, width);
    const isFalling = (run[3] ?? 0) < 0;
    for (let at = 2; at < 2 * count; at += 2) {
      if (isFalling && at > 2) {
        run[at + 1] = ~(run[at + 1] ?? 0) + (run[at] === 0 ? 1 : 0);
        run[at] = -(run[at] ?? 0);
      }
      add(run, at, run[at - 2] ?? 0, run[at - 1] ?? 0);
    }
    return count;
  }

  /** Makes each value after the first one step more than the one before. */
  private progress(count: number, stepLow: number, stepHigh: number): number {
    const { run } = this;
    this.isConstant = stepLow === 0 && stepHigh === 0;
    if (this.isConstant) return count;
    for (let at = 2; at < 2 * count; at += 2) {
      run[at] = stepLow;
      run[at + 1] = stepHigh;
      add(run, at, run[at - 2] ?? 0, run[at - 1] ?? 0);
    }
    return count;
  }

  private byte(): number {
    return this.stream.view.getUint8(this.stream.at++);
  }

  private varint(words: Int32Array, at: number, isSigned: boolean): void {
    let low = 0;
    let high = 0;
    for (let shift = 0, byte = 128; byte >= 128; shift += 7) {
      if (shift > 63) throw corrupt('a number has more than 64 bits');
      byte = this.byte();
      if (shift < 32) low |= (byte & 127) << shift;
      if (shift === 28) high = (byte & 127) >> 4;
      else if (shift > 32) high |= (byte & 127) << (shift - 32);
    }
    words[at] = low;
    words[at + 1] = high;
    if (isSigned) unzigzag(words, at, 1);
  }
}

function add(words: Int32Array, at: number, low: number, high: number): void {
  const total = ((words[at] ?? 0) >>> 0) + (low >>> 0);
  words[at] = total;
  words[at + 1] = (words[at + 1] ?? 0) + high + (total > FULL ? 1 : 0);
}

/** Copies values as single words, and says whether all were within the bounds. */
function narrow(
  words: Int32Array,
  from: number,
  values: Int32Array,
  to: number,
  count: number,
  least: number,
  most: number,
): boolean {
  for (let at = 0; at < count; at++) {
    const value = words[from + 2 * at] ?? 0;
    if (words[from + 2 * at + 1] !== value >> 31 || value < least || value > most) return false;
    values[to + at] = value;
  }
  return true;
}

function unzigzag(words: Int32Array, from: number, count: number): void {
  for (let at = from; at < from + 2 * count; at += 2) {
    const low = words[at] ?? 0;
    const high = words[at + 1] ?? 0;
    const sign = -(low & 1);
    words[at] = ((low >>> 1) | (high << 31)) ^ sign;
    words[at + 1] = (high >>> 1) ^ sign;
  }
}

/** Reads big-endian numbers of `width` bits, and moves on to the next whole byte. */
function unpack(stream: Stream, words: Int32Array, from: number, count: number, width: number): void {
  const { view, at: start } = stream;
  const end = from + 2 * count;
  if (width <= 24) {
    for (let at = from, bit = 0; at < end; at += 2, bit += width) {
      words[at] = (view.getInt32(start + (bit >> 3)) << (bit & 7)) >>> (32 - width);
      words[at + 1] = 0;
    }
  } else {
    const highBits = Math.max(0, width - 32);
    for (let at = from, bit = 0; at < end; at += 2, bit += width) {
      words[at] = bitsAt(view, start, bit + highBits, width - highBits);
      words[at + 1] = highBits && bitsAt(view, start, bit, highBits);
    }
  }
  stream.at += Math.ceil((count * width) / 8);
}

function bitsAt(view: DataView, start: number, bit: number, width: number): number {
  const at = start + (bit >> 3);
  return ((view.getInt32(at) << (bit & 7)) | (view.getUint8(at + 4) >> (8 - (bit & 7)))) >>> (32 - width);
}
