import type { BigIntStats } from 'node:fs';
import { open, readdir, realpath, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { clamp } from '../basics/collections.js';
import { hasErrorCode, unreadable } from '../errors.js';
import type { Child, ObjectStore, ReadOptions, StoredObject } from './object-store.js';

/** Node cannot read 2 GiB in one call. */
const LONGEST_READ = 1024 ** 3;

export class DiskStore implements ObjectStore {
  async stat(location: string): Promise<StoredObject | { folder: string } | undefined> {
    try {
      const real = await realpath(location);
      const stats = await stat(real, { bigint: true });
      return stats.isDirectory() ? { folder: real } : describe(real, basename(location), stats);
    } catch (error) {
      if (hasErrorCode(error, 'ENOENT', 'ENOTDIR')) return undefined;
      return unreadable(location)(error);
    }
  }

  async file(location: string): Promise<StoredObject | undefined> {
    const found = await this.stat(location);
    return found && 'size' in found ? found : undefined;
  }

  async children(folder: string): Promise<Child[]> {
    const entries = await readdir(folder, { withFileTypes: true }).catch(unreadable(folder));
    return Promise.all(
      entries.map(async (entry) => {
        const location = join(folder, entry.name);
        // A link that leads nowhere is a fault only for a query that names it.
        const target = entry.isSymbolicLink() ? await stat(location).catch(() => entry) : entry;
        return { name: entry.name, location, isFolder: target.isDirectory() };
      }),
    );
  }

  async list(folder: string, skip: (path: string) => boolean, signal?: AbortSignal): Promise<StoredObject[]> {
    const found: StoredObject[] = [];
    // `ancestors` stops a link that leads back up the tree.
    const walk = async (directory: string, prefix: string, ancestors: readonly string[]): Promise<void> => {
      signal?.throwIfAborted();
      const entries = (await readdir(directory, { withFileTypes: true })).filter(({ name }) => !skip(prefix + name));
      await Promise.all(
        entries.map(async (entry) => {
          const path = join(directory, entry.name);
          const location = entry.isSymbolicLink() ? await realpath(path) : path;
          const stats = await stat(location, { bigint: true });
          if (stats.isFile()) found.push(describe(location, prefix + entry.name, stats));
          else if (stats.isDirectory() && !ancestors.includes(location)) {
            await walk(location, `${prefix}${entry.name}/`, [...ancestors, location]);
          }
        }),
      );
    };
    await realpath(folder)
      .then((root) => walk(root, '', [root]))
      .catch(unreadable(folder));
    return found.sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  async read(location: string, offset: number, length: number, { signal }: ReadOptions = {}): Promise<Buffer> {
    signal?.throwIfAborted();
    return readRange(location, offset, length).catch(unreadable(location));
  }
}

async function readRange(location: string, offset: number, length: number): Promise<Buffer> {
  const file = await open(location);
  try {
    // A corrupt length must not cost more memory than the file has bytes.
    const buffer = Buffer.alloc(clamp((await file.stat()).size - offset, 0, length));
    let filled = 0;
    while (filled < buffer.length) {
      const { bytesRead } = await file.read(
        buffer,
        filled,
        Math.min(buffer.length - filled, LONGEST_READ),
        offset + filled,
      );
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return buffer.subarray(0, filled);
  } finally {
    await file.close();
  }
}

export function describe(location: string, path: string, stats: BigIntStats): StoredObject {
  // The inode and device are left out: two machines that mount one share see different ones.
  return { location, path, size: Number(stats.size), version: `${stats.size}-${stats.mtimeNs}-${stats.ctimeNs}` };
}
