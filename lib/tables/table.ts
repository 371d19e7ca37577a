import type { Engine, Sandbox } from '../sql/engine.js';
import type { Expression } from '../sql/expression.js';
import type { SourceColumn } from '../sql/plan.js';
import type { SchemaName, TableName, TableShape } from '../sql/lifting/stand-in.js';
import type { FileRef } from '../storage/object-store.js';
import type { Vendor } from '../storage/vendor.js';
import type { Bounds, Value } from './bounds.js';
import type { LOOKUP_TABLES } from './lookup-table.js';
import type { TablePredicate } from './predicate.js';
import type { TableRead } from './reading/table-read.js';

export interface TableColumn {
  readonly name: string;
  /** DuckDB's name for it. */
  readonly type: string;
  /** An estimate. */
  readonly distinct?: number;
  /** The sketch that `distinct` comes from was left by another engine. */
  readonly isSketched?: boolean;
  /** For estimates only, as is `distribution`. */
  readonly bounds?: Bounds;
  readonly distribution?: Distribution;
  /** The values that it has been seen to have, if those are few, sorted. It may have others. */
  readonly dictionary?: readonly string[];
  /** Files are partitioned by some function of it, which their bounds need not show. */
  readonly isPartitionSource?: boolean;
}

/** How a column's values were spread when they were last counted. */
export interface Distribution {
  readonly nullShare: number;
  /** Sorted, with an equal number of rows between any two neighbours. */
  readonly quantiles: readonly Value[];
  /** The commonest values, each with its share of all rows. */
  readonly common: ReadonlyMap<Value, number>;
  readonly averageBytes?: number;
}

/** Each kind of table adds what its reader needs. None of that depends on the scan that found the file. */
export interface DataFile {
  /** Its place in the table's order, and its identity within one snapshot. */
  readonly position: number;
  readonly location: string;
  /** DuckDB cannot read it, so a leaf decodes it into its mirror. */
  readonly isDecoded?: boolean;
  /** It stands for so many that must be read together, of which `location` names one. */
  readonly storedFiles?: number;
}

/** The smallest part of a table that the coordinator can skip or give to a task: a row group, or a whole file. */
export interface Split {
  readonly file: DataFile;
  readonly firstRow: number;
  /** False says nothing. */
  readonly isWholeFile?: boolean;
  /** Before any deletes or merging. */
  readonly rows: number;
  /** By the position of the table's column. They need be known only for the columns that the scan asked for. */
  readonly bounds: readonly (Bounds | undefined)[];
  readonly columnBytes: readonly (number | undefined)[];
  /** What they take in a mirror, where a file that is decoded tells. */
  readonly decodedBytes?: readonly (number | undefined)[];
  /** What a task reads beside those columns, such as deletes. */
  readonly extraBytes?: number;
}

export interface ScanRequest {
  readonly columns: readonly SourceColumn[];
  /** Conditions on those columns that every wanted row meets. The query still checks them itself. */
  readonly conditions: readonly Expression[];
  /** As much of the conditions as bounds can decide. */
  readonly predicate: TablePredicate;
}

/** Leaves, which can parse manifests in the coordinator's place. */
export interface ManifestParsers {
  /** How many calls are worth having under way at once. */
  readonly parallelism: number;
  /** The user wants them used, however little there is to parse. */
  readonly isForced: boolean;
  /** One task. Gives what `parseManifest` gives for each file, and fails as it does. */
  parse(files: readonly FileRef[], vendor: Vendor | undefined, signal: AbortSignal): Promise<Uint8Array[]>;
}

/** A scan adds to these as it goes. */
interface ManifestCounts {
  /** Added to before `scan` returns its promise. */
  manifestsTotal: number;
  /** Those that it asked for, from whatever tier. */
  manifestsOpened: number;
  /** Those that were not in memory. */
  manifestsParsed: number;
}

export interface ScanContext {
  readonly signal: AbortSignal;
  readonly counts: ManifestCounts;
  readonly parsers?: ManifestParsers;
  /** Lends an engine that can open no table, and is set to the query's time zone. */
  useEngine<T>(work: (engine: Engine) => Promise<T>): Promise<T>;
}

