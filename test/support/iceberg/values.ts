import { DuckDBBlobValue, DuckDBDecimalValue, DuckDBUUIDValue, type DuckDBValue } from '@duckdb/node-api';
import { baseName } from './schema.js';

/** Dates are days, times are micro- or nanoseconds, decimals are unscaled and UUIDs are bytes. */
export type Value = null | boolean | number | bigint | string | Buffer;

export function valueOf(value: DuckDBValue): Value {
  if (value === null || typeof value !== 'object') return value;
  if (value instanceof DuckDBDecimalValue) return value.value;
  if (value instanceof DuckDBBlobValue) return Buffer.from(value.bytes);
  if (value instanceof DuckDBUUIDValue) return Buffer.from(`${value}`.replaceAll('-', ''), 'hex');
  const { days, micros, nanos } = value as { days?: number; micros?: bigint; nanos?: bigint };
  const count = days ?? micros ?? nanos;
  if (count === undefined) throw new Error(`${value} is not an Iceberg primitive`);
  return count;
}

/** Big-endian two's complement, in `size` bytes or else in as few as hold it. */
export function decimalBytes(value: bigint, size = 1): Buffer {
  while (BigInt.asIntN(size * 8, value) !== value) size++;
  const digits = BigInt.asUintN(size * 8, value).toString(16);
  return Buffer.from(digits.padStart(size * 2, '0'), 'hex');
}

/** The specification's binary form of a single value, as bounds hold it. */
export function toBytes(type: string, value: Value): Buffer {
  if (typeof value === 'string' || Buffer.isBuffer(value)) return Buffer.from(value);
  if (typeof value === 'boolean') return Buffer.of(Number(value));
  if (baseName(type) === 'decimal') return decimalBytes(value as bigint);
  const bytes = Buffer.alloc(8);
  if (type === 'float') return bytes.subarray(0, bytes.writeFloatLE(Number(value)));
  if (type === 'double') return bytes.subarray(0, bytes.writeDoubleLE(Number(value)));
  if (type === 'int' || type === 'date') return bytes.subarray(0, bytes.writeInt32LE(Number(value)));
  return bytes.subarray(0, bytes.writeBigInt64LE(BigInt(value!)));
}

export function compareValues(a: Value, b: Value): number {
  if (typeof a === 'string' || Buffer.isBuffer(a)) return Buffer.compare(Buffer.from(a), Buffer.from(b as string));
  return a! < b! ? -1 : a! > b! ? 1 : 0;
}

function murmur3(bytes: Buffer): number {
  const rotate = (word: number, bits: number) => (word << bits) | (word >>> (32 - bits));
  let hash = 0;
  for (let at = 0; at < bytes.length; at += 4) {
    const size = Math.min(4, bytes.length - at);
    hash ^= Math.imul(rotate(Math.imul(bytes.readUIntLE(at, size), 0xcc9e2d51), 15), 0x1b873593);
    if (size === 4) hash = (Math.imul(rotate(hash, 13), 5) + 0xe6546b64) | 0;
  }
  hash ^= bytes.length;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

const roundDown = (value: bigint, step: bigint) => value - (((value % step) + step) % step);
const floorDivide = (value: bigint, step: bigint) => roundDown(value, step) / step;

export function transformedType(transform: string, type: string): string {
  if (transform === 'day') return 'date';
  return ['identity', 'truncate', 'void'].includes(baseName(transform)) ? type : 'int';
}

export function applyTransform(transform: string, type: string, value: Value): Value {
  if (value === null || transform === 'void') return null;
  if (transform === 'identity') return value;
  const width = Number(/\d+/.exec(transform)?.[0]);
  if (baseName(transform) === 'truncate') {
    if (typeof value === 'string') return [...value].slice(0, width).join('');
    if (Buffer.isBuffer(value)) return value.subarray(0, width);
    const rounded = roundDown(BigInt(value), BigInt(width));
    return type === 'int' ? Number(rounded) : rounded;
  }
  if (type.endsWith('_ns')) value = floorDivide(value as bigint, 1000n);
  if (baseName(transform) === 'bucket') {
    return (murmur3(toBytes(type === 'int' || type === 'date' ? 'long' : type, value)) & 0x7fffffff) % width;
  }
  const hours = type === 'date' ? Number(value) * 24 : Number(floorDivide(value as bigint, 3_600_000_000n));
  if (transform === 'hour') return hours;
  if (transform === 'day') return Math.floor(hours / 24);
  const date = new Date(hours * 3_600_000);
  if (transform === 'year') return date.getUTCFullYear() - 1970;
  if (transform === 'month') return (date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth();
  throw new Error(`Unknown transform ${transform}`);
}
