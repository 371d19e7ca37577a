import type { VNode } from 'preact';
import { groupBy } from '../../lib/basics/collections.js';
import { formatCount, formatSize } from '../../lib/basics/sizes.js';
import { formatNumber, formatShare } from '../format.js';
import { useServices } from '../services.js';
import { type DataColumn, DataTable } from '../ui/data-table.js';
import { Meter } from '../ui/meter.js';
import { LookUpPage } from './look-up-page.js';

interface Advice extends Readonly<Record<'name' | 'column_name' | 'reason', string>> {
  readonly key_position: number | null;
  readonly query_share: number;
  readonly distinct_values: string | null;
  readonly files_to_sort: string | null;
  readonly bytes_to_sort: string | null;
  readonly expected_saving: number | null;
  readonly is_automatic: boolean | null;
  readonly statement: string | null;
}

const SQL = `SELECT concat_ws('.', table_catalog, table_schema, table_name) AS name, * FROM system.zorder_advice
  ORDER BY expected_saving DESC NULLS LAST, name, key_position NULLS LAST, queries DESC`;

const COLUMNS: DataColumn<Advice>[] = [
  ['Column', (row) => row.column_name],
  ['Key', ({ key_position: position }) => (position === null ? '–' : <span class="badge good">key {position}</span>)],
  ['Filtered on in', ({ query_share: share }) => <Meter share={share}>{formatShare(share)}</Meter>],
  ['Distinct values', ({ distinct_values: count }) => (count === null ? '–' : formatNumber(Number(count))), 'number'],
  ['Why', ({ reason }) => reason, 'prose'],
];

export function AdvicePage(): VNode {
  return (
    <LookUpPage<Advice>
      title="Z-order advice"
      about="The columns to sort each table by, going by the filters of the past week's queries."
      sql={SQL}
      empty="There is no advice yet. It comes once queries have filtered an Iceberg table."
    >
      {(rows) =>
        [...groupBy(rows, ({ name }) => name)].map(([name, own]) => <TableAdvice key={name} name={name} rows={own} />)
      }
    </LookUpPage>
  );
}

function TableAdvice({ name, rows }: { name: string; rows: readonly Advice[] }): VNode {
  const { openInEditor } = useServices();
  const key = rows.find((row) => row.key_position !== null);
  const statement = key?.statement;
  return (
    <section class="stack advice" aria-label={name}>
      <div>
        <h2>{name}</h2>
        <p class="muted">{key ? describeOutlook(key) : 'No column is worth sorting by.'}</p>
      </div>
      <DataTable label={`Columns of ${name}`} columns={COLUMNS} rows={rows} />
      {statement && (
        <div class="row">
          <pre class="code">{statement}</pre>
          <button onClick={() => openInEditor(statement)}>Open in the editor</button>
        </div>
      )}
    </section>
  );
}

function describeOutlook(advice: Advice): string {
  const files = Number(advice.files_to_sort);
  const work = `${formatCount(files, 'file')} of ${formatSize(Number(advice.bytes_to_sort))}`;
  const share = advice.expected_saving ?? 0;
  const saving = `Sorting ${work} would let the mean query skip ${share < 0.01 ? 'under 1%' : `up to ${formatShare(share)}`} of the table.`;
  return `${files > 0 ? saving : 'No partition is worth sorting now.'}${advice.is_automatic ? ' It is sorted in the background.' : ''}`;
}
