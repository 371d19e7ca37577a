/** What services tell each other. Messages describe data, and never carry rows. */
import { z } from 'zod';
import { bytesBySourceSchema } from '../cache/blocks.js';
import { ENGINE_VERSION } from '../sql/engine.js';
import type { Channel } from './bus.js';
import { errorSchema } from './job.js';
import { extentSchema, identifierSchema, objectSchema, partSchema, taskSpecSchema } from './task-spec.js';

/** Services work together only when this is equal. */
export const PROTOCOL_VERSION = `6/${ENGINE_VERSION}`;

const taskOrderSchema = z.object({
  id: identifierSchema,
  queryId: identifierSchema,
  coordinator: identifierSchema,
  epoch: z.number(),
  slots: z.int().min(1),
  target: objectSchema,
  /** A second shuffle node, which is given a copy of a result if it can take one. */
  copyTo: z.string().optional(),
  /** Shown to shuffle nodes, which let the task read and write the objects of its run. */
  pass: z.string().optional(),
  /** A spec that is too large for a message is put in the shuffle service as JSON. */
  spec: z.union([taskSpecSchema, partSchema]),
});

/** A task that is likely to be the leaf's next. It may fetch the task's files while its slots are busy, and tells no one. */
const hintSchema = z.object({ epoch: z.number(), run: identifierSchema, spec: taskSpecSchema });

const commandSchema = z.discriminatedUnion('kind', [
  /** The task ends as `handedBack`. */
  z.object({ kind: z.literal('stop'), epoch: z.number(), task: identifierSchema }),
  /** Asks for the outcome of a task that a lease does not list. The fault is `leaf` if its order never came. */
  z.object({ kind: z.literal('report'), epoch: z.number(), task: identifierSchema }),
]);

/** Why a task failed, where that is not the query's own doing. */
const faultSchema = z.discriminatedUnion('kind', [
  /** Nothing went wrong: its slots were taken back, or its leaf is draining. */
  z.object({ kind: z.literal('handedBack') }),
  /** Its leaf was lost, or a message to or from it. */
  z.object({ kind: z.literal('leaf') }),
  /** It could not read from, or write to, the shuffle node at this address. */
  z.object({ kind: z.enum(['input', 'output']), node: z.string() }),
  z.object({ kind: z.literal('memory') }),
  /** Its leaf's scratch disk is full. */
  z.object({ kind: z.literal('disk') }),
  /** It has waited too long for there to be any leaf in its pool, or any shuffle node. */
  z.object({ kind: z.literal('noNodes') }),
]);

const taskOutcomeSchema = z.object({
  id: identifierSchema,
  elapsedMs: z.number(),
  extents: z.array(extentSchema),
  /** Of tables' files: what was left to read after the leaf's own pruning, and how much of anything it had to fetch. */
  bytesScanned: z.number(),
  bytesFromOrigin: z.number(),
  /** Where the bytes of remote files came from, for each input that has a `scan`. */
  scans: z.array(z.object({ scan: z.number(), bytes: bytesBySourceSchema })).optional(),
  /** `UNAVAILABLE` means that another attempt may succeed. */
  error: errorSchema.optional(),
  fault: faultSchema.optional(),
});

const leaseSchema = z.object({
  id: identifierSchema,
  version: z.string(),
  /** The node is stopping, and gives its lease up. */
  ended: z.boolean(),
  /** It is about to stop. A leaf is sent no more tasks, and a shuffle node is written to only when there is no other. */
  isDraining: z.boolean(),
  host: z.string(),
  startedAt: z.number(),
  node: z.discriminatedUnion('role', [
    z.object({
      role: z.literal('leaf'),
      pool: z.string(),
      /** The highest that it has seen. */
      epoch: z.number(),
      slots: z.int().min(1),
      usedSlots: z.number(),
      slotMemoryBytes: z.number(),
      mirrorBytes: z.number(),
      tasks: z.array(z.string()),
    }),
    z.object({ role: z.literal('shuffle'), address: z.string() }),
    /** `store` outlives the process, as the blocks do, and decides which of them the node owns. */
    z.object({ role: z.literal('cache'), address: z.string(), store: z.string() }),
    z.object({ role: z.literal('coordinator'), isLeader: z.boolean() }),
  ]),
});

