/** Dates, times and intervals, in the ISO style and the `postgres` interval style. */
import {
  type DuckDBDateValue,
  type DuckDBIntervalValue,
  DuckDBStructValue,
  type DuckDBTimeTZValue,
} from '@duckdb/node-api';
import { PgError } from '../errors.js';
import { type Codec, packed, sized, type Value } from './codec.js';

/** A count of one of these, which is how DuckDB's client holds every time and timestamp. */
type Ticks = Partial<Record<'seconds' | 'millis' | 'micros' | 'nanos', bigint>>;

const [SECOND, DAY] = [10n ** 9n, 86_400n * 10n ** 9n];
/** PostgreSQL counts from the year 2000. */
const EPOCH_DAYS = 10_957;
const EPOCH = BigInt(EPOCH_DAYS) * DAY;
const [MOST_32, MOST_64] = [2 ** 31 - 1, 2n ** 63n - 1n];
/** After these the calendar repeats. */
const DAYS_IN_400_YEARS = 146_097;

const ZONE = String.raw`\s*(?:Z|[+-]\d\d(?::?\d\d){0,2})`;
const MOMENT = new RegExp(String.raw`^\s*(\d{4,}-\d\d?-\d\d?)(?:[ T](\d[\d:.]*))?(${ZONE})?( BC)?\s*$`, 'i');
const TIME_IN_ZONE = new RegExp(String.raw`^(\s*\d\d?:[\d:.]+)${ZONE}\s*$`, 'i');

/** Whether it may be a date or time that PostgreSQL's drivers write, and DuckDB does not read as they mean it. */
export function hasZoneOrEra(text: string): boolean {
  const [, , , zone, era] = MOMENT.exec(text) ?? [];
  return Boolean(zone ?? era) || TIME_IN_ZONE.test(text);
}

export const DATE: Codec = {
  print: (value) => printDays((value as DuckDBDateValue).days),
  pack(value) {
    const { days } = value as DuckDBDateValue;
    const count = Math.abs(days) === MOST_32 ? (days > 0 ? MOST_32 : -MOST_32 - 1) : days - EPOCH_DAYS;
    if (count <= -MOST_32 - 1 && days !== -MOST_32) throw tooEarly();
    return packed(4, (bytes) => bytes.writeInt32BE(count));
  },
  read: (text) => text.replace(MOMENT, (_, day: string, _time, _zone, era?: string) => day + (era ? ' (BC)' : '')),
  unpack(bytes) {
    const count = sized(bytes, 4).readInt32BE();
    return Math.abs(count) >= MOST_32 ? infinity(count) : DATE.read(printDays(count + EPOCH_DAYS));
  },
};

export const TIME: Codec = {
  print: (value) => printClock(nanosOf(value)),
  pack: (value) => int64(microsOf(nanosOf(value))),
  read: (text) => text.replace(TIME_IN_ZONE, '$1'),
  unpack: (bytes) => printClock(1000n * sized(bytes, 8).readBigInt64BE()),
};

export const TIME_WITH_ZONE: Codec = {
  print: (value) => printClock(nanosOf(value)) + printOffset((value as DuckDBTimeTZValue).offset),
  pack: (value) =>
    Buffer.concat([TIME.pack(value), packed(4, (it) => it.writeInt32BE(-(value as DuckDBTimeTZValue).offset))]),
  read: (text) => text,
  unpack: (bytes) => TIME.unpack(sized(bytes, 12).subarray(0, 8)) + printOffset(-bytes.readInt32BE(8)),
};

/** With a zone, a value may come as a struct of the instant and of its zone's offset then. */
export function timestampCodec(hasZone: boolean): Codec {
  const partsOf = (value: Value): [Value, number] =>
    value instanceof DuckDBStructValue ? [value.entries.instant as Value, Number(value.entries.offset)] : [value, 0];
  const print = (nanos: bigint, offset: number): string => {
    const local = nanos + BigInt(offset) * SECOND;
    const clock = ((local % DAY) + DAY) % DAY;
    return printDays(Number((local - clock) / DAY), ` ${printClock(clock)}${hasZone ? printOffset(offset) : ''}`);
  };
  const read = (text: string): string =>
    text.replace(MOMENT, (_, day: string, time = '00:00:00', zone: string = '', era?: string) => {
      const clock = /^\d+:\d+$/.test(`${time}`) ? `${time}:00` : `${time}`;
      return `${day}${era ? ' (BC)' : ''} ${clock}${hasZone ? zone.trim() : ''}`;
    });
  return {
    print(value) {
      const [instant, offset] = partsOf(value);
      return Math.abs(signIfInfinite(instant)) ? infinity(signIfInfinite(instant)) : print(nanosOf(instant), offset);
    },
    pack(value) {
      const [instant] = partsOf(value);
      const sign = signIfInfinite(instant);
      if (sign) return int64(sign > 0 ? MOST_64 : -MOST_64 - 1n);
      const micros = microsOf(nanosOf(instant) - EPOCH);
      if (micros < -MOST_64) throw tooEarly();
      return int64(micros);
    },
    read,
    unpack(bytes) {
      const micros = sized(bytes, 8).readBigInt64BE();
      return micros >= MOST_64 || micros < -MOST_64 ? infinity(micros) : read(print(1000n * micros + EPOCH, 0));
    },
  };
}

