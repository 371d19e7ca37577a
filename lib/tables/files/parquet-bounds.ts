import { type Bounds, decimalScale, isInteger, isTimestamp, textValue, type Value } from '../bounds.js';
import type { FooterChunk, FooterColumn } from './parquet-footer.js';

type Statistics = Omit<FooterChunk, 'bytes'>;

/** A column chunk's or a page's statistics, where they can be trusted. `type` is what DuckDB reads the column as. */
export function boundsOfChunk(chunk: Statistics, column: FooterColumn, type: string): Bounds {
  const decode = (bytes: Uint8Array | undefined): Value | undefined => bytes && decodeValue(bytes, chunk, column, type);
  // NaN is greater than every number in DuckDB, and writers leave it out of the bounds.
  const [min, max] = [decode(chunk.min), type === 'DOUBLE' ? undefined : decode(chunk.max)];
  return min !== undefined && max !== undefined && min > max
    ? { nulls: chunk.nulls }
    : { min, max, nulls: chunk.nulls };
}

function decodeValue(bytes: Uint8Array, chunk: Statistics, column: FooterColumn, type: string): Value | undefined {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const unsigned = column.isUnsigned ?? false;
  if (chunk.signedOrder && (unsigned || column.physical === 'BYTES')) return undefined;
  switch (column.physical) {
    case 'BOOLEAN':
      return buffer.length === 1 ? BigInt(buffer.readUInt8()) : undefined;
    case 'FLOAT':
    case 'DOUBLE': {
      if (type !== 'DOUBLE' || buffer.length !== (column.physical === 'FLOAT' ? 4 : 8)) return undefined;
      const value = buffer.length === 4 ? buffer.readFloatLE() : buffer.readDoubleLE();
      return Number.isNaN(value) ? undefined : value;
    }
    case 'INT32':
    case 'INT64': {
      const bits = column.physical === 'INT32' ? 32 : 64;
      if (buffer.length * 8 !== bits) return undefined;
      const value = bits === 32 ? BigInt(buffer.readInt32LE()) : buffer.readBigInt64LE();
      if (isTimestamp(type)) {
        const { nanosecondsPerUnit: unit } = column;
        // DuckDB may read nanoseconds as a coarser type, and then sees values that lie below the bound.
        return unit && (unit > 1n || type.endsWith('_NS')) ? value * unit : undefined;
      }
      if (unsigned) return isInteger(type) ? BigInt.asUintN(bits, value) : undefined;
      return isInteger(type) || type === 'DATE' || decimalScale(type) !== undefined ? value : undefined;
    }
    case 'BYTES':
      if (type === 'VARCHAR') return textValue(bytes);
      if (decimalScale(type) === undefined || buffer.length === 0) return undefined;
      return BigInt.asIntN(buffer.length * 8, BigInt(`0x${buffer.toString('hex')}`));
    default:
      return undefined;
  }
}
