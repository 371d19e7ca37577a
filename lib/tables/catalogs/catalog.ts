import { NunatakError } from '../../errors.js';
import type { TableName } from '../../sql/lifting/stand-in.js';
import type { Guesses } from '../../storage/recall.js';
import type { IcebergSource } from '../iceberg/iceberg-tables.js';
import type { Table, TableChoice } from '../table.js';
import type { CatalogWriter } from './catalog-writer.js';
import type { ViewNote } from './view-notes.js';

export interface CatalogConfig {
  readonly lake?: string;
  readonly tables: readonly { readonly name: string; readonly location: string }[];
  /** Each as `TABLE.OPTION`, for a table of the lake or one of `tables`. */
  readonly tableOptions?: Readonly<Record<string, string>>;
  readonly catalogs?: readonly RemoteCatalogConfig[];
}

export interface RemoteCatalogConfig {
  readonly name: string;
  readonly url: string;
  /** By Iceberg's own names. They may hold secrets. */
  readonly properties?: Readonly<Record<string, string>>;
}

/** A source of names. It does no I/O until a statement needs it. */
export interface Catalog {
  readonly name: string;
  /** For one statement. What was committed before this call is seen, or else one of the `guesses` is disproved. */
  read(signal: AbortSignal, guesses?: Guesses): CatalogReader;
}

/** Names are matched exactly. Every call is safe to repeat, and fails rather than give part of a list. */
export interface CatalogReader {
  /** A nested one has dots between its levels. Given `wanted`, those that differ from it by more than case may be left out. */
  schemas(wanted?: string): Promise<string[]>;
  /** None for a schema that does not exist. */
  entries(schema: string): Promise<Entry[]>;
  load(schema: string, name: string): Promise<Relation | undefined>;
  /** The materialized views of these schemas, or of all, and of any others that cost nothing to find. Some may be gone. */
  viewNotes?(schemas?: readonly string[]): Promise<ViewNote[]>;
  /** Loads the code that writes. */
  writer?(): Promise<CatalogWriter>;
  /** Sentences, each with a space in front, for a table that is missing from a schema. */
  advice?(schema: string, name: string): Promise<string | undefined>;
}

export interface Entry {
  readonly name: string;
  readonly isView: boolean;
}

export interface DeclaredColumn {
  readonly name: string;
  readonly type: string;
  readonly isRequired?: boolean;
}

/** A table or a view, as it was when it was loaded. */
export interface Relation {
  readonly name: TableName;
  /** An Iceberg table's commit. */
  readonly source?: IcebergSource;
  /** Why no statement may change, replace or drop it, whatever its catalog allows. */
  readonly whyReadOnly?: string;
  readonly isView?: boolean;
  /** A view's text. */
  readonly definition?: string;
  /** An Iceberg table's. */
  properties?(): Promise<Readonly<Record<string, string>>>;
  /** Reads as little as it can. */
  columns(): Promise<readonly DeclaredColumn[]>;
  /** Fails with `UNSUPPORTED` for a choice that it does not offer. */
  open(choice: TableChoice): Table;
}

/** For a listing. What a catalog will not show is not there, but any other failure would hide names that are. */
export function noneIfForbidden(error: unknown): never[] {
  if (error instanceof NunatakError && error.code === 'FORBIDDEN') return [];
  throw error;
}
