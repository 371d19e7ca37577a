import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import {
  hashToken,
  makeToken,
  type NewToken,
  type TokenApi,
  type TokenInfo,
  tokenInfoSchema,
  type TokenRequest,
  tokenRequestSchema,
  TOKENS_FRESH_MS,
} from '../../../lib/access/tokens.js';
import { NunatakError } from '../../../lib/errors.js';
import { LARGEST_RECORD_BYTES, Records, type StateStore } from '../../../lib/state/store.js';

const [COLLECTION, KEY, FORMAT] = ['tokens', 'all', 1];

/** For this long its user is told that a token has expired, and not that it is unknown. */
const KEEP_EXPIRED_MS = 7 * 86_400_000;

const storedTokenSchema = tokenInfoSchema.extend({ hash: z.hash('sha256') });
const tokenSetSchema = z.object({
  /** Made with the first token. With `serial`, it tells an older copy of this set from a set that was begun anew. */
  lineage: z.string(),
  serial: z.number(),
  tokens: z.array(storedTokenSchema),
});

export type StoredToken = z.infer<typeof storedTokenSchema>;
export type TokenSet = z.infer<typeof tokenSetSchema>;

/** All tokens are in one record, so one read shows every change. The record stays when its last token is revoked. */
export class TokenStore implements TokenApi {
  private readonly records: Records<TokenSet>;

  constructor(state: StateStore) {
    this.records = new Records(state, COLLECTION, FORMAT, tokenSetSchema);
  }

  async create(request: TokenRequest): Promise<NewToken> {
    const { expiresInSeconds, ...principal } = tokenRequestSchema.parse(request);
    const [{ id, token }, now] = [makeToken(), Date.now()];
    const expiresAt = expiresInSeconds === undefined ? null : new Date(now + expiresInSeconds * 1000).toISOString();
    const info = { id, ...principal, createdAt: new Date(now).toISOString(), expiresAt };
    await this.change((tokens) => {
      const kept = tokens.filter((it) => !hasExpired(it, now - KEEP_EXPIRED_MS));
      const all = [...kept, { ...info, hash: hashToken(token).toString('hex') }];
      if (Buffer.byteLength(JSON.stringify(all)) <= LARGEST_RECORD_BYTES) return all;
      throw new NunatakError(
        'LIMIT_EXCEEDED',
        `Tokens and their rights may take ${LARGEST_RECORD_BYTES} bytes. Revoke some.`,
      );
    });
    return { ...info, token };
  }

  async list(): Promise<TokenInfo[]> {
    return ((await this.records.get(KEY))?.value.tokens ?? []).map((token) => tokenInfoSchema.parse(token));
  }

  async revoke(id: string): Promise<TokenInfo> {
    let revoked: StoredToken | undefined;
    await this.change((tokens) => {
      revoked = tokens.find((token) => token.id === id);
      // What was given is not repeated, since it may be a token that was pasted badly.
      if (!revoked) throw new NunatakError('NOT_FOUND', 'No token has that id. See: nunatak token list');
      return tokens.filter((token) => token !== revoked);
    });
    await sleep(TOKENS_FRESH_MS);
    return tokenInfoSchema.parse(revoked);
  }

  /** The current set, or undefined when no token was ever made. If the store has lost `seen`, that is put back. */
  async load(seen?: TokenSet): Promise<TokenSet | undefined> {
    const stored = await this.records.get(KEY);
    if (!seen || (stored && (stored.value.lineage !== seen.lineage || stored.value.serial >= seen.serial)))
      return stored?.value;
    await this.records.put(KEY, seen, stored?.revision ?? 0);
    return seen;
  }

  private async change(edit: (tokens: StoredToken[]) => StoredToken[]): Promise<void> {
    await this.records.change(
      KEY,
      ({ lineage, serial, tokens } = { lineage: randomUUID(), serial: 0, tokens: [] }) => ({
        lineage,
        serial: serial + 1,
        tokens: edit(tokens),
      }),
    );
  }
}

export function hasExpired({ expiresAt }: TokenInfo, now: number): boolean {
  return expiresAt !== null && Date.parse(expiresAt) <= now;
}
