import type { TableDefinition, WritableTable, Writer } from '../iceberg/writing/writable-table.js';

/** What to do about a name that is taken. `fail` is `CONFLICT`. */
export type IfExists = 'fail' | 'keep' | 'replace';

export interface ViewDefinition {
  /** One SELECT, in DuckDB's dialect. */
  readonly sql: string;
  /** Where the names in it that are not qualified are looked for. */
  readonly catalog: string;
  readonly schema: string;
  readonly columns: TableDefinition['columns'];
}

/**
 * Changes what one catalog holds, for one statement. Names are matched exactly, and rights are the caller's to check. Each call
 * takes effect once for a writer's id: when a job runs again, it succeeds without doing or undoing anything more. A call that
 * returns false found nothing to do, since there is no such thing or, for a creation, there is one already.
 */
export interface CatalogWriter {
  createSchema(schema: string, writer: Writer): Promise<boolean>;
  /** Fails with `CONFLICT` unless it is empty. */
  dropSchema(schema: string, writer: Writer): Promise<boolean>;
  /** Of the commit that the statement's reader gives. Fails with `UNSUPPORTED`, and says why, for one that is read-only. */
  open(schema: string, name: string): Promise<WritableTable | undefined>;
  /** A table that comes to be, or takes the place of another, at its first commit. Nothing when one exists and is kept. */
  stage(
    schema: string,
    name: string,
    table: TableDefinition,
    ifExists: IfExists,
    writer: Writer,
  ): Promise<WritableTable | undefined>;
  /** Unless it is purged, its data stays for `undrop` for seven days. */
  drop(schema: string, name: string, purge: boolean, writer: Writer): Promise<boolean>;
  /** Brings back the table of that name that was dropped last. Fails with `CONFLICT` while the name is taken. */
  undrop(schema: string, name: string, writer: Writer): Promise<boolean>;
  createView(schema: string, name: string, view: ViewDefinition, ifExists: IfExists, writer: Writer): Promise<boolean>;
  dropView(schema: string, name: string, writer: Writer): Promise<boolean>;
}
