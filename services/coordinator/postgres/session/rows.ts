import type { DuckDBValue } from '@duckdb/node-api';
import { type Column, columnOf } from '../values/column-types.js';

/** Gives some rows from `offset` on, and at least one. */
export type RowSource = (offset: number, signal: AbortSignal) => Promise<Iterator<DuckDBValue[]>>;

/** A result that is read once, from the first row to the last. It holds one window of rows at a time. */
export class Rows {
  private taken = 0;
  private window: Iterator<DuckDBValue[]> | undefined;

  constructor(
    readonly columns: readonly Column[],
    private readonly total: number,
    private readonly source: RowSource,
    /** The size of a result that is all in memory. */
    readonly heldBytes = 0,
  ) {}

  static of(columns: readonly Column[], rows: readonly DuckDBValue[][]): Rows {
    return new Rows(columns, rows.length, () => Promise.resolve(rows.values()));
  }

  static ofText(names: readonly string[], rows: readonly string[][]): Rows {
    return Rows.of(
      names.map((name) => columnOf(name, 'VARCHAR')),
      rows,
    );
  }

  get left(): number {
    return this.total - this.taken;
  }

  /** Undefined when `load` has to come first. */
  next(): DuckDBValue[] | undefined {
    const next = this.window?.next();
    if (!next || next.done) return undefined;
    if (++this.taken === this.total) this.window = undefined;
    return next.value;
  }

  async load(signal: AbortSignal): Promise<void> {
    this.window = await this.source(this.taken, signal);
  }
}
