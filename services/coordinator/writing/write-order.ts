import type { WritableTable } from '../../../lib/tables/iceberg/writing/writable-table.js';
import type { WrittenFile } from '../../../lib/tables/iceberg/writing/written-file.js';

/**
 * What is to become of a query's rows. Its columns are known by their places, and come in this order:
 *
 *   with `inserts`   one for each of the table's fields, of exactly that field's DuckDB type
 *   with `deletes`   the file (VARCHAR) and position (BIGINT) of a row to delete, which no other row names, or NULLs
 *   with both        whether the row's values are to be inserted (BOOLEAN)
 *   with `arranged`  the number of the row's group (INTEGER, from 0), and its sort key, of any type
 */
export interface WriteOrder {
  readonly table: Pick<WritableTable, 'name' | 'layout' | 'vendor'>;
  readonly inserts: boolean;
  readonly deletes: boolean;
  /** No file holds rows of two groups, and a group's files hold its rows in the order of the key. */
  readonly arranged?: { readonly groups: number; readonly rowGroupRows?: number };
  /** Part of each data file's name, of letters, digits and `-`. */
  readonly tag?: string;
}

export interface Wrote {
  /** Nothing refers to them yet. */
  readonly files: readonly WrittenFile[];
  /** Those that the query gave. */
  readonly rows: number;
}
