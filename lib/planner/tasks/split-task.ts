/**
 * Halves a task that was too large. Any number of tasks can share out a stage's sources, so the halves are just two of those:
 * they read all of what every task reads, and half of the rest.
 */
import { type Plan, sourcesOf } from '../../sql/plan.js';
import { type Assignment, hasWork, type Inputs, type KeyRange, spansIn } from './assign.js';
import type { Facts } from '../facts.js';
import { type Cell, readsRanges, rowsOfCell } from './pack-partitions.js';
import { halve, type Piece, rowsIn } from './pieces.js';
import type { PartSize, Stage } from '../stage.js';

/** What is left of a partition after so many halvings is likely to be one key. */
const MOST_SIEVE_BITS = 12;

/** The halves in the order of their rows, or undefined when one of them would have everything. */
export function splitTask<Part extends PartSize>(
  task: Assignment<Part>,
  stage: Stage,
  inputs: Inputs<Part>,
): Assignment<Part>[] | undefined {
  if (readsRanges(stage, inputs)) return undefined;
  const ranges = halveRange(task.range, stage.plan, inputs);
  const cells = halveCells(task.cells);
  const halves = [0, 1].map((half) => ({
    splits: halfOf(task.splits, half),
    parts: halfOf(task.parts, half),
    cells: cells[half] ?? [],
    range: ranges[half],
    sieve: task.sieve,
  }));
  if (cells.length > 1 || task.cells.length === 0) return halves.every(hasWork) ? halves : undefined;

  const { bits, value } = task.sieve ?? { bits: 0, value: 0 };
  if (bits === MOST_SIEVE_BITS) return undefined;
  // A sieve also applies to rows with loose NULL keys, so both halves have to be offered all of those.
  const partitioned = [...task.parts].filter(([read]) => read.share.kind === 'partition');
  return halves.map((half, index) => ({
    ...half,
    parts: new Map([...half.parts, ...partitioned]),
    cells: task.cells,
    sieve: { bits: bits + 1, value: value + index * 2 ** bits },
  }));
}

function halfOf<Key, Unit>(all: ReadonlyMap<Key, readonly Piece<Unit>[]>, half: number): Map<Key, Piece<Unit>[]> {
  return new Map([...all].map(([source, pieces]) => [source, halve(pieces)[half] ?? []]));
}

function halveCells<Part>(cells: readonly Cell<Part>[]): (readonly Cell<Part>[])[] {
  if (cells.length > 1) {
    const bySize = cells.toSorted((a, b) => rowsOfCell(b) - rowsOfCell(a));
    return [0, 1].map((half) => bySize.filter((_, index) => index % 2 === half));
  }
  // A slice of a skewed partition is mostly one key, which no hash would divide.
  const [cell] = cells;
  const sliced = cell?.sliced;
  const pieces = (sliced && cell.pieces.get(sliced)) ?? [];
  if (!sliced || 2 * rowsIn(pieces) <= Math.max(2, rowsOfCell(cell))) return [cells];
  return halve(pieces).map((half) => [{ ...cell, pieces: new Map(cell.pieces).set(sliced, half) }]);
}

function halveRange(range: KeyRange | undefined, plan: Plan, facts: Facts): (KeyRange | undefined)[] {
  const spans = range ? sourcesOf(plan).flatMap((source) => spansIn(source, range, facts)) : [];
  const [first] = spans;
  if (!range || !first) return [range];
  const lowest = range.from ?? spans.reduce((least, { min }) => (min < least ? min : least), first.min);
  const end = range.to ?? spans.reduce((most, { max }) => (max > most ? max : most), first.max) + 1n;
  const middle = lowest + (end - lowest) / 2n;
  if (middle <= lowest) return [range];
  return [
    { from: range.from, to: middle },
    { from: middle, to: range.to },
  ];
}
