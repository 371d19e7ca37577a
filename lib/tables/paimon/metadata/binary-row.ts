/**
 * Paimon's `BinaryRow`, in which manifests hold partitions, keys and bounds. After a count of its fields come a byte for its
 * kind and a bit for each NULL, padded to eight bytes, then eight bytes for each field, and then what does not fit in those.
 */
import type { Value } from '../../bounds.js';
import type { FieldType } from '../../fields/field.js';
import { decoderOf, familyOf } from '../../fields/values.js';
import { INTEGER_BITS, sizeOf } from './types.js';

const COUNT_BYTES = 4;
const INLINE = 0x80;
const MOST_COMPACT_DIGITS = { decimal: 18, timestamp: 3 };
const MILLISECOND = 1_000_000n;

function headerBytes(fields: number): number {
  return 8 * Math.ceil((fields + 8) / 64);
}

export class BinaryRow {
  /** It is -1 where the bytes are no row. */
  readonly width: number;
  private readonly bytes: Buffer;

  /** Rows are kept as Latin-1 text, which takes far less memory than a buffer each. */
  constructor(stored: string) {
    const bytes = Buffer.from(stored, 'latin1');
    const width = bytes.length < COUNT_BYTES ? 0 : bytes.readUInt32BE(0);
    this.bytes = bytes.subarray(COUNT_BYTES);
    this.width = width === 0 || this.bytes.length >= headerBytes(width) + 8 * width ? width : -1;
  }

  /** Gives nothing for a type without a `Value`, and for bytes that are not of the type. */
  get(index: number, type: FieldType): Value | null | undefined {
    const { bytes, width } = this;
    if (index >= width || typeof type !== 'string') return undefined;
    if (((bytes[1 + (index >> 3)] ?? 0) >> (index & 7)) & 1) return null;
    const at = headerBytes(width) + 8 * index;
    const bits = INTEGER_BITS[type];
    if (bits) return BigInt.asIntN(bits, bytes.readBigInt64LE(at));
    switch (familyOf(type)) {
      case 'boolean':
        return BigInt(bytes[at] !== 0);
      case 'date':
        return BigInt(bytes.readInt32LE(at));
      case 'time':
        return BigInt(bytes.readInt32LE(at)) * MILLISECOND;
      case 'float':
        return bytes.readFloatLE(at);
      case 'double':
        return bytes.readDoubleLE(at);
      case 'decimal':
        return sizeOf(type) <= MOST_COMPACT_DIGITS.decimal ? bytes.readBigInt64LE(at) : this.varying(at, type);
      case 'string':
      case 'binary':
        return this.varying(at, type);
      case 'timestamp':
      case 'timestamptz': {
        if (sizeOf(type) <= MOST_COMPACT_DIGITS.timestamp) return bytes.readBigInt64LE(at) * MILLISECOND;
        const start = bytes.readUInt32LE(at + 4);
        if (start < at + 8 || start + 8 > bytes.length) return undefined;
        return bytes.readBigInt64LE(start) * MILLISECOND + BigInt(bytes.readUInt32LE(at));
      }
      default:
        return undefined;
    }
  }

  private varying(at: number, type: string): Value | undefined {
    const { bytes } = this;
    const mark = bytes[at + 7] ?? 0;
    const [start, length] = mark & INLINE ? [at, mark - INLINE] : [bytes.readUInt32LE(at + 4), bytes.readUInt32LE(at)];
    return start + length > bytes.length ? undefined : decoderOf(type)?.(bytes, start, start + length);
  }
}

/** The bytes that Paimon hashes for a bucket. There are none unless each value is an integer, a date or text. */
export function encodeRow(types: readonly FieldType[], values: readonly Value[]): Buffer | undefined {
  const fixed = Buffer.alloc(headerBytes(types.length) + 8 * types.length);
  const parts = [fixed];
  let size = fixed.length;
  for (const [index, value] of values.entries()) {
    const [at, family] = [headerBytes(types.length) + 8 * index, familyOf(types[index] ?? '')];
    const bits = family === 'date' ? 32 : INTEGER_BITS[family];
    if (bits && typeof value === 'bigint') fixed.writeBigUInt64LE(BigInt.asUintN(bits, value), at);
    else if (family !== 'string' || typeof value !== 'string') return undefined;
    else if (value.length < 8) {
      fixed.write(value, at, 'latin1');
      fixed[at + 7] = INLINE + value.length;
    } else {
      const padded = Buffer.from(value.padEnd(8 * Math.ceil(value.length / 8), '\0'), 'latin1');
      fixed.writeUInt32LE(value.length, at);
      fixed.writeUInt32LE(size, at + 4);
      parts.push(padded);
      size += padded.length;
    }
  }
  return Buffer.concat(parts);
}