export interface Listing {
  /** No more than this is to come. It is known before any manifest is opened. */
  readonly atMost: { readonly files: number; readonly rows: number; readonly bytes: number };
  /** About what part of the table is to come. It stands in for those of the figures above that are infinite. */
  readonly likelyShare?: number;
  /**
   * The splits that may hold wanted rows, in the table's order, with all of a file's in one batch. A batch may be empty. Work
   * is done as batches are asked for: little is read ahead at first, and nothing after the reader has left. Read it once.
   */
  readonly batches: AsyncIterable<readonly Split[]> | Iterable<readonly Split[]>;
}

/** A file, or its rows from the first number up to the second. Shares that cover its rows once give each live row once. */
export interface FileShare<File = DataFile> {
  readonly file: File;
  readonly rows?: readonly [number, number];
}

export interface ReadRequest {
  /** The positions of the table's columns, in the order in which they are wanted. */
  readonly columns: readonly number[];
  /** The reader may leave out rows that fail it. It tests only columns that are wanted. */
  readonly predicate: TablePredicate;
  /** In the table's order. They come from this snapshot's own scans. */
  readonly files: readonly FileShare[];
}

/** What tells a stored table, and each part of it, from every other. It is what anything derived from its rows is judged by. */
export interface Lineage {
  /** Where it is stored. */
  readonly place: string;
  /** A table that is dropped and made again has another. */
  readonly tableId: string;
  /** Two snapshots of one table that agree in this have the same files, with the same deletes. */
  readonly contents: string;
  /** Two columns of one table that agree in this have the same name and type, and the same values in any one file. */
  columnId(position: number): string;
  /** Two files of one table that agree in this have the same live rows. */
  fileId(file: DataFile): string;
  /** About how many were added or removed, if the table's history still tells. */
  rowsChangedSince?(contents: string): number | undefined;
  readonly properties?: Readonly<Record<string, string>>;
  /** The job that committed the snapshot, if that was one of ours. */
  readonly madeBy?: string;
}

/** One unchanging version of a table. A query sees the same one wherever it names the table. */
export interface Snapshot extends TableShape {
  readonly columns: readonly TableColumn[];
  /** Two snapshots with the same version have the same name, columns, rows and locations. */
  readonly version: string;
  readonly fileCount: number;
  /** Its files have not been listed, so there may be more than `fileCount`. */
  readonly isFileCountEstimated?: boolean;
  /** Set when `rows` is exact, and not an upper bound, so that `count(*)` need read nothing. */
  readonly isCounted?: boolean;
  /** It is `"t$rows"`, under t's own name: its last two columns say where each row is stored. */
  readonly hasRowIds?: boolean;
  /** Where on the leaves' own disks most of its files are. A leaf adds any others that its task names. */
  readonly access: Sandbox;
  readonly vendor?: Vendor;
  /** A look-up table has none. */
  readonly lineage?: Lineage;
  /** What a stored table is, in a message, if it has none either because its versions cannot be told apart. */
  readonly whyNoLineage?: string;
  /** Fails, at once or from a batch, rather than leave out a file. */
  scan(request: ScanRequest, context: ScanContext): Promise<Listing>;
  /** What a leaf must be told to read these files. It is JSON, and holds no secret. */
  describeRead(request: ReadRequest): TableRead;
}

export interface SnapshotRequest {
  readonly signal: AbortSignal;
  /** The query has joins to order, so a little reading is worth it for bounds and distinct counts. */
  readonly wantsStatistics: boolean;
}

export interface Table {
  readonly name: TableName;
  /** It is a view, whose query takes its place. Names in that are looked for in this catalog and schema. */
  readonly view?: SchemaName & { readonly sql: string };
  /** Fails with `BAD_DATA` or `UNSUPPORTED` rather than leave out a file. */
  snapshot(request: SnapshotRequest): Promise<Snapshot>;
}

/** `AT (...)`. A version that is text names a branch or a tag, or else is a snapshot's id. */
export type TimeTravel = { readonly version: bigint | string } | { readonly epochMs: number };

/** Which version of a table to open, and which of its look-up tables if any. */
export interface TableChoice {
  readonly at?: TimeTravel;
  readonly lookup?: (typeof LOOKUP_TABLES)[number];
  /** For a materialized view: with the columns that it stores for roll-ups. */
  readonly hasHelpers?: boolean;
}
