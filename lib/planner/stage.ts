import type { ColumnId } from '../sql/expression.js';
import type { Plan } from '../sql/plan.js';

export interface HashOutput {
  readonly keys: readonly ColumnId[];
  readonly partitions: number;
  /** Rows with a NULL key go to one more partition, number `partitions`, which every consumer reads. */
  readonly sharesNulls: boolean;
}

/** One SELECT, run by `tasks` tasks that each read their share of its sources. A streamed scan may make it more or fewer. */
export interface Stage {
  readonly id: number;
  readonly plan: Plan;
  readonly columns: readonly ColumnId[];
  readonly tasks: number;
  /** Without it, each task writes one part. */
  readonly hash?: HashOutput;
  /** Its parts, in the order of their tasks, are the query's result. */
  readonly isResult: boolean;
  /** Its consumer wants no more than its first so many rows. */
  readonly enoughRows?: number;
  readonly estimatedRows: number;
}
