import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import { isStale, recordsOf } from '../../../lib/statistics/apply.js';
import type { ColumnRecord } from '../../../lib/statistics/record.js';
import type { Relation } from '../../../lib/tables/catalogs/catalog.js';
import { leaveOut } from '../../../lib/tables/catalogs/information-schema.js';
import type { Snapshot, TableColumn } from '../../../lib/tables/table.js';
import type { StatementTools } from '../statement-runner.js';
import { groupedSystemTable, type SystemColumns, TIME, timeCell } from './system-table.js';

/** Without a record, all that is known is a count from another engine's sketch. */
interface StatisticsRow {
  readonly table: Snapshot;
  readonly column: TableColumn;
  readonly record?: ColumnRecord;
}

const STATISTICS_COLUMNS: SystemColumns<StatisticsRow> = {
  table_catalog: ['VARCHAR', ({ table }) => table.name.catalog],
  table_schema: ['VARCHAR', ({ table }) => table.name.schema],
  table_name: ['VARCHAR', ({ table }) => table.name.name],
  column_name: ['VARCHAR', ({ column }) => column.name],
  data_type: ['VARCHAR', ({ column }) => column.type],
  row_count: ['BIGINT', ({ table, record }) => record?.rows ?? table.rows],
  null_count: ['BIGINT', ({ record }) => record?.nulls],
  distinct_count: ['BIGINT', ({ column, record }) => (record ? record.distinct : column.distinct)],
  min_value: ['VARCHAR', ({ record }) => record?.min],
  max_value: ['VARCHAR', ({ record }) => record?.max],
  average_bytes: ['DOUBLE', ({ record }) => record?.averageBytes],
  stored_bytes: ['BIGINT', ({ record }) => record?.storedBytes],
  histogram: ['VARCHAR[]', ({ record }) => record?.quantiles],
  common_values: ['VARCHAR[]', ({ record }) => record?.common.map(([value]) => value)],
  common_shares: ['DOUBLE[]', ({ record }) => record?.common.map(([, share]) => share)],
  dictionary_size: ['BIGINT', ({ record }) => record?.dictionary?.length],
  source: ['VARCHAR', ({ record }) => record?.source ?? 'puffin'],
  is_whole_table: ['BOOLEAN', ({ record }) => record?.isWhole ?? true],
  files: ['BIGINT', ({ record }) => record?.files],
  rows_read: ['BIGINT', ({ record }) => record?.rowsRead],
  is_stale: ['BOOLEAN', ({ table, record }) => record && isStale(record, table, Date.now())],
  collected_at: [TIME, ({ record }) => timeCell(record?.collectedAt)],
};

/** `system.statistics`, of the tables that the user may read. Each is opened, unless a filter on its name rules it out. */
export function statisticsTable(name: string, tools: StatementTools): Relation {
  const { catalogs } = tools;
  const namesIn = async (catalog: string): Promise<TableName[]> => {
    const names: TableName[][] = [];
    for (const schema of await catalogs.reader(catalog).schemas()) {
      const entries = await catalogs.reader(catalog).entries(schema);
      names.push(entries.flatMap((entry) => (entry.isView ? [] : [{ catalog, schema, name: entry.name }])));
    }
    return names.flat();
  };
  return groupedSystemTable(name, STATISTICS_COLUMNS, async () =>
    (await Promise.all(catalogs.names.map(namesIn))).flat().map((table) => ({
      known: { table_catalog: table.catalog, table_schema: table.schema, table_name: table.name },
      items: () => rowsOf(table, tools).catch(leaveOut),
    })),
  );
}

async function rowsOf(
  { catalog, schema, name }: TableName,
  { catalogs, services, request }: StatementTools,
): Promise<StatisticsRow[]> {
  const relation = await catalogs.reader(catalog).glance(schema, name);
  if (!relation || relation.isView) return [];
  const table = await relation.open({}).snapshot({ signal: request.signal, wantsStatistics: false });
  const records = recordsOf(table, await services.statistics.latest(table));
  return table.columns.flatMap((column, at) =>
    (records[at] ?? column.isSketched) ? [{ table, column, record: records[at] }] : [],
  );
}
