import type { Target } from '../../../../lib/sql/writing/target-columns.js';
import type { Path } from '../../../../lib/sql/writing/write-statement.js';
import type { CatalogChanges } from '../../../../lib/tables/catalogs/catalog-changes.js';
import { duckDbType } from '../../../../lib/tables/fields/field.js';
import type { WritableTable } from '../../../../lib/tables/iceberg/writing/writable-table.js';
import type { WriteTools } from './write-tools.js';

export function changesOf({ catalogs, schema, writer }: WriteTools): Promise<CatalogChanges> {
  return catalogs.changes(schema, writer);
}

/** Fails unless the table exists, can be written, and the user may write it. */
export async function openTarget({ path }: Path, tools: WriteTools): Promise<WritableTable> {
  return (await changesOf(tools)).openTable(path);
}

export function targetOf({ name, layout }: WritableTable): Target {
  return { name, columns: layout.fields.map((field) => ({ name: field.name, type: duckDbType(field) })) };
}
