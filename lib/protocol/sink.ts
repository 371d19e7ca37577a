/** How a task is told to write its rows to a table, and what it answers. */
import { z } from 'zod';
import { cachedTableSchema } from '../cache/blocks.js';
import { NunatakError } from '../errors.js';
import { LIMITS } from '../limits.js';
import { tableLayoutSchema, writtenFileSchema } from '../tables/iceberg/writing/written-file.js';

/**
 * The columns of a query that has a sink. Each row is either inserted or deleted, so an updated one comes twice.
 *
 *   with `inserts`   `value` for each field, and `partition` for each partition field, as `partitionKeySql` gives it
 *   with `deletes`   `file` and `position`, which are NULL in a row that is inserted
 *   with `arranged`  `group` and `sortKey`
 *   always           `isCounted`, which is false in the second of two rows that were one
 */
export const SINK_COLUMNS = {
  value: (position: number): string => `value${position}`,
  partition: (position: number): string => `partition${position}`,
  file: 'data_file',
  position: 'data_position',
  group: 'group_number',
  sortKey: 'sort_key',
  isCounted: 'is_counted',
} as const;

export const sinkSchema = z.object({
  table: cachedTableSchema,
  layout: tableLayoutSchema,
  /** Every file's name begins with the job's id, and a data file's ends with the tag. */
  job: z.string().regex(/^[\w-]+$/),
  tag: z
    .string()
    .regex(/^[\w-]*$/)
    .optional(),
  inserts: z.boolean(),
  deletes: z.boolean(),
  /** `sortKey` is SQL for the key, from the form in which its column holds it. */
  arranged: z.object({ sortKey: z.string(), rowGroupRows: z.number().optional() }).optional(),
  /** The rows come in an order that is worth keeping. */
  isOrdered: z.boolean(),
  /** A smaller data file does not go to the table. It becomes a part, number `LEFTOVERS`, of just the table's columns. */
  leastFileBytes: z.number(),
  /** This task's share of the statement's limit. */
  mostPartitions: z.number(),
  /** Shown to cache nodes, which then take blocks of the job's files. */
  pass: z.string().optional(),
});

/** The numbers of such a task's parts. Its report is JSON, and has as many rows as went to the table and were counted. */
export const [REPORT, LEFTOVERS] = [0, 1];

export const reportSchema = z.array(writtenFileSchema);

export type Sink = z.infer<typeof sinkSchema>;

export function isPartitioned({ partitionFields }: Sink['layout']): boolean {
  return partitionFields.some(({ transform }) => transform !== 'void');
}

/** Whether any row may go to any file. */
export function isPlainAppend({ layout, deletes, arranged }: Pick<Sink, 'layout' | 'deletes' | 'arranged'>): boolean {
  return !deletes && !arranged && !isPartitioned(layout);
}

/** Where a file is, of which a manifest will record `path`. */
export function locationOf({ dataFolder }: Sink['layout'], path: string): string {
  return dataFolder.location + path.slice(dataFolder.recorded.length);
}

/** `attempt` is a UUID. `writesOf` relies on this form. */
export function fileNameOf(job: string, attempt: string, number: number, tag?: string): string {
  return `${job}-${attempt}-${number}${tag ? `-${tag}` : ''}.parquet`;
}

export function tooManyPartitions(): NunatakError {
  const limit = `A statement may write to ${LIMITS.writtenPartitions} partitions at most`;
  const advice = 'Write a part of the rows at a time, or partition the table more coarsely, as by month() or bucket().';
  return new NunatakError('LIMIT_EXCEEDED', `${limit}. ${advice}`);
}
