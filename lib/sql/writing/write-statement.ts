/** The statements that change something. Their queries, expressions and types stay the user's own text, for DuckDB to read. */
import type { Token } from '../parsing/tokens.js';

/** Tokens that follow each other in the user's text. */
export type Fragment = readonly Token[];

export interface Name {
  readonly name: string;
  /** Points at it in the user's text, for the end of a message. */
  readonly where: () => string;
}

export interface Path {
  readonly path: readonly string[];
  readonly where: () => string;
}

export interface ColumnDefinition extends Name {
  /** A CREATE TABLE AS may leave it to its query. */
  readonly type?: Fragment;
  readonly isRequired: boolean;
}

/** `transform` is as Iceberg's specification names it. */
export interface PartitionField {
  readonly column: readonly string[];
  readonly transform: string;
}

/** An empty `value` is DEFAULT. */
export interface Assignment extends Name {
  readonly value: Fragment;
}

interface ChangesRows {
  readonly table: Path;
  readonly alias?: string;
  /** The WITH clause before the statement, or nothing. */
  readonly ctes: Fragment;
}

export interface Insert extends ChangesRows {
  readonly kind: 'insert';
  readonly columns?: readonly Name[];
  readonly isByName: boolean;
  /** An empty cell is DEFAULT, and DEFAULT VALUES is one row of no columns. */
  readonly source: { readonly query: Fragment } | { readonly rows: readonly (readonly Fragment[])[] };
}

export interface Delete extends ChangesRows {
  readonly kind: 'delete';
  readonly using?: Fragment;
  readonly condition?: Fragment;
}

export interface Update extends ChangesRows {
  readonly kind: 'update';
  readonly assignments: readonly Assignment[];
  readonly from?: Fragment;
  readonly condition?: Fragment;
}

export type MergeAction =
  | { readonly kind: 'delete' }
  | { readonly kind: 'nothing' }
  | { readonly kind: 'error'; readonly message?: Fragment }
  | { readonly kind: 'update'; readonly assignments: readonly Assignment[] }
  | { readonly kind: 'insert'; readonly columns?: readonly Name[]; readonly values: readonly Fragment[] }
  /** Takes all of the source's columns. */
  | { readonly kind: 'copy'; readonly as: 'update' | 'insert'; readonly isByName: boolean };

export interface MergeClause {
  readonly when: 'MATCHED' | 'NOT MATCHED' | 'NOT MATCHED BY SOURCE';
  readonly condition?: Fragment;
  readonly action: MergeAction;
  readonly where: () => string;
}

export interface Merge extends ChangesRows {
  readonly kind: 'merge';
  readonly source: Fragment;
  readonly join: { readonly on: Fragment } | { readonly using: Fragment };
  readonly clauses: readonly MergeClause[];
}

export type RowStatement = Insert | Delete | Update | Merge;

interface Creates {
  readonly name: Path;
  readonly ifExists: 'fail' | 'keep' | 'replace';
}

export interface CreateTable extends Creates {
  readonly kind: 'createTable';
  readonly columns: readonly ColumnDefinition[];
  readonly partitionBy: readonly PartitionField[];
  readonly properties: Readonly<Record<string, string>>;
  readonly query?: Fragment;
  /** False for WITH NO DATA. */
  readonly hasData: boolean;
}

export interface CreateView extends Creates {
  readonly kind: 'createView';
  readonly columns: readonly Name[];
  readonly query: Fragment;
}

export interface CreateMaterializedView extends Omit<CreateView, 'kind'> {
  readonly kind: 'createMaterializedView';
  readonly partitionBy: readonly PartitionField[];
  /** What follows REFRESH EVERY, as DuckDB casts it to an INTERVAL. */
  readonly interval?: string;
}

export interface Refresh {
  readonly kind: 'refresh';
  readonly view: Path;
  /** Every row is worked out anew, whatever has changed. */
  readonly isFull: boolean;
}

export interface Analyze {
  readonly kind: 'analyze';
  readonly table: Path;
  readonly columns?: readonly Name[];
  readonly percent: number;
}

/** An `Alteration` whose type is still text. */
export type TableChange =
  | { readonly kind: 'addColumn'; readonly path: string[]; readonly type: Fragment; readonly ifNotExists: boolean }
  | { readonly kind: 'widenColumn'; readonly path: string[]; readonly type: Fragment }
  | { readonly kind: 'dropColumn'; readonly path: string[]; readonly ifExists: boolean }
  | { readonly kind: 'renameColumn'; readonly path: string[]; readonly name: string }
  | { readonly kind: 'allowNulls'; readonly path: string[] }
  | { readonly kind: 'partitionBy'; readonly partitionBy: readonly PartitionField[] }
  | { readonly kind: 'setProperties'; readonly properties: Readonly<Record<string, string | null>> };

export interface AlterTable {
  readonly kind: 'alterTable';
  readonly table: Path;
  readonly ifExists: boolean;
  readonly changes: readonly TableChange[];
}

export interface Drop {
  readonly kind: 'drop';
  readonly what: 'table' | 'view' | 'materialized view' | 'schema';
  readonly name: Path;
  readonly ifExists: boolean;
  readonly cascade: boolean;
  readonly purge: boolean;
}

export interface Optimize {
  readonly kind: 'optimize';
  readonly table: Path;
  /** What follows WHERE. */
  readonly condition?: Fragment;
  /** A path leads through structs. */
  readonly zorder?: 'auto' | 'incremental' | readonly Path[];
}

export interface Vacuum {
  readonly kind: 'vacuum';
  readonly table: Path;
  readonly retainMs?: number;
}

export type WriteStatement =
  | RowStatement
  | CreateTable
  | CreateView
  | CreateMaterializedView
  | Refresh
  | Analyze
  | (Creates & { readonly kind: 'createSchema' })
  | AlterTable
  | Drop
  | { readonly kind: 'undrop'; readonly table: Path }
  | Optimize
  | Vacuum;
