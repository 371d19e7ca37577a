import { z } from 'zod';
import type { TableName } from '../../sql/stand-in.js';
import { digestOf } from './names.js';

const FORMAT = 1;

const noteSchema = z.object({
  format: z.literal(FORMAT),
  schema: z.string(),
  name: z.string(),
  /** As `tableDigest` gives them. */
  tables: z.array(z.string()),
});

/**
 * Tells queries that a materialized view may exist, and which tables it reads, so that they need not open every table to find
 * it. Nothing else follows from one: the view itself is asked whether it is there and what it holds.
 */
export type ViewNote = Omit<z.infer<typeof noteSchema>, 'format'>;

export function tableDigest({ catalog, schema, name }: TableName): string {
  return digestOf(JSON.stringify([catalog, schema, name])).slice(0, 12);
}

export function noteKey({ schema, name }: Pick<TableName, 'schema' | 'name'>): string {
  return digestOf(JSON.stringify([schema, name]));
}

export function printNote(note: ViewNote): string {
  return JSON.stringify({ format: FORMAT, ...note });
}

/** None for one that is damaged, or of another format. */
export function parseNote(text: string): ViewNote[] {
  try {
    return [noteSchema.parse(JSON.parse(text))];
  } catch {
    return [];
  }
}
