import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { lookUpJob } from '../api/look-up.js';
import { ResultGrid } from '../result/result-grid.js';
import { useServices } from '../services.js';
import { type DataColumn, DataTable } from '../ui/data-table.js';
import { Tabs } from '../ui/tabs.js';
import { useLoaded } from '../ui/use-loaded.js';
import { WhenLoaded } from '../ui/when-loaded.js';
import { type Column, fullName, type TableName } from './catalog.js';

const PREVIEW_ROWS = 100;

const COLUMNS: DataColumn<Column>[] = [
  ['Column', ({ name }) => name],
  ['Type', ({ type }) => <code>{type}</code>, 'prose'],
];

export function TableDetails({ table }: { table: TableName }): VNode {
  const { catalog } = useServices();
  const [tab, setTab] = useState<'Columns' | 'Preview'>('Columns');
  const columns = useLoaded(() => catalog.columns(table), [catalog]);
  return (
    <Tabs names={['Columns', 'Preview']} chosen={tab} onChoose={setTab}>
      {tab === 'Preview' ? (
        <Preview table={table} />
      ) : (
        <WhenLoaded of={columns}>{(rows) => <DataTable label="Columns" columns={COLUMNS} rows={rows} />}</WhenLoaded>
      )}
    </Tabs>
  );
}

function Preview({ table }: { table: TableName }): VNode {
  const { api, catalog } = useServices();
  const preview = useLoaded(
    (signal) => lookUpJob(api, { sql: `FROM ${fullName(table)} LIMIT ${PREVIEW_ROWS}` }, signal),
    [catalog],
  );
  return <WhenLoaded of={preview}>{(job) => <ResultGrid key={job.id} job={job} />}</WhenLoaded>;
}
