/**
 * The two queries that measure some columns, and what follows from their rows. Their source has the columns as `c0`, `c1` and
 * so on, and `half`, which is 0 or 1.
 */
import { groupBy, present } from '../basics/collections.js';
import { DICTIONARY_LIMITS, dictionaryOf } from './dictionary.js';
import { extrapolatedDistinct } from './distinct-counts.js';
import type { ColumnRecord } from './record.js';

const SAMPLED_VALUES = 8192;
const BUCKETS = 32;
const MOST_COMMON = 16;
/** A value that the sample has less often than this may be there by chance. */
const LEAST_COMMON_COUNT = 8;
/** Distinct counts up to about this are exact. Above it, only a share of the hashes is counted, which is right to about 1%. */
const COUNTED_HASHES = 32_768;
/** Characters of a bound or a value that are kept. */
const LONGEST_TEXT = DICTIONARY_LIMITS.valueBytes + 1;

const isCounted = (type: string): boolean => !/^(STRUCT|MAP|UNION|TUPLE|VARIANT|GEOMETRY)|\]$/.test(type);
const isPrinted = (type: string): boolean => isCounted(type) && type !== 'BLOB';

interface Summary {
  readonly rows: number;
  readonly columns: readonly {
    readonly values: number;
    readonly roughDistinct: number;
    readonly averageBytes: number | null;
    readonly min: string | null;
    readonly max: string | null;
    /** Sorted. */
    readonly sample: readonly string[];
  }[];
}

/** One row, for `readSummary`. The source has about `rows`. */
export function summarySql(source: string, types: readonly string[], rows: number): string {
  const printed = (value: string): string => `left(CAST(${value} AS VARCHAR), ${LONGEST_TEXT})`;
  const lists = types.map((type, at) => {
    const name = `c${at}`;
    const short = type === 'VARCHAR' ? `CASE WHEN is_picked THEN ${printed(name)} END` : name;
    const picked = `list(${short}) FILTER (WHERE is_picked AND ${name} IS NOT NULL)`;
    const length = type === 'VARCHAR' ? 'strlen' : type === 'BLOB' ? 'octet_length' : undefined;
    return [
      `count(${name})`,
      isCounted(type) ? `approx_count_distinct(${name})` : '0',
      length ? `avg(${length}(${name}))` : 'CAST(NULL AS DOUBLE)',
      ...['min', 'max'].map((end) => printed(isPrinted(type) ? `${end}(${name})` : 'NULL')),
      isPrinted(type) ? `CAST(list_sort(${picked}) AS VARCHAR[])` : 'CAST(NULL AS VARCHAR[])',
    ];
  });
  const picks = rows > SAMPLED_VALUES ? `random() < ${(SAMPLED_VALUES / rows).toExponential()}` : 'true';
  return `SELECT count(*), ${lists.flat().join(', ')} FROM (SELECT *, ${picks} AS is_picked FROM ${source})`;
}

export function readSummary([rows, ...cells]: readonly unknown[]): Summary {
  const columns = Array.from({ length: cells.length / 6 }, (_, at) => {
    const [values, rough, averageBytes, min, max, sample] = cells.slice(6 * at, 6 * at + 6);
    const read = { averageBytes, min, max, sample: sample ?? [] } as Omit<
      Summary['columns'][0],
      'values' | 'roughDistinct'
    >;
    return { values: Number(values), roughDistinct: Number(rough), ...read };
  });
  return { rows: Number(rows), columns };
}

/** One in so many of a column's values is counted. */
function thinningOf({ roughDistinct }: Summary['columns'][0]): number {
  return Math.max(1, Math.floor(roughDistinct / COUNTED_HASHES));
}

/** A row for each column that has values: its place, and its counted values in all, in the first half and in the second. */
export function distinctSql(source: string, summary: Summary): string {
  const hashes = summary.columns.map((it, at) => {
    const isWanted = `c${at} IS NOT NULL AND hash(c${at}) <= ${(2n ** 64n - 1n) / BigInt(thinningOf(it))}`;
    return it.roughDistinct > 0 ? `CASE WHEN ${isWanted} THEN hash(c${at}) END` : 'CAST(NULL AS UBIGINT)';
  });
  const places = hashes.map((_, at) => at);
  const cells = `SELECT half, unnest([${places.join(', ')}]) AS place, unnest([${hashes.join(', ')}]) AS code FROM ${source}`;
  const values = `SELECT place, min(half) AS low, max(half) AS high FROM (${cells}) WHERE code IS NOT NULL GROUP BY place, code`;
  return `SELECT place, count(*), count(*) FILTER (low = 0), count(*) FILTER (high = 1) FROM (${values}) GROUP BY place`;
}

type Figures = Pick<
  ColumnRecord,
  'nulls' | 'distinct' | 'tableDistinct' | 'min' | 'max' | 'averageBytes' | 'quantiles' | 'common' | 'dictionary'
>;

/** The rows that were read stand for `sizes.rows`, which are part of a table of `sizes.tableRows`. */
export function figuresOf(
  summary: Summary,
  distinctRows: readonly (readonly unknown[])[],
  types: readonly string[],
  sizes: { readonly rows: number; readonly tableRows: number },
): Figures[] {
  const counted = new Map(distinctRows.map(([place, ...counts]) => [Number(place), counts.map(Number)]));
  return summary.columns.map((column, at) => {
    const { values, sample } = column;
    const type = present(types[at], 'a type');
    const share = values / Math.max(1, summary.rows);
    const [all = 0, first = 0, second = 0] = (counted.get(at) ?? []).map((count) => count * thinningOf(column));
    const counts = { distinct: Math.min(all, values), halves: [first, second] as const, rows: summary.rows };
    const distinctIn = (rows: number): number | undefined =>
      isCounted(type) ? extrapolatedDistinct(counts, rows) : undefined;
    const distinct = distinctIn(sizes.rows);
    const suitsDictionary = type === 'VARCHAR' && sample.length > 0 && Number(distinct) <= DICTIONARY_LIMITS.values;
    return {
      nulls: Math.round((1 - share) * sizes.rows),
      distinct,
      tableDistinct: distinctIn(sizes.tableRows),
      min: column.min ?? undefined,
      max: column.max ?? undefined,
      averageBytes: column.averageBytes ?? undefined,
      quantiles: quantilesOf(sample),
      common: commonOf(sample, share, sample.length === values),
      dictionary: suitsDictionary ? dictionaryOf(sample) : undefined,
    };
  });
}

function quantilesOf(sorted: readonly string[]): string[] {
  const buckets = Math.min(BUCKETS, sorted.length - 1);
  const place = (at: number): number => Math.round((at * (sorted.length - 1)) / Math.max(1, buckets));
  return Array.from({ length: buckets + 1 }, (_, at) => present(sorted[place(at)], 'a value'));
}

/** `share` of the rows are not NULL. */
function commonOf(sample: readonly string[], share: number, isAll: boolean): [string, number][] {
  const counts = [...groupBy(sample, (value) => value)].map(([value, { length }]) => ({ value, count: length }));
  const usual = counts.length > MOST_COMMON ? (2 * sample.length) / counts.length : 0;
  return counts
    .filter(({ count }) => count >= Math.max(usual, isAll ? 2 : LEAST_COMMON_COUNT))
    .sort((a, b) => b.count - a.count)
    .slice(0, MOST_COMMON)
    .map(({ value, count }) => [value, Number(((count / sample.length) * share).toPrecision(4))]);
}
