import { Router } from 'express';
import type { Authenticator } from './access/authenticator.js';
import { consoleRoutes } from './console/routes.js';
import type { Coordinator } from './coordinator.js';
import { openApiRoutes } from './openapi/routes.js';
import { apiRoutes } from './routes.js';

/** All that a coordinator serves over HTTP. The console's files and the API's description hold no data, and need no token. */
export function httpRoutes(coordinator: Coordinator, authenticator: Authenticator): Router {
  return Router().use(consoleRoutes(), openApiRoutes(), apiRoutes(coordinator, authenticator));
}