/**
 * Leaves and shuffle nodes drop a run that has ended, and one of which they hear nothing for `RUN_LEASE_MS`. The first
 * notice of a run's end that a node hears is final.
 */
const runNoticeSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('alive'), runs: z.array(identifierSchema) }),
  z.object({
    kind: z.literal('ended'),
    run: identifierSchema,
    /** The objects that hold the result. */
    keep: z.array(identifierSchema),
    keepMs: z.number(),
  }),
]);

export const RUN_LEASE_MS = 120_000;

export type TaskOrder = z.infer<typeof taskOrderSchema>;
export type Hint = z.infer<typeof hintSchema>;
export type Command = z.infer<typeof commandSchema>;
export type Fault = z.infer<typeof faultSchema>;
export type TaskOutcome = z.infer<typeof taskOutcomeSchema>;
export type Lease = z.infer<typeof leaseSchema>;
export type RunNotice = z.infer<typeof runNoticeSchema>;

export const LEASES: Channel<Lease> = { subject: 'nunatak.leases', schema: leaseSchema };
/** Asks the node with this id, or every node, to renew its lease now. */
export const ROLL_CALL: Channel<string | null> = { subject: 'nunatak.roll-call', schema: identifierSchema.nullable() };
export const RUNS: Channel<RunNotice> = { subject: 'nunatak.runs', schema: runNoticeSchema };
/** A shuffle node names the runs that it holds as still running, in case it missed their end. The leader answers on `RUNS`. */
export const RUN_INQUIRIES: Channel<string[]> = { subject: 'nunatak.run-inquiries', schema: z.array(identifierSchema) };
/** A coordinator names a run whose result it has served to the last row. */
export const RESULTS_READ: Channel<string> = { subject: 'nunatak.results-read', schema: identifierSchema };
/** Shuffle nodes tell each other this every second. To learn it from `LEASES`, each would have to hear every leaf. */
export const SHUFFLE_PEERS: Channel<{ id: string; address: string; version: string; isStaying: boolean }> = {
  subject: 'nunatak.shuffle-peers',
  schema: z.object({ id: identifierSchema, address: z.string(), version: z.string(), isStaying: z.boolean() }),
};
/** The leader says this every second. A leaf that hears a higher epoch stops the tasks of lower ones. */
export const LEADER: Channel<{ id: string; epoch: number }> = {
  subject: 'nunatak.leader',
  schema: z.object({ id: identifierSchema, epoch: z.number() }),
};
/** By job id, between coordinators. */
export const ENDINGS: Channel<string> = { subject: 'nunatak.endings', schema: identifierSchema };

export function tasksFor(leaf: string): Channel<TaskOrder> {
  return { subject: `nunatak.tasks.${leaf}`, schema: taskOrderSchema };
}

export function hintsFor(leaf: string): Channel<Hint> {
  return { subject: `nunatak.hints.${leaf}`, schema: hintSchema };
}

export function commandsFor(leaf: string): Channel<Command> {
  return { subject: `nunatak.commands.${leaf}`, schema: commandSchema };
}

export function outcomesFor(coordinator: string): Channel<TaskOutcome> {
  return { subject: `nunatak.outcomes.${coordinator}`, schema: taskOutcomeSchema };
}

/** A job that a new leader takes over gets new runs, so that nothing that the old one left is taken for theirs. */
export function runOfJob(job: string, epoch: number, number: number): string {
  return `${job}_${epoch}_${number}`;
}

/** Holds the files that were uploaded for a job. It comes before the job's record, and lasts through a change of leader. */
export function uploadRunOf(job: string): string {
  return `${job}_upload`;
}

export function jobOfRun(run: string): string {
  return run.replace(/_(\d+_\d+|upload)$/, '');
}
