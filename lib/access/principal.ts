import { z } from 'zod';

/** Each level includes those before it. */
export const LEVELS = ['read', 'write', 'admin'] as const;
export type Level = (typeof LEVELS)[number];

/** `on` is a catalog, a schema in it and a table in that, as far as they are given. Empty, it is everything. */
const rightSchema = z.object({ level: z.enum(LEVELS), on: z.array(z.string()).max(3).readonly() });

export const principalSchema = z.object({
  user: z.string(),
  /** The reservation that the user's queries are charged to. */
  reservation: z.string(),
  rights: z.array(rightSchema).readonly(),
  /** Of the token that the user showed, by which a schedule learns later whether they still have these rights. */
  tokenId: z.string().optional(),
});

export type Right = z.infer<typeof rightSchema>;
export type Principal = z.infer<typeof principalSchema>;

/** Whoever calls a server that asks for no token. */
export const ANONYMOUS: Principal = { user: 'anonymous', reservation: 'default', rights: [{ level: 'admin', on: [] }] };

/** An admin of everything sees and cancels every user's jobs, and manages tokens. */
export function isAdmin({ rights }: Principal): boolean {
  return rights.some(({ level, on }) => level === 'admin' && on.length === 0);
}

/** What a reservation or a pool may be called. */
export const SHARE_NAME = {
  pattern: /^[a-z0-9][\w-]{0,62}$/i,
  description: 'a name of up to 63 ASCII letters, digits, - and _',
} as const;
