import { createWriteStream } from 'node:fs';
import { mkdir, mkdtemp, readdir, realpath, rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { hasErrorCode } from '../errors.js';

export function removeTree(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 3 });
}

/**
 * Returns the number of bytes written. It settles only when the file is closed: a pipeline can fail while the file is still
 * being opened, which would then appear after the caller has removed it.
 */
export async function writeStreamTo(
  path: string,
  body: AsyncIterable<Uint8Array>,
  { signal, ...options }: { start?: number; highWaterMark: number; signal?: AbortSignal },
): Promise<number> {
  const file = createWriteStream(path, options);
  const closed = new Promise<void>((resolve) => file.once('close', resolve));
  await pipeline(body, file, { signal }).finally(() => {
    file.destroy();
    return closed;
  });
  return file.bytesWritten;
}

/** Makes this process's own folder under `parent`, and removes those that killed processes of this machine left there. */
export async function makeScratch(parent: string): Promise<string> {
  await mkdir(parent, { recursive: true, mode: 0o700 });
  const prefix = `nunatak-${hostname().replace(/\W/g, '_')}-`;
  for (const name of await readdir(parent)) {
    const pid = name.startsWith(prefix) ? Number(name.slice(prefix.length).split('-')[0]) : NaN;
    if (pid > 0 && !isRunning(pid)) await removeTree(join(parent, name)).catch(() => undefined);
  }
  return realpath(await mkdtemp(join(parent, `${prefix}${process.pid}-`)));
}

export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return !hasErrorCode(error, 'ESRCH');
  }
}
