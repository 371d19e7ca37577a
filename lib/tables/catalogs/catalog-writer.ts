import { DAY_MS } from '../../basics/days.js';
import { NunatakError } from '../../errors.js';
import type { TableName } from '../../sql/lifting/stand-in.js';
import type { TableDefinition, WritableTable, Writer } from '../iceberg/writing/writable-table.js';
import type { Relation } from './catalog.js';

/** How long a dropped table can be brought back. */
export const DROPPED_TABLE_MS = 7 * DAY_MS;

/** What to do about a name that is taken. `fail` is `CONFLICT`. */
export type IfExists = 'fail' | 'keep' | 'replace';

export interface ViewDefinition {
  /** One SELECT, in DuckDB's dialect. */
  readonly sql: string;
  /** Where the names in it that are not qualified are looked for. */
  readonly catalog: string;
  readonly schema: string;
  readonly columns: TableDefinition['columns'];
  /** DuckDB's own names for the columns' types, some of which Iceberg lacks. */
  readonly types?: readonly string[];
}

/**
 * Changes what one catalog holds, for one statement. Names are matched exactly, and rights are the caller's to check. Each call
 * takes effect once for a writer's id: when a job runs again, it succeeds without doing or undoing anything more. A call that
 * returns false found nothing to do, since there is no such thing or, for a creation, there is one already.
 */
export interface CatalogWriter {
  createSchema(schema: string, writer: Writer): Promise<boolean>;
  /** The caller has seen that it is empty. A table that has come since is not lost. */
  dropSchema(schema: string, writer: Writer): Promise<boolean>;
  /** Fails as `drop` would for a table that is not this catalog's to drop. */
  checkOwned?(table: Relation): Promise<void>;
  /** Of the commit that the relation has. Fails with `UNSUPPORTED`, and says why, for one that is read-only. */
  open(table: Relation): Promise<WritableTable>;
  /** A table that comes to be, or takes the place of `replaced`, at its first commit. */
  stage(
    name: TableName,
    table: TableDefinition,
    replaced: Relation | undefined,
    writer: Writer,
  ): Promise<WritableTable>;
  /** Unless it is purged, its data stays for `undrop` for seven days. */
  drop(name: TableName, purge: boolean, writer: Writer): Promise<boolean>;
  /** Brings back the table of that name, in any case, that was dropped last. Fails with `CONFLICT` while the name is taken. */
  undrop(name: TableName, writer: Writer): Promise<boolean>;
  createView(name: TableName, view: ViewDefinition, replaces: boolean, writer: Writer): Promise<boolean>;
  dropView(name: TableName, writer: Writer): Promise<boolean>;
  /** Writes the note of a materialized view, or without `tables` removes it. */
  noteView(name: TableName, tables: readonly string[] | undefined): Promise<void>;
}

export function nameTaken({ schema, name }: TableName, advice = ''): NunatakError {
  return new NunatakError('CONFLICT', `A table or view named ${schema}.${name} already exists.${advice}`);
}

export type Kind = 'table' | 'view' | 'materialized view';

export function wrongKind(
  { name }: TableName,
  is: Kind,
  verb: string,
  other: Kind = is === 'table' ? 'view' : 'table',
): NunatakError {
  const advice = verb === 'drop' ? ` Use DROP ${is.toUpperCase()}.` : verb === 'replace' ? ' Drop it first.' : '';
  return new NunatakError('INVALID_QUERY', `Cannot ${verb} ${name} as a ${other}: it is a ${is}.${advice}`);
}

export function readOnly({ name }: TableName, why: string): NunatakError {
  return new NunatakError('UNSUPPORTED', `${name} is read-only: ${why}`);
}
