import { z } from 'zod';

/** How a query used one table. Job records keep it, for `system.queries`. */
export const tableUsageSchema = z.object({
  catalog: z.string(),
  schema: z.string(),
  table: z.string(),
  filtered: z.array(z.string()),
  joined: z.array(z.string()),
  /** Those of `filtered` whose tests the bounds of a file could decide. Absent for a query that has no plan. */
  skipping: z.array(z.string()).optional(),
});

export type TableUsage = z.infer<typeof tableUsageSchema>;
