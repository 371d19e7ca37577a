import { sum } from '../../basics/collections.js';

/** Rows `from` up to `to` of a split or part. */
export interface Piece<Unit> {
  readonly unit: Unit;
  readonly from: number;
  readonly to: number;
}

interface Counted {
  readonly rows: number;
}

/** A cut moves to the edge of a split when that changes a task's size by no more than this share. */
const SNAP = 0.25;

export function entire<Unit extends Counted>(unit: Unit): Piece<Unit> {
  return { unit, from: 0, to: unit.rows };
}

/** Cuts units into even runs, one a task. Their order is kept, so that reading the tasks' outputs in turn keeps it too. */
export function slice<Unit extends Counted>(units: readonly Unit[], tasks: number): Piece<Unit>[][] {
  const size = sum(units, ({ rows }) => rows) / tasks;
  const slices = Array.from({ length: tasks }, (): Piece<Unit>[] => []);
  let [task, before] = [0, 0];
  for (const unit of units) {
    for (let from = 0; from < unit.rows;) {
      const ideal = task === tasks - 1 ? Infinity : Math.round((task + 1) * size) - before;
      const edge = ideal > unit.rows / 2 ? unit.rows : 0;
      const end = ideal < unit.rows && Math.abs(edge - ideal) <= SNAP * size ? edge : ideal;
      const to = Math.min(unit.rows, Math.max(from, end));
      if (to > from) slices[task]?.push({ unit, from, to });
      if (end <= unit.rows) task++;
      from = to;
    }
    before += unit.rows;
  }
  return slices;
}

export function rowsIn(pieces: readonly Piece<unknown>[]): number {
  return sum(pieces, ({ from, to }) => to - from);
}

/** The first half of the rows, and the second. */
export function halve<Unit>(pieces: readonly Piece<Unit>[]): Piece<Unit>[][] {
  const counted = pieces.map((piece) => ({ piece, rows: piece.to - piece.from }));
  return slice(counted, 2).map((half) =>
    half.map(({ unit: { piece }, from, to }) => ({ ...piece, from: piece.from + from, to: piece.from + to })),
  );
}
