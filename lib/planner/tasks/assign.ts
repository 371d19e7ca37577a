/** Decides which rows of a stage's sources each of its tasks reads. */
import { present } from '../../basics/collections.js';
import { type Scan, type Source, sourcesOf, type StageRead } from '../../sql/plan.js';
import type { Split } from '../../tables/table.js';
import { type Facts, factsOf } from '../facts.js';
import { type KeySpan, keySpans, rangeBoundaries } from '../key-ranges.js';
import { type Cell, packPartitions } from './pack-partitions.js';
import { entire, type Piece, slice } from './pieces.js';
import type { PartSize, SealedStage, Stage } from '../stage.js';

export interface KeyRange {
  readonly from?: bigint;
  readonly to?: bigint;
}

/** One of `2 ** bits` shares of a partition's keys, by a second hash. */
export interface Sieve {
  readonly bits: number;
  readonly value: number;
}

/** What one task reads of the sources that tasks share out. Of any other source it reads all. */
export interface Assignment<Part> {
  readonly splits: ReadonlyMap<Scan, readonly Piece<Split>[]>;
  /** Rows of earlier stages that any task could have had. */
  readonly parts: ReadonlyMap<StageRead, readonly Piece<Part>[]>;
  readonly cells: readonly Cell<Part>[];
  /** Confines the task to some of the keys in its partitions. */
  readonly sieve?: Sieve;
  /** Without it, the task reads nothing of the scans by range. */
  readonly range?: KeyRange;
}

export interface Inputs<Part extends PartSize> extends Facts {
  sealed(stage: number): SealedStage<Part>;
}

export const NOTHING: Assignment<never> = { splits: new Map(), parts: new Map(), cells: [] };

/** Gives at least one task and at most `stage.tasks`, and says what the real sizes changed. Streamed scans are left out. */
export function assignTasks<Part extends PartSize>(
  stage: Stage,
  inputs: Inputs<Part>,
): { tasks: Assignment<Part>[]; changes: string[] } {
  const sources = sourcesOf(stage.plan);
  const splits = sources
    .filter((it) => it.kind === 'scan')
    .filter((scan) => scan.share.kind === 'slice' && !factsOf(inputs, scan).isStreamed)
    .map((scan) => [scan, slice(factsOf(inputs, scan).splits, stage.tasks)] as const);
  const parts = sources
    .filter((it) => it.kind === 'stageRead')
    .map((read) => [read, slice(partsForAny(read, inputs.sealed(read.stage)), stage.tasks)] as const);
  const { cells, changes } = packPartitions(stage, inputs);
  const boundaries = boundariesOf(stage, inputs);
  const tasks = Array.from({ length: stage.tasks }, (_, task) => ({
    splits: new Map(splits.map(([scan, slices]) => [scan, slices[task] ?? []])),
    parts: new Map(parts.map(([read, slices]) => [read, slices[task] ?? []])),
    cells: cells[task] ?? [],
    range: boundaries && { from: boundaries[task - 1], to: boundaries[task] },
  })).filter(hasWork);
  return { tasks: tasks.length > 0 ? tasks : [NOTHING], changes };
}

export function hasWork({ splits, parts, cells, range }: Assignment<unknown>): boolean {
  return range !== undefined || cells.length > 0 || [...splits.values(), ...parts.values()].some((it) => it.length > 0);
}

export function splitsFor(scan: Scan, { splits, range }: Assignment<unknown>, facts: Facts): readonly Piece<Split>[] {
  if (scan.share.kind === 'whole') return factsOf(facts, scan).splits.map(entire);
  if (scan.share.kind !== 'range') return splits.get(scan) ?? [];
  return range ? spansIn(scan, range, facts).map(({ split }) => entire(split)) : [];
}

export function partsFor<Part extends PartSize>(
  read: StageRead,
  task: Assignment<Part>,
  { parts, stage: { hash } }: SealedStage<Part>,
): Piece<Part>[] {
  if (read.share.kind === 'whole') return parts.map(entire);
  const shared = hash?.nulls === 'shared' ? parts.filter(({ partition }) => partition === hash.partitions) : [];
  const own = task.cells.flatMap(({ pieces }) => pieces.get(read) ?? []);
  return [...own, ...(task.parts.get(read) ?? []), ...shared.map(entire)];
}

/** The splits of a scan by range that may hold keys in this one. */
export function spansIn(source: Source, { from, to }: KeyRange, facts: Facts): KeySpan[] {
  if (source.kind !== 'scan' || source.share.kind !== 'range') return [];
  return present(keySpans(source, source.share.column, facts), 'the bounds of a key').filter(
    ({ min, max }) => (from === undefined || max >= from) && (to === undefined || min < to),
  );
}

function partsForAny<Part extends PartSize>(read: StageRead, { parts, stage }: SealedStage<Part>): readonly Part[] {
  if (read.share.kind === 'slice') return parts;
  const isLoose = read.share.kind === 'partition' && stage.hash?.nulls === 'loose';
  return isLoose ? parts.filter(({ partition }) => partition === stage.hash?.partitions) : [];
}

/** All the scans of a stage use the ranges that suit its largest. */
function boundariesOf(stage: Stage, facts: Facts): bigint[] | undefined {
  const [largest] = sourcesOf(stage.plan)
    .filter((source): source is Scan => source.share.kind === 'range')
    .sort((a, b) => factsOf(facts, b).rows - factsOf(facts, a).rows);
  const spans = largest ? spansIn(largest, {}, facts) : [];
  return spans.length > 0 ? rangeBoundaries(spans, stage.tasks) : undefined;
}
