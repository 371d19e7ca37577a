/** What a task is to do, and where its output is. */
import { z } from 'zod';
import { cachedTableSchema } from '../cache/blocks.js';
import { rowRangeSchema } from '../sql/read-files.js';
import { fileRefSchema } from '../storage/object-store.js';
import { tableReadSchema } from '../tables/reading/table-read.js';
import { parametersSchema } from './job.js';
import { sinkSchema } from './sink.js';

/** Safe in a subject, a URL and a file's name. */
export const identifierSchema = z.string().regex(/^[\w-]{1,128}$/);

/** One task attempt's output on one shuffle node. A job has a run for each query that it needs. */
export const objectSchema = z.object({ node: z.string(), run: identifierSchema, name: identifierSchema });

/** A Parquet file inside an object. */
export const extentSchema = z.object({
  partition: z.number(),
  offset: z.number(),
  length: z.number(),
  rows: z.number(),
});

export const partSchema = extentSchema.extend({ object: objectSchema });

/** A part, or the rows of it in `range`. */
const partReadSchema = partSchema.extend({ range: rowRangeSchema.optional() });

const strings = z.array(z.string()).readonly();

/** Stands for the credentials that a catalog vends for one table. */
export const grantSchema = z.object({
  coordinator: identifierSchema,
  token: z.string(),
  vendor: z.object({ id: z.string(), name: z.string() }),
});

/** For a read of remote files. */
const remoteSchema = z.object({
  table: cachedTableSchema,
  /** Shown to cache nodes: one for each file that the read names, in their order. */
  passes: strings.optional(),
});

/** A condition that every wanted row of an input meets, which a leaf may try before it fetches the other columns. */
const probeSchema = z.object({
  /** The names that it uses, each with the position of that column in the table. */
  columns: z.array(z.object({ name: z.string(), position: z.number() })),
  condition: z.string(),
  /** It is tried whether or not that is likely to save anything. */
  isForced: z.boolean().optional(),
});

/** The output of an earlier stage. */
const partsReadSchema = z.object({
  kind: z.literal('parts'),
  width: z.number(),
  select: strings,
  parts: z.array(partReadSchema),
});

const schemaNameSchema = z.object({ catalog: z.string(), schema: z.string() });

const inputSchema = z.object({
  name: z.string(),
  /** Set when the input stands for a whole table in the user's own SQL. */
  within: schemaNameSchema.extend({ variant: z.number().optional() }).optional(),
  /** Nothing depends on the values of a column that `isUnread`. It is left out of `read`, and is NULL. */
  columns: z.array(z.object({ name: z.string(), prototype: z.string(), isUnread: z.boolean().optional() })),
  read: z.discriminatedUnion('kind', [partsReadSchema, tableReadSchema]),
  grant: grantSchema.optional(),
  remote: remoteSchema.optional(),
  probe: probeSchema.optional(),
  /** The number by which the task's outcome tells where this input's bytes came from. */
  scan: z.number().optional(),
  /** A condition on the input's columns that confines it to this task's share. */
  filter: z.string().optional(),
});

const querySpecSchema = z.object({
  /** One SELECT over the inputs' names. */
  sql: z.string(),
  inputs: z.array(inputSchema),
  /** Set when `sql` holds the user's own query, which DuckDB then plans for itself. */
  session: schemaNameSchema.extend({ parameters: parametersSchema.optional() }).optional(),
  timeZone: z.string(),
  /** One thread does it best, however many slots the task has. */
  isSerial: z.boolean().optional(),
  access: z.object({ directories: strings, files: strings }),
  /** `partitions` are written by the column `PARTITION_COLUMN`. */
  output: z.enum(['part', 'partitions', 'result']),
  /** Set when the rows go to a table, which decides the task's parts in place of `output`. */
  sink: sinkSchema.extend({ grant: grantSchema.optional() }).optional(),
});

/** Its output has one extent for each manifest, in their order. */
const manifestSpecSchema = z.object({
  manifests: z.array(fileRefSchema).readonly(),
  grant: grantSchema.optional(),
  remote: remoteSchema.optional(),
});

/** Has the cache tier load what a query would read of these inputs. It has no output. */
const warmSpecSchema = z.object({ warm: z.array(inputSchema) });

export const taskSpecSchema = z.union([querySpecSchema, manifestSpecSchema, warmSpecSchema]);

export const PARTITION_COLUMN = 'part';

export type ObjectRef = z.infer<typeof objectSchema>;
export type Extent = z.infer<typeof extentSchema>;
export type Part = z.infer<typeof partSchema>;
export type PartRead = z.infer<typeof partReadSchema>;
export type Grant = z.infer<typeof grantSchema>;
export type TaskInput = z.infer<typeof inputSchema>;
export type QuerySpec = z.infer<typeof querySpecSchema>;
export type ManifestSpec = z.infer<typeof manifestSpecSchema>;
export type WarmSpec = z.infer<typeof warmSpecSchema>;
export type Probe = z.infer<typeof probeSchema>;
export type Remote = z.infer<typeof remoteSchema>;
export type TaskSpec = z.infer<typeof taskSpecSchema>;

/** The outputs of earlier stages that a task reads. */
export function partsReadBy(spec: TaskSpec): PartRead[] {
  return 'sql' in spec ? spec.inputs.flatMap(({ read }) => (read.kind === 'parts' ? read.parts : [])) : [];
}