export const INTERVAL: Codec = {
  print(value) {
    const { months, days, micros } = value as DuckDBIntervalValue;
    const parts: string[] = [];
    let wasNegative = false;
    for (const [count, unit] of [
      [Math.trunc(months / 12), 'year'],
      [months % 12, 'mon'],
      [days, 'day'],
    ] as const) {
      if (count === 0) continue;
      parts.push(`${wasNegative && count > 0 ? '+' : ''}${count} ${unit}${count === 1 ? '' : 's'}`);
      wasNegative = count < 0;
    }
    const sign = micros < 0n ? '-' : wasNegative ? '+' : '';
    if (micros !== 0n || parts.length === 0) parts.push(sign + printClock(1000n * (micros < 0n ? -micros : micros)));
    return parts.join(' ');
  },
  pack(value) {
    const { months, days, micros } = value as DuckDBIntervalValue;
    return packed(16, (bytes) => bytes.writeInt32BE(months, bytes.writeInt32BE(days, bytes.writeBigInt64BE(micros))));
  },
  read: (text) => text.replace(/(^|\s)\+(?=\d)/g, '$1'),
  unpack: (bytes) =>
    `${sized(bytes, 16).readInt32BE(12)} months ${bytes.readInt32BE(8)} days ${bytes.readBigInt64BE()} microseconds`,
};

function nanosOf(value: Value): bigint {
  const { seconds = 0n, millis = 0n, micros, nanos } = value as Ticks;
  return nanos ?? (micros === undefined ? seconds * SECOND + millis * 1_000_000n : micros * 1000n);
}

function signIfInfinite(value: Value): number {
  const { seconds, millis, micros, nanos } = value as Ticks;
  const ticks = micros ?? nanos ?? millis ?? seconds;
  return ticks === MOST_64 ? 1 : ticks === -MOST_64 ? -1 : 0;
}

function microsOf(nanos: bigint): bigint {
  if (nanos % 1000n === 0n) return nanos / 1000n;
  const advice = 'Ask for text, or cast it to TIMESTAMP, TIME or VARCHAR.';
  throw new PgError('unsupported', `A value has nanoseconds, which the binary format cannot hold. ${advice}`);
}

function tooEarly(): PgError {
  return new PgError('datetimeOverflow', 'A date is too early for the binary format. Ask for text.');
}

function infinity(sign: number | bigint): string {
  return sign > 0 ? 'infinity' : '-infinity';
}

function int64(value: bigint): Buffer {
  return packed(8, (bytes) => bytes.writeBigInt64BE(value));
}

/** `rest` goes between the day and its era. */
function printDays(days: number, rest = ''): string {
  if (Math.abs(days) === MOST_32) return infinity(days);
  const cycles = Math.floor(days / DAYS_IN_400_YEARS);
  const date = new Date((days - cycles * DAYS_IN_400_YEARS) * 86_400_000);
  const year = date.getUTCFullYear() + 400 * cycles;
  const day = `${`${year > 0 ? year : 1 - year}`.padStart(4, '0')}-${two(date.getUTCMonth() + 1)}-${two(date.getUTCDate())}`;
  return `${day}${rest}${year > 0 ? '' : ' BC'}`;
}

function printClock(nanos: bigint): string {
  const [seconds, fraction] = [Number(nanos / SECOND), Number(nanos % SECOND)];
  const clock = `${two(Math.floor(seconds / 3600))}:${two(Math.floor(seconds / 60) % 60)}:${two(seconds % 60)}`;
  return fraction === 0 ? clock : `${clock}.${`${fraction}`.padStart(9, '0').replace(/0+$/, '')}`;
}

function printOffset(seconds: number): string {
  return (seconds < 0 ? '-' : '+') + printClock(BigInt(Math.abs(seconds)) * SECOND).replace(/(:00)+$/, '');
}

function two(value: number): string {
  return value < 10 ? `0${value}` : `${value}`;
}
