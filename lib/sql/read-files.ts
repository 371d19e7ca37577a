import { z } from 'zod';
import { groupBy, runsOf } from '../basics/collections.js';
import { FILLER } from './print-plan.js';
import { escapeGlob, quoteList, quoteName } from './quote.js';

export const rowRangeSchema = z.tuple([z.number(), z.number()]).readonly();

export interface FileRead {
  readonly path: string;
  /** The first row to read, and the one after the last. Absent when all are read. */
  readonly rows?: readonly [number, number];
  /** The file at `path` is one stretch of a table's file, and begins at this row of it. Such a one is read whole. */
  readonly firstRow?: number;
  /** The text of each of the group's constants. */
  readonly values?: readonly (string | null)[];
}

/** Files with the same columns. */
export interface FileGroup<File = FileRead> {
  /** How many columns each file has. */
  readonly width: number;
  /** The types of values that are the same for all of a file's rows, such as its partition's. */
  readonly constants: readonly string[];
  /** SQL for each output column, in terms of `fileColumn`, `fileConstant` and `ROW_NUMBER`. */
  readonly select: readonly string[];
  /** INT96 timestamps are read as nanoseconds, and not as microseconds. */
  readonly keepsNanoseconds?: boolean;
  /** For files that are not Parquet: the call of DuckDB's reader for a list of paths. Their rows have no `ROW_NUMBER`. */
  readonly reader?: (paths: string) => string;
  readonly files: readonly File[];
}

export interface OutputColumn {
  readonly name: string;
  /** SQL for a NULL of its type. */
  readonly prototype: string;
}

export interface FileRelation<File = FileRead> {
  readonly columns: readonly OutputColumn[];
  readonly groups: readonly FileGroup<File>[];
}

/** A row's position in its whole file, from 0. */
export const ROW_NUMBER = 'file_row_number';

export function fileColumn(position: number): string {
  return `k${position}`;
}

export function fileConstant(position: number): string {
  return `p${position}`;
}

/** Output columns for a reader that goes by their order. */
export function numbered(select: readonly string[]): OutputColumn[] {
  return select.map((_, index) => ({ name: `c${index}`, prototype: 'NULL' }));
}

/** Runs of items with the same key keep the table's order. Where there would be more than `most`, each key makes one group. */
export function groupInOrder<T>(items: readonly T[], keyOf: (item: T) => unknown, most = 32): [T, ...T[]][] {
  const runs = runsOf(items, (a, b) => keyOf(a) === keyOf(b));
  return runs.length <= most ? runs : ([...groupBy(items, keyOf).values()] as [T, ...T[]][]);
}

/** A SELECT for the rows of some files, in the order given. */
export function readFilesSql({ columns, groups }: FileRelation): string {
  const list = (select: readonly string[]): string =>
    columns.map(({ name }, index) => `${select[index]} AS ${quoteName(name)}`).join(', ') || `true AS ${FILLER}`;
  // A filter on the row number skips row groups only in a scan of one file, so a partly read file is an arm of its own.
  const arms = groups.flatMap((group) =>
    runsOf(group.files, (a, b) => !a.rows && !b.rows).map(
      (files) => `SELECT ${list(group.select)} FROM ${scan(group, files)}`,
    ),
  );
  return arms.join(' UNION ALL ') || `SELECT ${list(columns.map(({ prototype }) => prototype))} WHERE false`;
}

function scan(group: FileGroup, files: readonly [FileRead, ...FileRead[]]): string {
  // Renaming every column also uncovers `file_row_number` and `file_index` where a file has its own columns of those names.
  const names = Array.from({ length: group.width }, (_, position) => fileColumn(position));
  const paths = quoteList(files.map(({ path }) => escapeGlob(path)));
  // Most writers leave NaN out of a column's bounds, and without `can_have_nan` DuckDB would skip such rows.
  const options = `hive_partitioning = false, can_have_nan = true${group.keepsNanoseconds ? ", int96_as = 'timestamp_ns'" : ''}`;
  const source = `${group.reader?.(paths) ?? `read_parquet(${paths}, ${options})`} f(${names.join(', ')})`;
  const { rows } = files[0];
  const from = rows ? confined(source, rows, group.reader === undefined) : source;
  const ofFile = (values: readonly (string | null)[], type: string): string => {
    const same = values.every((value) => value === values[0]);
    return `CAST(${quoteList(same ? values.slice(0, 1) : values)} AS ${type}[])[${same ? 1 : 'CAST(file_index AS BIGINT) + 1'}]`;
  };
  const added = group.constants.map((type, position) => {
    const values = files.map((file) => file.values?.[position] ?? null);
    return `${ofFile(values, type)} AS ${fileConstant(position)}`;
  });
  if (group.select.some((sql) => sql.includes(ROW_NUMBER))) {
    const starts = files.map(({ firstRow = 0 }) => `${firstRow}`);
    if (starts.some((start) => start !== '0'))
      added.unshift(`${ROW_NUMBER} + ${ofFile(starts, 'BIGINT')} AS ${ROW_NUMBER}`);
    else if (added.length > 0) added.unshift(ROW_NUMBER);
  }
  return added.length === 0 ? from : `(SELECT *, ${added.join(', ')} FROM ${from})`;
}

function confined(source: string, [from, to]: readonly [number, number], hasRowNumbers: boolean): string {
  if (hasRowNumbers) return `${source} WHERE ${ROW_NUMBER} >= ${from} AND ${ROW_NUMBER} < ${to}`;
  return `(FROM ${source} LIMIT ${to - from} OFFSET ${from})`;
}
