import { z } from 'zod';

/** How to reach the objects whose locations begin with `prefix`. What is absent comes from the process's own settings. */
export const storeAccessSchema = z.object({
  prefix: z.string(),
  endpoint: z.string().optional(),
  region: z.string().optional(),
  pathStyle: z.boolean().optional(),
  keys: z
    .object({ accessKeyId: z.string(), secretAccessKey: z.string(), sessionToken: z.string().optional() })
    .optional(),
  /** In milliseconds since 1970. */
  expiresAt: z.number().optional(),
});

export type StoreAccess = Readonly<z.infer<typeof storeAccessSchema>>;

/** When the first of them expires. */
export function expiryOf(access: readonly StoreAccess[]): number {
  return access.reduce((least, { expiresAt = Infinity }) => Math.min(least, expiresAt), Infinity);
}

/** Gives access to one table's files, as a catalog does. What it gives is secret, and is never logged or stored. */
export interface Vendor {
  /** The same for as long as it stands for the same table of the same catalog. */
  readonly id: string;
  /** For messages, such as `the catalog prod`. */
  readonly name: string;
  /** Never gives what has expired. With `wasRefused`, it asks its source again rather than repeat its last answer. */
  vend(wasRefused: boolean, signal?: AbortSignal): Promise<readonly StoreAccess[]>;
}
