import type { Logger } from 'pino';
import { memoize } from '../../../lib/basics/memoize.js';
import type { Catalog } from '../../../lib/tables/catalogs/catalog.js';
import { LeaderChore } from '../leadership/leader-chore.js';
import type { TableStatistics } from './table-statistics.js';

export interface SweeperOptions {
  readonly statistics: TableStatistics;
  readonly catalogs: readonly Catalog[];
  readonly log: Logger;
  readonly isLeader: () => boolean;
}

const TICK_MS = 6 * 3_600_000;
/** The table may be one of another lake that shares the state folder, or may be brought back. */
const GRACE_MS = 30 * 24 * 3_600_000;
const LOOK_MS = 600_000;

/** Removes the statistics of tables that went with their schemas, or that other engines dropped. */
export class StatisticsSweeper extends LeaderChore {
  constructor(private readonly options: SweeperOptions) {
    super(TICK_MS, options.isLeader);
  }

  protected async attendAll(now: number): Promise<void> {
    const { statistics, catalogs } = this.options;
    const signal = AbortSignal.timeout(LOOK_MS);
    const namesIn = memoize(async (catalog: string, schema: string) => {
      const reader = catalogs.find(({ name }) => name === catalog)?.read(signal);
      return new Set((await reader?.entries(schema))?.map(({ name }) => name));
    });
    await statistics.forgetWhere(
      async ({ table, columns }) =>
        columns.every(({ collectedAt }) => now - collectedAt > GRACE_MS) &&
        !(await namesIn(table.catalog, table.schema)).has(table.name),
    );
  }

  protected warn(error: unknown): void {
    this.options.log.warn({ err: error }, 'could not look for the statistics of dropped tables');
  }
}
