import { z } from 'zod';
import { digestOf } from '../../basics/digest.js';
import { jsonIn } from '../../basics/json.js';
import type { TableName } from '../../sql/lifting/stand-in.js';

export const NOTE_FORMAT = 1;

export const noteSchema = z.object({
  schema: z.string(),
  name: z.string(),
  /** As `tableDigest` gives them. */
  tables: z.array(z.string()),
});

const printedSchema = noteSchema.extend({ format: z.literal(NOTE_FORMAT) });

/**
 * Tells queries that a materialized view may exist, and which tables it reads, so that they need not open every table to find
 * it. Nothing else follows from one: the view itself is asked whether it is there and what it holds.
 */
export type ViewNote = z.infer<typeof noteSchema>;

export function tableDigest({ catalog, schema, name }: TableName): string {
  return digestOf(JSON.stringify([catalog, schema, name])).slice(0, 12);
}

export function noteKey({ schema, name }: Pick<TableName, 'schema' | 'name'>): string {
  return digestOf(JSON.stringify([schema, name]));
}

export function printNote(note: ViewNote): string {
  return JSON.stringify({ format: NOTE_FORMAT, ...note });
}

/** None for one that is damaged, or of another format. */
export function parseNote(text: string): ViewNote[] {
  const { data } = printedSchema.safeParse(jsonIn(text));
  return data ? [data] : [];
}
