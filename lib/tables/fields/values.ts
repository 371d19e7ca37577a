/** Iceberg's single values: from the binary form of bounds and partitions, and as text that DuckDB casts. */
import { DAY_MS } from '../../basics/days.js';
import { fromBigEndian } from '../../formats/big-endian.js';
import { CYCLE, DAY_NANOSECONDS, decimalText, floorDivide, type Value } from '../bounds.js';
import type { Decode } from '../iceberg/manifests/columnar.js';
import type { FieldType } from './field.js';

const integer: Decode<bigint | undefined> = (buffer, start, end) =>
  end - start === 8 ? buffer.readBigInt64LE(start) : end - start === 4 ? BigInt(buffer.readInt32LE(start)) : undefined;

const real: Decode<number | undefined> = (buffer, start, end) =>
  end - start === 8 ? buffer.readDoubleLE(start) : end - start === 4 ? buffer.readFloatLE(start) : undefined;

const bytes: Decode<string> = (buffer, start, end) => buffer.toString('latin1', start, end);

const decimal: Decode<bigint | undefined> = (buffer, start, end) =>
  end === start ? undefined : fromBigEndian(buffer, start, end);

/** Some writers store a partition's UUID as text. */
const uuid: Decode<string | undefined> = (buffer, start, end) => {
  const stored = bytes(buffer, start, end);
  if (stored.length === 16) return stored;
  return stored.length === 36 ? Buffer.from(stored.replaceAll('-', ''), 'hex').toString('latin1') : undefined;
};

/** Four bytes were written while the column was still a date. */
function instant(nanosecondsPerUnit: bigint): Decode<bigint | undefined> {
  return (buffer, start, end) => {
    const value = integer(buffer, start, end);
    return value && value * (end - start === 4 ? DAY_NANOSECONDS : nanosecondsPerUnit);
  };
}

const DECODERS = new Map<string, Decode<Value | undefined>>(
  Object.entries({
    boolean: (buffer: Buffer, start: number, end: number) => (end > start ? BigInt(buffer[start] !== 0) : undefined),
    ...{ int: integer, long: integer, date: integer, float: real, double: real, decimal, uuid },
    ...{ string: bytes, binary: bytes, fixed: bytes },
    ...{ time: instant(1000n), timestamp: instant(1000n), timestamptz: instant(1000n) },
    ...{ timestamp_ns: instant(1n), timestamptz_ns: instant(1n) },
  }),
);

/** A primitive's name without its parameters, or the kind of a nested type. */
export function familyOf(type: FieldType): string {
  return typeof type === 'string' ? type.replace(/[([].*/, '') : type.kind;
}

export function isReal(type: FieldType): boolean {
  return type === 'float' || type === 'double';
}

/** There is none for a type whose values have no order. It gives nothing for bytes that are not of the type. */
export function decoderOf(type: FieldType): Decode<Value | undefined> | undefined {
  return DECODERS.get(familyOf(type));
}

/** As a `FieldValue`. Values that differ have different texts, 0 and -0 included. */
export function valueText(type: string, value: Value): string {
  const family = familyOf(type);
  if (typeof value === 'number') return Object.is(value, -0) ? '-0.0' : `${value}`;
  if (typeof value === 'string') {
    const buffer = Buffer.from(value, 'latin1');
    if (family === 'string') return buffer.toString();
    const hex = buffer.toString('hex');
    return family === 'uuid'
      ? hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
      : hex.toUpperCase().replace(/../g, '\\x$&');
  }
  if (family === 'boolean') return `${value !== 0n}`;
  if (family === 'date') return dateText(value);
  if (family === 'time') return timeText(value);
  if (family.startsWith('timestamp')) {
    const day = floorDivide(value, DAY_NANOSECONDS);
    return `${dateText(day)} ${timeText(value - day * DAY_NANOSECONDS)}${family.includes('tz') ? '+00' : ''}`;
  }
  return decimalText(value, type.toUpperCase());
}

function dateText(days: bigint): string {
  const date = new Date(Number(days % CYCLE.days) * DAY_MS);
  const year = date.getUTCFullYear() + 400 * Number(days / CYCLE.days);
  return `${year < 0 ? '-' : ''}${`${Math.abs(year)}`.padStart(4, '0')}${date.toISOString().slice(4, 10)}`;
}

function timeText(nanoseconds: bigint): string {
  const fraction = `.${`${nanoseconds % 1_000_000_000n}`.padStart(9, '0')}`.replace(/\.?0+$/, '');
  return new Date(Number(nanoseconds / 1_000_000n) % DAY_MS).toISOString().slice(11, 19) + fraction;
}
