/** Avro's object container files. */
import { present, sum } from '../../basics/collections.js';
import { isSliceOver, nextSlice, repeatInSlices } from '../../basics/time-slices.js';
import { messageOf } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { FileFault, naming, unsupported } from '../columns/faults.js';
import { CODECS } from './codecs.js';
import { AvroError, Cursor, CUT_SHORT } from './cursor.js';
import { type AvroType, parseAvroSchema } from './schema.js';

interface Container {
  readonly metadata: ReadonlyMap<string, string>;
  readonly schema: AvroType;
  readonly count: number;
  /** `read` must take exactly one record from the cursor. Other work runs between records. */
  forEach(read: (cursor: Cursor, index: number) => void): Promise<void>;
}

export const MAGIC = Buffer.from('Obj\x01');
export const SYNC_BYTES = 16;

/** What a file says before its blocks. */
interface Header extends Pick<Container, 'metadata' | 'schema'> {
  readonly codec: string;
  readonly sync: Buffer;
}

interface Block {
  readonly count: number;
  readonly packed: Buffer;
}

/**
 * Gives `use` the file, and names it as `what` in any fault. A file that was cut exactly between two blocks is still valid
 * Avro, so the caller must know its length or its count.
 */
export function readContainer<T>(
  what: string,
  bytes: Buffer,
  signal: AbortSignal | undefined,
  use: (file: Container) => Promise<T>,
): Promise<T> {
  return open(new Cursor(bytes), signal).then(use).catch(naming(what));
}

export function readHeader(file: Cursor): Header {
  if (!file.take(MAGIC.length).equals(MAGIC)) throw new AvroError('is not an Avro file');
  const metadata = new Map<string, string>();
  for (let run = file.runLength(); run > 0; run = file.runLength()) {
    while (run-- > 0) metadata.set(file.take().toString(), file.take().toString());
  }
  const sync = Buffer.from(file.take(SYNC_BYTES));
  const codec = metadata.get('avro.codec') ?? 'null';
  if (!CODECS.has(codec)) throw unsupported(`is compressed with ${codec}`);
  return { metadata, codec, sync, schema: parseAvroSchema(metadata.get('avro.schema') ?? '') };
}

export function readBlock(file: Cursor, sync: Uint8Array): Block {
  const block = { count: file.number(), packed: file.take() };
  if (block.count < 0 || !file.take(SYNC_BYTES).equals(sync)) throw new AvroError('has a damaged block');
  return block;
}

/** Every record must take at least a byte, so that a short file cannot stand for endless work. */
export async function unpackBlock({ count, packed }: Block, codec: string, signal?: AbortSignal): Promise<Cursor> {
  let cursor: Cursor;
  try {
    const bytes = await present(CODECS.get(codec), 'a codec')(packed, signal);
    cursor = new Cursor(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
  } catch (error) {
    signal?.throwIfAborted();
    throw new AvroError(`has a block that cannot be unpacked: ${messageOf(error)}`);
  }
  if (count > cursor.remaining) throw new AvroError(CUT_SHORT);
  return cursor;
}

export function checkUsedUp(block: Cursor): void {
  if (block.remaining > 0) throw new AvroError('has a block that is longer than its records');
}

async function open(file: Cursor, signal?: AbortSignal): Promise<Container> {
  const { metadata, schema, codec, sync } = readHeader(file);
  const blocks: Block[] = [];
  while (file.remaining > 0) {
    if (blocks.length % 256 === 0 && isSliceOver()) await nextSlice(signal);
    blocks.push(readBlock(file, sync));
  }
  return {
    metadata,
    schema,
    count: sum(blocks, ({ count }) => count),
    async forEach(read) {
      let [index, size] = [0, 0];
      for (const block of blocks) {
        const cursor = await unpackBlock(block, codec, signal);
        if ((size += cursor.remaining) > LIMITS.metadataBytes)
          throw new FileFault(`unpacks to more than ${LIMITS.metadataBytes} bytes`, 'LIMIT_EXCEEDED');
        await repeatInSlices(block.count, signal, () => read(cursor, index++));
        checkUsedUp(cursor);
      }
    },
  };
}
