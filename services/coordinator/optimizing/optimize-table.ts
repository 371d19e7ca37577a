import { sum } from '../../../lib/basics/collections.js';
import { hasErrorCode } from '../../../lib/errors.js';
import type { GivenColumn } from '../../../lib/sql/stage-sql.js';
import type { Optimize } from '../../../lib/sql/writing/write-statement.js';
import type { LiveFile, WritableTable } from '../../../lib/tables/iceberg/writing/writable-table.js';
import { chooseFiles, FEW_FILES, sizeOf } from '../../../lib/tables/zorder/choose-files.js';
import type { Outcome } from '../statement-runner.js';
import { openTarget } from '../writing/statements/target.js';
import type { WriteTools } from '../writing/statements/write-tools.js';
import { advise } from './advisor.js';
import { foldStages } from './fold-stages.js';
import { everyJob, habitsOf, keyOfTable } from './habits.js';
import { liveFiles } from './live-files.js';
import { filterPartitions } from './partition-filter.js';
import { rewriteBatch } from './rewrite-batch.js';
import { namedKeys, type SortKey, sortKeysOf } from './sort-keys.js';
import { sizeLimitsOf } from './table-settings.js';

/** In a row, with no commit between them. */
const MOST_CONFLICTS = 5;

/** Compacts or sorts a table, in as many commits as its size needs. None changes a row, so it may stop after any. */
export async function optimizeTable(statement: Optimize, tools: WriteTools): Promise<Outcome> {
  const optimization = new Optimization(statement);
  let conflicts = 0;
  for (let round = tools; ; round = tools.afresh()) {
    const { commits } = optimization.done;
    try {
      if (await optimization.advance(round)) return { result: await tools.queries.table(optimization.report()) };
    } catch (error) {
      conflicts = optimization.done.commits > commits ? 1 : conflicts + 1;
      if (!hasErrorCode(error, 'CONFLICT') || conflicts >= MOST_CONFLICTS) throw error;
    }
  }
}

class Optimization {
  readonly done = { files_removed: 0, files_added: 0, bytes_removed: 0, bytes_added: 0, commits: 0 };
  private keys: readonly SortKey[] = [];
  private readonly isAdvised: boolean;
  /** The files that the statement began with, and those that it has made of them. */
  private own: Set<string> | undefined;
  /** Those that it has moved out of an earlier spec's partitions, in order to sort them. */
  private readonly moved = new Set<string>();

  constructor(private readonly statement: Optimize) {
    this.isAdvised = typeof statement.zorder === 'string';
  }

  /** Works from one commit of the table. Returns whether nothing is left to do. */
  async advance(tools: WriteTools): Promise<boolean> {
    const { table: path, condition, zorder } = this.statement;
    const table = await openTarget(path, tools);
    const { layout } = table;
    const all = await liveFiles(table, tools.request.signal);
    // Otherwise a table that is written without a pause could keep it going for ever.
    const own = (this.own ??= new Set(all.map((file) => file.path)));
    const matching = condition ? await filterPartitions(all, condition, table, tools) : all;
    const files = matching.filter((file) => own.has(file.path));
    this.keys = await this.keysOf(table, all, tools);
    if (this.isAdvised && this.keys.length === 0) return true;

    const known = sortKeysOf(layout);
    const { batches, isPreliminary } = chooseFiles(
      files,
      {
        keys: this.keys.map(({ field }) => field.id),
        isAdvised: this.isAdvised,
        isIncremental: zorder === 'incremental',
        begun: this.moved,
      },
      { ...sizeLimitsOf(layout.properties), specId: layout.specId, hasField: (id) => known.has(id) },
    );
    for (const batch of batches) {
      // Each batch passes through the shuffle service, which need not have room for the whole table.
      const added = await rewriteBatch(batch, table, tools).finally(() => tools.queries.release());
      for (const file of added) own.add(file.path);
      if (isPreliminary) for (const file of added) this.moved.add(file.path);
      this.done.commits++;
      this.done.files_removed += batch.files.length;
      this.done.files_added += added.length;
      this.done.bytes_removed += sizeOf(batch.files).bytes;
      this.done.bytes_added += sum(added, ({ size }) => size);
      foldStages(tools.request.stats);
    }
    return !isPreliminary;
  }

  report(): GivenColumn[] {
    const keys = this.keys.map(({ path }) => path.join('.')).join(', ');
    return [
      ...Object.entries(this.done).map(([name, count]) => ({ name, type: 'BIGINT', values: [`${count}`] })),
      { name: 'zorder_by', type: 'VARCHAR', values: [keys || null] },
      { name: 'note', type: 'VARCHAR', values: [this.done.commits > 0 ? null : this.whyIdle()] },
    ];
  }

  private whyIdle(): string {
    if (!this.statement.zorder) return 'No files need compacting.';
    if (this.keys.length === 0) return 'No column qualifies for a Z-order. See system.zorder_advice.';
    return `Every partition is in this order already${this.isAdvised ? `, or has up to ${FEW_FILES} files to sort` : ''}.`;
  }

  private async keysOf(
    table: WritableTable,
    files: readonly LiveFile[],
    tools: WriteTools,
  ): Promise<readonly SortKey[]> {
    const { zorder = [] } = this.statement;
    if (typeof zorder !== 'string') return namedKeys(zorder, table.layout);
    const history = await everyJob(tools.services.jobs, tools.request.signal);
    const habits = habitsOf(history, Date.now()).get(keyOfTable(table.name))?.habits ?? [];
    return (await advise(table, files, habits, tools)).keys;
  }
}
