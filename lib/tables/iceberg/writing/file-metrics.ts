/** The metrics of a file that DuckDB wrote. Nearly all are in its footer, and the rest are found by reading their columns. */
import { present, sum } from '../../../basics/collections.js';
import { fromBigEndian } from '../../../formats/big-endian.js';
import { fileColumn } from '../../../sql/read-files.js';
import { memberOf } from '../../fields/members.js';
import { familyOf, isReal } from '../../fields/values.js';
import { leavesOf, type RawFooter } from '../../parquet/parquet-footer.js';
import { boundsOf, type Extremes } from './file-metrics-bounds.js';
import { metricsModeOf } from './written-file-options.js';
import { type Leaf, leafFields } from './written-file-schema.js';
import type { Scalar } from './written-file-values.js';
import type { ColumnMetrics, TableLayout } from './written-file.js';

/** parquet.thrift's `Statistics`: the count of NULLs, the maximum, the minimum, whether each is exact, and the count of NaNs. */
interface Statistics {
  readonly field_3?: bigint;
  readonly field_5?: Uint8Array;
  readonly field_6?: Uint8Array;
  readonly field_7?: boolean;
  readonly field_8?: boolean;
  readonly field_9?: bigint;
}

interface Chunk {
  readonly rows: number;
  readonly bytes: number;
  readonly statistics?: Statistics;
}

/** Evaluates aggregates over all the file's rows, whose columns are named by `fileColumn`. */
export type Aggregate = (list: readonly string[]) => Promise<readonly Scalar[]>;

export async function metricsOf(
  { fields, properties }: Pick<TableLayout, 'fields' | 'properties'>,
  footer: RawFooter,
  aggregate: Aggregate,
): Promise<ColumnMetrics[]> {
  const groups = footer.field_4.map((group) => leavesOf(group).map((it) => ({ ...it, rows: Number(group.field_3) })));
  const all: ColumnMetrics[] = [];
  for (const [at, leaf] of leafFields(fields).entries()) {
    const { hasCounts, boundLength } = metricsModeOf(properties, leaf.path);
    if (!hasCounts) continue;
    const chunks = groups.map((group): Chunk => present(group[at], 'a column chunk'));
    const size = { id: leaf.id, bytes: sum(chunks, ({ bytes }) => bytes) };
    // Inside a list or a map, Parquet counts an empty one as a NULL, and no reader prunes.
    if (!leaf.positions) {
      all.push(size);
      continue;
    }
    const extremes = boundLength && (await extremesOf(leaf, chunks, boundLength, aggregate));
    all.push({
      ...size,
      values: sum(chunks, ({ rows }) => rows),
      nulls: sum(chunks, nullsIn),
      ...(isReal(leaf.type) && { nans: sum(chunks, nansIn) }),
      ...(extremes && boundsOf(leaf.type, extremes, boundLength)),
    });
  }
  return all;
}

function nullsIn({ statistics }: Chunk): number {
  return Number(present(statistics?.field_3, 'a count of NULLs'));
}

function nansIn({ statistics }: Chunk): number {
  return Number(statistics?.field_9 ?? 0);
}

async function extremesOf(
  leaf: Leaf,
  chunks: readonly Chunk[],
  length: number,
  aggregate: Aggregate,
): Promise<Extremes | undefined> {
  const valued = chunks.filter((chunk) => nullsIn(chunk) + nansIn(chunk) < chunk.rows);
  if (valued.length === 0) return undefined;
  const ends = valued.flatMap(({ statistics: { field_5: max, field_6: min, field_7, field_8 } = {} }) =>
    min && max && field_7 && field_8 ? [min, max] : [],
  );
  if (ends.length === 2 * valued.length) {
    const values = ends.map((bytes) => plainValue(leaf.type, Buffer.from(bytes))).sort(compare);
    return { least: present(values[0], 'a value'), greatest: present(values.at(-1), 'a value') };
  }
  // DuckDB gives no exact ends for a chunk with a NaN, an infinity or a long value.
  const comparable = comparableSql(leaf, length);
  if (comparable === undefined) return undefined;
  const [least, greatest] = await aggregate([`min(${comparable})`, `max(${comparable})`]);
  return { least: present(least, 'a minimum'), greatest: present(greatest, 'a maximum') };
}

/** One unit more than a bound keeps shows whether it has to be rounded up. */
function comparableSql({ type, positions: [top = 0, ...inner] = [] }: Leaf, length: number): string | undefined {
  const value = inner.reduce(memberOf, fileColumn(top));
  if (isReal(type)) return `CASE WHEN NOT isnan(${value}) THEN ${value} END`;
  if (type === 'string') return `encode(left(${value}, ${length + 1}))`;
  return type === 'binary' ? `(${value})[1:${length + 1}]` : undefined;
}

function plainValue(type: string, bytes: Buffer): Scalar {
  if (['string', 'binary', 'fixed', 'uuid'].includes(familyOf(type))) return bytes;
  if (isReal(type)) return type === 'float' ? bytes.readFloatLE() : bytes.readDoubleLE();
  // Only the widest decimals are not little-endian.
  return fromBigEndian(bytes.length > 8 ? bytes : bytes.reverse());
}

function compare(a: Scalar, b: Scalar): number {
  if (a instanceof Uint8Array && b instanceof Uint8Array) return Buffer.compare(a, b);
  return a < b ? -1 : a > b ? 1 : 0;
}
