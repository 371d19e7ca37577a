/** Partition values as manifests and their lists store them. */
import { bigEndian } from '../../../../formats/big-endian.js';
import type { Value } from '../../../bounds.js';
import { familyOf, isReal } from '../../../fields/values.js';
import type { PartitionSummary } from '../../manifests/manifest-list.js';
import type { Manifest } from '../../manifests/manifest.js';
import type { BoundField, Partitioning, PartitionValue } from '../../planning/partitioning.js';
import { serialize } from '../written-file-values.js';
import { fixedSize } from './avro-schemas.js';

/** We hold times in nanoseconds, and version 2 stores microseconds. */
function storedInteger(type: string, value: bigint): bigint {
  return type.startsWith('time') ? value / 1000n : value;
}

/** As `encoderOf` takes it for the field's Avro type. */
export function avroValue(type: string, value: PartitionValue): unknown {
  if (typeof value === 'string') return Buffer.from(value, 'latin1');
  if (typeof value !== 'bigint') return value;
  if (familyOf(type) !== 'decimal') return storedInteger(type, value);
  const size = fixedSize(type) ?? 0;
  if (BigInt.asIntN(8 * size, value) !== value) throw new RangeError(`The partition value ${value} is no ${type}`);
  return bigEndian(value, size);
}

function serialized(type: string, value: Value): Buffer {
  if (typeof value === 'string') return Buffer.from(value, 'latin1');
  return serialize(type, typeof value === 'bigint' ? storedInteger(type, value) : value);
}

const isBelow = (a: Value, b: Value): boolean => a < b || (Object.is(a, -0) && Object.is(b, 0));

/** A field that we cannot compute, whose type is therefore a guess. */
export function isOpaque({ isVoid, sourceBounds, bucketOf }: BoundField): boolean {
  return !isVoid && !sourceBounds && !bucketOf;
}

/** Nothing where a summary could mislead a reader, since bounds that are absent say that every value is NULL. */
export function summarize(
  partitioning: Partitioning,
  manifest: Manifest,
  name: string,
): PartitionSummary[] | undefined {
  if (partitioning.fields.some(isOpaque)) return undefined;
  const summaries: PartitionSummary[] = [];
  for (const [at, column] of partitioning.columns(manifest, name).entries()) {
    const { type } = partitioning.fields[at] as BoundField;
    let [hasNull, hasNan] = [false, false];
    let [least, greatest]: (Value | undefined)[] = [];
    for (let row = 0; row < manifest.rows; row++) {
      const value = column(row);
      if (value === null) hasNull = true;
      else if (isReal(type) && Number.isNaN(value)) hasNan = true;
      else {
        if (least === undefined || isBelow(value, least)) least = value;
        if (greatest === undefined || isBelow(greatest, value)) greatest = value;
      }
    }
    // Java orders UUIDs as signed numbers, and the specification as bytes.
    if (type === 'uuid' && least !== greatest) return undefined;
    const [lower, upper] = [least, greatest].map((it) => (it === undefined ? null : serialized(type, it)));
    summaries.push({ contains_null: hasNull, contains_nan: hasNan, lower_bound: lower, upper_bound: upper });
  }
  return summaries;
}
