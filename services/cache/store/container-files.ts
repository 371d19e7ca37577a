import { constants } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { sum } from '../../../lib/basics/collections.js';
import { hasErrorCode } from '../../../lib/errors.js';
import type { FileIo } from './file-io.js';

export const FILE_MODE = 0o600;
const MOST_OPEN_FILES = 128;
/** Far more than a container's entries take. */
const LONGEST_INDEX_BYTES = 64 * 1024 * 1024;

type Part = 'blocks' | 'index';

interface OpenFile {
  readonly handle: Promise<FileHandle>;
  /** The cache of open files counts as one. */
  users: number;
}

function fileNameOf(container: number, part: Part): string {
  return `${String(container).padStart(12, '0')}.${part}`;
}

export function containerOfFile(name: string): number | undefined {
  const [, digits] = /^(\d{12})\.(?:blocks|index)$/.exec(name) ?? [];
  return digits === undefined ? undefined : Number(digits);
}

/** The containers' files. It removes only those that it created or was told to adopt. */
export class ContainerFiles {
  private readonly sizes = new Map<string, number>();
  private readonly closing = new Set<Promise<void>>();
  private readonly opened = new LRUCache<string, OpenFile>({
    max: MOST_OPEN_FILES,
    dispose: (file) => this.release(file),
  });

  constructor(
    private readonly directory: string,
    private readonly io: FileIo,
  ) {}

  get bytes(): number {
    return sum(this.sizes.values(), (size) => size);
  }

  adopt(name: string, size: number): void {
    this.sizes.set(name, size);
  }

  sizeOf(container: number, part: Part): number | undefined {
    return this.sizes.get(fileNameOf(container, part));
  }

  async create(container: number, part: Part): Promise<void> {
    const name = fileNameOf(container, part);
    const handle = await open(join(this.directory, name), 'wx+', FILE_MODE);
    this.sizes.set(name, 0);
    this.opened.set(name, { handle: Promise.resolve(handle), users: 1 });
  }

  /** Resolves with the number of bytes, which is fewer than the buffers hold only at the file's end. */
  read(container: number, part: Part, buffers: readonly Buffer[], position: number): Promise<number> {
    return this.using(fileNameOf(container, part), (handle) => transfer(this.io.read, handle, buffers, position));
  }

  async readIndex(container: number): Promise<Buffer> {
    const index = Buffer.allocUnsafe(Math.min(this.sizeOf(container, 'index') ?? 0, LONGEST_INDEX_BYTES));
    return index.length === 0 ? index : index.subarray(0, await this.read(container, 'index', [index], 0));
  }

  async write(container: number, part: Part, buffers: readonly Buffer[], position: number): Promise<void> {
    const [name, bytes] = [fileNameOf(container, part), sum(buffers, ({ length }) => length)];
    const written = await this.using(name, (handle) => transfer(this.io.write, handle, buffers, position));
    if (written < bytes) throw new Error(`Only ${written} of ${bytes} bytes were written to ${name}`);
    this.sizes.set(name, Math.max(this.sizes.get(name) ?? 0, position + bytes));
  }

  /** Reads that are under way go on. */
  async remove(container: number, part: Part): Promise<void> {
    const name = fileNameOf(container, part);
    if (!this.sizes.has(name)) return;
    await this.io.remove(join(this.directory, name)).catch((error: unknown) => {
      if (!hasErrorCode(error, 'ENOENT')) throw error;
    });
    this.sizes.delete(name);
    this.opened.delete(name);
    await Promise.all(this.closing);
  }

  /** A file that is being read is closed when that ends. */
  async close(): Promise<void> {
    this.sizes.clear();
    this.opened.clear();
    await Promise.all(this.closing);
  }

  private async using<T>(name: string, work: (handle: FileHandle) => Promise<T>): Promise<T> {
    if (!this.sizes.has(name)) throw Object.assign(new Error(`There is no file ${name}`), { code: 'ENOENT' });
    const file = this.opened.get(name) ?? this.open(name);
    file.users++;
    try {
      return await work(await file.handle);
    } catch (error) {
      if (this.opened.peek(name) === file) this.opened.delete(name);
      throw error;
    } finally {
      this.release(file);
    }
  }

  private open(name: string): OpenFile {
    const file = { handle: open(join(this.directory, name), constants.O_RDWR | constants.O_NOFOLLOW), users: 1 };
    this.opened.set(name, file);
    return file;
  }

  private release(file: OpenFile): void {
    if (--file.users > 0) return;
    const closed: Promise<void> = file.handle
      .then((handle) => handle.close())
      // It never opened, which its users were told, or it lost a write, which a checksum will show.
      .catch(() => undefined)
      .finally(() => this.closing.delete(closed));
    this.closing.add(closed);
  }
}

/** Goes on after a short read or write, until one moves nothing. */
export async function transfer(
  move: FileIo['read'],
  handle: FileHandle,
  buffers: readonly Buffer[],
  position: number,
): Promise<number> {
  const wanted = sum(buffers, ({ length }) => length);
  let done = 0;
  while (done < wanted) {
    const moved = await move(handle, done === 0 ? buffers : after(buffers, done), position + done);
    if (moved === 0) break;
    done += moved;
  }
  return done;
}

function after(buffers: readonly Buffer[], bytes: number): Buffer[] {
  let start = 0;
  return buffers
    .map((buffer) => {
      const rest = buffer.subarray(Math.max(0, bytes - start));
      start += buffer.length;
      return rest;
    })
    .filter(({ length }) => length > 0);
}
