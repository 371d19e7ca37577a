import { randomBytes } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { lstat, open, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf, NunatakError } from '../../lib/errors.js';

/** Writes to standard output, or to a file that is replaced only when all of the new one is there. */
export async function writeOutput(
  path: string | undefined,
  content: AsyncIterable<string | Uint8Array>,
  signal: AbortSignal,
): Promise<void> {
  if (path === undefined) return pipeline(content, process.stdout, { end: false, signal });
  // A link, a pipe or a device such as /dev/null is written to, not replaced.
  const existing = await lstat(path).catch(() => undefined);
  const target =
    existing && !existing.isFile()
      ? path
      : join(dirname(path), `.${basename(path)}.${randomBytes(4).toString('hex')}.tmp`);
  const file = await open(target, 'w', existing?.mode).catch((error: unknown) => {
    throw new NunatakError('NOT_FOUND', `Cannot write ${path}: ${messageOf(error).split(',', 1)[0]}`);
  });
  try {
    await pipeline(content, createWriteStream('', { fd: file }), { signal });
    if (target !== path) await rename(target, path);
  } finally {
    if (target !== path) await rm(target, { force: true });
  }
}
