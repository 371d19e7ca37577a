import { createHash, randomUUID } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  HeadObjectCommand,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import pLimit from 'p-limit';
import { allOrNone } from '../../basics/all-or-none.js';
import { NunatakError } from '../../errors.js';
import { splitLocation } from '../locations.js';
import { BadAnswer, statusOf } from './s3-faults.js';
import type { Exchange } from './s3-requests.js';

/** Sends a request that writes one object, and repeats it if a fault may pass. */
export type Send = <T>(
  signal: AbortSignal | undefined,
  sentBytes: number,
  work: (exchange: Exchange) => Promise<T>,
) => Promise<T>;

interface Source {
  readonly file: FileHandle;
  readonly size: number;
  readonly partBytes: number;
}

const MOST_PARTS = 10_000;
/** Each is held in memory. */
const PARTS_AT_ONCE = 3;
const ABORT_MS = 5000;

export function targetOf(location: string): { Bucket: string; Key: string } {
  const { bucket, key } = splitLocation(location);
  // Without a key, a request would make or remove the bucket.
  if (key === '') throw new NunatakError('BAD_DATA', `Cannot write ${location}: it is a bucket, not an object`);
  return { Bucket: bucket, Key: key };
}

/** With the one checksum that every store knows, and that a bucket with Object Lock demands. */
export function bodyOf(bytes: Uint8Array): { Body: Uint8Array; ContentMD5: string } {
  return { Body: bytes, ContentMD5: createHash('md5').update(bytes).digest('base64') };
}

/** The object appears when its last part has come. A failed upload is aborted, since a store charges for its parts. */
export async function uploadInParts(
  send: Send,
  location: string,
  source: Source,
  signal: AbortSignal = new AbortController().signal,
): Promise<void> {
  const [object, token] = [targetOf(location), randomUUID()];
  const upload = await send(signal, 0, async ({ client, abortSignal }) => {
    const command = new CreateMultipartUploadCommand({ ...object, Metadata: { upload: token } });
    const { UploadId } = await client.send(command, { abortSignal });
    if (!UploadId) throw new BadAnswer('gave no id for an upload');
    return { ...object, UploadId };
  });
  try {
    const Parts = await sendParts(send, upload, source, signal);
    await send(signal, source.partBytes, async ({ client, abortSignal }) => {
      try {
        await client.send(new CompleteMultipartUploadCommand({ ...upload, MultipartUpload: { Parts } }), {
          abortSignal,
        });
      } catch (error) {
        if (statusOf(error) !== 404) throw error;
        // An attempt whose answer was lost may have completed it.
        const { Metadata } = await client.send(new HeadObjectCommand(object), { abortSignal });
        if (Metadata?.upload !== token) throw error;
      }
    });
  } catch (error) {
    await send(AbortSignal.timeout(ABORT_MS), 0, ({ client, abortSignal }) =>
      client.send(new AbortMultipartUploadCommand(upload), { abortSignal }),
    ).catch(() => undefined);
    throw error;
  }
}

function sendParts(
  send: Send,
  upload: { Bucket: string; Key: string; UploadId: string },
  { file, size, partBytes }: Source,
  signal: AbortSignal,
): Promise<CompletedPart[]> {
  const length = Math.max(partBytes, Math.ceil(size / MOST_PARTS));
  const starts = Array.from({ length: Math.ceil(size / length) }, (_, index) => index * length);
  const limit = pLimit(PARTS_AT_ONCE);
  return allOrNone(starts, signal, (start, stop) =>
    limit(async () => {
      stop.throwIfAborted();
      const bytes = Buffer.allocUnsafeSlow(Math.min(length, size - start));
      for (let filled = 0; filled < bytes.length;) {
        const { bytesRead } = await file.read(bytes, filled, bytes.length - filled, start + filled);
        if (bytesRead === 0) throw new Error('A file became shorter while it was uploaded');
        filled += bytesRead;
      }
      const input = { ...upload, ...bodyOf(bytes), PartNumber: 1 + start / length };
      const { ETag } = await send(stop, bytes.length, ({ client, abortSignal }) =>
        client.send(new UploadPartCommand(input), { abortSignal }),
      );
      return { ETag, PartNumber: input.PartNumber };
    }),
  );
}
