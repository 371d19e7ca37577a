import type { VNode } from 'preact';
import { placeOf, rememberedSettings } from '../query/settings.js';
import { useServices } from '../services.js';
import { hrefOf } from '../session/route.js';
import { Page } from '../ui/page.js';
import { fullName, nameFrom, type TableName } from './catalog.js';
import { TableDetails } from './table-details.js';
import { TableList } from './table-list.js';

export function TablesPage({ path: [catalog, schema, name] }: { path: readonly string[] }): VNode {
  const { openInEditor } = useServices();
  const chosen = catalog && schema && name ? { catalog, schema, name } : undefined;
  const query = (table: TableName): void =>
    openInEditor(`SELECT * FROM ${nameFrom(placeOf(rememberedSettings()), table)} LIMIT 100`);
  const actions = <>{chosen && <button onClick={() => query(chosen)}>Query this table</button>}</>;
  return (
    <div class="split">
      <TableList>
        {(table) => (
          <a
            class="entry"
            href={hrefOf('tables', table.catalog, table.schema, table.name)}
            title={table.name}
            aria-current={chosen && fullName(chosen) === fullName(table)}
          >
            <span>{table.name}</span> {table.isView && <small>view</small>}
          </a>
        )}
      </TableList>
      <Page title={chosen?.name ?? 'Tables'} about={chosen && `${catalog}.${schema}`} actions={actions}>
        {chosen ? (
          <TableDetails key={fullName(chosen)} table={chosen} />
        ) : (
          <p class="empty">Choose a table to see its columns and first rows.</p>
        )}
      </Page>
    </div>
  );
}
