import { z } from 'zod';
import { quoteName, quoteText } from '../../../lib/sql/quote.js';
import { uploadSchema } from '../../../lib/storage/upload.js';

/** What a job that loads files has in place of a statement. Only a coordinator makes one, and no client ever sees it. */
export const loadOrderSchema = z.object({
  table: z.array(z.string()),
  options: z.record(z.string(), z.string()),
  upload: uploadSchema,
  /** The same for two requests exactly when they ask for the same thing. */
  digest: z.string(),
});

export type LoadOrder = z.infer<typeof loadOrderSchema>;

/** What the job shows as its SQL. It is no statement that can be run. */
export function describeLoad({ table, upload }: LoadOrder): string {
  return `LOAD ${upload.files.map(({ name }) => quoteText(name)).join(', ')} INTO ${quoteName(...table)}`;
}
