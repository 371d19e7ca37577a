import { hash } from 'node:crypto';
import pLimit from 'p-limit';
import { firstIndex } from '../../lib/basics/collections.js';
import { closeGaps, type Range, RangeSet } from '../../lib/basics/ranges.js';
import type { Probe, TaskInput } from '../../lib/protocol/task-spec.js';
import { EngineError } from '../../lib/sql/engine.js';
import { quoteName } from '../../lib/sql/quote.js';
import type { Mirror, MirrorNeed } from '../../lib/storage/mirror.js';
import type { RowGroupLayout } from '../../lib/tables/parquet/layout.js';
import { MOST_RUNS, pagesIn, type Sift } from '../../lib/tables/parquet/select-rows.js';
import type { Wish } from '../../lib/tables/reading/task-files.js';
import type { InputSupply } from './input-supply.js';
import type { OpenFile } from './layout-cache.js';
import type { Selectivities, Selectivity } from './selectivities.js';

/** A second round of requests costs more than fetching less than this. */
const LEAST_SAVED_BYTES = 128 * 1024;
/** Matches are counted in stretches of this many rows, so that the answer is short however many there are. */
const STRETCH_ROWS = 1024;

export interface SifterTools {
  readonly mirror: Mirror;
  readonly selectivities: Selectivities;
  /** Runs a SELECT of numbers in the task's session. A task that has not begun has no slot to run one on. */
  readonly query?: (sql: string, signal: AbortSignal) => Promise<number[][]>;
}

/** One file, as the filter sees it. */
interface Subject {
  readonly opened: OpenFile;
  readonly probe: NonNullable<Wish['probe']>;
  /** The positions in the file of the filter's columns. */
  readonly columns: readonly number[];
}

/** Fetches the columns of one input's filter first, where that pays, and rules out the row groups that have no match. */
export class Sifter {
  private readonly selectivity: Selectivity;
  private readonly engine = pLimit(1);
  private sampling: Promise<unknown> | undefined;

  constructor(
    private readonly input: InputSupply,
    private readonly filter: Probe,
    { remote }: Pick<TaskInput, 'remote'>,
    private readonly tools: SifterTools,
    private readonly signal: AbortSignal,
  ) {
    this.selectivity = tools.selectivities.of(hash('sha256', JSON.stringify([remote?.table, filter])));
  }

  /** For a task that has not begun, it keeps only the row groups whose columns would all be fetched together. */
  siftOf(opened: OpenFile, { probe, columns: wanted }: Wish): Sift | undefined {
    if (!probe) return undefined;
    const columns = this.filter.columns.flatMap(({ position }) => probe.positionOf(position) ?? []);
    const others = wanted.filter((position) => !columns.includes(position));
    const subject = { opened, probe, columns };
    return async (groups) => {
      const saved = this.tools.mirror.missingBytes(this.needOf(opened, pagesIn(groups, others)));
      if (groups.length === 0 || (saved < LEAST_SAVED_BYTES && !this.filter.isForced)) return groups;
      if (this.tools.query) return this.sift(subject, groups, saved);
      if (this.selectivity.way === 'together' && !this.filter.isForced) return groups;
      if (this.selectivity.way === 'filterFirst')
        await this.tools.mirror.fetchAhead([this.needOf(opened, pagesIn(groups, columns))], this.signal);
      return [];
    };
  }

  private async sift(subject: Subject, groups: readonly RowGroupLayout[], saved: number): Promise<RowGroupLayout[]> {
    const { selectivity } = this;
    const empty = new Set<RowGroupLayout>();
    let untried = groups;
    const tryOn = async (some: readonly RowGroupLayout[]): Promise<void> => {
      untried = untried.filter((group) => !some.includes(group));
      const matches = await this.matchesIn(subject, some);
      if (!matches) return selectivity.giveUp();
      selectivity.learn(matches);
      for (const [index, group] of some.entries()) if (matches[index] === 0) empty.add(group);
    };
    // The task's other files wait for one sample.
    if (selectivity.way === 'sample' && !this.filter.isForced)
      await (this.sampling ??= tryOn(groups.slice(0, 1)).finally(() => (this.sampling = undefined)));
    if (selectivity.way !== 'filterFirst' && !this.filter.isForced) selectivity.fetchedTogether(saved);
    else if (untried.length > 0) await tryOn(untried);
    return groups.filter((group) => !empty.has(group));
  }

  /**
   * At least how many rows match in each row group. It gives nothing if DuckDB raises an error, which may be about a row
   * that the query would never have looked at, and is otherwise raised again by the query.
   */
  private async matchesIn(subject: Subject, groups: readonly RowGroupLayout[]): Promise<number[] | undefined> {
    const { opened, probe, columns } = subject;
    const rows = new RangeSet(groups.map((group) => group.rows)).ranges;
    const runs = new RangeSet(closeGaps(rows, (_, count) => count > MOST_RUNS));
    const read = opened.layout.rowGroups.filter(({ rows: [start, end] }) => start < end && runs.covers([start, end]));
    const need = this.needOf(opened, pagesIn(read, columns));
    this.input.need(opened.file, need.ranges);
    try {
      const stretches = await this.tools.mirror.hold([need], this.signal, ([path = '']) => {
        const positions = this.filter.columns.map(({ position }) => position);
        const reads = runs.ranges.map((run) => ({ path, rows: run }));
        return this.engine(async () => this.tools.query?.(this.countSql(probe.sql(positions, reads)), this.signal));
      });
      return stretches && countsOf(groups, stretches);
    } catch (error) {
      if (error instanceof EngineError) return undefined;
      throw error;
    }
  }

  private countSql(rows: string): string {
    const names = this.filter.columns.map(({ name }) => quoteName(name));
    const row = quoteName(`row of ${this.filter.columns.map(({ name }) => name).join()}`);
    return (
      `SELECT min(${row}), max(${row}), count(*) FROM (${rows}) probed(${[...names, row].join(', ')}) ` +
      `WHERE ${this.filter.condition} GROUP BY ${row} // ${STRETCH_ROWS}`
    );
  }

  private needOf({ file, suffix }: OpenFile, ranges: readonly Range[]): MirrorNeed {
    return { supply: this.input.of(file, 'data'), file, ranges, suffix };
  }
}

/** A stretch's matches count for every row group that lies between its first and its last. */
function countsOf(groups: readonly RowGroupLayout[], stretches: readonly number[][]): number[] {
  const counts = groups.map(() => 0);
  for (const [first = 0, last = Infinity, count = 1] of stretches) {
    let index = firstIndex(groups.length, (at) => (groups[at]?.rows[1] ?? Infinity) > first);
    for (; (groups[index]?.rows[0] ?? Infinity) <= last && index < groups.length; index++)
      counts[index] = (counts[index] ?? 0) + count;
  }
  return counts;
}
