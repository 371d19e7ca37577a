import express, { type RequestHandler, Router } from 'express';
import { z } from 'zod';
import { MEDIA_TYPES } from '../../../lib/protocol/job.js';

const TYPE_OF_EXTENSION = { csv: MEDIA_TYPES.spreadsheet, parquet: MEDIA_TYPES.parquet, arrows: MEDIA_TYPES.arrow };
const LARGEST_FORM_BYTES = 16 * 1024;

const fileSchema = z.object({
  id: z.string().regex(/^[\w-]{1,100}$/),
  extension: z.enum(['csv', 'parquet', 'arrows']),
});
const formSchema = z.object({ token: z.string() }).optional();

/**
 * A browser streams to disk only what a link or a form fetches, and neither can set a header. So this turns such a request into
 * the API's own, and passes it on to be authenticated like any other. The token comes in the body, to stay out of URLs and logs.
 */
const asResultRequest: RequestHandler = (request, response, next) => {
  const { id, extension } = fileSchema.parse(request.params);
  const form = formSchema.parse(request.body);
  if (form) request.headers.authorization = `Bearer ${form.token}`;
  request.headers.accept = TYPE_OF_EXTENSION[extension];
  request.method = 'GET';
  request.url = `/v1/queries/${id}/result`;
  response.set({ 'content-disposition': `attachment; filename="${id}.${extension}"`, 'cache-control': 'no-store' });
  next('router');
};

export function downloadRoutes(): Router {
  const path = '/console/downloads/:id.:extension';
  return Router()
    .get(path, asResultRequest)
    .post(path, express.urlencoded({ limit: LARGEST_FORM_BYTES }), asResultRequest);
}
