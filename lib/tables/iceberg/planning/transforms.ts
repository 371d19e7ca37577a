import { type Bounds, DAY_NANOSECONDS, firstDayOfMonth, floorDivide, type Value } from '../../bounds.js';
import { familyOf } from '../../fields/values.js';
import { bucketHash } from './bucket.js';

/** What a partition's value says of its source column. With neither function it says nothing, not even of NULLs. */
export interface Transform {
  /** The type of the partition's values. */
  readonly type?: string;
  /** For a transform that keeps order: the bounds of all that falls in the partitions from `least` to `greatest`. */
  readonly sourceBounds?: (least: Value, greatest: Value) => Bounds;
  /** For `bucket`. */
  readonly bucketOf?: (value: Value) => bigint | undefined;
}

/** When a period begins, in nanoseconds. */
const PERIOD_STARTS = new Map<string, (period: bigint) => bigint>([
  ['year', (year) => firstDayOfMonth(12n * year) * DAY_NANOSECONDS],
  ['month', (month) => firstDayOfMonth(month) * DAY_NANOSECONDS],
  ['day', (day) => day * DAY_NANOSECONDS],
  ['hour', (hour) => (hour * DAY_NANOSECONDS) / 24n],
]);

/** `source` is the column's type, if any schema still has it. */
export function transformOf(name: string, source: string | undefined): Transform {
  const family = familyOf(source ?? '');
  const [, kind, digits] = /^(bucket|truncate)\[([1-9]\d*)\]$/.exec(name) ?? [];
  if (kind === 'bucket') {
    const bucketOf = (value: Value): bigint | undefined => {
      const hash = bucketHash(source ?? '', value);
      return hash === undefined ? undefined : BigInt((hash & 0x7fffffff) % Number(digits));
    };
    return { type: 'int', bucketOf };
  }
  if (kind === 'truncate') return { type: source, sourceBounds: truncated(family, Number(digits)) };
  if (name === 'identity') return { type: source, sourceBounds: (min, max) => ({ min, max }) };
  const startOf = PERIOD_STARTS.get(name);
  if (!startOf) return { type: name === 'void' ? source : undefined };
  const type = name === 'day' ? 'date' : 'int';
  if (family !== 'date' && !family.startsWith('timestamp')) return { type };
  const unit = family === 'date' ? DAY_NANOSECONDS : 1n;
  const sourceBounds = (least: Value, greatest: Value): Bounds => {
    const first = BigInt(least);
    // Iceberg before 0.11 rounded toward 1970, and so put earlier times one period too late. Whole days were never rounded.
    const mayBeLate = first <= 0n && !(name === 'day' && family === 'date');
    return {
      min: floorDivide(startOf(mayBeLate ? first - 1n : first), unit),
      max: floorDivide(startOf(BigInt(greatest) + 1n) - 1n, unit),
    };
  };
  return { type, sourceBounds };
}

function truncated(family: string, width: number): Transform['sourceBounds'] {
  if (family === 'string' || family === 'binary') {
    return (min, greatest) => {
      const prefix = greatest as string;
      // The width is in code points, but iceberg-go took it for bytes. No byte is as high as this character.
      return { min, max: prefix.length < width ? prefix : `${prefix}\u0100` };
    };
  }
  if (family !== 'int' && family !== 'long' && family !== 'decimal') return undefined;
  return (min, greatest) => {
    const max = BigInt(greatest) + BigInt(width) - 1n;
    // Java's arithmetic wraps the very lowest integers round to a partition at the very top.
    const mayHaveWrapped = [2n ** 31n, 2n ** 63n].some((top) => BigInt(greatest) < top && max >= top);
    return mayHaveWrapped ? {} : { min, max };
  };
}
