/** Chooses the rows that statistics are taken from: stretches that are spread evenly over the files. */
import { sum } from '../basics/collections.js';
import { entire, type Piece } from '../planner/tasks/pieces.js';
import type { Split } from '../tables/table.js';

/** Stretches in a sample, at least. Each one that is part of a row group costs all of that group's bytes. */
const STRETCHES = 16;
/** Splits are thinned out beyond this many, while those that are left have rows to spare. */
const MOST_HELD = 4096;

export class SplitSample {
  rows = 0;
  files = 0;
  /** By the position of the table's column. */
  readonly columnBytes: number[] = [];
  private held: Split[] = [];
  private heldRows = 0;
  private seen = 0;
  private stride = 1;

  /** `wanted` gives how many rows to take of so many. */
  constructor(private readonly wanted: (rows: number) => number) {}

  /** Takes all of a file's splits at once. */
  add(splits: readonly Split[]): void {
    this.files += new Set(splits.map(({ file }) => file)).size;
    for (const split of splits) {
      this.rows += split.rows;
      split.columnBytes.forEach((bytes = 0, at) => (this.columnBytes[at] = (this.columnBytes[at] ?? 0) + bytes));
      if (this.seen++ % this.stride !== 0) continue;
      this.held.push(split);
      this.heldRows += split.rows;
      if (this.held.length > MOST_HELD && this.heldRows > 4 * this.wanted(this.rows)) this.thinOut();
    }
  }

  /** Two sets of pieces, which lie by turns. The second may be empty. */
  halves(): [Piece<Split>[], Piece<Split>[]] {
    const pieces = this.pieces();
    return [pieces.filter((_, at) => at % 2 === 0), pieces.filter((_, at) => at % 2 === 1)];
  }

  private pieces(): Piece<Split>[] {
    const wanted = Math.max(1, this.wanted(this.rows));
    if (wanted >= this.heldRows) return this.held.map(entire);
    const longest = Math.ceil(wanted / STRETCHES);
    const pieces: Piece<Split>[] = [];
    // What the rows that were passed so far would add to the sample, less what has been taken.
    let owed = 0;
    for (const unit of this.held) {
      const length = Math.ceil(unit.rows / Math.ceil(unit.rows / longest));
      for (let from = 0; from < unit.rows; from += length) {
        const to = Math.min(unit.rows, from + length);
        owed += ((to - from) * wanted) / this.heldRows;
        if (owed < (to - from) / 2) continue;
        pieces.push({ unit, from, to });
        owed -= to - from;
      }
    }
    return pieces;
  }

  private thinOut(): void {
    this.held = this.held.filter((_, at) => at % 2 === 0);
    this.heldRows = sum(this.held, ({ rows }) => rows);
    this.stride *= 2;
  }
}
