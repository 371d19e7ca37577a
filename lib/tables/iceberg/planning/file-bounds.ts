/** What a manifest and its list say of a field's values, as far as that can be trusted. */
import type { Bounds, Value } from '../../bounds.js';
import type { Field } from '../../fields/field.js';
import { decoderOf, isReal } from '../../fields/values.js';
import type { Column } from '../manifests/columnar.js';
import type { PartitionSummary } from '../manifests/manifest-list.js';
import type { Manifest } from '../manifests/manifest.js';
import type { BoundField, PartitionValue } from './partitioning.js';

/** DuckDB cut a partition's upper bound to 16 bytes or the character before, without rounding it up. */
const SHORTEST_CUT_TEXT = 13;

/** The field must have one value in each row: the counts of a list's or a map's parts are not counts of rows. */
export function statisticsOf(manifest: Manifest, { id, type }: Field): Column<Bounds> {
  const decode = decoderOf(type);
  if (!decode) return () => undefined;
  const [rows, values] = [manifest.count('record_count'), manifest.statistic('value_counts', id)];
  const [nullCounts, nanCounts] = [
    manifest.statistic('null_value_counts', id),
    manifest.statistic('nan_value_counts', id),
  ];
  const nullsOf: Column<number> = (row) => ((values(row) ?? rows(row)) === rows(row) ? nullCounts(row) : undefined);
  // Parquet orders UUIDs as unsigned, and Java merges the bounds of row groups as signed, which can leave values outside.
  if (type === 'uuid') return (row) => ({ nulls: nullsOf(row) });
  const [lower, upper] = [manifest.bound('lower_bounds', id, decode), manifest.bound('upper_bounds', id, decode)];
  const hasNaN = isReal(type);
  return (row) => trusted(lower(row), upper(row), nullsOf(row), hasNaN && nanCounts(row) !== 0);
}

function trusted(
  min: Value | undefined,
  max: Value | undefined,
  nulls: number | undefined,
  mayHaveNaN: boolean,
): Bounds {
  // Old writers let a NaN into the bounds, and then the other bound may be wrong too.
  if (Number.isNaN(min) || Number.isNaN(max) || (min !== undefined && max !== undefined && min > max)) return { nulls };
  return mayHaveNaN ? { min, greatestNumber: max as number | undefined, nulls } : { min, max, nulls };
}

/** Of the source column, or for a bucket of the bucket's number, in a file of `rows` rows. */
export function partitionBounds(field: BoundField, value: PartitionValue, rows: number): Bounds {
  if (value === null) return { nulls: rows };
  if (Number.isNaN(value)) return { min: Infinity, nulls: 0 };
  const { min, max } = field.sourceBounds?.(value, value) ?? { min: value, max: value };
  return { min, max, nulls: 0 };
}

/** As `partitionBounds`, for all of a manifest's files taken as one row. */
export function summaryBounds(field: BoundField, summary: PartitionSummary | undefined): Bounds {
  if (!summary) return {};
  const mayHaveNaN = isReal(field.type) && summary.contains_nan !== false;
  const [least, greatest] = [summary.lower_bound, summary.upper_bound].map((it) =>
    it ? field.decode(it, 0, it.length) : undefined,
  );
  const isAllNull = summary.contains_null && !summary.lower_bound && !summary.upper_bound && !mayHaveNaN;
  const nulls = isAllNull ? 1 : summary.contains_null === false ? 0 : undefined;
  if (least === undefined || greatest === undefined || !(least <= greatest)) return { nulls };
  // Java compares each half of a UUID as a signed number, so only the first halves are known to be in order.
  if (field.type === 'uuid' && least !== greatest) {
    return { min: `${least}`.slice(0, 8), max: `${`${greatest}`.slice(0, 8)}\u0100`, nulls };
  }
  const top = field.type === 'string' && `${greatest}`.length >= SHORTEST_CUT_TEXT ? `${greatest}\u0100` : greatest;
  const { min, max } = field.sourceBounds?.(least, top) ?? { min: least, max: top };
  return trusted(min, max, nulls, mayHaveNaN);
}
