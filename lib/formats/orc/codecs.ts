import { brotliDecompressSync, inflateRawSync } from 'node:zlib';
import { messageOf } from '../../errors.js';
import { loadZstandard, type Unpack, unpackSnappy } from '../codecs.js';
import { corrupt, unsupported } from '../columns/faults.js';
import { unpackLz4 } from './lz4.js';

const NAMES = ['NONE', 'ZLIB', 'SNAPPY', 'LZO', 'LZ4', 'ZSTD', 'BROTLI'];

/** How a file's streams are cut into chunks and packed. */
export interface Compression {
  readonly kind: number;
  /** The most that one chunk unpacks to. */
  readonly blockBytes: number;
}

/** Unpacks one chunk. */
export type Codec = (packed: Uint8Array) => Uint8Array;

/** A file that is not compressed has none, and its streams have no chunks. */
export async function codecOf({ kind, blockBytes }: Compression): Promise<Codec | undefined> {
  const name = NAMES[kind] ?? `the codec ${kind}`;
  if (name === 'NONE') return undefined;
  const unpack = await load(name);
  return (packed) => {
    try {
      return unpack(packed, blockBytes);
    } catch (error) {
      throw corrupt(`a ${name} chunk cannot be unpacked (${messageOf(error)})`);
    }
  };
}

async function load(name: string): Promise<Unpack> {
  switch (name) {
    case 'ZLIB':
      return (packed, most) => inflateRawSync(packed, { maxOutputLength: most, chunkSize: room(packed, most) });
    case 'BROTLI':
      return (packed, most) => brotliDecompressSync(packed, { maxOutputLength: most, chunkSize: room(packed, most) });
    case 'LZ4':
      return unpackLz4;
    case 'SNAPPY':
      return unpackSnappy;
    case 'ZSTD': {
      const unpack = await loadZstandard();
      return (packed, most) => {
        const bytes = unpack(packed, most);
        // No writer packs nothing.
        if (bytes.length === 0) throw new Error('it is damaged');
        return bytes;
      };
    }
    default:
      throw unsupported(`is compressed with ${name}`);
  }
}

/** Enough for most chunks to come out in one piece. */
function room(packed: Uint8Array, most: number): number {
  return 1024 + Math.min(most, 16 * packed.length);
}
