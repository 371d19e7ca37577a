import { brotliDecompressSync, inflateRawSync } from 'node:zlib';
import { PbfReader } from 'pbf';
import { messageOf } from '../../errors.js';
import { corrupt, FileFault, unsupported } from '../columns/faults.js';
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

type Unpack = (packed: Uint8Array, most: number) => Uint8Array;

const loaded = new Map<string, Promise<Unpack>>();

/** A file that is not compressed has none, and its streams have no chunks. */
export async function codecOf({ kind, blockBytes }: Compression): Promise<Codec | undefined> {
  const name = NAMES[kind] ?? `the codec ${kind}`;
  if (name === 'NONE') return undefined;
  const loading = loaded.get(name) ?? load(name);
  if (NAMES.includes(name)) loaded.set(name, loading);
  const unpack = await loading;
  return (packed) => {
    try {
      return unpack(packed, blockBytes);
    } catch (error) {
      // WebAssembly that has trapped may have left its memory in any state.
      loaded.delete(name);
      throw error instanceof FileFault ? error : corrupt(`a ${name} chunk cannot be unpacked (${messageOf(error)})`);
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
    case 'SNAPPY': {
      const unpack = (await import('hysnappy')).snappyUncompressor();
      return (packed, most) => {
        const length = new PbfReader(packed).readVarint();
        if (!(length <= most)) throw new Error('it is too long');
        return unpack(packed, length);
      };
    }
    case 'ZSTD': {
      const decoder = new (await import('zstddec')).ZSTDDecoder();
      await decoder.init();
      return (packed, most) => {
        const bytes = decoder.decode(packed, most);
        // The library gives nothing for a fault, and no writer packs nothing.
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
