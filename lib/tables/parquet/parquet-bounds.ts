import { fromBigEndian } from '../../formats/big-endian.js';
import { type Bounds, decimalScale, isInteger, isTimestamp, textValue, type Value } from '../bounds.js';
import type { FooterChunk, FooterColumn } from './parquet-footer.js';

type Statistics = Omit<FooterChunk, 'bytes'>;

/** A column chunk's or a page's statistics, where they can be trusted. `type` is what DuckDB reads the column as. */
export function boundsOfChunk(chunk: Statistics, column: FooterColumn, type: string): Bounds {
  const isMisordered = chunk.signedOrder && (column.isUnsigned || column.physical === 'BYTES');
  const form = isMisordered ? undefined : storedFormOf(column, type);
  const decode = (bytes: Uint8Array | undefined): Value | undefined =>
    form && bytes && decodeValue(bytes, form, column);
  const [min, max, { nulls }] = [decode(chunk.min), decode(chunk.max), chunk];
  if (min !== undefined && max !== undefined && min > max) return { nulls };
  // NaN is greater than every number in DuckDB, and writers leave it out of the bounds.
  return typeof max === 'number' ? { min, greatestNumber: max, nulls } : { min, max, nulls };
}

/** How a column stores the values of a type. There is no form for one whose values cannot be told exactly from their bytes. */
export type StoredForm =
  | { readonly kind: 'boolean' | 'bytes' | 'decimal' }
  | { readonly kind: 'float'; readonly width: 4 | 8 }
  /** A value is the stored number times `unit`. */
  | { readonly kind: 'integer'; readonly width: 4 | 8; readonly unit: bigint };

export function storedFormOf(column: FooterColumn, type: string): StoredForm | undefined {
  const { physical, nanosecondsPerUnit: unit } = column;
  const isDecimal = decimalScale(type) !== undefined;
  switch (physical) {
    case 'BOOLEAN':
      return type === 'BOOLEAN' ? { kind: 'boolean' } : undefined;
    case 'FLOAT':
    case 'DOUBLE':
      return type === physical || type === 'DOUBLE'
        ? { kind: 'float', width: physical === 'FLOAT' ? 4 : 8 }
        : undefined;
    case 'INT32':
    case 'INT64': {
      const width = physical === 'INT32' ? 4 : 8;
      if (isInteger(type) || isDecimal || type === 'DATE')
        return unit ? undefined : { kind: 'integer', width, unit: 1n };
      // DuckDB may read nanoseconds as a coarser type, and then sees values other than those stored.
      const isExact = unit && (isTimestamp(type) || type === 'TIME') && (unit > 1n || type.endsWith('_NS'));
      return isExact ? { kind: 'integer', width, unit } : undefined;
    }
    case 'BYTES':
      if (isDecimal) return { kind: 'decimal' };
      return type === 'VARCHAR' || type === 'BLOB' || (type === 'UUID' && column.fixedLength === 16)
        ? { kind: 'bytes' }
        : undefined;
    default:
      return undefined;
  }
}

function decodeValue(bytes: Uint8Array, form: StoredForm, { isUnsigned }: FooterColumn): Value | undefined {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if ('width' in form && buffer.length !== form.width) return undefined;
  switch (form.kind) {
    case 'boolean':
      return buffer.length === 1 ? BigInt(buffer.readUInt8()) : undefined;
    case 'float': {
      const value = form.width === 4 ? buffer.readFloatLE() : buffer.readDoubleLE();
      return Number.isNaN(value) ? undefined : value;
    }
    case 'integer': {
      const value = form.width === 4 ? BigInt(buffer.readInt32LE()) : buffer.readBigInt64LE();
      return isUnsigned ? BigInt.asUintN(8 * form.width, value) : value * form.unit;
    }
    case 'bytes':
      return textValue(bytes);
    case 'decimal':
      return buffer.length > 0 ? fromBigEndian(buffer) : undefined;
  }
}
