/** Iceberg's single-value serialization, in which partition values and bounds are recorded. */
import { bigEndian } from '../../../formats/big-endian.js';
import { familyOf } from '../../fields/values.js';

/** Dates are days, times are microseconds, and decimals have no point. Strings and UUIDs are their bytes. */
export type Scalar = bigint | number | Uint8Array;

export function serialize(type: string, value: Scalar): Buffer {
  if (value instanceof Uint8Array) return Buffer.from(value);
  const family = familyOf(type);
  if (family === 'boolean') return Buffer.of(Number(value));
  if (family === 'decimal') return bigEndian(BigInt(value));
  const bytes = Buffer.alloc(['int', 'date', 'float'].includes(family) ? 4 : 8);
  if (family === 'float') bytes.writeFloatLE(Number(value));
  else if (family === 'double') bytes.writeDoubleLE(Number(value));
  else if (bytes.length === 4) bytes.writeInt32LE(Number(value));
  else bytes.writeBigInt64LE(BigInt(value));
  return bytes;
}
