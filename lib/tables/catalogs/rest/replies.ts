/** The parts of a REST catalog's answers that are read. Servers differ in whether they leave a field out or make it null. */
import { z } from 'zod';
import { NunatakError } from '../../../errors.js';
import { viewMetadataSchema } from '../view-relation.js';
import type { Properties } from './settings.js';

const propertiesSchema = z
  .record(z.string(), z.union([z.string(), z.number(), z.boolean()]).nullable())
  .nullish()
  .transform((all): Properties =>
    Object.fromEntries(
      Object.entries(all ?? {}).flatMap(([key, value]) => (value === null ? [] : [[key, `${value}`]])),
    ),
  );

function list<T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}

export const configSchema = z.object({
  defaults: propertiesSchema,
  overrides: propertiesSchema,
  endpoints: list(z.string()),
});

export const tokenSchema = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  expires_in: z.coerce.number().nullish(),
});

export const pageSchema = z.object({
  // An empty list may be left out, so a gateway's error with the status 200 would pass for one.
  error: z.null().optional(),
  'next-page-token': z.string().nullish(),
  namespaces: list(z.array(z.string())),
  identifiers: list(z.object({ name: z.string() })),
});

export const accessSchema = z.object({
  config: propertiesSchema,
  'storage-credentials': list(z.object({ prefix: z.string(), config: propertiesSchema })),
});

export const tableSchema = accessSchema.extend({
  'metadata-location': z.string().nullish(),
  /** Enough to tell commits apart. */
  metadata: z.object({
    'table-uuid': z.string().nullish(),
    location: z.string().nullish(),
    'last-updated-ms': z.number().nullish(),
    'current-snapshot-id': z.unknown().optional(),
    'current-schema-id': z.unknown().optional(),
  }),
  'read-restrictions': z.record(z.string(), z.unknown()).nullish(),
});

export const viewSchema = z.object({ metadata: viewMetadataSchema });

export const namespaceSchema = z.object({ properties: propertiesSchema });

export type Page = z.output<typeof pageSchema>;
export type AccessReply = z.output<typeof accessSchema>;
export type TableReply = z.output<typeof tableSchema>;

/** A parser's own message would quote the body, which may hold secrets. */
export function parseReply<T>(schema: z.ZodType<T>, text: string, server: string): T {
  let fault = 'is not JSON. Check its URL';
  try {
    return schema.parse(JSON.parse(text));
  } catch (error) {
    if (error instanceof z.ZodError) fault = `has no valid ${String(error.issues[0]?.path[0] ?? 'object')}`;
  }
  throw new NunatakError('BAD_DATA', `An answer of ${server} ${fault}.`);
}
