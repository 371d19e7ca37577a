import type { Range } from '../../basics/ranges.js';
import type { FileRead } from '../../sql/read-files.js';
import type { FileRef } from '../../storage/object-store.js';
import type { Bounds } from '../bounds.js';
import type { Footer } from '../parquet/parquet-footer.js';
import type { TablePredicate } from '../predicate.js';

/**
 * What a column of the table is in one file. Either it is the file's top-level column at `position`, whose stored values
 * keep their meaning when read as DuckDB's `type`, or it is filled in, with these bounds.
 */
export type ColumnSource = { readonly position: number; readonly type: string } | { readonly bounds: Bounds };

export interface Wish {
  /** The positions of the file's top-level columns that the SQL will read. No other may be touched. */
  readonly columns: readonly number[];
  /** The task's share. Shares that cover a file together are read exactly once, though their edges may move. */
  readonly rows?: readonly [number, number];
  readonly filter?: {
    readonly predicate: TablePredicate;
    /** A column without a source rules nothing out. */
    sourceOf(column: number): ColumnSource | undefined;
  };
  /** Lets the leaf try the query's own filter on some rows, before it fetches their other columns. */
  readonly probe?: {
    /** Where in the file a column of the table is stored, if it is. */
    positionOf(column: number): number | undefined;
    /** A SELECT for those of the table's wanted columns, and then each row's number. Deleted rows may be among them. */
    sql(columns: readonly number[], runs: readonly FileRead[]): string;
  };
}

/**
 * A task's way to one table's files, wherever they are. A reader first says all that it wants, and writes its SQL. The leaf
 * then makes those bytes local, and keeps them so until the SQL has run. Calls may be made all at once: they queue. Each
 * fails with `BAD_DATA`, naming the file, when that is missing or is not of the size stated.
 */
export interface TaskFiles {
  readonly signal: AbortSignal;
  footer(file: FileRef): Promise<Footer>;
  /** The runs of rows that may meet the filter, in order, and the local path to read them at. There may be none. */
  want(file: FileRef, wish: Wish): Promise<FileRead[]>;
  /** Exactly these bytes, now. */
  read(file: FileRef, offset: number, length: number): Promise<Buffer>;
  /** As `read`, for the rows of a file that is not Parquet. */
  readData(file: FileRef, range: Range): Promise<Buffer>;
  /** Says that the SQL will read so many bytes of such a file at `path`, which is its own location or a scratch path. */
  noteScan(file: FileRef, path: string, bytes: number): void;
  /** A new path that the task's SQL can read, and that is removed with the task. */
  scratchPath(): string;
}
