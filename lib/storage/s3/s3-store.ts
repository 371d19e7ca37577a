import type { Readable } from 'node:stream';
import {
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  type ListObjectsV2CommandInput,
} from '@aws-sdk/client-s3';
import { formatCount } from '../../basics/sizes.js';
import { NunatakError } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { splitLocation } from '../locations.js';
import type { Child, ObjectStore, ReadOptions, StoredObject } from '../object-store.js';
import type { Router } from '../store-config.js';
import { BadAnswer, changed, isRefusal, statusOf } from './s3-faults.js';
import type { S3Requests } from './s3-requests.js';

/** Less than this is no progress, so that a trickle cannot hold a request for ever. */
const PROGRESS_BYTES = 16 * 1024;
/** Hadoop's older file systems and EMR mark a folder with an object of its name and this ending. */
const FOLDER_MARKER = '_$folder$';
/** Begins the version of an object that has no ETag, which a read cannot be tied to. */
const UNTAGGED = '~';

interface Page {
  readonly objects: readonly {
    readonly key: string;
    readonly size: number;
    readonly version: string;
    readonly modifiedAt: number;
  }[];
  readonly prefixes: readonly string[];
  readonly next?: string;
}

type PageRequest = Omit<ListObjectsV2CommandInput, 'Bucket'>;

/** A folder is a prefix that some key has. */
export class S3Store implements ObjectStore {
  constructor(
    protected readonly requests: S3Requests,
    protected readonly router: Router,
  ) {}

  async stat(location: string, signal?: AbortSignal): Promise<StoredObject | { folder: string } | undefined> {
    const { folder, prefix } = asFolder(location);
    const object = await this.file(location, signal);
    // An empty object may be only the marker of a folder.
    if (object && object.size > 0) return object;
    return (await this.firstKey(location, prefix, signal)) !== undefined || prefix === '' ? { folder } : object;
  }

  async file(location: string, signal?: AbortSignal): Promise<StoredObject | undefined> {
    const { key } = splitLocation(location);
    if (key === asFolder(location).prefix) return undefined;
    return this.head(location, signal).catch(async (error: unknown) => {
      // Where a policy grants only some prefixes, S3 answers for a missing key as for a forbidden one.
      if (!isRefusal(error)) throw error;
      const isFolder = (await this.firstKey(location, `${key}/`, signal)) !== undefined;
      if (!isFolder && (await this.firstKey(location, key, signal)) === key) throw error;
      return undefined;
    });
  }

  async children(location: string, signal?: AbortSignal): Promise<Child[]> {
    const { folder, prefix } = asFolder(location);
    const children = new Map<string, Child>();
    const add = (name: string, isFolder: boolean): void => {
      if (name !== '') children.set(isFolder ? `${name}/` : name, { name, location: `${folder}/${name}`, isFolder });
    };
    let next: string | undefined;
    do {
      const page = await this.page(location, { Prefix: prefix, Delimiter: '/', ContinuationToken: next }, signal);
      for (const each of page.prefixes) add(each.slice(prefix.length, -1), true);
      for (const { key } of page.objects) {
        if (!isMarker(key)) add(key.slice(prefix.length), false);
      }
      checkCount(location, children.size);
      ({ next } = page);
    } while (next !== undefined);
    return [...children.values()];
  }

  async list(location: string, skip: (path: string) => boolean, signal?: AbortSignal): Promise<StoredObject[]> {
    const { folder, prefix } = asFolder(location);
    const isSkipped = new Map<string, boolean>();
    const skippedFolderOf = (path: string): string | undefined => {
      for (let end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1)) {
        const above = path.slice(0, end);
        if (!isSkipped.has(above)) isSkipped.set(above, skip(above));
        if (isSkipped.get(above)) return above;
      }
      return undefined;
    };
    // Only directory buckets list their keys in no order.
    const isOrdered = !splitLocation(location).bucket.endsWith('--x-s3');
    // A store that ignores StartAfter begins again, which must not repeat a file or go on for ever.
    const [found, leapt] = [new Map<string, StoredObject>(), new Set<string>()];
    let request: PageRequest = {};
    // One flat listing takes a request for each thousand files, where a walk would take one for each partition.
    for (;;) {
      const { objects, next } = await this.page(location, { Prefix: prefix, ...request }, signal);
      let skipped: string | undefined;
      for (const { key, size, version } of objects) {
        const path = key.slice(prefix.length);
        skipped = skippedFolderOf(path);
        if (skipped === undefined && !isMarker(key) && !skip(path))
          found.set(path, { location: `${folder}/${path}`, path, size, version });
      }
      checkCount(location, found.size);
      if (next === undefined) break;
      if (isOrdered && skipped !== undefined && !leapt.has(skipped)) {
        leapt.add(skipped);
        request = { StartAfter: `${prefix}${skipped}/\u{10FFFF}` };
      } else request = { ContinuationToken: next };
    }
    const isFile = ({ size, path }: StoredObject): boolean => size > 0 || !isSkipped.has(path);
    return [...found.values()].filter(isFile).sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  async read(location: string, offset: number, length: number, { version, signal }: ReadOptions = {}): Promise<Buffer> {
    const { bucket: Bucket, key: Key } = splitLocation(location);
    if (Key === '') throw new NunatakError('BAD_DATA', `Cannot read ${location}: it is a bucket, not an object`);
    let buffer = Buffer.alloc(0);
    let [filled, tag] = [0, version?.startsWith(UNTAGGED) ? undefined : version];
    await this.requests.send(this.router, location, signal, async ({ client, abortSignal, onProgress }) => {
      // A later attempt goes on from where the last was cut off, if it can be sure to read the same object.
      if (tag === undefined) filled = 0;
      if (filled >= length) return;
      const start = offset + filled;
      const Range = `bytes=${start}-${offset + length - 1}`;
      const answer = await client
        .send(new GetObjectCommand({ Bucket, Key, Range, IfMatch: tag && `"${tag}"` }), { abortSignal })
        .catch((error: unknown) => {
          if (statusOf(error) !== 416) throw error;
        });
      if (!answer) return;
      const body = answer.Body as Readable;
      try {
        const answeredTag = tagOf(answer.ETag);
        if (tag !== undefined && answeredTag !== undefined && answeredTag !== tag) throw changed(location);
        tag ??= answeredTag;
        const end = Math.min(length, endOf(answer, start) - offset);
        if (filled === 0) buffer = Buffer.allocUnsafeSlow(Math.max(0, end));
        for await (const chunk of body as AsyncIterable<Buffer>) {
          abortSignal.throwIfAborted();
          if ((filled % PROGRESS_BYTES) + chunk.length >= PROGRESS_BYTES) onProgress();
          const copied = chunk.copy(buffer, filled);
          filled += copied;
          if (copied < chunk.length) break;
        }
        if (filled < end) throw new BadAnswer('cut its answer short');
      } finally {
        if (!body.readableEnded) body.on('error', () => undefined).destroy();
      }
    });
    return buffer.subarray(0, filled);
  }

