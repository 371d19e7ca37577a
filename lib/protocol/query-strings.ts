/** The query parameters of the routes for jobs. */
import { z } from 'zod';
import { DEFAULT_WAIT_SECONDS, jobStateSchema, LONGEST_WAIT_SECONDS } from './job.js';

export const waitSchema = z.object({
  wait: z.coerce
    .number()
    .min(0)
    .transform((seconds) => Math.min(seconds, LONGEST_WAIT_SECONDS))
    .optional()
    .describe(
      `Seconds to wait for the job to end. The default is ${DEFAULT_WAIT_SECONDS}, and more than ${LONGEST_WAIT_SECONDS} count as that.`,
    ),
});

export const pageToken = z
  .string()
  .transform((token) => token || undefined)
  .optional()
  .describe('The nextPageToken of the page before.');

export const listSchema = z.object({
  state: jobStateSchema.optional(),
  user: z.string().optional(),
  pageToken,
  pageSize: z.coerce.number().int().min(1).max(1000).optional(),
});
