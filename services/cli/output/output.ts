import { randomBytes } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { lstat, open, realpath, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf, NunatakError } from '../../../lib/errors.js';
import { printable } from './render.js';

/** Writes to standard output, or to a file that is replaced only when all of the new one is there. */
export async function writeOutput(
  path: string | undefined,
  content: AsyncIterable<string | Uint8Array>,
  signal: AbortSignal,
): Promise<void> {
  if (path === undefined) return pipeline(content, process.stdout, { end: false, signal });
  // A link stays, and its target is replaced. But /dev/stdout leads to a file that the shell has opened.
  const final = path.startsWith('/dev/') ? path : await realpath(path).catch(() => path);
  // A pipe or a device is written to.
  const existing = await lstat(final).catch(() => undefined);
  const target =
    existing && !existing.isFile()
      ? final
      : join(dirname(final), `.${basename(final)}.${randomBytes(4).toString('hex')}.tmp`);
  const file = await open(target, 'w', existing?.mode).catch((error: unknown) => {
    throw new NunatakError('NOT_FOUND', `Cannot write ${path}: ${messageOf(error).split(',', 1)[0]}`);
  });
  try {
    await pipeline(content, createWriteStream('', { fd: file }), { signal });
    if (target !== final) await rename(target, final);
  } finally {
    if (target !== final) await rm(target, { force: true });
  }
}

/** Says something on standard error. */
export function tell(message: string): void {
  process.stderr.write(`${printable(message, '\n\t')}\n`);
}
