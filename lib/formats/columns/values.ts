/** Plain values from vectors, for metadata. Tables' rows never take this way. */
import { present, sum } from '../../basics/collections.js';
import { type Column, type ColumnType, type Vector, widthOf } from './column.js';

/** Roughly what the heap spends on a value's place in its parent, and on a buffer, beside the bytes that it holds. */
const [VALUE_BYTES, BUFFER_BYTES] = [40, 200];

/** About how much memory `valuesOf` would take. */
export function memoryOfValues({ type, children }: Column, vector: Vector, count: number): number {
  const { stored, inner } = countsOf(vector, count);
  const buffers = type.kind === 'binary' || type.kind === 'uuid' ? stored : 0;
  const own = VALUE_BYTES * count + BUFFER_BYTES * (buffers + (vector.dictionary?.size ?? 0));
  const parts = children.map((child, at) => memoryOfValues(child, present(vector.children?.[at], 'a child'), inner));
  return own + (vector.bytes?.length ?? 0) + sum(parts, (bytes) => bytes);
}

/** How many of its values are not NULL, and how many each of its children has. */
function countsOf(vector: Vector, count: number): { stored: number; inner: number } {
  const stored = vector.present?.reduce((all, flag) => all + flag, 0) ?? count;
  return { stored, inner: vector.lengths?.reduce((all, length) => all + length, 0) ?? stored };
}

/**
 * As Avro's `valueDecoder` gives them: a 64-bit integer is a bigint, bytes are copied, and a map is a list of pairs. A decimal
 * is its digits, and a timestamp counts milliseconds.
 */
export function valuesOf({ type, children }: Column, vector: Vector, count: number): unknown[] {
  const flags = vector.present;
  const { stored, inner } = countsOf(vector, count);
  const parts = children.map((child, at) => valuesOf(child, present(vector.children?.[at], 'a child'), inner));
  let values: unknown[];
  let next = 0;
  if (vector.lengths) {
    const [first = [], second] = parts;
    const items = second ? first.map((key, at) => [key, second[at]]) : first;
    values = Array.from(vector.lengths, (length) => items.slice(next, (next += length)));
  } else if (type.kind === 'struct') {
    const recordAt = (row: number): object =>
      Object.fromEntries(children.map(({ name }, at) => [name, parts[at]?.[row]]));
    values = Array.from({ length: stored }, (_, row) => recordAt(row));
  } else values = leafValues(type, vector, stored);
  next = 0;
  return flags ? Array.from(flags, (flag) => (flag ? values[next++] : null)) : values;
}

function leafValues(type: ColumnType, { bytes = new Uint8Array(), dictionary }: Vector, count: number): unknown[] {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const width = widthOf(type);
  let at = 0;
  const values = Array.from({ length: dictionary?.size ?? count }, () => {
    const length = width ?? buffer.readInt32LE((at += 4) - 4);
    return valueOf(type, buffer.subarray(at, (at += length)));
  });
  return dictionary ? Array.from(dictionary.indexes, (index) => values[index]) : values;
}

function valueOf(type: ColumnType, bytes: Buffer): unknown {
  switch (type.kind) {
    case 'boolean':
      return bytes[0] === 1;
    case 'float':
      return bytes.readFloatLE();
    case 'double':
      return bytes.readDoubleLE();
    case 'string':
      return bytes.toString();
    case 'binary':
    case 'uuid':
      return Buffer.from(bytes);
    case 'timestamp':
      return bytes.readBigInt64LE() / (type.hasNanoseconds ? 1_000_000n : 1000n);
    default:
      if (bytes.length === 16) return (bytes.readBigInt64BE() << 64n) | bytes.readBigUInt64BE(8);
      return bytes.length === 4 ? bytes.readInt32LE() : bytes.readBigInt64LE();
  }
}
