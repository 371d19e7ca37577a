/**
 * Partition transforms in SQL. Each gives a key: a value that is equal for two rows exactly when their partition values are,
 * whatever the time zone or collation, and that Parquet keeps. It is an integer, a BLOB, or a number as text.
 */
import { present } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import type { Field } from '../../fields/field.js';
import { memberOf } from '../../fields/members.js';
import { familyOf, isReal } from '../../fields/values.js';
import { transformOf } from '../planning/transforms.js';
import { murmurOfBytesSql, murmurOfLongSql, withValue } from './transform-sql-murmur.js';
import { type Leaf, leafFields } from './written-file-schema.js';
import { serialize } from './written-file-values.js';
import type { TableLayout } from './written-file.js';

type PartitionField = TableLayout['partitionFields'][number];

export type PartitionKey = bigint | number | string | Uint8Array | null;

const HOUR_MICROSECONDS = 3_600_000_000;

/** `columnOf` gives SQL for the top-level field at a position. */
export function partitionKeySql(
  fields: readonly Field[],
  field: PartitionField,
  columnOf: (position: number) => string,
): string {
  if (field.transform === 'void') return 'CAST(NULL AS INTEGER)';
  const { type, positions } = sourceOf(fields, field);
  const [top = 0, ...inner] = positions;
  const value = inner.reduce(memberOf, columnOf(top));
  const sql = transformSql(field.transform, type, value);
  if (sql !== undefined) return sql;
  const message = `The partition field ${field.name} is ${field.transform} of a ${type}, which cannot be written`;
  throw new NunatakError('UNSUPPORTED', message);
}

/** The value that a key stands for, as `WrittenFile` has it. */
export function partitionValue(fields: readonly Field[], field: PartitionField, key: PartitionKey): string | null {
  if (key === null) return null;
  const type = present(transformOf(field.transform, sourceOf(fields, field).type).type, 'the type of a transform');
  const real = (text: string): number => Number(text.replace('inf', 'Infinity'));
  const value = key instanceof Uint8Array ? key : isReal(type) ? real(String(key)) : BigInt(key);
  if (typeof value === 'bigint' && !fits(type, value)) {
    const message = `A value is out of range for the partition field ${field.name}: its ${field.transform} is no ${type}`;
    throw new NunatakError('INVALID_QUERY', message);
  }
  return serialize(type, value).toString('base64');
}

/** Truncation rounds down, and so can leave the type's range. So can the count of hours. */
function fits(type: string, value: bigint): boolean {
  const precision = /^decimal\((\d+)/.exec(type)?.[1];
  if (precision) return -value < 10n ** BigInt(precision);
  return BigInt.asIntN(type === 'int' ? 32 : 64, value) === value;
}

function sourceOf(fields: readonly Field[], { name, sourceId }: PartitionField): Required<Leaf> {
  const leaf = leafFields(fields).find(({ id }) => id === sourceId);
  if (leaf?.positions) return { ...leaf, positions: leaf.positions };
  throw new NunatakError('UNSUPPORTED', `The partition field ${name} is made from a column that the table has lost`);
}

function transformSql(transform: string, type: string, value: string): string | undefined {
  const family = familyOf(type);
  const [long, bytes] = [longSql(family, value), bytesSql(family, value)];
  const unscaled = family === 'decimal' ? `CAST(replace(CAST(${value} AS VARCHAR), '.', '') AS HUGEINT)` : undefined;
  const [, kind = transform, width] = /^(bucket|truncate)\[([1-9]\d*)\]$/.exec(transform) ?? [];
  if (kind === 'identity') {
    // 0 and -0 are two partitions, which as numbers they would not be. Every NaN is in one.
    if (isReal(type)) return `replace(CAST(CAST(${value} AS DOUBLE) AS VARCHAR), '-nan', 'nan')`;
    return family === 'boolean' ? `CAST(${value} AS INTEGER)` : unscaled ? text(unscaled) : (long ?? bytes);
  }
  if (width === undefined) return periodSql(kind, family, value);
  if (kind === 'bucket') {
    const hashed = unscaled ? shortestBytesSql(unscaled) : bytes;
    const hash = long ? murmurOfLongSql(long) : hashed && murmurOfBytesSql(hashed);
    return hash && `CASE WHEN ${value} IS NOT NULL THEN (CAST(${hash} AS BIGINT) & 2147483647) % ${width} END`;
  }
  if (family === 'string') return `encode(left(${value}, ${width}))`;
  if (family === 'binary') return `(${value})[1:${width}]`;
  if (family === 'int') return roundDownSql(`CAST(${value} AS BIGINT)`, width);
  const wide = family === 'long' ? `CAST(${value} AS HUGEINT)` : unscaled;
  return wide && text(roundDownSql(wide, width));
}

function periodSql(period: string, family: string, value: string): string | undefined {
  if (!['date', 'timestamp', 'timestamptz'].includes(family)) return undefined;
  const isDate = family === 'date';
  const inUtc = isDate ? value : `make_timestamp(epoch_us(${value}))`;
  const count = (length: number): string => `(${roundDownSql(`epoch_us(${value})`, `${length}`)} // ${length})`;
  if (period === 'year') return `(year(${inUtc}) - 1970)`;
  if (period === 'month') return `((year(${inUtc}) - 1970) * 12 + month(${inUtc}) - 1)`;
  if (period === 'day') return isDate ? longSql(family, value) : count(24 * HOUR_MICROSECONDS);
  return period === 'hour' && !isDate ? count(HOUR_MICROSECONDS) : undefined;
}

/** For the types that Iceberg stores as an integer. */
function longSql(family: string, value: string): string | undefined {
  if (family === 'int' || family === 'long') return `CAST(${value} AS BIGINT)`;
  if (family === 'date') return `(${value} - DATE '1970-01-01')`;
  return ['time', 'timestamp', 'timestamptz'].includes(family) ? `epoch_us(${value})` : undefined;
}

function bytesSql(family: string, value: string): string | undefined {
  if (family === 'string') return `encode(${value})`;
  return ['binary', 'fixed', 'uuid'].includes(family) ? `CAST(${value} AS BLOB)` : undefined;
}

/** Big-endian two's complement. */
function shortestBytesSql(hugeint: string): string {
  const bits = 'length(bin(CASE WHEN whole < 0 THEN ~whole ELSE whole END))';
  return withValue('whole', hugeint, `(CAST(CAST(whole AS BIT) AS BLOB))[16 - ${bits} // 8 : 16]`);
}

function roundDownSql(value: string, width: string): string {
  return `(${value} - (${value} % ${width} + ${width}) % ${width})`;
}

function text(value: string): string {
  return `CAST(${value} AS VARCHAR)`;
}
