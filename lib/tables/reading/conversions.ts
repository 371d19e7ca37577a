/** Which stored primitives can be a field's, and how. No conversion depends on the session's time zone. */
import { refusalSql } from '../../sql/errors/refusal.js';
import { decimalScale, isTimestamp } from '../bounds.js';

/** For each type, the others that a cast turns into it. Files that were added to a table bring many that Iceberg never writes. */
const CASTS: Readonly<Record<string, RegExp>> = {
  INTEGER: /^U?(TINYINT|SMALLINT|INTEGER)$/,
  BIGINT: /^U?(TINYINT|SMALLINT|INTEGER|BIGINT)$/,
  DOUBLE: /^FLOAT$/,
  TIME: /^TIME( WITH TIME ZONE|_NS)$/,
  TIMESTAMP: /^DATE$/,
  TIMESTAMP_NS: /^(DATE|TIMESTAMP)$/,
  VARCHAR: /^JSON$/,
  UUID: /^BLOB$/,
  BLOB: /^UUID$/,
};

/** SQL for `value`, which has DuckDB's type `from`, as `to`. There is none where it cannot be that. */
export function convert(value: string, from: string, to: string): string | undefined {
  if (from === to) return value;
  if (CASTS[to]?.test(from) || widensDecimal(from, to)) return `CAST(${value} AS ${to})`;
  if (from === 'BLOB' && to === 'VARCHAR') return `decode(${value})`;
  if (from === 'VARCHAR' && to === 'BLOB') return `encode(${value})`;
  return isTimestamp(from) && isTimestamp(to) ? convertTimestamp(value, from, to) : undefined;
}

/** As `convert`. DuckDB reads an INT96 that nanoseconds cannot hold as an infinity, which a conversion would make NULL. */
export function convertInt96(value: string, isInNanoseconds: boolean, to: string, field: string): string | undefined {
  if (!isInNanoseconds) return convert(value, 'TIMESTAMP', to);
  const refusal = refusalSql(`The field ${field} has a time outside the years 1677 to 2262, which is not supported`);
  return convert(`CASE WHEN isinf(${value}) THEN ${refusal} ELSE ${value} END`, 'TIMESTAMP_NS', to);
}

/** Whether what is known of the stored values, such as their bounds, holds for the converted ones. */
export function keepsValues(from: string, to: string): boolean {
  if (from === to) return true;
  if (isTimestamp(to)) return isTimestamp(from) && (!hasNanoseconds(from) || hasNanoseconds(to));
  return /^(INTEGER|BIGINT|DOUBLE|DECIMAL)/.test(to);
}

export function hasNanoseconds(type: string): boolean {
  return type.endsWith('_NS');
}

function widensDecimal(from: string, to: string): boolean {
  const precision = (type: string): number => Number.parseInt(type.slice('DECIMAL('.length));
  return decimalScale(to) !== undefined && decimalScale(from) === decimalScale(to) && precision(from) < precision(to);
}

/** The stored count from 1970 is the value, whatever the file says of UTC. */
function convertTimestamp(value: string, from: string, to: string): string {
  if (hasNanoseconds(to)) {
    const local = `make_timestamp_ns(epoch_ns(${value}))`;
    return to === 'TIMESTAMP_NS' ? local : `timezone('UTC', ${local})`;
  }
  // A cast would round to the nearest microsecond, and `//` alone towards 1970.
  const microseconds = hasNanoseconds(from)
    ? `epoch_ns(${value}) // 1000 - CAST(epoch_ns(${value}) % 1000 < 0 AS BIGINT)`
    : `epoch_us(${value})`;
  return `${to === 'TIMESTAMP' ? 'make_timestamp' : 'make_timestamptz'}(${microseconds})`;
}
