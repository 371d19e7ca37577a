import { pipeline } from 'node:stream/promises';
import { Router } from 'express';
import { z } from 'zod';
import { bearerOf } from '../../lib/access/bearer.js';
import { objectsOf, type Passes } from '../../lib/access/passes.js';
import { watchForSilence } from '../../lib/basics/silence.js';
import { identifierSchema } from '../../lib/protocol/task-spec.js';
import type { ShuffleClient } from '../../lib/protocol/shuffle-client.js';

const objectSchema = z.object({ node: z.string().default(''), run: identifierSchema, name: identifierSchema });
const rangeSchema = z.object({ offset: z.coerce.number().int().min(0), length: z.coerce.number().int().min(1) });
const uploadSchema = z.object({ 'content-length': z.coerce.number().int().min(1) });
const handOverSchema = z.object({ keepMs: z.coerce.number().int().min(0).optional() });

/** A leaf that vanishes in the middle of a transfer closes no connection, and would keep its memory or its file for good. */
const SILENCE_MS = 20_000;

/** The other end of `HttpShuffleClient`. */
export function shuffleRoutes(store: ShuffleClient, passes?: Passes): Router {
  const router = Router();
  router
    .route('/v1/objects/:run/:name')
    .all((request, response, next) => {
      passes?.check(bearerOf(request.get('authorization')), objectsOf(request.params.run));
      const { socket } = request;
      const stopWatching = watchForSilence(
        SILENCE_MS,
        () => socket.bytesRead + socket.bytesWritten,
        () => socket.destroy(),
      );
      response.once('close', stopWatching);
      next();
    })
    .put(async (request, response) => {
      const object = { ...objectSchema.parse(request.params), ...handOverSchema.parse(request.query) };
      const length = uploadSchema.parse(request.headers)['content-length'];
      // The rest of an upload that fails halfway must still be read, or the next request on its connection is never heard.
      await store.write(object, length, request.iterator({ destroyOnReturn: false })).finally(() => request.resume());
      response.end();
    })
    .get(async (request, response) => {
      const { offset, length } = rangeSchema.parse(request.query);
      const body = await store.read(objectSchema.parse(request.params), offset, length);
      await pipeline(body, response.set({ 'content-length': length, 'content-type': 'application/octet-stream' }));
    });
  return router;
}
