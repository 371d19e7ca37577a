/**
 * Files that a client has sent to be loaded. They lie one after another in one object of the shuffle service, which every
 * coordinator and leaf can reach, and which only a pass for that object opens.
 */
import { z } from 'zod';
import { NunatakError } from '../errors.js';
import { readPart, type ShuffleReader } from '../protocol/shuffle-client.js';
import type { ObjectStore, StoredObject } from './object-store.js';

export const uploadSchema = z.object({
  node: z.string(),
  run: z.string(),
  files: z.array(z.object({ name: z.string(), size: z.number() })).readonly(),
  /** Set in a task. */
  pass: z.string().optional(),
});

export type Upload = z.infer<typeof uploadSchema>;

export const UPLOAD_OBJECT = 'files';

export class UploadStore implements Pick<ObjectStore, 'file' | 'read'> {
  readonly objects: readonly (StoredObject & { readonly offset: number })[];

  constructor(
    private readonly shuffle: ShuffleReader,
    private readonly upload: Upload,
  ) {
    let end = 0;
    this.objects = upload.files.map(({ name, size }, index) => ({
      location: `upload://${upload.run}-${index}/${name}`,
      // Its folders are the client's, and no partitions.
      path: name.slice(name.lastIndexOf('/') + 1),
      size,
      version: upload.run,
      offset: (end += size) - size,
    }));
  }

  file(location: string): Promise<StoredObject | undefined> {
    return Promise.resolve(this.objects.find((it) => it.location === location));
  }

  async read(location: string, offset: number, length: number, options?: { signal?: AbortSignal }): Promise<Buffer> {
    const file = this.objects.find((it) => it.location === location);
    if (!file) throw new NunatakError('BAD_DATA', `${location} does not exist`);
    const { node, run, pass } = this.upload;
    const object = { node, run, pass, name: UPLOAD_OBJECT };
    const part = {
      object,
      offset: file.offset + offset,
      length: Math.min(length, file.size - offset),
      partition: 0,
      rows: 0,
    };
    if (part.length <= 0) return Buffer.alloc(0);
    return readPart(this.shuffle, part, undefined, options?.signal).catch((error: unknown) => {
      if (!(error instanceof NunatakError)) throw error;
      throw new NunatakError(error.code, `Cannot read the upload of ${location}. ${error.message}. Load it again.`);
    });
  }
}

export function isUploaded(location: string): boolean {
  return location.startsWith('upload://');
}

/** The text with each uploaded file under the name that its sender gave it. */
export function withSentNames(text: string): string {
  return text.replace(/upload:\/\/[\w-]+\//g, '');
}