  private async firstKey(location: string, Prefix: string, signal?: AbortSignal): Promise<string | undefined> {
    const request: PageRequest = { Prefix, MaxKeys: 1 };
    for (;;) {
      const { objects, next } = await this.page(location, request, signal);
      if (objects[0] || next === undefined) return objects[0]?.key;
      request.ContinuationToken = next;
    }
  }

  private head(location: string, signal?: AbortSignal): Promise<StoredObject | undefined> {
    const { bucket: Bucket, key: Key } = splitLocation(location);
    return this.requests.send(this.router, location, signal, async ({ client, abortSignal }) => {
      const answer = await client
        .send(new HeadObjectCommand({ Bucket, Key }), { abortSignal })
        .catch((error: unknown) => {
          if (statusOf(error) !== 404) throw error;
        });
      if (!answer) return undefined;
      const size = answer.ContentLength;
      if (size === undefined) throw new BadAnswer('gave no size');
      return { location, path: Key.slice(Key.lastIndexOf('/') + 1), size, version: versionOf(answer, size) };
    });
  }

  protected page(location: string, request: PageRequest, signal?: AbortSignal): Promise<Page> {
    const input = {
      MaxKeys: this.requests.tuning.keysPerPage,
      ...request,
      Bucket: splitLocation(location).bucket,
      EncodingType: 'url' as const,
    };
    return this.requests.send(this.router, location, signal, async ({ client, abortSignal }) => {
      const answer = await client.send(new ListObjectsV2Command(input), { abortSignal });
      const next = answer.IsTruncated ? answer.NextContinuationToken : undefined;
      if (answer.IsTruncated === undefined) throw new BadAnswer('gave something other than an S3 listing');
      if (answer.IsTruncated && (!next || next === request.ContinuationToken))
        throw new BadAnswer('gave part of a listing, and no way to the rest');
      // XML cannot hold every character of a key.
      const decode = (text = ''): string =>
        answer.EncodingType === 'url' ? decodeURIComponent(text.replaceAll('+', ' ')) : text;
      const objects = (answer.Contents ?? []).map(({ Key, Size: size = 0, ...rest }) => ({
        key: decode(Key),
        size,
        version: versionOf(rest, size),
        // What has no date must not pass for old.
        modifiedAt: rest.LastModified?.getTime() ?? Date.now(),
      }));
      return { objects, prefixes: (answer.CommonPrefixes ?? []).map(({ Prefix }) => decode(Prefix)), next };
    });
  }
}

export function asFolder(location: string): { folder: string; prefix: string } {
  const folder = location.replace(/\/$/, '');
  return { folder, prefix: splitLocation(`${folder}/`).key };
}

export function isMarker(key: string): boolean {
  return key.endsWith('/') || key.endsWith(FOLDER_MARKER);
}

function tagOf(etag: string | undefined): string | undefined {
  return etag?.replace(/^W\/|"/g, '') || undefined;
}

function versionOf({ ETag, LastModified }: { ETag?: string; LastModified?: Date }, size: number): string {
  return tagOf(ETag) ?? `${UNTAGGED}${size}-${LastModified?.getTime()}`;
}

/** Where in the object the bytes that were asked for can reach to. */
function endOf(
  { ContentRange, ContentLength }: { ContentRange?: string; ContentLength?: number },
  start: number,
): number {
  const [, first = 0, last, size] = /^bytes (\d+)-(\d+)\/(\d+)?/.exec(ContentRange ?? '') ?? [];
  const end = Number(size ?? (last === undefined ? ContentLength : Number(last) + 1));
  if (Number(first) !== start || Number.isNaN(end)) throw new BadAnswer('gave other bytes than were asked for');
  return end;
}

function checkCount(location: string, count: number): void {
  if (count <= LIMITS.listedFiles) return;
  throw new NunatakError('LIMIT_EXCEEDED', `${location} holds more than ${formatCount(LIMITS.listedFiles, 'file')}`);
}
