import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { groupBy } from '../../lib/basics/collections.js';
import { formatNumber } from '../format.js';
import { useServices } from '../services.js';
import { Problem } from '../ui/problem.js';
import { useLoaded } from '../ui/use-loaded.js';
import { WhenLoaded } from '../ui/when-loaded.js';
import { UploadDialog } from '../upload/upload-dialog.js';
import { fullName, type Listing } from './catalog.js';

const MOST_SHOWN = 300;

type Table = Listing['tables'][number];

/** The tables by schema, with a filter. `children` shows one. */
export function TableList({ children }: { children: (table: Table) => ComponentChildren }): VNode {
  const { catalog, refreshCatalog } = useServices();
  const listing = useLoaded(() => catalog.listing(), [catalog]);
  const [filter, setFilter] = useState('');
  const [isUploading, setUploading] = useState(false);
  const placeName = (table: Table): string => `${table.catalog}.${table.schema}`;

  function list({ tables, problems }: Listing): VNode {
    const wanted = filter.trim().toLowerCase();
    const matches = tables.filter((table) => `${placeName(table)}.${table.name}`.toLowerCase().includes(wanted));
    return (
      <div class="groups">
        {problems.map((problem) => (
          <Problem error={problem} />
        ))}
        {[...groupBy(matches.slice(0, MOST_SHOWN), placeName)].map(([place, members]) => (
          <div key={place}>
            <h2>{place}</h2>
            <ul>
              {members.map((table) => (
                <li key={fullName(table)}>{children(table)}</li>
              ))}
            </ul>
          </div>
        ))}
        {matches.length === 0 && (
          <p class="muted">{tables.length > 0 ? 'No table has such a name.' : 'There are no tables.'}</p>
        )}
        {matches.length > MOST_SHOWN && (
          <p class="muted">Filter to see the other {formatNumber(matches.length - MOST_SHOWN)}.</p>
        )}
      </div>
    );
  }

  return (
    <>
      <aside class="card table-list" aria-label="Tables">
        <div class="row">
          <input
            type="search"
            placeholder="Find a table"
            aria-label="Find a table"
            onInput={({ currentTarget }) => setFilter(currentTarget.value)}
          />
          <button class="quiet" aria-label="Refresh the tables" title="Refresh the tables" onClick={refreshCatalog}>
            ↻
          </button>
        </div>
        <WhenLoaded of={listing}>{list}</WhenLoaded>
        <button onClick={() => setUploading(true)}>Upload a file</button>
      </aside>
      {isUploading && <UploadDialog onClose={() => setUploading(false)} />}
    </>
  );
}
