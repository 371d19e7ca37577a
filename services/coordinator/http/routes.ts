import { Router } from 'express';
import { isAdmin } from '../../../lib/access/principal.js';
import { NunatakError } from '../../../lib/errors.js';
import { STATUS_PATH } from '../../../lib/protocol/cluster-status.js';
import type { Authenticator } from '../access/authenticator.js';
import { callerOf, identifyCaller } from '../access/caller.js';
import { tokenRoutes } from '../access/token-routes.js';
import type { Coordinator } from '../coordinator.js';
import { loadRoutes } from '../loading/load-routes.js';
import { consoleRoutes } from './console-routes.js';
import { jobRoutes } from './job-routes.js';
import { openApiRoutes } from './openapi-routes.js';

/** All that a coordinator serves over HTTP. The console's files and the API's description hold no data, and need no token. */
export function httpRoutes(coordinator: Coordinator, authenticator: Authenticator): Router {
  return Router().use(consoleRoutes(), openApiRoutes(), apiRoutes(coordinator, authenticator));
}

/** The HTTP API. A caller is identified before any of its request's body is read. */
function apiRoutes(
  coordinator: Pick<Coordinator, 'jobs' | 'status' | 'uploads'>,
  authenticator: Authenticator,
): Router {
  return Router()
    .use(
      identifyCaller(authenticator),
      jobRoutes(coordinator.jobs),
      loadRoutes(coordinator),
      tokenRoutes(authenticator),
    )
    .get(STATUS_PATH, (request, response) => {
      if (!isAdmin(callerOf(request)))
        throw new NunatakError('FORBIDDEN', "Only an admin of everything may see the cluster's status");
      response.json(coordinator.status());
    });
}
