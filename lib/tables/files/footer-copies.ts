import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { isRemote } from '../../storage/locations.js';
import type { ObjectStore, StoredObject } from '../../storage/object-store.js';
import { type Footer, readFooter, readFooterBytes, type ReadRange } from './parquet-footer.js';

const KEPT_BYTES = 32 * 1024 ** 2;
const MAGIC = Buffer.from('PAR1');

export interface ParquetFile {
  readonly object: StoredObject;
  readonly footer: Footer;
}

/** A file that stands for all those with its schema, and where on this machine DuckDB can learn that schema. */
export type Sample = ParquetFile & { readonly path: string };

/** DuckDB cannot open a remote file, but it names the columns of a local one that is a footer and nothing else. */
export class FooterCopies {
  /** By schema. */
  private readonly kept = new LRUCache<string, Uint8Array>({ maxSize: KEPT_BYTES, sizeCalculation: (it) => it.length });

  constructor(
    private readonly store: ObjectStore,
    private readonly scratch: string,
  ) {}

  /** Keeps the bytes of the first footer with each schema, so that a sample costs no request. */
  async read(object: StoredObject, signal: AbortSignal): Promise<Footer> {
    const read = this.readerOf(object, signal);
    const footer = await readFooter(object.location, object.size, read);
    if (isRemote(object.location) && !this.kept.has(footer.schemaId))
      this.kept.set(footer.schemaId, await readFooterBytes(object.location, object.size, read));
    return footer;
  }

  /** The copies last until `work` has ended. */
  async withSamples<T>(
    files: readonly ParquetFile[],
    signal: AbortSignal,
    work: (samples: Sample[]) => Promise<T>,
  ): Promise<T> {
    if (!files.some(({ object }) => isRemote(object.location)))
      return work(files.map((file) => ({ ...file, path: file.object.location })));
    const folder = await mkdtemp(join(this.scratch, 'footers-'));
    try {
      const samples: Sample[] = [];
      for (const { object, footer } of files) {
        const bytes =
          this.kept.get(footer.schemaId) ??
          (await readFooterBytes(object.location, object.size, this.readerOf(object, signal)));
        const [path, length] = [join(folder, `${samples.length}.parquet`), Buffer.alloc(4)];
        length.writeUInt32LE(bytes.length);
        await writeFile(path, [MAGIC, bytes, length, MAGIC]);
        samples.push({ object, footer, path });
      }
      return await work(samples);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** Fetches a range once, however often it is asked for. */
  private readerOf({ location, version }: StoredObject, signal: AbortSignal): ReadRange {
    const reads = new Map<string, Promise<Buffer>>();
    return (offset, length) => {
      const key = `${offset}+${length}`;
      const read = reads.get(key) ?? this.store.read(location, offset, length, { version, signal });
      reads.set(key, read);
      return read;
    };
  }
}
