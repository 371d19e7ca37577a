import type { Engine, Sandbox } from '../sql/engine.js';
import type { Expression } from '../sql/expression.js';
import type { SourceColumn } from '../sql/plan.js';
import type { TableName, TableShape } from '../sql/stand-in.js';
import type { Bounds } from './bounds.js';

export interface TableColumn {
  readonly name: string;
  /** DuckDB's name for it. */
  readonly type: string;
  /** An estimate. */
  readonly distinct?: number;
  readonly bounds?: Bounds;
}

/** How a table's columns are made from those of a file. Files with the same columns share one. */
export interface FileLayout {
  readonly width: number;
  readonly constants: readonly string[];
  /** SQL for each column of the table: see `FileGroup`. */
  readonly select: readonly string[];
}

export interface DataFile {
  /** Its place in the table's order. */
  readonly position: number;
  readonly location: string;
  readonly version: string;
  readonly layout: FileLayout;
  readonly values: readonly (string | null)[];
}

/** The smallest part of a table that is worth skipping, or giving to a task. */
export interface RowGroup {
  readonly file: DataFile;
  readonly firstRow: number;
  readonly rows: number;
  /** By the position of the table's column. */
  readonly bounds: readonly (Bounds | undefined)[];
  readonly columnBytes: readonly number[];
}

export interface ScanRequest {
  readonly columns: readonly SourceColumn[];
  /** Conditions on those columns that every wanted row meets. The query still checks them itself. */
  readonly conditions: readonly Expression[];
}

/** One unchanging version of a table. A query sees the same one wherever it names the table. */
export interface Snapshot extends TableShape {
  readonly columns: readonly TableColumn[];
  /** Two snapshots with the same version have the same columns and rows. */
  readonly version: string;
  readonly fileCount: number;
  /** What a leaf must be allowed to open. */
  readonly access: Sandbox;
  /** The row groups that may hold wanted rows, in the table's order. */
  scan(request: ScanRequest, engine: Engine): Promise<RowGroup[]>;
}

export interface Table {
  readonly name: TableName;
  /** The table as it is now. Fails with `BAD_DATA` or `UNSUPPORTED` rather than leave out a file. */
  snapshot(signal?: AbortSignal): Promise<Snapshot>;
}
