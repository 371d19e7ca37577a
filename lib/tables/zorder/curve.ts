/** Lays a Z-order curve through a sample. It interleaves ranks rather than values, so skewed values still spread evenly. */
import { firstIndex, groupBy, present } from '../../basics/collections.js';

/** One column's value in one row of the sample. */
export interface Sampled {
  /** Where it stands among the column's values in the sample. Equal values have the same place, and NULL has the last. */
  readonly place: number;
  /** What DuckDB casts to the value. Null for NULL, and undefined where that would be too long. */
  readonly text: string | null | undefined;
}

/** What one column adds to a row's key. */
export interface Axis {
  /** Ascending. Each is the least value of a range, and the first range has none. */
  readonly cuts: readonly string[];
  /** One for each range. A row's key is the XOR of its columns' codes. */
  readonly codes: readonly number[];
  readonly nullCode: number;
}

export interface Curve {
  readonly axes: readonly Axis[];
  /** The least key of each group but the first. */
  readonly groupStarts: readonly number[];
}

export const MOST_KEYS = 8;

const KEY_BITS = 30;
/** A cell may be this much over its share before it is halved. Being under 2, it also keeps two whole shares apart. */
const LEEWAY = 1.45;

/** `sample` has a list for each column, all of one length. About `groups` groups come of it, which is a power of two. */
export function fitCurve(sample: readonly (readonly Sampled[])[], groups: number): Curve {
  const count = sample.length;
  const bits = count === 1 ? 10 : Math.min(8, Math.floor(KEY_BITS / count));
  const keys = new Int32Array(sample[0]?.length ?? 0);
  const axes = sample.map((values, index) => {
    const { axis, codeOf } = fitAxis(values, bits, (rank) => codeOfRank(rank, bits, index, count));
    for (const [row, { place }] of values.entries()) keys[row] = (keys[row] ?? 0) ^ (codeOf.get(place) ?? 0);
    return axis;
  });
  return { axes, groupStarts: cutIntoGroups(keys.sort(), bits * count, groups) };
}

function fitAxis(
  values: readonly Sampled[],
  bits: number,
  code: (rank: number) => number,
): { axis: Axis; codeOf: Map<number, number> } {
  const distinct = [...groupBy(values, ({ place }) => place)].sort(([one], [other]) => one - other);
  const [cuts, codes, codeOf] = [[] as string[], [] as number[], new Map<number, number>()];
  let [before, nullCode] = [0, code(2 ** bits - 1)];
  for (const [place, equal] of distinct) {
    // The middle of the ranks that a common value covers, so that a column of few values still varies in its high bits.
    const own = code(Math.floor(((before + equal.length / 2) / values.length) * 2 ** bits));
    const { text } = present(equal[0], 'a value');
    before += equal.length;
    if (text === null) nullCode = own;
    else if (codes.length === 0) codes.push(own);
    else if (text !== undefined && own !== codes.at(-1)) {
      cuts.push(text);
      codes.push(own);
    }
    codeOf.set(place, text === null ? own : (codes.at(-1) ?? 0));
  }
  return { axis: { cuts, codes: codes.length > 0 ? codes : [0], nullCode }, codeOf };
}

/**
 * A rank's bits at their places in the key. The cells are then taken in Gray-code order, in which each differs from the next
 * in one column only, so a row group that spans two cells is wider in one column and not in all. That reordering is linear
 * in XOR, which is why it can be applied to each column by itself.
 */
function codeOfRank(rank: number, bits: number, column: number, columns: number): number {
  if (columns === 1) return rank;
  let code = 0;
  for (let bit = 0; bit < bits; bit++) code |= ((rank >> bit) & 1) << (bit * columns + columns - 1 - column);
  for (let shift = 1; shift < 32; shift *= 2) code ^= code >>> shift;
  return code;
}

/** Groups end where cells do, since one that took a few rows of the next cell would have the bounds of both. */
function cutIntoGroups(keys: Int32Array, bits: number, groups: number): number[] {
  const most = Math.max(1, (LEEWAY * keys.length) / groups);
  const rowsBelow = (key: number): number => firstIndex(keys.length, (at) => (keys[at] ?? key) >= key);
  const starts: number[] = [];
  let filled = 0;
  const visit = (start: number, width: number): void => {
    const rows = rowsBelow(start + width) - rowsBelow(start);
    if (rows > most && width > 1) {
      visit(start, width / 2);
      visit(start + width / 2, width / 2);
    } else if (filled > 0 && rows > 0 && filled + rows > most) {
      starts.push(start);
      filled = rows;
    } else filled += rows;
  };
  visit(0, 2 ** bits);
  return starts;
}
