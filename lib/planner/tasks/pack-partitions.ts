/**
 * Deals partitions out to tasks by their real sizes. Small ones share a task. One that is too large for a task is sliced, and
 * each slice meets a copy of the other side's partition.
 *
 *   left   a a a a a a b c d          task 1   a a  b    A B
 *   right  A           B C D    =>    task 2   a a  c    A C
 *                                     task 3   a a  d    A D
 */
import { groupBy, present, sum } from '../../basics/collections.js';
import { formatCount } from '../../basics/sizes.js';
import { inputsOf, type StageRead } from '../../sql/plan.js';
import type { Inputs } from './assign.js';
import { isSkewed, type Lane, lanesOf, sliceableReads } from './lanes.js';
import { entire, type Piece, rowsIn, slice } from './pieces.js';
import type { PartSize, Stage } from '../stage.js';

/** One partition of a lane, or one slice of it. */
export interface Cell<Part> {
  readonly partition: number;
  readonly pieces: ReadonlyMap<StageRead, readonly Piece<Part>[]>;
  /** The read of which it has only a slice. */
  readonly sliced?: StageRead;
}

/** Slicing a read with less of its partition than this would copy more than it shares out. */
const WORTH_SLICING = 1 / 4;
const MOST_LISTED_SPLITS = 3;

export function rowsOfCell({ pieces }: Cell<unknown>): number {
  return sum(pieces.values(), rowsIn);
}

/** The cells of each task. No task has two of one partition, since it would then have the copied rows twice. */
export function packPartitions<Part extends PartSize>(
  stage: Stage,
  inputs: Inputs<Part>,
): { cells: Cell<Part>[][]; changes: string[] } {
  const partitions = lanesOf(stage.plan).flatMap((lane) => cellsOf(lane, inputs));
  if (partitions.length === 0) return { cells: [], changes: [] };
  const rows = sum(partitions, rowsOfCell);
  if (readsRanges(stage, inputs)) {
    const size = `${formatCount(rows, 'row')} would not fit the memory of one task`;
    return {
      cells: partitions.map((cell) => [cell]),
      changes: [`sorted in ${formatCount(partitions.length, 'range')}, because ${size}`],
    };
  }
  const sliceable = (stage.isPartial ? inputsOf(stage.plan) : [stage.plan]).flatMap((it) => sliceableReads(it, inputs));
  const groups = partitions
    .map((whole) => {
      const size = rowsOfCell(whole);
      const slices = isSkewed(size, rows, stage.tasks) ? Math.ceil((size * stage.tasks) / rows) : 1;
      const cells = sliceCell(whole, sliceable, Math.min(stage.tasks, slices));
      return { whole, cells, size: sum(cells, rowsOfCell) / cells.length };
    })
    .sort((a, b) => b.size - a.size);

  const tasks = Array.from({ length: stage.tasks }, () => ({ rows: 0, cells: [] as Cell<Part>[] }));
  for (const { cells } of groups) {
    const lightest = tasks.toSorted((a, b) => a.rows - b.rows);
    for (const [index, cell] of cells.entries()) {
      const task = present(lightest[index], 'a task');
      task.cells.push(cell);
      task.rows += rowsOfCell(cell);
    }
  }

  const split = groups.filter(({ cells }) => cells.length > 1);
  const changes = split.slice(0, MOST_LISTED_SPLITS).map(({ whole, cells }) => describeSplit(whole, cells, rows));
  if (split.length > changes.length)
    changes.push(`split ${formatCount(split.length - changes.length, 'more skewed partition')}`);
  const used = tasks.filter(({ cells }) => cells.length > 0);
  if (used.length < partitions.length) {
    const largest = formatCount(Math.max(...used.map((task) => task.rows)), 'row');
    changes.push(
      `merged ${formatCount(partitions.length, 'small partition')} into ${formatCount(used.length, 'task')} of at most ${largest}`,
    );
  }
  return { cells: tasks.map(({ cells }) => cells), changes };
}

/** Each task of such a stage has one partition, whole, and they are in order. */
export function readsRanges({ plan }: Stage, inputs: Inputs<PartSize>): boolean {
  return lanesOf(plan).some((lane) => lane.some((read) => inputs.sealed(read.stage).stage.ranges));
}

function cellsOf<Part extends PartSize>(lane: Lane, inputs: Inputs<Part>): Cell<Part>[] {
  const reads = lane.map((read) => {
    const { parts, stage } = inputs.sealed(read.stage);
    return {
      read,
      partitions: (stage.hash ?? stage.ranges)?.partitions ?? 0,
      parts: groupBy(parts, ({ partition }) => partition),
    };
  });
  return Array.from({ length: reads[0]?.partitions ?? 0 }, (_, partition) => ({
    partition,
    pieces: new Map(reads.map(({ read, parts }) => [read, parts.get(partition)?.map(entire) ?? []])),
  })).filter((cell) => rowsOfCell(cell) > 0);
}

function sliceCell<Part extends PartSize>(cell: Cell<Part>, reads: readonly StageRead[], count: number): Cell<Part>[] {
  const piecesOf = (read: StageRead): readonly Piece<Part>[] => cell.pieces.get(read) ?? [];
  const [sliced] = count > 1 ? reads.toSorted((a, b) => rowsIn(piecesOf(b)) - rowsIn(piecesOf(a))) : [];
  if (!sliced || rowsIn(piecesOf(sliced)) < WORTH_SLICING * rowsOfCell(cell)) return [cell];
  const parts = piecesOf(sliced).map(({ unit }) => unit);
  return slice(parts, count)
    .filter((pieces) => pieces.length > 0)
    .map((pieces) => ({ ...cell, pieces: new Map(cell.pieces).set(sliced, pieces), sliced }));
}

function describeSplit(whole: Cell<unknown>, cells: readonly Cell<unknown>[], allRows: number): string {
  const sliced = present(cells[0]?.sliced, 'a sliced read');
  const rows = rowsIn(whole.pieces.get(sliced) ?? []);
  const copied = rowsOfCell(whole) - rows;
  return (
    `split skewed partition ${whole.partition} of stage ${sliced.stage} over ${formatCount(cells.length, 'task')}, ` +
    `because it has ${formatCount(rows, 'row')}, ${Math.round((100 * rows) / allRows)}% of the input` +
    (copied > 0 ? `; each also reads the other side's ${formatCount(copied, 'row')}` : '')
  );
}
