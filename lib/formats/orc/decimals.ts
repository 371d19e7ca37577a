/** ORC stores a decimal as a varint of any length and a scale of its own, which may be below its column's. */
import { type ColumnType, MOST_SHORT_DIGITS, widthOf, writeInteger } from '../columns/column.js';
import { corrupt } from '../columns/faults.js';
import { RUN_BYTES, type Stream } from './stream.js';

/** 38 digits and a sign take 19 bytes. */
const MOST_BYTES = 19;
/** So many bytes of a varint are exact in a double. */
const EXACT_BYTES = 7;
const STEP = Math.floor(RUN_BYTES / (MOST_BYTES + 1));
const POWERS = Float64Array.from({ length: 16 }, (_, power) => Number(10n ** BigInt(power)));
const WORD = 2 ** 32;

type Decimal = ColumnType & { kind: 'decimal' };

export function readDecimals(type: Decimal, stream: Stream, scales: Int32Array): Uint8Array {
  const width = widthOf(type) ?? 0;
  const output = new DataView(new ArrayBuffer(width * scales.length));
  const words = new Int32Array(output.buffer);
  const smallLimit = width === 8 ? Math.min(10 ** type.precision, 2 ** 27) : 0;
  for (let row = 0; row < scales.length;) {
    stream.fill();
    const end = Math.min(scales.length, row + STEP);
    while ((row = readSmall(stream, scales, type.scale, smallLimit, words, row, end)) < end)
      readOne(type, stream, type.scale - (scales[row] ?? 0), output, width * row++);
    stream.check();
  }
  return new Uint8Array(output.buffer);
}

/** Goes on while values have at most four bytes and their column's scale, and gives the row at which it stopped. */
function readSmall(
  stream: Stream,
  scales: Int32Array,
  scale: number,
  limit: number,
  words: Int32Array,
  from: number,
  to: number,
): number {
  const { view } = stream;
  let { at } = stream;
  let row = from;
  for (; row < to && scales[row] === scale; row++) {
    const word = view.getInt32(at, true);
    // The first byte without its high bit is the last.
    const ends = ~word & 0x80808080;
    const last = ends & -ends;
    const bits = word & ((last - 1) | 0);
    const zigzag = (bits & 0x7f) | ((bits >> 1) & 0x3f80) | ((bits >> 2) & 0x1fc000) | ((bits >> 3) & 0xfe00000);
    if (ends === 0 || (zigzag + 1) >> 1 >= limit) break;
    at += (32 - Math.clz32(last)) >> 3;
    words[2 * row] = (zigzag >> 1) ^ -(zigzag & 1);
    words[2 * row + 1] = -(zigzag & 1);
  }
  stream.at = at;
  return row;
}

/** `missing` is how many digits the value's own scale lacks of its column's. */
function readOne(type: Decimal, stream: Stream, missing: number, output: DataView, offset: number): void {
  const { bytes, at: start } = stream;
  const isShort = type.precision <= MOST_SHORT_DIGITS;
  let at = start;
  let byte = bytes[at++] ?? 0;
  const sign = byte & 1;
  let magnitude = (byte & 127) >> 1;
  for (let unit = 64; byte >= 128; unit *= 128) {
    if (at - start === MOST_BYTES) throw corrupt('a decimal is too long');
    byte = bytes[at++] ?? 0;
    magnitude += (byte & 127) * unit;
  }
  stream.at = at;
  magnitude = (magnitude + sign) * (POWERS[missing] ?? NaN);
  if (at - start > EXACT_BYTES || !(magnitude < (POWERS[type.precision] ?? Number.MAX_SAFE_INTEGER)))
    return writeInteger(output, offset, isShort ? 8 : 16, exactly(bytes.subarray(start, at), missing, type.precision));
  const value = sign ? -magnitude : magnitude;
  if (!isShort) {
    output.setInt32(offset, -sign);
    output.setInt32(offset + 4, -sign);
  }
  output.setInt32(offset + (isShort ? 4 : 8), Math.floor(value / WORD), isShort);
  output.setInt32(offset + (isShort ? 0 : 12), value, isShort);
}

function exactly(varint: Uint8Array, missing: number, precision: number): bigint {
  const zigzag = varint.reduceRight((all, byte) => (all << 7n) | BigInt(byte & 127), 0n);
  const stored = (zigzag >> 1n) ^ -(zigzag & 1n);
  const [factor, limit] = [10n ** BigInt(Math.abs(missing)), 10n ** BigInt(precision)];
  const value = missing < 0 ? stored / factor : stored * factor;
  if ((missing < 0 && stored % factor !== 0n) || value >= limit || value <= -limit)
    throw corrupt("a decimal has more digits than its column's type");
  return value;
}
