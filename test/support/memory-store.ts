import { NunatakError } from '../../lib/errors.js';
import type { ObjectStore, ReadOptions } from '../../lib/storage/object-store.js';

/** Stands for a remote store, to count what is read of it and to hold reads up or fail them. */
export class MemoryStore implements ObjectStore {
  readonly requests: { location: string; offset: number; bytes: number }[] = [];
  /** Runs before each read. */
  before?: (location: string, signal?: AbortSignal) => Promise<unknown>;
  private readonly objects = new Map<string, { bytes: Buffer; version: string }>();
  private versions = 0;

  get bytesRead() {
    return this.requests.reduce((total, { bytes }) => total + bytes, 0);
  }

  put(name: string, bytes: Uint8Array) {
    const [location, version] = [`s3://bucket/${name}`, `v${++this.versions}`];
    this.objects.set(location, { bytes: Buffer.from(bytes), version });
    return { location, size: bytes.length, version };
  }

  stat(location: string) {
    return this.file(location);
  }

  async file(location: string) {
    const found = this.objects.get(location);
    return found && { location, path: location, size: found.bytes.length, version: found.version };
  }

  async read(location: string, offset: number, length: number, { version, signal }: ReadOptions = {}) {
    await this.before?.(location, signal);
    const found = this.objects.get(location);
    if (!found) throw new NunatakError('BAD_DATA', `${location} does not exist`);
    if (version !== undefined && version !== found.version) throw new NunatakError('CONFLICT', `${location} changed`);
    const bytes = found.bytes.subarray(offset, offset + length);
    this.requests.push({ location, offset, bytes: bytes.length });
    return bytes;
  }

  children(): never {
    throw new Error('A leaf lists nothing');
  }

  list(): never {
    throw new Error('A leaf lists nothing');
  }
}
