/** Table properties: those that users may not set, and those whose values must make sense. */
import { didYouMean } from '../../../basics/suggest.js';
import { NunatakError } from '../../../errors.js';
import { VIEW_PROPERTY_PREFIX } from '../materialized.js';
import type { MetadataUpdate } from './metadata-home.js';

export type Properties = Readonly<Record<string, string>>;

export const JOB_PROPERTY_PREFIX = 'nunatak.job.';

const MOST_BYTES = 1024 * 1024;

/** Iceberg's catalogs derive these from the metadata. */
const DERIVED = /^(uuid|snapshot-count|current-(snapshot-.*|schema)|default-(partition-spec|sort-order))$/;
/** The last would make `lossless-json` print the whole map as a number. */
const UNSTORABLE = ['', '__proto__', 'isLosslessNumber'];
const PLACES = /^(location|write\.(data|metadata|folder-storage|object-storage)\.path|write\.location-provider\.impl)$/;

const OWN = ['nunatak.zorder.auto', 'nunatak.optimize.batch-bytes'];

const RULES: readonly (readonly [key: RegExp, value: RegExp, expected: string])[] = [
  [/^format-version$/, /^2$/, '2, the only version that can be written'],
  [/^write(\.delete)?\.format\.default$/, /^parquet$/i, 'parquet, the only format that can be written'],
  [/^(gc\.enabled|commit\.manifest-merge\.enabled|nunatak\.zorder\.auto)$/, /^(true|false)$/i, 'true or false'],
  [
    /^(write|commit|history|nunatak)\..*(-size-bytes|batch-bytes|-to-merge|-to-keep|total-timeout-ms|versions-max|-limit)$/,
    /^[1-9]\d{0,14}$/,
    'a whole number above 0',
  ],
  [/^write\.parquet\.compression-codec$/, /^(zstd|snappy|gzip|uncompressed)$/i, 'zstd, snappy, gzip or uncompressed'],
  [/^write\.parquet\.compression-level$/, /^([1-9]|1\d|2[0-2])$/, 'a whole number from 1 to 22'],
  [
    /^write\.metadata\.metrics\.(default$|column\.)/,
    /^(none|counts|full|truncate\([1-9]\d{0,8}\))$/i,
    'none, counts, truncate(n) or full',
  ],
];

/** Another engine may have set anything. */
export function integerProperty(properties: Properties, key: string, otherwise: number): number {
  const value = Number(properties[key]);
  return Number.isInteger(value) && value > 0 ? value : otherwise;
}

export function isSwitchedOff(properties: Properties, key: string): boolean {
  return (properties[key] ?? 'true').toLowerCase() !== 'true';
}

/** What a user has asked for, less what is no property. Null removes one. */
export function checkedProperties<Value extends string | null>(
  given: Readonly<Record<string, Value>>,
): Record<string, Value> {
  if (Buffer.byteLength(JSON.stringify(given)) > MOST_BYTES) {
    throw new NunatakError('LIMIT_EXCEEDED', `A statement may set at most ${MOST_BYTES} bytes of properties`);
  }
  for (const [key, value] of Object.entries(given)) {
    const why = objectionTo(key, value);
    if (why) throw new NunatakError('INVALID_QUERY', `The table property '${key}' ${why}`);
  }
  return Object.fromEntries(Object.entries(given).filter(([key]) => key !== 'format-version'));
}

function objectionTo(key: string, value: string | null): string | undefined {
  const isOurs = [JOB_PROPERTY_PREFIX, VIEW_PROPERTY_PREFIX].some((prefix) => key.startsWith(prefix));
  if (UNSTORABLE.includes(key) || DERIVED.test(key) || isOurs) return 'is reserved';
  if (value === null) return undefined;
  if (PLACES.test(key)) return "cannot be set: files are always written in the table's own folder";
  if (key.startsWith('encryption.')) return 'cannot be set: encrypted tables are not supported';
  if (key.startsWith('nunatak.') && !OWN.includes(key)) return `is not one of Nunatak's.${didYouMean(key, OWN)}`;
  const broken = RULES.find(([keys, values]) => keys.test(key) && !values.test(value));
  return broken && `must be ${broken[2]}, and not '${value}'`;
}

export function propertyUpdates(before: Properties, after: Properties): MetadataUpdate[] {
  const changed = Object.entries(after).filter(([key, value]) => before[key] !== value);
  const removals = Object.keys(before).filter((key) => !Object.hasOwn(after, key));
  return [
    ...(changed.length > 0 ? [{ action: 'set-properties', updates: Object.fromEntries(changed) }] : []),
    ...(removals.length > 0 ? [{ action: 'remove-properties', removals }] : []),
  ];
}
