/** The codecs that Node lacks. Both run in WebAssembly, whose memory grows to the largest block and never shrinks. */
import { snappyUncompressor } from 'hysnappy';
import { PbfReader } from 'pbf';

/** Fails rather than give more than `most` bytes. */
export type Unpack = (packed: Uint8Array, most: number) => Uint8Array;

const LARGEST_KEPT_BYTES = 16 * 1024 ** 2;

let idleSnappy: Unpack | undefined;

export function unpackSnappy(packed: Uint8Array, most: number): Uint8Array {
  const length = new PbfReader(packed).readVarint();
  if (!(length <= most)) throw new Error('it is too long');
  const snappy = idleSnappy ?? snappyUncompressor();
  // One that fails is not used again, since it may have left its memory in any state.
  idleSnappy = undefined;
  const bytes = snappy(packed, length);
  if (length <= LARGEST_KEPT_BYTES) idleSnappy = snappy;
  return bytes;
}

/** In place of failing, it gives no bytes. */
export async function loadZstandard(): Promise<Unpack> {
  const decoder = new (await import('zstddec')).ZSTDDecoder();
  await decoder.init();
  // To the library, 0 means whatever the frame claims.
  return (packed, most) => decoder.decode(packed, Math.max(1, most));
}
