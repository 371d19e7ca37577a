/** What a leaf is told of the table that it writes to, and what it says of each file. Both are plain JSON, and hold no secret. */
import { z } from 'zod';
import { fieldSchema } from '../../fields/field.js';

/** Iceberg's single-value serialization, in base64. */
const serialized = z.string();

/** The two columns that the look-up table `"t$rows"` has after those of `t`: a row's file as the manifest records it, and its place there. */
export const ROW_ID = { file: '$file', position: '$position' } as const;

export const tableLayoutSchema = z.object({
  tableId: z.string(),
  fields: z.array(fieldSchema).readonly(),
  specId: z.number(),
  /** Each `transform` is as the specification names it, such as `bucket[16]`. */
  partitionFields: z
    .array(z.object({ id: z.number(), name: z.string(), transform: z.string(), sourceId: z.number() }))
    .readonly(),
  /** Where new files go, as a store opens it and as manifests record it. Both end in a slash. */
  dataFolder: z.object({ location: z.string(), recorded: z.string() }),
  /** The table's own, of which `write.*` say how large files are and how they are compressed. */
  properties: z.record(z.string(), z.string()),
});

const columnMetricsSchema = z.object({
  id: z.number(),
  bytes: z.number().optional(),
  values: z.number().optional(),
  nulls: z.number().optional(),
  nans: z.number().optional(),
  lower: serialized.optional(),
  upper: serialized.optional(),
});

const fileSchema = z.object({
  /** As manifests record it. */
  path: z.string(),
  size: z.number(),
  rows: z.number(),
  columns: z.array(columnMetricsSchema),
  splitOffsets: z.array(z.number()),
});

export const writtenFileSchema = z.discriminatedUnion('content', [
  /** It has a value for each of the layout's partition fields. */
  fileSchema.extend({ content: z.literal('data'), partition: z.array(serialized.nullable()) }),
  /** Distinct positions, in order, of rows of one data file, whose spec and partition it gets when it is committed. */
  fileSchema.extend({ content: z.literal('positions'), dataFile: z.string() }),
]);

export type TableLayout = z.infer<typeof tableLayoutSchema>;
export type ColumnMetrics = z.infer<typeof columnMetricsSchema>;
export type WrittenFile = z.infer<typeof writtenFileSchema>;
