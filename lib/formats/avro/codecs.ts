import { promisify } from 'node:util';
import { crc32, inflateRaw, inflateRawSync } from 'node:zlib';
import { isSliceOver, nextSlice } from '../../basics/time-slices.js';
import { LIMITS } from '../../limits.js';
import { loadZstandard, unpackSnappy } from '../codecs.js';

type Codec = (block: Buffer, signal?: AbortSignal) => Uint8Array | Promise<Uint8Array>;

/** So much takes about a millisecond. Some writers put a whole file in one block. */
const STEP_BYTES = 32 * 1024;
/** A Zstandard frame of nothing, with its checksum. */
const EMPTY_FRAME_BYTES = 13;

function deflate(block: Buffer): Buffer | Promise<Buffer> {
  const maxOutputLength = LIMITS.metadataBytes;
  return block.length <= STEP_BYTES
    ? inflateRawSync(block, { maxOutputLength, chunkSize: 1024 + 4 * block.length })
    : promisify(inflateRaw)(block, { maxOutputLength, chunkSize: 32 * STEP_BYTES });
}

function unsnap(block: Buffer): Uint8Array {
  const bytes = unpackSnappy(block.subarray(0, -4), LIMITS.metadataBytes);
  if (crc32(bytes) !== block.readUInt32BE(block.length - 4)) throw new Error('its checksum is wrong');
  return bytes;
}

/**
 * A block need not say what it unpacks to, so the room is raised until it fits. A streaming decoder would keep a window of
 * whatever size the block asks for.
 */
async function zstandard(block: Buffer, signal?: AbortSignal): Promise<Uint8Array> {
  const unpack = await loadZstandard();
  for (let room = 32 * (STEP_BYTES + block.length); ; room *= 4) {
    if (isSliceOver()) await nextSlice(signal);
    const bytes = unpack(block, Math.min(room, LIMITS.metadataBytes));
    if (bytes.length > 0 || block.length <= EMPTY_FRAME_BYTES) return bytes;
    if (room >= LIMITS.metadataBytes) throw new Error('it is damaged, or too large');
  }
}

export const CODECS: ReadonlyMap<string, Codec> = new Map<string, Codec>([
  ['null', (block) => block],
  ['deflate', deflate],
  ['snappy', unsnap],
  ['zstandard', zstandard],
]);
