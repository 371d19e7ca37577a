/**
 * Tells which values of one column may have gained or lost rows, from the files of a table then and now. It needs no history,
 * so it works after snapshots have expired, and for plain files. Files are grouped in cells by their least value, and each
 * cell keeps a digest of its files.
 */
import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { compare, firstIndex, present } from '../basics/collections.js';
import { type Bounds, DAY_NANOSECONDS, isTimestamp, type Value } from '../tables/bounds.js';

/** A bigint's digits, or text as a `Value` has it. */
const valueSchema = z.string();

export const cellSchema = z.object({
  /** The least and the greatest of its files' least values, and its greatest value. Otherwise, why it has none. */
  span: z.union([z.tuple([valueSchema, valueSchema, valueSchema]), z.enum(['nulls', 'unknown'])]),
  hasNulls: z.boolean(),
  digest: z.string(),
});

type Cell = z.infer<typeof cellSchema>;

interface Range {
  readonly min: Value;
  readonly max: Value;
}

export interface Changes {
  /** Sorted, and apart from each other. */
  readonly ranges: readonly Range[];
  readonly hasNulls: boolean;
}

interface Tally {
  hasNulls: boolean;
  digest: bigint;
}

type Spanned = Tally & { min: Value; lastMin: Value; max: Value };

/** They are stored in the view's metadata, which every query of it reads. */
const MOST_CELLS = 512;
/** Each is a test in the query that recomputes them. */
const MOST_RANGES = 64;
const DIGEST_BITS = 96;
const LONGEST_TEXT = 128;
/** The years 3 to 9998, within which every function of the calendar keeps order. */
const ORDINARY_DAYS = { min: -718_000n, max: 2_932_000n };

const greater = (a: Value, b: Value): Value => (b > a ? b : a);

/** One snapshot's files, by their bounds in a column of this type. */
export class FileCells {
  private readonly byMin = new Map<Value, Spanned>();
  private readonly others = new Map<'nulls' | 'unknown', Tally>();

  constructor(private readonly type: string) {}

  /** `id` is another whenever the rows may be. */
  add(id: string, rows: number, { min, max, nulls }: Bounds = {}): void {
    const hash = createHash('sha256').update(id).digest('hex');
    const tally = { hasNulls: nulls !== 0, digest: BigInt(`0x${hash.slice(0, DIGEST_BITS / 4)}`) };
    if (nulls !== rows && this.isOrdinary(min) && this.isOrdinary(max)) {
      this.byMin.set(min, joined({ ...tally, min, lastMin: min, max }, this.byMin.get(min)));
    } else {
      const kind = nulls === rows ? 'nulls' : 'unknown';
      this.others.set(kind, added(tally, this.others.get(kind)));
    }
  }

  /** Into how many ranges the values fall that no file reaches across. */
  get separateRanges(): number {
    return this.others.has('unknown') ? 0 : merged(this.sorted()).length;
  }

  toCells(): Cell[] {
    const fine = this.sorted();
    const size = Math.ceil(fine.length / MOST_CELLS);
    const cells = [...this.others].map(([span, tally]) => cellOf(span, tally));
    for (let start = 0; start < fine.length; start += size) {
      const all = fine.slice(start, start + size).reduce(joined);
      cells.push(cellOf([`${all.min}`, `${all.lastMin}`, `${all.max}`], all));
    }
    return cells;
  }

