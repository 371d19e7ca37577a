/** Reads columns from files of several schemas, once a table's format has said where in each they are. */
import { present, sum, unique } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import {
  fileConstant,
  type FileGroup,
  type FileRead,
  groupInOrder,
  numbered,
  readFilesSql,
  ROW_NUMBER,
} from '../../sql/read-files.js';
import type { FileRef } from '../../storage/object-store.js';
import type { Footer } from '../parquet/parquet-footer.js';
import type { TablePredicate } from '../predicate.js';
import type { ColumnSource, TaskFiles, Wish } from './task-files.js';

export interface ProjectedColumn {
  readonly sql: string;
  /** The top-level column that it reads. Absent when it is filled in. */
  readonly position?: number;
  /** That column's type, if its statistics hold for the field. */
  readonly type?: string;
}

/** Files that are read alike share one. */
export interface Layout extends Pick<FileGroup, 'width' | 'constants' | 'keepsNanoseconds'> {
  readonly columns: readonly ProjectedColumn[];
}

export interface OpenFile {
  readonly layout: Layout;
  /** None when no row can meet the predicate. */
  readonly runs: readonly FileRead[];
}

/** A further output column. `sql` makes it from a BIGINT of the file's own. */
export interface Tag<File> {
  readonly name: string;
  valueOf(file: File): number;
  sql?(value: string): string;
}

export interface Opening extends Pick<Wish, 'rows'> {
  /** The text of each of the layout's constants. */
  readonly values: readonly (string | null)[];
  readonly predicate: TablePredicate;
  /** By the number that the predicate knows a column by, its place in the layout. */
  readonly indexes: ReadonlyMap<number | undefined, number>;
  /** Lets the leaf rule rows out by the query's own filter. */
  readonly mayProbe: boolean;
  /** What is known of the layout's column at this place, which is filled in. */
  filledSource(index: number): ColumnSource | undefined;
}

/** Fails unless the file has as many rows as its manifest says. */
export async function countedFooter(
  files: TaskFiles,
  { location, size, version, totalRows }: FileRef & { readonly totalRows?: number },
): Promise<{ footer: Footer; rows: number }> {
  const footer = await files.footer({ location, size, version });
  const rows = sum(footer.rowGroups, (group) => group.rows);
  if (rows === (totalRows ?? rows)) return { footer, rows };
  throw new NunatakError('BAD_DATA', `${location} has ${rows} rows, but its manifest says ${totalRows}`);
}

export async function openLaidOut(
  files: TaskFiles,
  { location, size, version }: FileRef,
  layout: Layout,
  opening: Opening,
): Promise<OpenFile> {
  const { rows, values, predicate, indexes, mayProbe } = opening;
  const sourceOf = (column: number): ColumnSource | undefined => {
    const index = indexes.get(column);
    if (index === undefined) return undefined;
    const { position, type } = present(layout.columns[index], 'a column');
    if (position === undefined) return opening.filledSource(index);
    return type === undefined ? undefined : { position, type };
  };
  const columns = unique(layout.columns.flatMap(({ position }) => position ?? []));
  const withValues = (runs: readonly FileRead[]): FileRead[] => runs.map((run) => ({ ...run, values }));
  const columnOf = (column: number): ProjectedColumn => present(layout.columns[indexes.get(column) ?? -1], 'a column');
  const probe: Wish['probe'] = {
    positionOf: (column) => columnOf(column).position,
    sql(probed, runs) {
      const select = [...probed.map((column) => columnOf(column).sql), ROW_NUMBER];
      return readFilesSql({ columns: numbered(select), groups: [{ ...layout, select, files: withValues(runs) }] });
    },
  };
  const wish = { columns, rows, filter: { predicate, sourceOf }, probe: mayProbe ? probe : undefined };
  return { layout, runs: withValues(await files.want({ location, size, version }, wish)) };
}

/** A SELECT for the layouts' columns, under `names`, and then the tags. There must be some run to read. */
export function layoutsSql<File extends OpenFile>(
  files: readonly File[],
  names: readonly string[],
  tags: readonly Tag<File>[] = [],
): string {
  const groups = groupInOrder(files, ({ layout }) => layout).map((group) => {
    const { layout } = group[0];
    const tagged = tags.map((tag, index) => {
      const value = fileConstant(layout.constants.length + index);
      return tag.sql?.(value) ?? value;
    });
    return {
      ...layout,
      constants: [...layout.constants, ...tags.map(() => 'BIGINT')],
      select: [...layout.columns.map(({ sql }) => sql), ...tagged],
      files: group.flatMap((file) => {
        const own = tags.map((tag) => `${tag.valueOf(file)}`);
        return file.runs.map((run) => ({ ...run, values: [...(run.values ?? []), ...own] }));
      }),
    };
  });
  const columns = [...names, ...tags.map(({ name }) => name)].map((name) => ({ name, prototype: 'NULL' }));
  return readFilesSql({ columns, groups });
}
