/** What services tell each other. Messages describe data, and never carry rows. */
import { z } from 'zod';
import { ENGINE_VERSION } from '../sql/engine.js';
import { rowRangeSchema } from '../sql/read-files.js';
import { fileRefSchema } from '../storage/object-store.js';
import { tableReadSchema } from '../tables/reading/table-read.js';
import type { Channel } from './bus.js';
import { errorSchema, parametersSchema } from './job.js';

/** Services work together only when this is equal. */
export const PROTOCOL_VERSION = `2/${ENGINE_VERSION}`;

/** Safe in a subject, a URL and a file's name. */
export const identifierSchema = z.string().regex(/^[\w-]{1,128}$/);

/** One task attempt's output on one shuffle node. A job has a run for each query that it needs. */
const objectSchema = z.object({ node: z.string(), run: identifierSchema, name: identifierSchema });

/** A Parquet file inside an object. */
const extentSchema = z.object({ partition: z.number(), offset: z.number(), length: z.number(), rows: z.number() });

export const partSchema = extentSchema.extend({ object: objectSchema });

const strings = z.array(z.string()).readonly();

/** Stands for the credentials that a catalog vends for one table. */
const grantSchema = z.object({
  coordinator: identifierSchema,
  token: z.string(),
  vendor: z.object({ id: z.string(), name: z.string() }),
});

/** The output of an earlier stage. */
const partsReadSchema = z.object({
  kind: z.literal('parts'),
  width: z.number(),
  select: strings,
  parts: z.array(partSchema.extend({ range: rowRangeSchema.optional() })),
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
});

/** Its output has one extent for each manifest, in their order. */
const manifestSpecSchema = z.object({ manifests: z.array(fileRefSchema).readonly(), grant: grantSchema.optional() });

export const taskSpecSchema = z.union([querySpecSchema, manifestSpecSchema]);

export const PARTITION_COLUMN = 'part';

const taskOrderSchema = z.object({
  id: identifierSchema,
  queryId: identifierSchema,
  coordinator: identifierSchema,
  slots: z.int().min(1),
  target: objectSchema,
  /** A spec that is too large for a message is put in the shuffle service as JSON. */
  spec: z.union([taskSpecSchema, partSchema]),
});

const taskOutcomeSchema = z.object({
  id: identifierSchema,
  elapsedMs: z.number(),
  extents: z.array(extentSchema),
  /** Of tables' files: what was left to read after the leaf's own pruning, and how much of anything it had to fetch. */
  bytesScanned: z.number(),
  bytesFromOrigin: z.number(),
  /** `UNAVAILABLE` means that another attempt may succeed. */
  error: errorSchema.optional(),
});

const leaseSchema = z.object({
  id: identifierSchema,
  version: z.string(),
  /** The node is stopping, and gives its lease up. */
  ended: z.boolean(),
  node: z.discriminatedUnion('role', [
    z.object({
      role: z.literal('leaf'),
      slots: z.int().min(1),
      slotMemoryBytes: z.number(),
      mirrorBytes: z.number(),
      tasks: z.array(z.string()),
    }),
    z.object({ role: z.literal('shuffle'), address: z.string() }),
  ]),
});

/** Leaves and shuffle nodes drop a run that has ended, and one of which they hear nothing for `RUN_LEASE_MS`. */
const runNoticeSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('alive'), runs: z.array(identifierSchema) }),
  /** The stage has made enough rows. Its tasks are those whose objects' names begin with `prefix`. */
  z.object({ kind: z.literal('satisfied'), run: identifierSchema, prefix: z.string() }),
  z.object({
    kind: z.literal('ended'),
    run: identifierSchema,
    /** The objects that hold the result. */
    keep: z.array(identifierSchema),
    keepMs: z.number(),
  }),
]);

export const RUN_LEASE_MS = 120_000;

export type ObjectRef = z.infer<typeof objectSchema>;
export type Extent = z.infer<typeof extentSchema>;
export type Part = z.infer<typeof partSchema>;
export type Grant = z.infer<typeof grantSchema>;
export type TaskInput = z.infer<typeof inputSchema>;
export type QuerySpec = z.infer<typeof querySpecSchema>;
export type ManifestSpec = z.infer<typeof manifestSpecSchema>;
export type TaskSpec = z.infer<typeof taskSpecSchema>;
export type TaskOrder = z.infer<typeof taskOrderSchema>;
export type TaskOutcome = z.infer<typeof taskOutcomeSchema>;
export type Lease = z.infer<typeof leaseSchema>;
export type RunNotice = z.infer<typeof runNoticeSchema>;

export const LEASES: Channel<Lease> = { subject: 'nunatak.leases', schema: leaseSchema };
/** Asks every node to renew its lease now. */
export const ROLL_CALL: Channel<null> = { subject: 'nunatak.roll-call', schema: z.null() };
export const RUNS: Channel<RunNotice> = { subject: 'nunatak.runs', schema: runNoticeSchema };
/** By job id, between coordinators. */
export const CANCELS: Channel<string> = { subject: 'nunatak.cancels', schema: identifierSchema };
export const ENDINGS: Channel<string> = { subject: 'nunatak.endings', schema: identifierSchema };

export function tasksFor(leaf: string): Channel<TaskOrder> {
  return { subject: `nunatak.tasks.${leaf}`, schema: taskOrderSchema };
}

export function outcomesFor(coordinator: string): Channel<TaskOutcome> {
  return { subject: `nunatak.outcomes.${coordinator}`, schema: taskOutcomeSchema };
}

export function runOfJob(job: string, number: number): string {
  return `${job}_${number}`;
}

export function jobOfRun(run: string): string {
  return run.replace(/_\d+$/, '');
}