  /** Nothing if any value may have changed, or if all of those that there were may have. */
  changesSince(cells: readonly Cell[]): Changes | undefined {
    const isSame = (cell: Cell | undefined, now: Tally | undefined): boolean =>
      cell?.digest === now?.digest.toString(36);
    const hasKept = (kind: 'nulls' | 'unknown'): boolean =>
      isSame(
        cells.find(({ span }) => span === kind),
        this.others.get(kind),
      );
    if (!hasKept('unknown')) return undefined;

    const before = cells.flatMap((cell) => (typeof cell.span === 'string' ? [] : { ...this.spanOf(cell.span), cell }));
    const now: (Spanned | undefined)[] = [];
    const changed: (Range & Pick<Tally, 'hasNulls'>)[] = [];
    for (const files of this.byMin.values()) {
      const at = firstIndex(before.length, (index) => present(before[index], 'a cell').lastMin >= files.min);
      const home = before[at];
      if (home && home.min <= files.min) now[at] = joined(files, now[at]);
      else changed.push(files);
    }
    for (const [at, { min, max, cell }] of before.entries()) {
      const files = now[at];
      if (isSame(cell, files)) continue;
      changed.push({ min, max: greater(max, files?.max ?? max), hasNulls: cell.hasNulls || Boolean(files?.hasNulls) });
    }
    const ranges = fewer(merged(changed.sort((a, b) => compare(a.min, b.min))));
    const isCovered = (old: Range): boolean => ranges.some(({ min, max }) => min <= old.min && old.max <= max);
    if (before.length > 0 && before.every(isCovered)) return undefined;
    return { ranges, hasNulls: !hasKept('nulls') || changed.some(({ hasNulls }) => hasNulls) };
  }

  private sorted(): Spanned[] {
    return [...this.byMin.values()].sort((a, b) => compare(a.min, b.min));
  }

  private spanOf(span: readonly [string, string, string]): Omit<Spanned, keyof Tally> {
    const read = (text: string): Value => (this.type === 'VARCHAR' ? text : BigInt(text));
    return { min: read(span[0]), lastMin: read(span[1]), max: read(span[2]) };
  }

  /** Whether SQL can name it. A bound that a writer has cut short may end inside a character. */
  private isOrdinary(value: Value | undefined): value is Value {
    if (typeof value === 'string')
      return value.length <= LONGEST_TEXT && !/[\0\u0100-\uffff]/.test(value) && isUtf8(Buffer.from(value, 'latin1'));
    if (typeof value !== 'bigint') return false;
    const day = this.type === 'DATE' ? value : isTimestamp(this.type) ? value / DAY_NANOSECONDS : 0n;
    return ORDINARY_DAYS.min <= day && day <= ORDINARY_DAYS.max;
  }
}

function cellOf(span: Cell['span'], { hasNulls, digest }: Tally): Cell {
  return { span, hasNulls, digest: digest.toString(36) };
}

/** A sum, and not an exclusive or, since a table may list one file twice. */
function added(one: Tally, other: Tally | undefined): Tally {
  const digest = BigInt.asUintN(DIGEST_BITS, one.digest + (other?.digest ?? 0n));
  return { hasNulls: one.hasNulls || Boolean(other?.hasNulls), digest };
}

function joined(one: Spanned, other: Spanned | undefined): Spanned {
  if (!other) return one;
  const min = other.min < one.min ? other.min : one.min;
  return { ...added(one, other), min, lastMin: greater(one.lastMin, other.lastMin), max: greater(one.max, other.max) };
}

/** Of ranges that are sorted by their least values. */
function merged(ranges: readonly Range[]): Range[] {
  const all: Range[] = [];
  for (const { min, max } of ranges) {
    const last = all.at(-1);
    if (last && min <= last.max) all[all.length - 1] = { min: last.min, max: greater(last.max, max) };
    else all.push({ min, max });
  }
  return all;
}

/** Closes the narrowest gaps. */
function fewer(ranges: readonly Range[]): Range[] {
  const gaps = ranges.slice(1).map(({ min }, at) => {
    const { max } = present(ranges[at], 'a range');
    return { at, width: typeof min === 'bigint' ? min - BigInt(max) : 0n };
  });
  const closed = new Set(
    gaps
      .sort((a, b) => compare(b.width, a.width))
      .slice(MOST_RANGES - 1)
      .map(({ at }) => at),
  );
  return merged(
    ranges.map((range, at) => (closed.has(at) ? { ...range, max: ranges[at + 1]?.min ?? range.max } : range)),
  );
}
