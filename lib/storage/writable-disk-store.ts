import { randomUUID } from 'node:crypto';
import { constants, type Dirent } from 'node:fs';
import { copyFile, link, lstat, mkdir, open, readdir, rename, rmdir, unlink, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { inBatches, mapInBatches } from '../basics/batches.js';
import { type ErrorCode, hasErrorCode, messageOf, NunatakError, unreadable } from '../errors.js';
import { describe, DiskStore } from './disk-store.js';
import type { DatedObject, WritableStore } from './writable-store.js';

const CALLS_AT_ONCE = 16;
/** Another process may prune a folder between our making it and our writing to it. */
const FOLDER_ATTEMPTS = 5;

const FAULTS: readonly (readonly [ErrorCode, ...string[]])[] = [
  ['FORBIDDEN', 'EACCES', 'EPERM', 'EROFS'],
  ['LIMIT_EXCEEDED', 'ENOSPC', 'EDQUOT', 'EFBIG', 'ENAMETOOLONG'],
  ['BAD_DATA', 'ENOTDIR', 'EISDIR', 'EEXIST', 'ELOOP', 'ENOENT'],
];

/** A file is written under a hidden name beside its place, and gets its own name once it is on the disk. */
export class WritableDiskStore extends DiskStore implements WritableStore {
  put(location: string, bytes: Uint8Array, signal?: AbortSignal): Promise<void> {
    return publish(location, (draft) => writeFile(draft, bytes), rename, signal);
  }

  create(location: string, bytes: Uint8Array, signal?: AbortSignal): Promise<boolean> {
    return publish(location, (draft) => writeFile(draft, bytes), linkExclusively, signal);
  }

  upload(location: string, path: string, signal?: AbortSignal): Promise<void> {
    return publish(location, (draft) => copyFile(path, draft, constants.COPYFILE_FICLONE), rename, signal);
  }

  async remove(locations: readonly string[], signal?: AbortSignal): Promise<void> {
    await mapInBatches(locations, CALLS_AT_ONCE, async (location) => {
      signal?.throwIfAborted();
      await unlink(location).catch(ignoreMissing).catch(failedTo('remove', location));
    });
  }

  async prune(folder: string, signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    for (const entry of await entriesOf(folder)) {
      if (entry.isDirectory()) await this.prune(join(folder, entry.name), signal);
    }
    await rmdir(folder).catch((error: unknown) => {
      if (!hasErrorCode(error, 'ENOTEMPTY', 'EEXIST', 'ENOENT', 'ENOTDIR')) failedTo('remove', folder)(error);
    });
  }

  async *walk(folder: string, signal?: AbortSignal): AsyncGenerator<DatedObject> {
    const pending = [''];
    for (let prefix; (prefix = pending.pop()) !== undefined;) {
      signal?.throwIfAborted();
      const files: string[] = [];
      for (const entry of await entriesOf(join(folder, prefix))) {
        if (entry.isDirectory()) pending.push(`${prefix}${entry.name}/`);
        else files.push(prefix + entry.name);
      }
      for await (const file of inBatches(files, CALLS_AT_ONCE, (path) => dated(folder, path))) if (file) yield file;
    }
  }
}

async function publish<T>(
  location: string,
  fill: (draft: string) => Promise<void>,
  place: (draft: string, location: string) => Promise<T>,
  signal: AbortSignal | undefined,
): Promise<T> {
  signal?.throwIfAborted();
  const folder = dirname(resolve(location));
  const draft = join(folder, `.${randomUUID()}.tmp`);
  let outcome: T;
  try {
    await inFolder(folder, () => fill(draft));
    await flush(draft);
    signal?.throwIfAborted();
    outcome = await place(draft, location);
  } catch (error) {
    signal?.throwIfAborted();
    return failedTo('write', location)(error);
  } finally {
    await unlink(draft).catch(() => undefined);
  }
  await flushFolder(folder).catch((error: unknown) => {
    throw new NunatakError('UNAVAILABLE', `${location} may not have reached the disk: ${messageOf(error)}`);
  });
  return outcome;
}

async function inFolder(folder: string, write: () => Promise<void>): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      const first = await mkdir(folder, { recursive: true });
      for (let made = folder; first && made.length >= first.length; made = dirname(made)) {
        await flushFolder(dirname(made));
      }
      return await write();
    } catch (error) {
      if (!hasErrorCode(error, 'ENOENT') || attempt === FOLDER_ATTEMPTS) throw error;
    }
  }
}

/** Unlike a rename, a link never replaces a file. */
async function linkExclusively(draft: string, location: string): Promise<boolean> {
  try {
    await link(draft, location);
    return true;
  } catch (error) {
    // NFS may make the link, lose its answer, and fail when it is asked again.
    if ((await lstat(draft)).nlink > 1) return true;
    if (hasErrorCode(error, 'EEXIST')) return false;
    if (!hasErrorCode(error, 'EPERM', 'ENOTSUP', 'ENOSYS')) throw error;
    const why = 'its file system has no hard links, without which two writers could overwrite each other';
    throw new NunatakError('UNSUPPORTED', `Cannot write ${location}: ${why}`);
  }
}

async function flush(path: string): Promise<void> {
  const handle = await open(path);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** Not every file system can. */
async function flushFolder(folder: string): Promise<void> {
  await flush(folder).catch((error: unknown) => {
    if (!hasErrorCode(error, 'EINVAL', 'ENOTSUP', 'EISDIR', 'EPERM', 'EACCES')) throw error;
  });
}

async function entriesOf(folder: string): Promise<Dirent[]> {
  return (await readdir(folder, { withFileTypes: true }).catch(ignoreMissing).catch(unreadable(folder))) ?? [];
}

async function dated(folder: string, path: string): Promise<DatedObject | undefined> {
  const location = join(folder, path);
  const stats = await lstat(location, { bigint: true }).catch(ignoreMissing).catch(unreadable(location));
  return stats && { ...describe(location, path, stats), modifiedAt: Number(stats.mtimeMs) };
}

function ignoreMissing(error: unknown): undefined {
  if (hasErrorCode(error, 'ENOENT', 'ENOTDIR')) return undefined;
  throw error;
}

function failedTo(verb: string, location: string): (error: unknown) => never {
  return (error) => {
    if (error instanceof NunatakError) throw error;
    const [code = 'UNAVAILABLE'] = FAULTS.find(([, ...causes]) => hasErrorCode(error, ...causes)) ?? [];
    throw new NunatakError(code, `Cannot ${verb} ${location}: ${messageOf(error)}`);
  };
}
