import { promisify } from 'node:util';
import { crc32, inflateRaw, inflateRawSync } from 'node:zlib';
import { Decompress } from 'fzstd';
import snappy from 'snappyjs';
import { LIMITS } from '../limits.js';
import { isSliceOver, nextSlice } from '../time-slices.js';

export type Codec = (block: Buffer, signal?: AbortSignal) => Buffer | Promise<Buffer>;

/** So much takes about a millisecond. Some writers put a whole file in one block. */
const STEP_BYTES = 32 * 1024;

function deflate(block: Buffer): Buffer | Promise<Buffer> {
  const maxOutputLength = LIMITS.metadataBytes;
  return block.length <= STEP_BYTES
    ? inflateRawSync(block, { maxOutputLength, chunkSize: 1024 + 4 * block.length })
    : promisify(inflateRaw)(block, { maxOutputLength, chunkSize: 32 * STEP_BYTES });
}

function unsnap(block: Buffer): Buffer {
  const bytes = snappy.uncompress(block.subarray(0, -4), LIMITS.metadataBytes);
  if (crc32(bytes) !== block.readUInt32BE(block.length - 4)) throw new Error('its checksum is wrong');
  return bytes;
}

async function zstandard(block: Buffer, signal?: AbortSignal): Promise<Buffer> {
  const parts: Buffer[] = [];
  let size = 0;
  const stream = new Decompress((part) => {
    if ((size += part.length) > LIMITS.metadataBytes) throw new Error('it is too large');
    parts.push(Buffer.from(part));
  });
  for (let at = 0; at < block.length; at += STEP_BYTES) {
    if (isSliceOver()) await nextSlice(signal);
    stream.push(block.subarray(at, at + STEP_BYTES), at + STEP_BYTES >= block.length);
  }
  return Buffer.concat(parts);
}

export const CODECS: ReadonlyMap<string, Codec> = new Map<string, Codec>([
  ['null', (block) => block],
  ['deflate', deflate],
  ['snappy', unsnap],
  ['zstandard', zstandard],
]);
