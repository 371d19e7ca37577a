import { Router } from 'express';
import { NunatakError } from '../../../lib/errors.js';
import { LONGEST_WAIT_SECONDS } from '../../../lib/protocol/job.js';
import { LOAD_MEDIA_TYPE, LOAD_ROUTE, loadQuerySchema } from '../../../lib/protocol/load.js';
import { pacedBody } from '../../../lib/service/arrival.js';
import { type GivenOptions, TABLE_OPTION_NAMES } from '../../../lib/tables/files/table-options.js';
import { callerOf } from '../access/caller.js';
import type { Coordinator } from '../coordinator.js';

const UNNAMED = 'upload';

export function loadRoutes(coordinator: Pick<Coordinator, 'uploads'>): Router {
  return Router().post(LOAD_ROUTE, async (request, response) => {
    const { query } = request;
    if (request.get('content-type')?.split(';', 1)[0]?.trim().toLowerCase() !== LOAD_MEDIA_TYPE)
      throw new NunatakError(
        'INVALID_QUERY',
        `Send the file's bytes as the body, with Content-Type: ${LOAD_MEDIA_TYPE}`,
      );
    const { fileName = UNNAMED, fileSize, wait } = loadQuerySchema.parse(query);
    const names = [fileName].flat();
    const sizes = [fileSize ?? (names.length === 1 ? request.get('content-length') : undefined) ?? []]
      .flat()
      .map(Number);
    if (sizes.length > names.length) throw new NunatakError('INVALID_QUERY', 'Give one fileSize for each fileName');
    const options = Object.fromEntries(
      TABLE_OPTION_NAMES.flatMap((name) => (name in query ? [[name, query[name]]] : [])),
    );

    const gone = new AbortController();
    response.once('close', () => gone.abort());
    const files = names.map((name, index) => ({ name, size: sizes[index] }));
    const loading = (await coordinator.uploads()).as(callerOf(request), gone.signal).load(
      { table: request.params.name, files, options: options as GivenOptions, open: () => pacedBody(request) },
      {
        waitSeconds: wait === undefined ? undefined : Math.min(Number(wait), LONGEST_WAIT_SECONDS),
        idempotencyKey: request.get('idempotency-key') || undefined,
      },
    );
    // A browser hears of a refusal only once it has sent all of its body.
    response.json(await loading.finally(() => request.resume()));
  });
}
