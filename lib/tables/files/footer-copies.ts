import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { PARQUET_MAGIC, trailerOf } from '../../formats/parquet-format.js';
import { isRemote } from '../../storage/locations.js';
import { fetchRange } from '../../storage/mirror.js';
import type { StoredObject } from '../../storage/object-store.js';
import type { Supply } from '../../storage/supply.js';
import { readFooterOf } from '../decoded/open-data-file.js';
import type { Footer } from '../parquet/parquet-footer.js';

const KEPT_BYTES = 32 * 1024 ** 2;

export interface ParquetFile {
  readonly object: StoredObject;
  readonly footer: Footer;
}

/** A file that stands for all those with its schema, and where on this machine DuckDB can learn that schema. */
export type Sample = ParquetFile & { readonly path: string };

/** DuckDB cannot open a remote file, or one that is not Parquet, but it names the columns of a local one that is a footer and nothing else. */
export class FooterCopies {
  /** By schema. */
  private readonly kept = new LRUCache<string, Uint8Array>({ maxSize: KEPT_BYTES, sizeCalculation: (it) => it.length });

  constructor(private readonly scratch: string) {}

  /** Keeps the bytes of the first footer with each schema, so that a sample costs no request. */
  async read(supply: Supply, object: StoredObject, signal: AbortSignal): Promise<Footer> {
    const { footer, bytes } = await footerOf(supply, object, signal).catch((error: unknown) => {
      if (!signal.aborted) supply.forget?.(object);
      throw error;
    });
    if (needsCopy({ object, footer }) && !this.kept.has(footer.schemaId)) this.kept.set(footer.schemaId, bytes);
    return footer;
  }

  /** The copies last until `work` has ended. */
  async withSamples<T>(
    supply: Supply,
    files: readonly ParquetFile[],
    signal: AbortSignal,
    work: (samples: Sample[]) => Promise<T>,
  ): Promise<T> {
    if (!files.some(needsCopy)) return work(files.map((file) => ({ ...file, path: file.object.location })));
    const folder = await mkdtemp(join(this.scratch, 'footers-'));
    try {
      const samples: Sample[] = [];
      for (const { object, footer } of files) {
        const bytes = this.kept.get(footer.schemaId) ?? (await footerOf(supply, object, signal)).bytes;
        const path = join(folder, `${samples.length}.parquet`);
        await writeFile(path, [PARQUET_MAGIC, bytes, trailerOf(bytes)]);
        samples.push({ object, footer, path });
      }
      return await work(samples);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }
}

function needsCopy({ object, footer }: ParquetFile): boolean {
  return isRemote(object.location) || footer.decodedFrom !== undefined;
}

function footerOf(supply: Supply, object: StoredObject, signal: AbortSignal): ReturnType<typeof readFooterOf> {
  const { location, size, version } = object;
  return readFooterOf(location, {
    size,
    read: (offset, length) => fetchRange(supply, { location, size, version }, [offset, offset + length], signal),
  });
}
