import type { Principal } from '../../../lib/access/principal.js';
import type { CachedTable } from '../../../lib/cache/blocks.js';
import type { SystemTables } from '../../../lib/tables/catalogs/catalog-set.js';
import type { JobControl } from '../jobs/job-control.js';
import type { Cluster } from '../running/run.js';
import type { Schedules } from '../schedules/schedules.js';
import type { StatementTools } from '../statement-runner.js';
import { adviceTable } from './advice-table.js';
import { CACHE_COLUMNS, cacheRows } from './cache-columns.js';
import { NODE_COLUMNS, nodeRows } from './node-columns.js';
import { queryColumns, queryRows } from './query-columns.js';
import { SCHEDULE_COLUMNS } from './schedule-columns.js';
import { statisticsTable } from './statistics-table.js';
import { systemTable } from './system-table.js';
import { viewsTable } from './views-table.js';

export interface SystemSources {
  readonly cluster: Pick<Cluster, 'nodes' | 'cache'>;
  readonly jobs: JobControl;
  readonly schedules: Schedules;
}

/** Whose statement reads the tables. */
export interface Viewer {
  readonly principal: Principal;
  readonly signal: AbortSignal;
  readonly mayRead: (table: CachedTable) => Promise<boolean>;
  /** The statement's own, for a table that runs queries to make its rows. */
  readonly tools: () => StatementTools;
}

/** The tables of `system`, for one statement. Any user may query them, so each leaves out what that user may not see. */
export function systemTables(
  { cluster, jobs, schedules }: SystemSources,
  { principal, signal, mayRead, tools }: Viewer,
): SystemTables {
  return {
    cache: (name) => systemTable(name, CACHE_COLUMNS, () => cacheRows(cluster.cache, mayRead, signal)),
    cache_schedules: (name) => systemTable(name, SCHEDULE_COLUMNS, () => schedules.list(principal, 'cache')),
    materialized_views: (name) => viewsTable(name, tools()),
    nodes: (name) => systemTable(name, NODE_COLUMNS, () => nodeRows(cluster.nodes.list())),
    queries: (name) =>
      systemTable(name, queryColumns(Date.now()), () => jobs.history(principal, signal).then(queryRows)),
    statistics: (name) => statisticsTable(name, tools()),
    zorder_advice: (name) => adviceTable(name, tools()),
  };
}
