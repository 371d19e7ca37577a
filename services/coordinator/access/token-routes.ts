import express, { Router } from 'express';
import type { z } from 'zod';
import { isAdmin } from '../../../lib/access/principal.js';
import { type TokenInfo, tokenListSchema, tokenRequestSchema } from '../../../lib/access/tokens.js';
import { NunatakError } from '../../../lib/errors.js';
import type { Authenticator } from './authenticator.js';
import { callerOf } from './caller.js';

const LARGEST_REQUEST_BYTES = 256 * 1024;

/** A change holds on this coordinator by the time of its reply. */
export function tokenRoutes(authenticator: Authenticator): Router {
  const { stores } = authenticator;
  const lists = (): Promise<TokenInfo[][]> => Promise.all(stores.map((store) => store.list()));
  const router = Router();
  router.use('/v1/tokens', (request, response, next) => {
    if (!isAdmin(callerOf(request)))
      throw new NunatakError('FORBIDDEN', 'Only an admin of everything may manage tokens');
    response.set('cache-control', 'no-store');
    next();
  });
  router.post('/v1/tokens', express.json({ limit: LARGEST_REQUEST_BYTES }), async (request, response) => {
    if (!request.is('json'))
      throw new NunatakError('INVALID_QUERY', 'Send {"user": "..."} with Content-Type: application/json');
    const created = await stores[0].create(tokenRequestSchema.parse(request.body));
    await authenticator.refresh();
    response.json(created);
  });
  router.get('/v1/tokens', async (_request, response) => {
    response.json({ tokens: (await lists()).flat() } satisfies z.infer<typeof tokenListSchema>);
  });
  router.delete('/v1/tokens/:id', async (request, response) => {
    const { id } = request.params;
    const holder = (await lists()).findIndex((tokens) => tokens.some((token) => token.id === id));
    response.json(await (stores[holder] ?? stores[0]).revoke(id));
  });
  return router;
}
