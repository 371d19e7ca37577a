/** How a task reads plain Parquet files, whose footers the coordinator has already matched with the table's columns. */
import { z } from 'zod';
import { present } from '../../basics/collections.js';
import {
  type FileRead,
  groupInOrder,
  numbered,
  type OutputColumn,
  readFilesSql,
  ROW_NUMBER,
  rowRangeSchema,
} from '../../sql/read-files.js';
import { fileRefSchema, type FileRef } from '../../storage/object-store.js';
import { uploadSchema } from '../../storage/upload.js';
import { decodePredicate, encodePredicate } from '../predicate.js';
import type { TaskFiles } from '../reading/task-files.js';
import type { DataFile, FileShare, ReadRequest } from '../table.js';

/** How a table's columns are made from those of a file. Files with the same columns share one. */
export interface FileLayout {
  readonly width: number;
  readonly constants: readonly string[];
  /** SQL for each column of the table: see `FileGroup`. */
  readonly select: readonly string[];
  /** For each column of the table that the file has: where, and its type there unless the cast changes its values. */
  readonly stored: readonly ({ readonly position: number; readonly type?: string } | undefined)[];
}

export interface PlainFile extends DataFile, FileRef {
  readonly layout: FileLayout;
  readonly values: readonly (string | null)[];
}

const strings = z.array(z.string()).readonly();

export const filesReadSchema = z.object({
  kind: z.literal('files'),
  upload: uploadSchema.optional(),
  predicate: z.string(),
  /** The positions in the table of the wanted columns. */
  columns: z.array(z.number()).readonly(),
  groups: z.array(
    z.object({
      width: z.number(),
      constants: strings,
      select: strings,
      /** The wanted columns of the table that these files have. */
      stored: z.array(z.object({ column: z.number(), position: z.number(), type: z.string().optional() })),
      files: z.array(
        fileRefSchema.extend({ rows: rowRangeSchema.optional(), values: z.array(z.string().nullable()).readonly() }),
      ),
    }),
  ),
});

type FilesRead = z.infer<typeof filesReadSchema>;

export function describeFilesRead({ columns, predicate, files }: ReadRequest): FilesRead {
  const shares = files as readonly FileShare<PlainFile>[];
  const groups = groupInOrder(shares, ({ file }) => file.layout);
  return {
    kind: 'files',
    predicate: encodePredicate(predicate),
    columns,
    groups: groups.map((group) => {
      const { width, constants, select, stored } = group[0].file.layout;
      return {
        width,
        constants,
        select: columns.map((column) => present(select[column], 'a column')),
        stored: columns.flatMap((column) => (stored[column] ? [{ column, ...stored[column] }] : [])),
        files: group.map(({ file: { location, size, version, values }, rows }) => ({
          location,
          size,
          version,
          rows,
          values,
        })),
      };
    }),
  };
}

export async function filesReadSql(
  read: FilesRead,
  columns: readonly OutputColumn[],
  files: TaskFiles,
): Promise<string> {
  const predicate = decodePredicate(read.predicate);
  const groups = read.groups.map(async (group) => {
    const sources = new Map(group.stored.map(({ column, position, type }) => [column, type && { position, type }]));
    const wish = {
      columns: group.stored.map(({ position }) => position),
      filter: { predicate, sourceOf: (column: number) => sources.get(column) || undefined },
    };
    const positionOf = (column: number): number | undefined =>
      group.stored.find((it) => it.column === column)?.position;
    const reads = group.files.map(async ({ rows, values, ...file }) => {
      const withValues = (runs: readonly FileRead[]): FileRead[] => runs.map((run) => ({ ...run, values }));
      const sql = (probed: readonly number[], runs: readonly FileRead[]): string => {
        const select = [...probed.map((it) => present(group.select[read.columns.indexOf(it)], 'a column')), ROW_NUMBER];
        return readFilesSql({ columns: numbered(select), groups: [{ ...group, select, files: withValues(runs) }] });
      };
      return withValues(await files.want(file, { ...wish, rows, probe: { positionOf, sql } }));
    });
    return { ...group, files: (await Promise.all(reads)).flat() };
  });
  return readFilesSql({ columns, groups: await Promise.all(groups) });
}
