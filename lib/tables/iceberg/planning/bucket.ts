import { bigEndian } from '../../../formats/big-endian.js';
import { murmur3 } from '../../../formats/murmur3.js';
import { floorDivide, type Value } from '../../bounds.js';
import { familyOf } from '../../fields/values.js';

/** What the bucket transform takes the remainder of. There is none for a type that cannot be bucketed, or where writers differ. */
export function bucketHash(type: string, value: Value): number | undefined {
  const family = familyOf(type);
  if (typeof value === 'string') return murmur3(Buffer.from(value, 'latin1'));
  if (typeof value === 'number' || family === 'boolean') return undefined;
  if (family === 'decimal') {
    const bytes = bigEndian(value);
    // PyIceberg gives the least number of each length, such as -128, one byte more.
    return value === -(2n ** BigInt(8 * bytes.length - 1)) ? undefined : murmur3(bytes);
  }
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64LE(BigInt.asIntN(64, family.startsWith('time') ? floorDivide(value, 1000n) : value));
  return murmur3(bytes);
}
