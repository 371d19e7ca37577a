/** What a task is told of the Iceberg files that it reads. The leaf matches fields and applies deletes. */
import { z } from 'zod';
import { rowRangeSchema } from '../../sql/read-files.js';
import { fileRefSchema } from '../../storage/object-store.js';
import { fieldSchema, mappedFieldSchema } from '../fields/field.js';

const deleteFileSchema = z.discriminatedUnion('kind', [
  fileRefSchema.extend({ kind: z.literal('positions') }),
  /** One blob of a Puffin file. */
  fileRefSchema.extend({ kind: z.literal('vector'), offset: z.number(), length: z.number(), rows: z.number() }),
  /** `fields` are the ids of its key, which may lie inside structs. */
  fileRefSchema.extend({ kind: z.literal('equality'), fields: z.array(z.number()).readonly() }),
]);

const dataFileSchema = fileRefSchema.extend({
  /** Its path in the manifest, by which position deletes name it, where that differs from its location. */
  recordedPath: z.string().optional(),
  /** Its record count. */
  totalRows: z.number(),
  rows: rowRangeSchema.optional(),
  /** The values of its identity partition fields, by their sources' ids, as text in the form of `Field.initialDefault`. */
  constants: z.record(z.string(), z.string().nullable()).optional(),
  /** Indexes into `deletes`, of exactly those that apply by sequence number and partition. */
  deletes: z.array(z.number()).optional(),
});

export const icebergReadSchema = z.object({
  kind: z.literal('iceberg'),
  /** That of all its files. */
  tableId: z.string().optional(),
  /** The wanted columns, each with its position in the table, by which the predicate knows it. */
  columns: z.array(z.object({ position: z.number(), field: fieldSchema })),
  /** Top-level fields that hold every equality key. They may be wanted too, or have been dropped from the table. */
  keyColumns: z.array(fieldSchema),
  /** For files that have no field ids. */
  nameMapping: z.array(mappedFieldSchema).readonly().optional(),
  predicate: z.string(),
  files: z.array(dataFileSchema),
  deletes: z.array(deleteFileSchema),
});

export type IcebergRead = z.infer<typeof icebergReadSchema>;
export type DataFileRead = z.infer<typeof dataFileSchema>;
export type DeleteFileRead = z.infer<typeof deleteFileSchema>;
