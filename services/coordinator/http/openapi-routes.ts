import { Router } from 'express';

export const OPENAPI_PATH = '/v1/openapi.json';

/** The document is made when it is first asked for. */
export function openApiRoutes(): Router {
  let text: Promise<string> | undefined;
  return Router().get(OPENAPI_PATH, async (_request, response) => {
    text ??= import('./openapi-document.js').then(({ openApiDocument }) => JSON.stringify(openApiDocument(), null, 2));
    response.type('json').send(await text);
  });
}
