import { sum } from '../basics/collections.js';
import type { ColumnId, Ordering } from '../sql/expression.js';
import type { Plan } from '../sql/plan.js';

/**
 * What becomes of rows with a NULL key, where they are not hashed like any other.
 *
 *   dropped   they can match nothing, and are not wanted without a match
 *   loose     they can match nothing, so any one task may have each
 *   shared    every task needs them
 *
 * Those that are loose or shared go to one more partition, number `partitions`.
 */
export type NullKeys = 'dropped' | 'loose' | 'shared';

export interface HashOutput {
  readonly keys: readonly ColumnId[];
  readonly partitions: number;
  readonly nulls?: NullKeys;
}

/** Partitions that follow each other in an order. */
export interface RangeOutput {
  readonly order: readonly Ordering[];
  readonly partitions: number;
  /** It has to run first, and gives the sort keys among which the ranges' ends are chosen. */
  readonly sample: Stage;
}

/** One SELECT, run by `tasks` tasks that each read their share of its sources. Its inputs' sizes may make it more or fewer. */
export interface Stage {
  readonly id: number;
  /** No source stands in it twice. */
  readonly plan: Plan;
  readonly columns: readonly ColumnId[];
  readonly tasks: number;
  /** Without one of these two, each task writes one part. */
  readonly hash?: HashOutput;
  readonly ranges?: RangeOutput;
  /** Its parts, in the order of their tasks, are the query's result. */
  readonly isResult: boolean;
  /** Its consumer applies its last operator again, which so need not see all the rows of a group. */
  readonly isPartial?: boolean;
  /** Its consumer wants no more than its first so many rows. */
  readonly enoughRows?: number;
  /** It gives the planner a summary of its one column, for a runtime filter. */
  readonly isSummary?: boolean;
  /** Each task gives so many of its rows' sort keys, at random. */
  readonly samples?: { readonly order: readonly Ordering[]; readonly rows: number };
  readonly estimatedRows: number;
}

/** What the planner knows of a file that a stage wrote. */
export interface PartSize {
  readonly partition: number;
  readonly rows: number;
  readonly length: number;
}

export interface SealedStage<Part extends PartSize = PartSize> {
  /** In the order of their tasks. */
  readonly parts: readonly Part[];
  readonly stage: Pick<Stage, 'columns' | 'hash' | 'ranges' | 'estimatedRows'>;
}

const FOOTER_BYTES_PER_COLUMN = 200;

export function rowsOf({ parts }: SealedStage): number {
  return sum(parts, ({ rows }) => rows);
}

/** Without the parts' footers. */
export function dataBytesOf({ parts, stage }: SealedStage): number {
  return sum(parts, ({ length }) => Math.max(0, length - FOOTER_BYTES_PER_COLUMN * (1 + stage.columns.length)));
}
