import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { NunatakError } from '../../lib/errors.js';
import type { FileRead } from '../../lib/sql/read-files.js';
import type { FileRef, ObjectStore } from '../../lib/storage/object-store.js';
import { type Footer, readFooter } from '../../lib/tables/files/parquet-footer.js';
import type { TaskFiles, Wish } from '../../lib/tables/reading/task-files.js';

/** One task's way to the files of one table. */
export class TableFiles implements TaskFiles {
  constructor(
    private readonly store: ObjectStore,
    private readonly folder: string,
    readonly signal: AbortSignal,
  ) {}

  footer(file: FileRef): Promise<Footer> {
    return readFooter(file.location, file.size, (offset, length) => this.read(file, offset, length));
  }

  want({ location }: FileRef, { rows }: Wish): Promise<FileRead[]> {
    return Promise.resolve([{ path: location, rows }]);
  }

  async read({ location, version }: FileRef, offset: number, length: number): Promise<Buffer> {
    const bytes = await this.store.read(location, offset, length, { version, signal: this.signal });
    if (bytes.length < length) throw new NunatakError('BAD_DATA', `${location} is cut short`);
    return bytes;
  }

  scratchPath(): string {
    return join(this.folder, randomUUID());
  }
}
