import { DAY_MS } from '../basics/days.js';

/**
 * A value in a form that orders as DuckDB orders it. Integers, dates (days), times and timestamps (nanoseconds) and decimals
 * (without their point) are bigints. Text, a BLOB and a UUID are their bytes as a Latin-1 string.
 */
export type Value = bigint | number | string;

/** What is known of one column in some rows. Whatever is absent is unknown. */
export interface Bounds {
  readonly min?: Value;
  readonly max?: Value;
  /** In place of `max` for floating-point values among which may be a NaN, which DuckDB puts above every number. */
  readonly greatestNumber?: number;
  readonly nulls?: number;
}

export function isInteger(type: string): boolean {
  return /^U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)$/.test(type);
}

export function isTimestamp(type: string): boolean {
  return type.startsWith('TIMESTAMP') && !type.endsWith(']');
}

export function isZoned(type: string): boolean {
  return /TZ|ZONE/.test(type);
}

/** The digits after the seconds that a timestamp has room for. */
export function fractionDigits(type: string): number {
  return type.endsWith('_NS') ? 9 : type.endsWith('_MS') ? 3 : type.endsWith('_S') ? 0 : 6;
}

export function decimalScale(type: string): number | undefined {
  const match = /^DECIMAL\(\d+, ?(\d+)\)$/.exec(type);
  return match ? Number(match[1]) : undefined;
}

/** Of a decimal's unscaled value, or of a whole number. */
export function decimalText(value: bigint, type: string): string {
  const scale = decimalScale(type) ?? 0;
  const digits = `${value < 0n ? -value : value}`.padStart(scale + 1, '0');
  return `${value < 0n ? '-' : ''}${scale > 0 ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits}`;
}

export function textValue(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('latin1');
}

export const DAY_NANOSECONDS = 86_400_000_000_000n;

const TIMESTAMP = /^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(?:([+-]\d\d)(?::(\d\d))?)?$/;

function fromHex(digits: string): string {
  return Buffer.from(digits, 'hex').toString('latin1');
}

/** Reads a value as DuckDB prints it. Any other form is unknown, and so prunes nothing. */
export function parseValue(type: string, text: string): Value | undefined {
  if (type === 'VARCHAR') return textValue(Buffer.from(text));
  if (type === 'DOUBLE' || type === 'FLOAT') {
    const value = type === 'FLOAT' ? Math.fround(Number(text)) : Number(text);
    return Number.isFinite(value) && text.trim() !== '' ? value : undefined;
  }
  if (type === 'BLOB') return /^(\\x[\da-f]{2})*$/i.test(text) ? fromHex(text.replaceAll('\\x', '')) : undefined;
  if (type === 'UUID')
    return /^[\da-f]{8}(-[\da-f]{4}){4}[\da-f]{8}$/i.test(text) ? fromHex(text.replaceAll('-', '')) : undefined;
  if (type === 'TIME') return parseValue('TIMESTAMP', `1970-01-01 ${text}`);
  if (type === 'BOOLEAN') return { true: 1n, false: 0n }[text.toLowerCase()];
  const scale = isInteger(type) ? 0 : decimalScale(type);
  if (scale !== undefined) {
    const [, whole, fraction = ''] = /^(-?\d+)(?:\.(\d+))?$/.exec(text) ?? [];
    return whole && fraction.length <= scale ? BigInt(whole + fraction.padEnd(scale, '0')) : undefined;
  }
  if (type === 'DATE') {
    const milliseconds = /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) : NaN;
    return Number.isNaN(milliseconds) ? undefined : BigInt(milliseconds / DAY_MS);
  }
  if (!isTimestamp(type)) return undefined;
  const [, date, time, fraction = '', hours, minutes = '00'] = TIMESTAMP.exec(text) ?? [];
  if (isZoned(type) !== (hours !== undefined)) return undefined;
  // A cast drops the digits that the type has no room for.
  if (fraction.length > fractionDigits(type)) return undefined;
  // DuckDB's zoned calendar may be the Julian one before 1583, and JavaScript's never is.
  if (hours !== undefined && (date ?? '') < '1583') return undefined;
  const milliseconds = Date.parse(`${date}T${time}${hours ?? '+00'}:${minutes}`);
  return Number.isNaN(milliseconds) ? undefined : BigInt(milliseconds) * 1_000_000n + BigInt(fraction.padEnd(9, '0'));
}

/** The calendar repeats after 400 years, which brings any date into JavaScript's range. */
export const CYCLE = { months: 4800n, days: 146_097n };

/** In days since 1970, for a number of months since then. */
export function firstDayOfMonth(month: bigint): bigint {
  return BigInt(Date.UTC(1970, Number(month % CYCLE.months)) / DAY_MS) + (month / CYCLE.months) * CYCLE.days;
}

export function floorDivide(value: bigint, divisor: bigint): bigint {
  return value / divisor - (value % divisor < 0n ? 1n : 0n);
}

/** The bounds of all the rows together. A part with only NULLs has no bounds, and widens nothing. */
export function mergeBounds(parts: readonly { bounds: Bounds | undefined; rows: number }[]): Bounds {
  const withValues = parts.filter(({ bounds, rows }) => bounds?.nulls !== rows).map(({ bounds }) => bounds);
  const fold = <T>(values: readonly (T | undefined)[], merge: (a: T, b: T) => T): T | undefined =>
    values.length === 0 || values.includes(undefined) ? undefined : (values as T[]).reduce(merge);
  return {
    min: fold(
      withValues.map((it) => it?.min),
      (a, b) => (b < a ? b : a),
    ),
    max: fold(
      withValues.map((it) => it?.max),
      (a, b) => (b > a ? b : a),
    ),
    nulls: fold(
      parts.map(({ bounds }) => bounds?.nulls),
      (a, b) => a + b,
    ),
  };
}
