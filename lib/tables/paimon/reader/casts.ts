/** How Paimon reads a value that was written before its column's type was altered. */
import { refusalSql } from '../../../sql/errors/refusal.js';
import { quoteText } from '../../../sql/quote.js';
import { familyOf } from '../../fields/values.js';
import { convert } from '../../reading/conversions.js';
import { INTEGER_BITS, isWidening, needsNanoseconds, sizeOf, sqlType } from '../metadata/types.js';

const NUMBER = /^(tinyint|smallint|int|long|float|double|decimal)/;

/** DuckDB also takes other spellings, such as `0x10`, `epoch` or a time with an offset, which Paimon does not. */
const SPELLINGS = {
  integer: /\s*[+-]?\d+(\.\d*)?\s*/,
  date: /\d{1,4}-\d\d?-\d\d?( .*)?/,
  timestamp: /\d{4}-\d\d?-\d\d?( \d\d?:\d\d?:\d\d?(\.\d{0,9})?)?/,
};

const typeOf = (type: string): string => sqlType({ name: '', type });

/** A whole number, cut to an integer type's bits as Java cuts it. `value` may be as wide as a HUGEINT. */
export function wrapped(value: string, type: string): string {
  const half = 2n ** BigInt((INTEGER_BITS[type] ?? 64) - 1);
  return `CAST(((CAST(${value} AS HUGEINT) + ${half}) & ${2n * half - 1n}) - ${half} AS ${typeOf(type)})`;
}

/** SQL for the value as the other type. There is none for a rare cast, or one that depends on the time zone of a JVM. */
export function castSql(value: string, from: string, to: string): string | undefined {
  const [source, target] = [familyOf(from), familyOf(to)];
  const plain = `CAST(${value} AS ${typeOf(to)})`;
  if (isWidening(from, to))
    return typeOf(from) === typeOf(to) ? value : (convert(value, typeOf(from), typeOf(to)) ?? plain);
  if (NUMBER.test(to)) return toNumber(value, from, to);
  switch (target) {
    case 'boolean':
      return source in INTEGER_BITS || source === 'string' ? plain : undefined;
    case 'string': {
      const text = toText(value, from);
      if (!text || to === 'string') return text;
      return to.includes('[') ? `rpad(${text}, ${sizeOf(to)}, ' ')` : `left(${text}, ${sizeOf(to)})`;
    }
    case 'binary': {
      const bytes = source === 'string' ? `encode(${value})` : source === 'binary' ? value : undefined;
      if (!bytes || to === 'binary') return bytes;
      const padding = to.includes('[') ? ` || repeat(unhex('00'), ${sizeOf(to)})` : '';
      return `(${bytes}${padding})[1:${sizeOf(to)}]`;
    }
    case 'date':
      if (source === 'timestamp') return `CAST(${convert(value, typeOf(from), 'TIMESTAMP')} AS DATE)`;
      return source === 'string' ? `CAST(${spelledAs('date', value)} AS DATE)` : undefined;
    case 'timestamp':
    case 'timestamptz':
      if (source === target) return truncated(value, typeOf(from), to);
      if (target === 'timestamptz') return undefined;
      if (source === 'string')
        return truncated(`CAST(${spelledAs('timestamp', value)} AS ${typeOf(to)})`, typeOf(to), to);
      return source === 'date' ? plain : undefined;
    default:
      return undefined;
  }
}

function spelledAs(kind: keyof typeof SPELLINGS, text: string): string {
  const refusal = refusalSql(`A Paimon column that was altered from text holds a value that is no plain ${kind}`);
  return `CASE WHEN NOT regexp_full_match(${text}, ${quoteText(SPELLINGS[kind].source)}) THEN ${refusal} ELSE ${text} END`;
}

