import type { Relation } from '../../../lib/tables/catalogs/catalog.js';
import type { Verdict } from '../../../lib/tables/zorder/advice.js';
import { everyJob, habitsOf, type TableHabits } from '../optimizing/habits.js';
import type { AdviceTools, Outlook } from '../optimizing/table-advice.js';
import { groupedSystemTable, type SystemColumns } from './system-table.js';

interface AdviceRow extends TableHabits {
  readonly verdict: Verdict;
  readonly outlook?: Outlook;
}

const rounded = (share: number): number => Math.round(share * 1000) / 1000;

const ADVICE_COLUMNS: SystemColumns<AdviceRow> = {
  table_catalog: ['VARCHAR', ({ name }) => name.catalog],
  table_schema: ['VARCHAR', ({ name }) => name.schema],
  table_name: ['VARCHAR', ({ name }) => name.name],
  column_name: ['VARCHAR', ({ verdict }) => verdict.name],
  is_chosen: ['BOOLEAN', ({ verdict }) => verdict.position !== undefined],
  key_position: ['INTEGER', ({ verdict }) => verdict.position],
  reason: ['VARCHAR', ({ verdict }) => verdict.reason],
  queries: ['BIGINT', ({ verdict }) => verdict.queries],
  table_queries: ['BIGINT', ({ habits }) => habits.length],
  query_share: ['DOUBLE', ({ verdict, habits }) => rounded(verdict.queries / habits.length)],
  distinct_values: ['BIGINT', ({ verdict }) => verdict.distinct],
  partitions: ['BIGINT', ({ outlook }) => outlook?.partitions],
  partitions_to_sort: ['BIGINT', ({ outlook }) => outlook?.partitionsToSort],
  files_to_sort: ['BIGINT', ({ outlook }) => outlook?.filesToSort],
  bytes_to_sort: ['BIGINT', ({ outlook }) => outlook?.bytesToSort],
  expected_saving: ['DOUBLE', ({ outlook }) => outlook && rounded(outlook.expectedSaving)],
  is_automatic: ['BOOLEAN', ({ outlook }) => outlook?.isAutomatic],
  statement: ['VARCHAR', ({ outlook }) => outlook?.statement],
};

/** `system.zorder_advice`. Each table costs a query for its sample, so one that a filter rules out is not looked at. */
export function adviceTable(name: string, tools: AdviceTools): Relation {
  const rowsOf = async (table: TableHabits): Promise<AdviceRow[]> => {
    const { tableAdvice } = await import('../optimizing/table-advice.js');
    const { verdicts = [], outlook } = (await tableAdvice(table, tools)) ?? {};
    return verdicts.map((verdict) => ({ ...table, verdict, outlook }));
  };
  return groupedSystemTable(name, ADVICE_COLUMNS, async () => {
    const tables = habitsOf(await everyJob(tools.services.jobs, tools.request.signal), Date.now());
    return [...tables.values()]
      .filter(({ habits }) => habits.some((columns) => columns.length > 0))
      .map((table) => ({
        known: { table_catalog: table.name.catalog, table_schema: table.name.schema, table_name: table.name.name },
        items: () => rowsOf(table),
      }));
  });
}
