import { clamp } from '../../basics/collections.js';

export interface Size {
  readonly rows: number;
  readonly bytes: number;
}

/** What the table's properties ask for. */
export interface SizeLimits {
  readonly fileBytes: number;
  readonly rowGroupRows?: number;
  /** The most that one query rewrites. */
  readonly batchBytes: number;
}

export interface SortedShape {
  /** A power of two. */
  readonly groups: number;
  readonly rowGroupRows: number;
}

const VECTOR_ROWS = 2048;
/** Each column of a row group is a request to the store, so smaller ones would cost full scans more than they save filters. */
const LEAST_ROW_GROUP_ROWS = 32_768;
const MOST_ROW_GROUP_ROWS = 131_072;
/** Eight slices along each of three columns. */
const WANTED_ROW_GROUPS = 512;
const WANTED_FILES = 64;
const LEAST_FILE_BYTES = 16 * 1024 ** 2;
const MOST_GROUPS = 256;

/** A filter skips no less than a row group, so sorted data is cut finer than other data, as far as its size allows. */
export function sortedShape({ rows, bytes }: Size, limits: SizeLimits): SortedShape {
  const needed = 2 ** Math.ceil(Math.log2(bytes / limits.fileBytes));
  const afforded = Math.min(WANTED_FILES, powerBelow(bytes / LEAST_FILE_BYTES));
  const own = clamp(powerBelow(rows / WANTED_ROW_GROUPS), LEAST_ROW_GROUP_ROWS, MOST_ROW_GROUP_ROWS);
  const vectors = Math.max(1, Math.floor(Math.min(own, limits.rowGroupRows ?? own) / VECTOR_ROWS));
  return { groups: clamp(Math.max(needed, afforded), 1, MOST_GROUPS), rowGroupRows: vectors * VECTOR_ROWS };
}

/** The parts that a filter could tell apart, once the data is sorted. */
export function cellsOf(size: Size, limits: SizeLimits): number {
  const { groups, rowGroupRows } = sortedShape(size, limits);
  return Math.max(groups, Math.ceil(size.rows / rowGroupRows));
}

function powerBelow(value: number): number {
  return 2 ** Math.floor(Math.log2(value));
}