/** Java drops a fraction, and gives NULL for a decimal that does not fit. */
function toNumber(value: string, from: string, to: string): string | undefined {
  const [source, type] = [familyOf(from), typeOf(to)];
  const isReal = source === 'float' || source === 'double';
  if (!NUMBER.test(from) && source !== 'boolean' && source !== 'string') return undefined;
  if (familyOf(to) === 'decimal') {
    if (source === 'string') return `CAST(${value} AS ${type})`;
    return `TRY_CAST(${isReal ? `CAST(CAST(${value} AS DOUBLE) AS VARCHAR)` : value} AS ${type})`;
  }
  if (!(to in INTEGER_BITS) || source === 'boolean') return `CAST(${value} AS ${type})`;
  if (source === 'string') return `CAST(regexp_replace(${spelledAs('integer', value)}, '\\.\\d*\\s*$', '') AS ${type})`;
  if (!isReal) return wrapped(source === 'decimal' ? `trunc(${value})` : value, to);
  const limit = 2n ** (to === 'long' ? 63n : 31n);
  const beyond = `WHEN ${value} >= ${limit} THEN ${limit - 1n} WHEN ${value} < -${limit} THEN -${limit}`;
  return wrapped(`CASE WHEN isnan(${value}) THEN 0 ${beyond} ELSE CAST(trunc(${value}) AS HUGEINT) END`, to);
}

function toText(value: string, from: string): string | undefined {
  const family = familyOf(from);
  if (family === 'string') return value;
  if (family === 'binary') return `decode(${value})`;
  if (family === 'float' || family === 'double') return realText(value);
  if (family === 'decimal') return `regexp_replace(CAST(${value} AS VARCHAR), '^(-?)\\.', '\\10.')`;
  if (family === 'timestamp') {
    const text = `strftime(${value}, '%Y-%m-%d %H:%M:%S.${needsNanoseconds(from) ? '%n' : '%f'}')`;
    return `left(${text}, ${sizeOf(from) === 0 ? 19 : 20 + sizeOf(from)})`;
  }
  return family in INTEGER_BITS || family === 'boolean' || family === 'date' ? `CAST(${value} AS VARCHAR)` : undefined;
}

/** Java prints the same digits as DuckDB, but takes to an exponent at other sizes. */
function realText(value: string): string {
  const text = `CAST(abs(${value}) AS VARCHAR)`;
  const all = `replace(split_part(${text}, 'e', 1), '.', '')`;
  const point = `length(regexp_extract(${text}, '^\\d+')) - length(regexp_extract(${all}, '^0*'))`;
  const exponent = `coalesce(TRY_CAST(split_part(${text}, 'e', 2) AS INTEGER), 0) + ${point} - 1`;
  const digits = `regexp_replace(rpad(trim(${all}, '0'), greatest(2, CAST(length(trim(${all}, '0')) AS INTEGER)), '0'), '^.', '\\0.')`;
  const sign = `CASE WHEN ${value} < 0 THEN '-' ELSE '' END`;
  return (
    `CASE WHEN isnan(${value}) THEN 'NaN' WHEN isinf(${value}) THEN ${sign} || 'Infinity' ` +
    `WHEN ${value} = 0 OR (abs(${value}) >= 0.001 AND abs(${value}) < 10000000) THEN CAST(${value} AS VARCHAR) ` +
    `ELSE ${sign} || ${digits} || 'E' || (${exponent}) END`
  );
}

/** `value` has DuckDB's type `from`. The digits that `to` has no room for are dropped. */
function truncated(value: string, from: string, to: string): string | undefined {
  const [count, make, digits, type] = from.endsWith('_NS')
    ? [`epoch_ns(${value})`, 'make_timestamp_ns', 9, 'TIMESTAMP_NS']
    : [`epoch_us(${value})`, 'make_timestamp', 6, 'TIMESTAMP'];
  const unit = 10 ** Math.max(0, digits - sizeOf(to));
  return convert(`${make}(${count} - (${count} % ${unit} + ${unit}) % ${unit})`, type, typeOf(to));
}
