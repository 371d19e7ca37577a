import { randomUUID } from 'node:crypto';
import { open } from 'node:fs/promises';
import { DeleteObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { mapInBatches } from '../../basics/batches.js';
import { errorBody, messageOf, NunatakError } from '../../errors.js';
import { splitLocation } from '../locations.js';
import type { DatedObject, WritableStore } from '../writable-store.js';
import { bodyOf, type Send, targetOf, uploadInParts } from './s3-upload.js';
import { codeOf, statusOf } from './s3-faults.js';
import { asFolder, isMarker, S3Store } from './s3-store.js';

export { S3Requests } from './s3-requests.js';

const REMOVALS_AT_ONCE = 48;

export class WritableS3Store extends S3Store implements WritableStore {
  async put(location: string, bytes: Uint8Array, signal?: AbortSignal): Promise<void> {
    const input = { ...targetOf(location), ...bodyOf(bytes) };
    await this.sender(location)(signal, bytes.length, ({ client, abortSignal }) =>
      client.send(new PutObjectCommand(input), { abortSignal }),
    );
  }

  async create(location: string, bytes: Uint8Array, signal?: AbortSignal): Promise<boolean> {
    await this.requireExclusive(location, signal);
    const doubt = { isInDoubt: false };
    try {
      if (await this.putIfAbsent(location, bytes, doubt, signal)) return true;
      // What is there may be our own, from an attempt whose answer was lost, or one that a proxy repeated.
      const found = await this.file(location, signal);
      if (!found && doubt.isInDoubt) throw new Error(`${location} was removed as soon as it was written`);
      if (found?.size !== bytes.length) return false;
      return (await this.read(location, 0, bytes.length, { signal })).equals(bytes);
    } catch (error) {
      if (!doubt.isInDoubt || signal?.aborted) throw error;
      throw new NunatakError('UNAVAILABLE', messageOf(error));
    }
  }

  async upload(location: string, path: string, signal?: AbortSignal): Promise<void> {
    const { partBytes } = this.requests.tuning;
    const file = await open(path);
    try {
      const { size } = await file.stat();
      if (size <= partBytes) await this.put(location, await file.readFile(), signal);
      else await uploadInParts(this.sender(location), location, { file, size, partBytes }, signal);
    } finally {
      await file.close();
    }
  }

  /** One request each: stores disagree on the checksum of a request for several, and its XML cannot hold every key. */
  async remove(locations: readonly string[], signal?: AbortSignal): Promise<void> {
    await mapInBatches(locations, REMOVALS_AT_ONCE, (location) =>
      this.requests.send(
        this.router,
        location,
        signal,
        async ({ client, abortSignal }) => {
          await client.send(new DeleteObjectCommand(targetOf(location)), { abortSignal }).catch((error: unknown) => {
            if (statusOf(error) !== 404 || codeOf(error) === 'NoSuchBucket') throw error;
          });
        },
        { verb: 'remove' },
      ),
    );
  }

  /** Only the markers that other tools leave keep an empty folder in being. */
  async prune(folder: string, signal?: AbortSignal): Promise<void> {
    const markers: string[] = [];
    for await (const { location } of this.objects(folder, signal)) if (isMarker(location)) markers.push(location);
    await this.remove(markers, signal);
  }

  async *walk(folder: string, signal?: AbortSignal): AsyncGenerator<DatedObject> {
    for await (const object of this.objects(folder, signal)) if (!isMarker(object.location)) yield object;
  }

  private async *objects(location: string, signal: AbortSignal | undefined): AsyncGenerator<DatedObject> {
    const { folder, prefix } = asFolder(location);
    let next: string | undefined;
    do {
      const page = await this.page(location, { Prefix: prefix, ContinuationToken: next }, signal);
      for (const { key, ...facts } of page.objects) {
        const path = key.slice(prefix.length);
        yield { ...facts, path, location: `${folder}/${path}` };
      }
      ({ next } = page);
    } while (next !== undefined);
  }

  /** Sets `isInDoubt` when an attempt ends without the store's word that it did nothing. */
  private putIfAbsent(
    location: string,
    bytes: Uint8Array,
    doubt: { isInDoubt: boolean },
    signal: AbortSignal | undefined,
  ): Promise<boolean> {
    const input = { ...targetOf(location), ...bodyOf(bytes), IfNoneMatch: '*' };
    let unanswered = 0;
    return this.sender(location)(signal, bytes.length, async ({ client, abortSignal }) => {
      doubt.isInDoubt = ++unanswered > 0;
      try {
        await client.send(new PutObjectCommand(input), { abortSignal });
        return true;
      } catch (error) {
        const status = statusOf(error) ?? 0;
        if ((status >= 300 && status < 500) || status === 501) doubt.isInDoubt = --unanswered > 0;
        if (status === 412) return false;
        throw status === 501 ? notExclusive(location) : error;
      }
    });
  }

  /** A store that does not know the condition may ignore it, and would lose commits without a word. */
  private async requireExclusive(location: string, signal: AbortSignal | undefined): Promise<void> {
    const { exclusiveBuckets } = this.requests;
    const key = JSON.stringify([(await this.router(location, signal)).endpoint, splitLocation(location).bucket]);
    if (exclusiveBuckets.has(key)) return;
    const probe = location.replace(/[^/]*$/, `.${randomUUID()}.tmp`);
    await this.put(probe, Buffer.from('first'), signal);
    const isOverwritten = await this.putIfAbsent(probe, Buffer.from('second'), { isInDoubt: false }, signal).catch(
      (error: unknown) => {
        if (errorBody(error).code === 'UNSUPPORTED') return true;
        throw error;
      },
    );
    // Keys that may write need not be allowed to remove.
    await this.remove([probe], signal).catch(() => undefined);
    if (isOverwritten) throw notExclusive(location);
    exclusiveBuckets.set(key, true);
  }

  private sender(location: string): Send {
    return (signal, sentBytes, work) =>
      this.requests.send(this.router, location, signal, work, { verb: 'write', sentBytes });
  }
}

function notExclusive(location: string): NunatakError {
  const why = "its store does not honour If-None-Match, so two writers could overwrite each other's commits";
  return new NunatakError('UNSUPPORTED', `Cannot write ${location}: ${why}. Upgrade the store, or use a REST catalog.`);
}
