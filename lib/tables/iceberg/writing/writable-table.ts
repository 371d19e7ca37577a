/** How a statement changes an Iceberg table, whatever catalog that is in. */
import type { TableName } from '../../../sql/lifting/stand-in.js';
import type { Vendor } from '../../../storage/vendor.js';
import type { FieldType } from '../../fields/field.js';
import type { ScanRequest } from '../../table.js';
import type { TableLayout, WrittenFile } from './written-file.js';

/** The ids in a nested type are given anew when it joins a table. */
export interface NewColumn {
  readonly name: string;
  readonly type: FieldType;
  readonly isRequired: boolean;
}

export interface TableDefinition {
  readonly columns: readonly NewColumn[];
  /** `column` is the path of a field, and `transform` is as the specification names it. */
  readonly partitionBy: readonly { readonly column: readonly string[]; readonly transform: string }[];
  readonly properties: Readonly<Record<string, string>>;
}

/** A `path` leads through structs, and is matched as DuckDB matches names. */
export type Alteration =
  | {
      readonly kind: 'addColumn';
      readonly path: readonly string[];
      readonly type: FieldType;
      readonly ifNotExists: boolean;
    }
  | { readonly kind: 'dropColumn'; readonly path: readonly string[]; readonly ifExists: boolean }
  | { readonly kind: 'renameColumn'; readonly path: readonly string[]; readonly name: string }
  | { readonly kind: 'widenColumn'; readonly path: readonly string[]; readonly type: FieldType }
  | { readonly kind: 'allowNulls'; readonly path: readonly string[] }
  | { readonly kind: 'partitionBy'; readonly partitionBy: TableDefinition['partitionBy'] }
  /** Null removes one. */
  | { readonly kind: 'setProperties'; readonly properties: Readonly<Record<string, string | null>> };

/** What a statement read of the table that it changes: everything, or no more than these scans could give. */
export type ReadSet = 'all' | readonly ScanRequest[];

export type Change =
  /** Adds data files and position deletes. `rowsAffected` is kept with it, for a job that runs again. */
  | {
      readonly kind: 'rows';
      readonly added: readonly WrittenFile[];
      readonly rowsAffected: number;
      /** Must be there if the statement read the table. One that deletes rows is otherwise taken to have read all of it. */
      readonly read?: ReadSet;
      /** Deletes every row that the table had, by dropping its files. */
      readonly removesAll?: boolean;
      /** Deletes the rows of these data files, which are named by their recorded paths. */
      readonly removed?: readonly string[];
      /** Set in the same commit, and unchecked. There is then always a new snapshot, and none may have come in between. */
      readonly properties?: Readonly<Record<string, string>>;
    }
  /** Data files that hold just the live rows of those that they replace, which are named by their recorded paths. */
  | { readonly kind: 'rewrite'; readonly added: readonly WrittenFile[]; readonly removed: readonly string[] }
  | { readonly kind: 'alter'; readonly alterations: readonly Alteration[] };

export interface Writer {
  /** The job's. A table takes one commit of an id, however often that is tried and by whomever. */
  readonly id: string;
  readonly signal: AbortSignal;
}

export interface Commit {
  readonly rowsAffected: number | null;
  /** False when an earlier run of the job had committed, and this one's files are of no use. */
  readonly isNew: boolean;
}

export interface LiveFile {
  /** As manifests record it. */
  readonly path: string;
  readonly size: number;
  readonly rows: number;
  readonly specId: number;
  /** The same for two files exactly when they are in one partition of one spec. */
  readonly partitionKey: string;
  readonly mayHaveDeletes: boolean;
}

export interface Vacuumed {
  readonly snapshots: number;
  readonly files: number;
  readonly bytes: number;
}

/** One commit of a table: the same that the statement's queries read. For a table that is being created, it is still empty. */
export interface WritableTable {
  readonly name: TableName;
  readonly layout: TableLayout;
  readonly vendor?: Vendor;
  /** The commit of this id, if it had been made by then. */
  commitOf(id: string): Commit | undefined;
  files(signal: AbortSignal): AsyncIterable<LiveFile>;
  /**
   * Makes the change on top of whatever has been committed since, or fails with `CONFLICT` if that could lose, repeat or bring
   * back a row. When it fails for certain, it removes the added files. When it cannot find out whether it has committed, it
   * removes nothing and fails with `UNAVAILABLE`, saying so. The signal stops it only while no commit is in doubt.
   */
  commit(change: Change, writer: Writer): Promise<Commit>;
  /** Expires older snapshots, and removes what nothing needs from the table's own location. `sparing` are the ids of jobs that still run. */
  vacuum(retainMs: number, sparing: ReadonlySet<string>, writer: Writer): Promise<Vacuumed>;
}
