/** What a token is, and how tokens are managed. */
import { createHash, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { ANONYMOUS, LEVELS, principalSchema, SHARE_NAME } from './principal.js';

/** The id is public. The prefix lets a scanner find a token that has leaked. */
const TOKEN = /^nunatak_([0-9a-f]{12})_[0-9a-f]{64}$/;

/** No server goes by an older copy of the tokens while their store answers, so after this long a change holds on all. */
export const TOKENS_FRESH_MS = 1000;

export const tokenRequestSchema = z.strictObject({
  user: z
    .string()
    .max(256)
    .regex(/^(?!\s)[^\p{C}]+(?<!\s)$/u, 'expected a name with no control characters, and no spaces around it')
    .refine((user) => user !== ANONYMOUS.user, `"${ANONYMOUS.user}" is whoever calls a server that asks for no token`),
  reservation: z.string().regex(SHARE_NAME.pattern, `expected ${SHARE_NAME.description}`).default('default'),
  rights: z
    .array(z.strictObject({ level: z.enum(LEVELS), on: z.array(z.string().min(1).max(1024)).max(3).readonly() }))
    .max(1000)
    .default([{ level: 'read', on: [] }]),
  expiresInSeconds: z
    .int()
    .min(1)
    .max(36_500 * 86400)
    .optional(),
});

export const tokenInfoSchema = principalSchema.omit({ tokenId: true }).extend({
  id: z.string(),
  createdAt: z.iso.datetime(),
  expiresAt: z.iso.datetime().nullable(),
});
export const tokenListSchema = z.object({ tokens: z.array(tokenInfoSchema) });
export const newTokenSchema = tokenInfoSchema.extend({ token: z.string() });

export type TokenRequest = z.input<typeof tokenRequestSchema>;
export type TokenInfo = z.infer<typeof tokenInfoSchema>;
export type NewToken = z.infer<typeof newTokenSchema>;

/** The same over a state store and over HTTP. */
export interface TokenApi {
  /** The only time that the token itself is given. */
  create(request: TokenRequest): Promise<NewToken>;
  /** Oldest first. */
  list(): Promise<TokenInfo[]>;
  /** Resolves once every server refuses the token. Throws `NOT_FOUND` when no token has the id. */
  revoke(id: string): Promise<TokenInfo>;
}

export function makeToken(): { id: string; token: string } {
  const id = randomBytes(6).toString('hex');
  return { id, token: `nunatak_${id}_${randomBytes(32).toString('hex')}` };
}

/** Undefined for text that has not a token's form. */
export function idOfToken(token: string): string | undefined {
  return TOKEN.exec(token)?.[1];
}

/** A token has 256 random bits, so a salt or a slow hash would add nothing. */
export function hashToken(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}
