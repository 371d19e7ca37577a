/** The SQL that samples the keys of a Z-order, and that gives each row its place on the curve. */
import { present } from '../../basics/collections.js';
import { quoteText } from '../../sql/quote.js';
import type { Axis, Curve, Sampled } from './curve.js';

export interface KeyColumn {
  /** An expression over the source. */
  readonly sql: string;
  /** DuckDB's name for it. */
  readonly type: string;
}

const PREFIX_LENGTH = 256;
/** A prefix of a BLOB may print as four characters for each byte. */
const LONGEST_CUT = 4 * PREFIX_LENGTH;

/** About `share` of the rows. `readSample` takes its result. */
export function sampleSql(source: string, keys: readonly KeyColumn[], share: number): string {
  const picked = keys.map((key, at) => `${shortened(key)} AS k${at}`);
  const described = keys.flatMap((_, at) => [
    `CAST(dense_rank() OVER (ORDER BY k${at} NULLS LAST) AS INTEGER)`,
    `left(CAST(k${at} AS VARCHAR), ${LONGEST_CUT + 1})`,
  ]);
  return `SELECT ${described.join(', ')} FROM (SELECT ${picked.join(', ')} FROM ${source}${whereSampled(share)})`;
}

export function readSample(rows: readonly (readonly unknown[])[], columns: number): Sampled[][] {
  return Array.from({ length: columns }, (_, at) =>
    rows.map((row) => {
      const text = row[2 * at + 1] as string | null;
      return { place: row[2 * at] as number, text: text !== null && text.length > LONGEST_CUT ? undefined : text };
    }),
  );
}

/** One row, with the number of distinct values that each key has in about `share` of the rows. */
export function distinctSql(source: string, keys: readonly KeyColumn[], share: number): string {
  return `SELECT ${keys.map(({ sql }) => `count(DISTINCT ${sql})`).join(', ')} FROM ${source}${whereSampled(share)}`;
}

/** The source's columns, and then each row's group and sort key. Any curve keeps every row: a poor one only prunes less. */
export function arrangedSql(
  source: string,
  columns: readonly string[],
  keys: readonly KeyColumn[],
  { axes, groupStarts }: Curve,
): string {
  const codes = keys.map((key, at) => codeSql(key, present(axes[at], 'an axis')));
  const place = codes.reduce((all, code) => `xor(${all}, ${code})`);
  const group = searchSql(groupStarts.map((start) => `place < ${start}`));
  const [only, second] = keys;
  const sortKey = only && !second ? only.sql : 'place';
  const list = columns.join(', ');
  return `SELECT ${list}, CAST(${group} AS INTEGER), ${sortKey} FROM (SELECT ${list}, ${place} AS place FROM ${source})`;
}

function codeSql({ sql, type }: KeyColumn, { cuts, codes, nullCode }: Axis): string {
  const tests = cuts.map((cut) => `${sql} < TRY_CAST(${quoteText(cut)} AS ${type})`);
  return `CASE WHEN ${sql} IS NULL THEN ${nullCode} ELSE ${searchSql(tests, (range) => codes[range] ?? 0)} END`;
}

/** A binary search for the first test that holds. Once one does, all after it must. */
function searchSql(tests: readonly string[], answer = (index: number): number => index): string {
  const between = (low: number, high: number): string => {
    if (low === high) return `${answer(low)}`;
    const middle = (low + high) >> 1;
    return `CASE WHEN ${tests[middle]} THEN ${between(low, middle)} ELSE ${between(middle + 1, high)} END`;
  };
  return between(0, tests.length);
}

function shortened({ sql, type }: KeyColumn): string {
  if (type === 'VARCHAR') return `left(${sql}, ${PREFIX_LENGTH})`;
  return type === 'BLOB' ? `array_slice(${sql}, 1, ${PREFIX_LENGTH})` : sql;
}

function whereSampled(share: number): string {
  return share < 1 ? ` WHERE random() < ${share.toExponential()}` : '';
}
