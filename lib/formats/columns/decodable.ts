/** What a format must give for its files to be read as if they were Parquet. */
import type { Range } from '../../basics/ranges.js';
import type { Column, Vector } from './column.js';

/** DuckDB's own row group, and its unit of parallel work. */
export const GROUP_ROWS = 122_880;

export interface FileSource {
  readonly size: number;
  /** Exactly these bytes. */
  read(offset: number, length: number): Promise<Buffer>;
  /** A table format has its own rules for values, whatever the file says of itself: its calendar is always Gregorian. */
  readonly isOfTableFormat?: boolean;
}

/** One top-level column in one stripe. The bounds are in Parquet's plain encoding, and need not be values of it. */
export interface StripeColumn {
  /** An estimate of what it takes in the file. */
  readonly bytes: number;
  /** And of what it takes when it is decoded, as far as the file tells. */
  readonly decodedBytes?: number;
  readonly min?: Uint8Array;
  readonly max?: Uint8Array;
  readonly nulls?: number;
}

/** The rows that are decoded, kept and skipped together. */
export interface Stripe {
  readonly rows: number;
  /** How many rows each of its row groups has, but for the last. */
  readonly groupRows: number;
  readonly columns: readonly StripeColumn[];
}

/** Work for one thread. It can be sent there. */
export interface Job {
  readonly format: 'orc' | 'avro';
  /** The top-level columns that it decodes, each with its position in the file. */
  readonly columns: readonly { readonly position: number; readonly column: Column }[];
  /** All that it reads of the file. */
  readonly ranges: readonly Range[];
}

export interface Decodable {
  readonly columns: readonly Column[];
  /** None is empty. */
  readonly stripes: readonly Stripe[];
  /** The work that decodes the columns at these positions, of the stripe with this index. */
  jobsFor(stripe: number, positions: readonly number[], read: FileSource['read']): Promise<Job[]>;
}

/** Exactly these bytes of the file, which may be overwritten by the next call. */
export type ReadNow = (offset: number, length: number) => Buffer;

/** For each row group, a vector for each of the job's columns. */
export type Batches = AsyncIterable<{ readonly rows: number; readonly vectors: readonly Vector[] }>;

export function rowsOfGroups({ rows, groupRows }: Pick<Stripe, 'rows' | 'groupRows'>): number[] {
  return Array.from({ length: Math.ceil(rows / groupRows) }, (_, at) => Math.min(groupRows, rows - at * groupRows));
}
