import type { Logger } from 'pino';
import type { Principal } from '../../../lib/access/principal.js';
import { hasErrorCode } from '../../../lib/errors.js';
import { hasEnded, type QueryRequest } from '../../../lib/protocol/job.js';
import { quoteName } from '../../../lib/sql/quote.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import type { Catalog } from '../../../lib/tables/catalogs/catalog.js';
import { columnUses } from '../../../lib/tables/zorder/advice.js';
import { partitionsOf, unsortedOf } from '../../../lib/tables/zorder/choose-files.js';
import type { HistoryEntry, JobControl } from '../jobs/job-control.js';
import { newJobId } from '../jobs/job-record.js';
import { LeaderChore } from '../leadership/leader-chore.js';
import { everyJob, habitsOf, keyOfTable, type TableHabits } from './habits.js';
import { inspectTable, OPTIMIZER, optimizerOf } from './inspect-table.js';
import { liveFiles } from './live-files.js';
import { sortsItself } from './table-settings.js';

export interface SorterOptions {
  readonly catalogs: readonly Catalog[];
  readonly jobs: JobControl & { start(id: string, principal: Principal, request: QueryRequest): Promise<unknown> };
  readonly log: Logger;
  readonly isLeader: () => boolean;
}

export const TICK_MS = 60_000;
/** Between two jobs for one table, and between looks at a table that did not ask for any. */
export const REST_MS = 10 * 60_000;
const LOOK_MS = 120_000;
const MOST_JOBS = 2;

/**
 * Sorts the new data of the tables that ask for it. Only a table with recent queries can have advice, so the job history names
 * all the tables to look at, and tells what has been started. Nothing else need survive a restart.
 */
export class BackgroundSorter extends LeaderChore {
  private lookedAt = new Map<string, number>();
  private readonly stopping = new AbortController();

  constructor(private readonly options: SorterOptions) {
    super(TICK_MS, () => options.isLeader());
  }

  override stop(): void {
    super.stop();
    this.stopping.abort();
  }

  protected async attendAll(now: number): Promise<void> {
    const { jobs, isLeader } = this.options;
    const history = await everyJob(jobs, this.stopping.signal);
    const own = history.filter(({ job }) => job.user === OPTIMIZER);
    const tables = habitsOf(history, now);
    this.lookedAt = new Map([...this.lookedAt].filter(([key]) => tables.has(key)));
    // An ALTER TABLE may have set the property, which should not take long to show.
    const alteredAt = latestEnd(history.filter(({ job }) => /\bALTER\s+TABLE\b/i.test(job.sql)));
    const lookedAt = ({ name }: TableHabits): number => this.lookedAt.get(keyOfTable(name)) ?? 0;
    let running = own.filter(({ job }) => !hasEnded(job)).length;
    for (const table of [...tables.values()].sort((one, other) => lookedAt(one) - lookedAt(other))) {
      if (running >= MOST_JOBS || !isLeader()) return;
      const sql = statementFor(table.name);
      const earlier = own.filter(({ job }) => job.sql === sql);
      if (earlier.some(({ job }) => !hasEnded(job)) || now - latestEnd(earlier) < REST_MS) continue;
      if (now - lookedAt(table) < REST_MS && alteredAt < lookedAt(table)) continue;
      if (!columnUses(table.habits).some(({ isUsedEnough }) => isUsedEnough)) continue;
      this.lookedAt.set(keyOfTable(table.name), now);
      try {
        if (!(await this.wantsSorting(table.name))) continue;
        await jobs.start(newJobId(Date.now()), optimizerOf(table.name), { sql, settings: { priority: 'batch' } });
        running++;
      } catch (error) {
        // Many a table that was queried is read-only, or has been dropped.
        if (!hasErrorCode(error, 'UNSUPPORTED', 'INVALID_QUERY', 'NOT_FOUND', 'FORBIDDEN'))
          this.warn(error, table.name);
      }
    }
  }

  private async wantsSorting(name: TableName): Promise<boolean> {
    const signal = AbortSignal.any([this.stopping.signal, AbortSignal.timeout(LOOK_MS)]);
    const { table } = await inspectTable(name, this.options.catalogs, signal);
    if (!sortsItself(table.layout.properties)) return false;
    const goal = { keys: [], isAdvised: true, isIncremental: true };
    return partitionsOf(await liveFiles(table, signal)).some((files) => unsortedOf(files, goal).length > 0);
  }

  protected warn(error: unknown, table?: TableName): void {
    const { log, isLeader } = this.options;
    if (isLeader()) log.warn({ table, err: error }, 'could not look for data to sort');
  }
}

function statementFor({ catalog, schema, name }: TableName): string {
  return `OPTIMIZE ${quoteName(catalog, schema, name)} ZORDER AUTO INCREMENTAL`;
}

function latestEnd(entries: readonly HistoryEntry[]): number {
  return entries.reduce((latest, { job }) => Math.max(latest, job.endedAt ? Date.parse(job.endedAt) : 0), 0);
}
