import type { Principal } from '../../../lib/access/principal.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import { CatalogSet } from '../../../lib/tables/catalogs/catalog-set.js';
import type { Catalog } from '../../../lib/tables/catalogs/catalog.js';
import type { WritableTable } from '../../../lib/tables/iceberg/writing/writable-table.js';

export const OPTIMIZER = 'system:optimizer';

export interface Inspected {
  readonly table: Pick<WritableTable, 'name' | 'layout' | 'files'>;
  /** Their queries read the same commit. */
  readonly catalogs: CatalogSet;
}

/** Who sorts a table in the background. It has no right to any other. */
export function optimizerOf({ catalog, schema, name }: TableName): Principal {
  return { user: OPTIMIZER, reservation: 'default', rights: [{ level: 'write', on: [catalog, schema, name] }] };
}

/** Sees a table as OPTIMIZE would, and fails as it would for one that is read-only. The caller checks its user's rights. */
export async function inspectTable(name: TableName, all: readonly Catalog[], signal: AbortSignal): Promise<Inspected> {
  const catalogs = new CatalogSet(all, optimizerOf(name), {}, signal);
  const changes = await catalogs.changes(name, { id: OPTIMIZER, signal });
  return { table: await changes.openTable([name.catalog, name.schema, name.name]), catalogs };
}
