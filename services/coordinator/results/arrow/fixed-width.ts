import { Bool, DateDay, Decimal, IntervalMonthDayNano, Time, Timestamp, TimeUnit, type DataType } from 'apache-arrow';
import { doesNotFit, type Encoder } from './encoder.js';
import { copyItems } from './selection.js';

const INT32_MAX = 2 ** 31 - 1;
const INT64_MAX = 2n ** 63n - 1n;
const DECIMAL128_LIMIT = 10n ** 38n;
const DECIMAL128_LIMIT_TOP_WORD = Number(DECIMAL128_LIMIT >> 96n);
const MAX_INTERVAL_MICROSECONDS = INT64_MAX / 1000n;

/** For items of `width` bytes. Without `convert`, Arrow's layout is the same as DuckDB's. */
export function fixedWidth(
  type: DataType,
  width: number,
  convert: (items: ArrayBuffer) => ArrayBufferView = (items) => new Uint8Array(items),
): Encoder {
  return {
    type,
    items: { width, convert },
    encode: (vector, selection) => ({ buffers: [convert(copyItems(vector, selection, width))] }),
  };
}

export function boolean(): Encoder {
  return fixedWidth(new Bool(), 1, (items) => {
    const bytes = new Uint8Array(items);
    const bits = new Uint8Array(Math.ceil(bytes.length / 8));
    for (let slot = 0; slot < bytes.length; slot++) if (bytes[slot]) bits[slot >> 3]! |= 1 << (slot & 7);
    return bits;
  });
}

/** DuckDB stores a decimal in the narrowest integer that holds its precision. */
export function decimal(precision: number, scale: number): Encoder {
  const type = new Decimal(scale, precision, 128);
  if (precision <= 4) return fixedWidth(type, 2, (items) => widenTo128Bits(new Int32Array(new Int16Array(items)), 1));
  if (precision <= 9) return fixedWidth(type, 4, (items) => widenTo128Bits(new Int32Array(items), 1));
  if (precision <= 18) return fixedWidth(type, 8, (items) => widenTo128Bits(new Int32Array(items), 2));
  return fixedWidth(type, 16);
}

function widenTo128Bits(words: Int32Array, wordsPerItem: 1 | 2): Int32Array {
  const wide = new Int32Array((words.length / wordsPerItem) * 4);
  for (let from = 0, to = 0; from < words.length; from += wordsPerItem, to += 4) {
    const top = words[from + wordsPerItem - 1]!;
    const sign = top >> 31;
    wide[to] = words[from]!;
    wide[to + 1] = wordsPerItem === 2 ? top : sign;
    wide[to + 2] = wide[to + 3] = sign;
  }
  return wide;
}

export function hugeInteger(column: string): Encoder {
  return fixedWidth(new Decimal(0, 38, 128), 16, (items) => {
    const words = new Int32Array(items);
    for (let word = 0; word < words.length; word += 4) {
      if (Math.abs(words[word + 3]!) < DECIMAL128_LIMIT_TOP_WORD) continue;
      const view = new DataView(items, word * 4);
      const value = (view.getBigInt64(8, true) << 64n) + view.getBigUint64(0, true);
      if (value >= DECIMAL128_LIMIT || value <= -DECIMAL128_LIMIT) {
        throw doesNotFit(column, 'a HUGEINT of more than 38 digits');
      }
    }
    return words;
  });
}

/** DuckDB's infinities are the largest integer and its negation, which Arrow would take for ordinary days. */
export function date(column: string): Encoder {
  return fixedWidth(new DateDay(), 4, (items) => {
    const days = new Int32Array(items);
    if (days.includes(INT32_MAX) || days.includes(-INT32_MAX)) throw doesNotFit(column, 'an infinite date');
    return days;
  });
}

export function timestamp(column: string, unit: TimeUnit, zone?: 'UTC'): Encoder {
  return fixedWidth(new Timestamp(unit, zone), 8, (items) => {
    const ticks = new BigInt64Array(items);
    if (ticks.includes(INT64_MAX) || ticks.includes(-INT64_MAX)) throw doesNotFit(column, 'an infinite timestamp');
    return ticks;
  });
}

/** Arrow's day ends before 24:00:00, and readers turn that time into 00:00:00. */
export function time(column: string, unit: TimeUnit.MICROSECOND | TimeUnit.NANOSECOND): Encoder {
  const endOfDay = 86_400n * (unit === TimeUnit.MICROSECOND ? 10n ** 6n : 10n ** 9n);
  return fixedWidth(new Time(unit, 64), 8, (items) => {
    const ticks = new BigInt64Array(items);
    if (ticks.includes(endOfDay)) throw doesNotFit(column, 'the time 24:00:00');
    return ticks;
  });
}

/** Months and days share the first eight bytes in both layouts. The rest goes from microseconds to nanoseconds. */
export function interval(column: string): Encoder {
  return fixedWidth(new IntervalMonthDayNano(), 16, (items) => {
    const halves = new BigInt64Array(items);
    for (let half = 1; half < halves.length; half += 2) {
      const microseconds = halves[half]!;
      if (microseconds > MAX_INTERVAL_MICROSECONDS || microseconds < -MAX_INTERVAL_MICROSECONDS) {
        throw doesNotFit(column, 'an interval whose time part is more than 292 years');
      }
      halves[half] = microseconds * 1000n;
    }
    return halves;
  });
}
