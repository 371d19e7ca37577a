/**
 * What passes between a cache node and its callers.
 *
 * A request is `POST /v1/blocks/<operation>`. Its `nunatak-file` header names the file, so that the pass can be checked
 * before any of the body is taken in. The body is a line of JSON, and for an offer then a frame. A frame has five bytes for
 * each block of the request (its source, or 0 for none, and its CRC-32), and then the bytes of those that have a source.
 */
import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { crc32 } from 'node:zlib';
import { z } from 'zod';
import { sum } from '../basics/collections.js';
import { jsonIn } from '../basics/json.js';
import { lengthOf, type Range, totalLength } from '../basics/ranges.js';
import { grantSchema } from '../protocol/task-spec.js';
import { isRemote } from '../storage/locations.js';
import { fileRefSchema } from '../storage/object-store.js';
import { BLOCK_BYTES, categorySchema } from './blocks.js';
import {
  type CachedFile,
  MOST_REQUEST_BLOCKS,
  MOST_REQUEST_BYTES,
  readsOf,
  type Served,
  writesOf,
} from './cache-tier.js';
import { paceSchema } from './origin-pace.js';

/** `peek` is a read by another node, which takes only what is there. */
export const OPERATIONS = ['read', 'peek', 'load', 'offer', 'forget'] as const;
export type Operation = (typeof OPERATIONS)[number];

export const FILE_HEADER = 'nunatak-file';
export const FRAME_TYPE = 'application/vnd.nunatak.blocks.v1';
/** A node that is at work on a request sends `102 Processing` this often, so that silence means that it is not. */
export const HEARTBEAT_MS = 250;

/** The checksum is made once, when the bytes arrive from the origin, and goes wherever they go. */
export interface Checked extends Served {
  readonly checksum: number;
}

export type Answer = (Checked | undefined)[];

export function checkedAtOrigin(bytes: Buffer): Checked {
  return { bytes, checksum: crc32(bytes), source: 'origin' };
}

const ENTRY_BYTES = 5;
const SOURCE_CODES = [undefined, 'memory', 'flash', 'peer', 'origin'] as const;

const cachedFileSchema = z.object({
  file: fileRefSchema.extend({ location: z.string().refine(isRemote, 'is not remote'), size: z.int().min(0) }),
  category: categorySchema,
  grant: grantSchema.optional(),
});

export const askSchema = z.object({
  blocks: z.array(z.tuple([z.int(), z.int()]).readonly()).max(MOST_REQUEST_BLOCKS),
  /** Of the caller's own reads. */
  pace: paceSchema.optional(),
});

export type Ask = Pick<z.infer<typeof askSchema>, 'pace'> & { readonly blocks: readonly Range[] };

/** What a pass must be for. Only an offer brings bytes, so only a writer can put any in a cache. */
export function resourceOf(operation: string, { file, category, grant }: CachedFile): string {
  return (operation === 'offer' ? writesOf : readsOf)(category.table, grant?.vendor.id, file.location);
}

/** Why no node would take a request for these blocks, if there is a reason. */
export function flawIn({ file }: CachedFile, blocks: readonly Range[]): string | undefined {
  if (!isRemote(file.location)) return `${file.location} is a local file, and only remote ones are cached`;
  const stray = blocks.find(
    ([start, end]) => start < 0 || end <= start || end > file.size || end - start > BLOCK_BYTES,
  );
  if (stray) return `Bytes ${stray.join(' to ')} are no block: one has 1 to ${BLOCK_BYTES} of the file's ${file.size}`;
  if (blocks.length <= MOST_REQUEST_BLOCKS && totalLength(blocks) <= MOST_REQUEST_BYTES) return undefined;
  return `A request may name ${MOST_REQUEST_BLOCKS} blocks and ${MOST_REQUEST_BYTES} bytes at most`;
}

/** The schema picks the file's fields, since any that a node is not told of would be missing from its blocks' keys. */
export function encodeFile({ file, category, grant }: CachedFile): string {
  return Buffer.from(JSON.stringify({ file: fileRefSchema.parse(file), category, grant })).toString('base64url');
}

export function decodeFile(header = ''): CachedFile {
  return cachedFileSchema.parse(jsonIn(Buffer.from(header, 'base64url')));
}

export function longestFrame(blocks: readonly Range[]): number {
  return blocks.length * ENTRY_BYTES + totalLength(blocks);
}

/** The pieces of a frame, in order. No block is copied. */
export function encodeFrame(answer: Answer): Buffer[] {
  const table = Buffer.alloc(answer.length * ENTRY_BYTES);
  answer.forEach((block, index) => {
    table.writeUInt8(SOURCE_CODES.indexOf(block?.source), index * ENTRY_BYTES);
    table.writeUInt32LE(block?.checksum ?? 0, index * ENTRY_BYTES + 1);
  });
  return [table, ...answer.flatMap((block) => (block ? [block.bytes] : []))];
}

/** The blocks share the frame's memory. It throws unless every one is whole and matches its checksum. */
export function decodeFrame(frame: Buffer, blocks: readonly Range[]): Answer {
  let end = blocks.length * ENTRY_BYTES;
  if (frame.length < end) throw new Error('its blocks are cut short');
  const answer = blocks.map((block, index) => {
    const code = frame.readUInt8(index * ENTRY_BYTES);
    if (code === 0) return undefined;
    const [source, checksum] = [SOURCE_CODES[code], frame.readUInt32LE(index * ENTRY_BYTES + 1)];
    const bytes = frame.subarray(end, (end += lengthOf(block)));
    if (!source || crc32(bytes) !== checksum) throw new Error('a block does not match its checksum');
    return { bytes, checksum, source };
  });
  if (end !== frame.length) throw new Error('its blocks are not of the length that was named');
  return answer;
}

export function bytesIn(pieces: readonly Uint8Array[]): number {
  return sum(pieces, ({ length }) => length);
}

/** Takes in a body with one copy. Listening costs less than iterating, which would join the chunks first. */
export async function readWhole(body: Readable, length: number): Promise<Buffer> {
  const whole = Buffer.allocUnsafe(length);
  let filled = 0;
  await finished(body.on('data', (chunk: Buffer) => (filled += chunk.copy(whole, filled))));
  if (filled < length) throw new Error('its body is cut short');
  return whole;
}
