import { errorBody } from '../../../lib/errors.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import type { Relation } from '../../../lib/tables/catalogs/catalog.js';
import { type Basis, readBasis } from '../../../lib/views/records.js';
import type { OpenView } from '../materialized/open-view.js';
import { REFRESH } from '../schedules/schedule.js';
import type { ScheduleStatus } from '../schedules/schedules.js';
import type { StatementTools } from '../statement-runner.js';
import { groupedSystemTable, type SystemColumns, TIME, timeCell } from './system-table.js';

interface ViewRow extends OpenView {
  readonly state: 'fresh' | 'partly stale' | 'stale' | 'unknown';
  readonly reason?: string;
  readonly basis?: Basis;
  readonly schedule?: ScheduleStatus;
}

const VIEW_COLUMNS: SystemColumns<ViewRow> = {
  table_catalog: ['VARCHAR', ({ stored }) => stored.name.catalog],
  table_schema: ['VARCHAR', ({ stored }) => stored.name.schema],
  table_name: ['VARCHAR', ({ stored }) => stored.name.name],
  state: ['VARCHAR', ({ state }) => state],
  reason: ['VARCHAR', ({ reason }) => reason],
  rows: ['BIGINT', ({ stored }) => stored.rows],
  tracked_column: ['VARCHAR', ({ stored, basis }) => stored.columns[basis?.tracked?.column ?? -1]?.name],
  refreshed_at: [TIME, ({ basis }) => timeCell(basis?.refreshedAt)],
  refresh_seconds: ['DOUBLE', ({ definition }) => definition.everyMs && definition.everyMs / 1000],
  next_refresh_at: [TIME, ({ schedule }) => timeCell(schedule?.nextRunAt)],
  refresh_error: ['VARCHAR', ({ schedule }) => schedule?.error?.message],
  time_zone: ['VARCHAR', ({ definition }) => definition.timeZone],
  definition: ['VARCHAR', ({ definition }) => definition.sql],
};

/** `system.materialized_views`: those that the user may read. */
export function viewsTable(name: string, tools: StatementTools): Relation {
  const { catalogs } = tools;
  return groupedSystemTable(name, VIEW_COLUMNS, async () => {
    const namesIn = async (catalog: string): Promise<TableName[]> =>
      (await catalogs.viewNotes(catalog)).map((it) => ({ ...it, catalog }));
    return (await Promise.all(catalogs.names.map(namesIn))).flat().map((view) => ({
      known: { table_catalog: view.catalog, table_schema: view.schema, table_name: view.name },
      items: () => rowsOf(view, tools),
    }));
  });
}

async function rowsOf(name: TableName, tools: StatementTools): Promise<ViewRow[]> {
  const { openView } = await import('../materialized/open-view.js');
  const { refreshSql } = await import('../materialized/statements.js');
  const view = await openView(name, tools);
  if (!view) return [];
  const schedule = await tools.services.schedules.find(REFRESH, refreshSql(name));
  return [{ ...view, schedule, basis: readBasis(view.stored.lineage ?? {}), ...(await stateOf(view, tools)) }];
}

async function stateOf(
  { definition, stored }: OpenView,
  tools: StatementTools,
): Promise<Pick<ViewRow, 'state' | 'reason'>> {
  const { defineRows } = await import('../materialized/defined-rows.js');
  const { freshnessOf } = await import('../materialized/freshness.js');
  try {
    const freshness = await freshnessOf(stored, await defineRows(definition, tools), tools);
    if (freshness.kind === 'stale') return { state: 'stale', reason: freshness.why };
    return { state: freshness.kind === 'fresh' ? 'fresh' : 'partly stale' };
  } catch (error) {
    tools.request.signal.throwIfAborted();
    return { state: 'unknown', reason: errorBody(error).message.split('\n', 1)[0] };
  }
}
