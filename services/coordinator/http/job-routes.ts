import { pipeline } from 'node:stream/promises';
import express, { type Request, Router } from 'express';
import { NunatakError } from '../../../lib/errors.js';
import { LIMITS } from '../../../lib/limits.js';
import { type DownloadFormat, type JobApi, MEDIA_TYPES, queryRequestSchema } from '../../../lib/protocol/job.js';
import { listSchema, pageToken, waitSchema } from '../../../lib/protocol/query-strings.js';
import { callerOf } from '../access/caller.js';
import type { Jobs } from '../jobs/jobs.js';

const FORMATS = new Map<string, DownloadFormat>([
  ...Object.entries(MEDIA_TYPES).map(([format, type]) => [type, format as DownloadFormat] as const),
  ['application/x-parquet', 'parquet'],
]);

export function jobRoutes(jobs: Jobs): Router {
  const router = Router();
  const jobsFor = (request: Request): JobApi => jobs.as(callerOf(request));
  router.post('/v1/queries', express.json({ limit: LIMITS.requestBytes }), async (request, response) => {
    // A page on another origin can post a form or plain text without asking, but not JSON.
    if (!request.is('json'))
      throw new NunatakError('INVALID_QUERY', 'Send {"sql": "..."} with Content-Type: application/json');
    const options = {
      waitSeconds: waitSchema.parse(request.query).wait,
      idempotencyKey: request.get('idempotency-key') || undefined,
    };
    response.json(await jobsFor(request).submit(queryRequestSchema.parse(request.body), options));
  });
  router.get(
    '/v1/queries',
    async (request, response) => void response.json(await jobsFor(request).list(listSchema.parse(request.query))),
  );
  router.get('/v1/queries/:id', async (request, response) => {
    response.json(await jobsFor(request).get(request.params.id, waitSchema.parse(request.query).wait));
  });
  router.delete(
    '/v1/queries/:id',
    async (request, response) => void response.json(await jobsFor(request).cancel(request.params.id)),
  );

  router.get('/v1/queries/:id/result', async (request, response) => {
    const offered = ['application/json', ...FORMATS.keys()];
    const type = request.accepts(offered);
    if (!type) throw new NunatakError('UNSUPPORTED', `A result is sent as one of ${offered.join(', ')}`);
    const format = FORMATS.get(type);
    response.vary('accept');
    if (!format)
      return void response.json(
        await jobsFor(request).page(request.params.id, pageToken.parse(request.query.pageToken)),
      );

    const gone = new AbortController();
    response.on('close', () => gone.abort());
    const pieces = (await jobsFor(request).download(request.params.id, format, gone.signal))[Symbol.asyncIterator]();
    try {
      // Whatever fails before the first bytes can still be told as an error reply.
      const first = await pieces.next();
      response.type(type);
      if (!first.done) response.write(first.value);
      await pipeline({ [Symbol.asyncIterator]: () => pieces }, response);
    } finally {
      await pieces.return?.();
    }
  });
  return router;
}
