import type { VNode } from 'preact';
import { sum } from '../../lib/basics/collections.js';
import { formatSize } from '../../lib/basics/sizes.js';
import { formatNumber, formatShare } from '../format.js';
import { type DataColumn, DataTable } from '../ui/data-table.js';
import { Meter } from '../ui/meter.js';
import { LookUpPage } from './look-up-page.js';

type Count = 'memory_bytes' | 'flash_bytes' | 'hits' | 'misses' | 'hit_bytes' | 'miss_bytes';

interface Category extends Readonly<Record<Count | 'name' | 'kind' | 'policy', string>> {
  readonly hit_rate: number | null;
}

const SQL = `SELECT concat_ws('.', table_catalog, table_schema, table_name) AS name, * FROM system.cache
  ORDER BY memory_bytes + flash_bytes DESC, name, kind`;

const POLICIES: Readonly<Record<string, string>> = {
  onSecondMiss: 'on second miss',
  onMiss: 'on miss',
  onWrite: 'on write',
};

const COLUMNS: DataColumn<Category>[] = [
  ['Table', ({ name }) => name, 'prose'],
  ['Kind', ({ kind }) => kind],
  ['Hit rate', ({ hit_rate: rate }) => rate !== null && <Meter share={rate}>{formatShare(rate)}</Meter>],
  ['Hits', (row) => formatNumber(Number(row.hits)), 'number'],
  ['Misses', (row) => formatNumber(Number(row.misses)), 'number'],
  ['In memory', (row) => formatSize(Number(row.memory_bytes)), 'number'],
  ['On flash', (row) => formatSize(Number(row.flash_bytes)), 'number'],
  ['Admitted', ({ policy }) => POLICIES[policy] ?? policy],
];

export function CachePage(): VNode {
  return (
    <LookUpPage<Category>
      title="Cache"
      about="What the cache nodes hold of the tables that you may read, and their reads since they started."
      sql={SQL}
      empty="Nothing is cached. The cache holds what is read from S3, and no local files."
    >
      {(rows) => (
        <>
          <Totals rows={rows} />
          <DataTable label="Cache" columns={COLUMNS} rows={rows} />
        </>
      )}
    </LookUpPage>
  );
}

function Totals({ rows }: { rows: readonly Category[] }): VNode {
  const total = (key: Count): number => sum(rows, (row) => Number(row[key]));
  const figures = {
    'Hit rate': formatShare(total('hits') / Math.max(1, total('hits') + total('misses'))),
    'Read from the cache': formatSize(total('hit_bytes')),
    'In memory': formatSize(total('memory_bytes')),
    'On flash': formatSize(total('flash_bytes')),
  };
  return (
    <dl class="figures">
      {Object.entries(figures).map(([name, figure]) => (
        <div class="card">
          <dt class="muted">{name}</dt>
          <dd>{figure}</dd>
        </div>
      ))}
    </dl>
  );
}
