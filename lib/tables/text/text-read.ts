/** What a task is told about text files. Nothing is left for DuckDB to guess. */
import { z } from 'zod';
import { rowRangeSchema } from '../../sql/read-files.js';
import { fileRefSchema } from '../../storage/object-store.js';
import { uploadSchema } from '../../storage/upload.js';
import { syntaxSchema } from './survey.js';

const strings = z.array(z.string()).readonly();

const readerSchema = z.object({
  syntax: syntaxSchema,
  /** DuckDB reads the file itself, a copy of a part of its text, or that part's rows written anew in the plainest form. */
  way: z.enum(['inPlace', 'copied', 'rewritten']),
  hasHeader: z.boolean(),
  /** No row of what DuckDB reads has more bytes. */
  rowBytes: z.number(),
  /** Of JSON objects, each with its type. */
  keys: z.array(z.tuple([z.string(), z.string()])).readonly(),
  isGzipped: z.boolean(),
  encoding: z.string(),
});

const shareSchema = fileRefSchema.extend({
  values: z.array(z.string().nullable()).readonly(),
  /** The bytes of its text, as UTF-8, that hold the task's rows. */
  text: rowRangeSchema,
  /** Which of the rows in those bytes are the task's, unless all are. */
  rows: rowRangeSchema.optional(),
  /** About how much of the stored file that is. */
  storedBytes: z.number(),
});

export const textReadSchema = z.object({
  kind: z.literal('text'),
  upload: uploadSchema.optional(),
  groups: z.array(
    z.object({
      width: z.number(),
      constants: strings,
      select: strings,
      reader: readerSchema,
      files: z.array(shareSchema),
    }),
  ),
});

export type TextRead = z.infer<typeof textReadSchema>;
export type TextReader = z.infer<typeof readerSchema>;
export type TextShare = z.infer<typeof shareSchema>;
