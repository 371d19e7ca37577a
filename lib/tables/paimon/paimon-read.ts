/** What a task is told of the Paimon files that it reads. The leaf matches fields, applies vectors and merges. */
import { z } from 'zod';
import { rowRangeSchema } from '../../sql/read-files.js';
import { type FileRef, fileRefSchema } from '../../storage/object-store.js';
import { fieldSchema } from '../fields/field.js';

export const MERGE_ENGINES = ['deduplicate', 'first-row', 'partial-update', 'aggregation'] as const;

export const AGGREGATE_NAMES = [
  ...(['sum', 'product', 'min', 'max', 'bool_and', 'bool_or', 'listagg', 'collect', 'merge_map'] as const),
  ...(['nested_update', 'first_value', 'first_non_null_value', 'last_value', 'last_non_null_value'] as const),
];

const positions = z.array(z.number()).readonly();

const aggregateSchema = z.object({
  position: z.number(),
  name: z.enum(AGGREGATE_NAMES),
  ignoresRetractions: z.boolean(),
  isDistinct: z.boolean(),
  delimiter: z.string(),
  /** Among the fields of a list's elements. */
  nestedKey: positions,
});

/** Columns are known by their positions in the table. */
const mergeRulesSchema = z.object({
  engine: z.enum(MERGE_ENGINES),
  /** They order a key's versions, ahead of the sequence number. */
  sequence: positions,
  isDescending: z.boolean(),
  ignoresDeletes: z.boolean(),
  removesOnDelete: z.boolean(),
  /** A group's members include its sequence. */
  groups: z.array(z.object({ sequence: positions, members: positions, removesRow: z.boolean() })),
  aggregates: z.array(aggregateSchema),
});

const vectorSchema = fileRefSchema.extend({ offset: z.number(), length: z.number(), rows: z.number().optional() });

const dataFileSchema = fileRefSchema.extend({
  totalRows: z.number(),
  /** An index into `schemas`. */
  schema: z.number(),
  vector: vectorSchema.optional(),
  /** It may hold rows that retract others. */
  mayRetract: z.boolean().optional(),
});

/**
 * Some of the keys of overlapping files. The values of the key's first column are cut into steps, whose bounds are text that
 * DuckDB casts. A slice is the steps from `from` up to `to`, less those keys of its first and last step that a hash rules out.
 */
const keySliceSchema = z.object({
  from: z.string().optional(),
  to: z.string().optional(),
  first: z.object({ end: z.string().optional(), shares: z.number(), skipped: z.number() }),
  last: z.object({ start: z.string().optional(), shares: z.number(), taken: z.number() }),
});

const unitSchema = z.object({
  /** One file as it stands, versions of keys from the oldest file on, or different columns of the same rows. */
  kind: z.enum(['file', 'versions', 'columns']),
  partition: z.array(z.string().nullable()).readonly(),
  files: z.array(dataFileSchema),
  rows: rowRangeSchema.optional(),
  slice: keySliceSchema.optional(),
});

const branchReadSchema = z.object({
  /** The wanted columns, and then those that a merge needs too. */
  columns: z.array(z.object({ position: z.number(), field: fieldSchema })),
  partitionKeys: positions,
  keys: positions,
  merge: mergeRulesSchema.optional(),
  /** Each has those of the columns that are to be read from its files, as they were when those were written. */
  schemas: z.array(z.object({ fields: z.array(fieldSchema), hasNanoseconds: z.boolean() })),
  units: z.array(unitSchema),
});

export const paimonReadSchema = z.object({
  kind: z.literal('paimon'),
  tableId: z.string(),
  predicate: z.string(),
  /** A table with a fallback branch has two. */
  branches: z.array(branchReadSchema),
});

export type PaimonRead = z.infer<typeof paimonReadSchema>;
export type BranchRead = z.infer<typeof branchReadSchema>;
export type UnitRead = z.infer<typeof unitSchema>;
export type DataFileRead = z.infer<typeof dataFileSchema>;
export type Vector = z.infer<typeof vectorSchema>;
export type KeySlice = z.infer<typeof keySliceSchema>;
export type MergeRules = z.infer<typeof mergeRulesSchema>;
export type Aggregate = z.infer<typeof aggregateSchema>;

export function paimonFiles({ branches }: PaimonRead): { data: FileRef[]; vectors: FileRef[] } {
  const data = branches.flatMap(({ units }) => units.flatMap(({ files }) => files));
  const vectors = new Map(data.flatMap(({ vector }) => (vector ? [[vector.location, vector] as const] : [])));
  return { data, vectors: [...vectors.values()] };
}
