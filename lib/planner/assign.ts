/** Decides which rows of a stage's sources each of its tasks reads. */
import { present, sum } from '../collections.js';
import { type Scan, type Source, sourcesOf } from '../sql/plan.js';
import type { Split } from '../tables/table.js';
import { type Facts, factsOf } from './facts.js';
import { keySpans, rangeBoundaries } from './key-ranges.js';
import type { HashOutput, Stage } from './stage.js';

/** Rows `from` up to `to` of a split or part. */
export interface Piece<Unit> {
  readonly unit: Unit;
  readonly from: number;
  readonly to: number;
}

export interface KeyRange {
  readonly from?: bigint;
  readonly to?: bigint;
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

/** For each task, its splits of a scan and, where they hold other tasks' keys too, its range. */
export function assignScan(
  scan: Scan,
  stage: Stage,
  facts: Pick<Facts, 'scans'>,
): { pieces: Piece<Split>[]; range?: KeyRange }[] {
  const { splits } = factsOf(facts, scan);
  const { share } = scan;
  if (share.kind === 'slice') return slice(splits, stage.tasks).map((pieces) => ({ pieces }));
  if (share.kind !== 'range' || stage.tasks === 1) return Array(stage.tasks).fill({ pieces: splits.map(entire) }) as [];

  const spans = present(keySpans(scan, share.column, facts), 'the bounds of a key');
  const boundaries = boundariesOf(stage, facts);
  return Array.from({ length: stage.tasks }, (_, task) => {
    const [from, to] = [boundaries[task - 1], boundaries[task]];
    const overlapping = spans.filter(
      ({ min, max }) => (from === undefined || max >= from) && (to === undefined || min < to),
    );
    return { pieces: overlapping.map(({ split }) => entire(split)), range: { from, to } };
  });
}

/** All the scans of a stage use the ranges that suit its largest. */
function boundariesOf(stage: Stage, facts: Pick<Facts, 'scans'>): bigint[] {
  const [largest] = sourcesOf(stage.plan)
    .flatMap((node) => (node.kind === 'scan' && node.share.kind === 'range' ? [{ node, key: node.share.column }] : []))
    .sort((a, b) => factsOf(facts, b.node).rows - factsOf(facts, a.node).rows);
  const { node, key } = present(largest, 'a scan by range');
  return rangeBoundaries(present(keySpans(node, key, facts), 'the bounds of a key'), stage.tasks);
}

/** For each task, its parts of an earlier stage's output. */
export function assignParts<Part extends Counted & { readonly partition: number }>(
  source: Source,
  tasks: number,
  parts: readonly Part[],
  hash: HashOutput | undefined,
): Piece<Part>[][] {
  if (source.share.kind === 'slice') return slice(parts, tasks);
  const assigned = Array.from({ length: tasks }, (): Piece<Part>[] => []);
  for (const part of parts) {
    const isForAll = source.share.kind === 'whole' || part.partition === hash?.partitions;
    for (const pieces of isForAll ? assigned : [assigned[part.partition % tasks]]) pieces?.push(entire(part));
  }
  return assigned;
}
