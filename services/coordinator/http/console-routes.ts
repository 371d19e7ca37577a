import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import express, { Router } from 'express';
import { hasErrorCode, NunatakError } from '../../../lib/errors.js';
import { downloadRoutes } from './download-routes.js';

/** `dist/console`, whether this file runs from `dist` or from the source. */
const BUILT = fileURLToPath(
  new URL(import.meta.url.endsWith('.ts') ? '../../../dist/console' : '../../../console', import.meta.url),
);

/** The nonce is for the style sheet that the editor makes. The form and the frame are those of a download. */
function contentPolicy(nonce: string): string {
  return [
    "default-src 'none'",
    "script-src 'self'",
    `style-src 'self' 'nonce-${nonce}'`,
    "img-src 'self' data:",
    "connect-src 'self'",
    "form-action 'self'",
    "frame-src 'self'",
    "frame-ancestors 'none'",
    "base-uri 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');
}

/** The web console's page and files. */
export function consoleRoutes(folder = BUILT): Router {
  return (
    Router()
      .get('/', async (_request, response) => {
        const page = await readFile(join(folder, 'index.html'), 'utf8').catch((error: unknown) => {
          if (!hasErrorCode(error, 'ENOENT')) throw error;
          throw new NunatakError('NOT_FOUND', 'The console has not been built. Run: npm run build');
        });
        const nonce = randomBytes(16).toString('base64');
        response.set({
          'content-security-policy': contentPolicy(nonce),
          'x-frame-options': 'DENY',
          'referrer-policy': 'no-referrer',
          'cache-control': 'no-store',
        });
        response.type('html').send(page.replace('{{nonce}}', nonce));
      })
      // Their names change with their content.
      .use(
        '/console/assets',
        express.static(join(folder, 'assets'), { immutable: true, maxAge: '1y', redirect: false }),
      )
      .get('/console/licences.txt', (_request, response) => response.sendFile('licences.txt', { root: folder }))
      .use(downloadRoutes())
  );
}
