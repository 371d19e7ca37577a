/** Avro's object container files. */
import { sum } from '../collections.js';
import { messageOf, NunatakError } from '../errors.js';
import { LIMITS } from '../limits.js';
import { isSliceOver, nextSlice, repeatInSlices } from '../time-slices.js';
import { CODECS } from './codecs.js';
import { AvroError, Cursor, CUT_SHORT } from './cursor.js';
import { type AvroType, parseAvroSchema } from './schema.js';

export interface Container {
  readonly metadata: ReadonlyMap<string, string>;
  readonly schema: AvroType;
  readonly count: number;
  /** `read` must take exactly one record from the cursor. Other work runs between records. */
  forEach(read: (cursor: Cursor, index: number) => void): Promise<void>;
}

export const MAGIC = Buffer.from('Obj\x01');
export const SYNC_BYTES = 16;

/**
 * Gives `use` the file, and names it as `what` in any fault. A file that was cut exactly between two blocks is still valid
 * Avro, so the caller must know its length or its count.
 */
export async function readContainer<T>(
  what: string,
  bytes: Buffer,
  signal: AbortSignal | undefined,
  use: (file: Container) => Promise<T>,
): Promise<T> {
  try {
    return await use(await open(what, new Cursor(bytes), signal));
  } catch (error) {
    throw error instanceof AvroError ? new NunatakError('BAD_DATA', `${what} ${error.message}`) : error;
  }
}

async function open(what: string, file: Cursor, signal?: AbortSignal): Promise<Container> {
  if (!file.take(MAGIC.length).equals(MAGIC)) throw new AvroError('is not an Avro file');
  const metadata = new Map<string, string>();
  for (let run = file.runLength(); run > 0; run = file.runLength()) {
    while (run-- > 0) metadata.set(file.take().toString(), file.take().toString());
  }
  const sync = file.take(SYNC_BYTES);
  const codecName = metadata.get('avro.codec') ?? 'null';
  const codec = CODECS.get(codecName);
  if (!codec) throw new NunatakError('UNSUPPORTED', `${what} is compressed with ${codecName}, which is not supported`);

  const blocks: { count: number; packed: Buffer }[] = [];
  while (file.remaining > 0) {
    if (blocks.length % 256 === 0 && isSliceOver()) await nextSlice(signal);
    const block = { count: file.number(), packed: file.take() };
    if (block.count < 0 || !file.take(SYNC_BYTES).equals(sync)) throw new AvroError('has a damaged block');
    blocks.push(block);
  }
  return {
    metadata,
    schema: parseAvroSchema(metadata.get('avro.schema') ?? ''),
    count: sum(blocks, ({ count }) => count),
    async forEach(read) {
      let [index, size] = [0, 0];
      for (const { count, packed } of blocks) {
        let cursor: Cursor;
        try {
          cursor = new Cursor(await codec(packed, signal));
        } catch (error) {
          signal?.throwIfAborted();
          throw new AvroError(`has a block that cannot be unpacked: ${messageOf(error)}`);
        }
        if ((size += cursor.remaining) > LIMITS.metadataBytes) {
          throw new NunatakError('LIMIT_EXCEEDED', `${what} unpacks to more than ${LIMITS.metadataBytes} bytes`);
        }
        if (count > cursor.remaining) throw new AvroError(CUT_SHORT);
        await repeatInSlices(count, signal, () => read(cursor, index++));
        if (cursor.remaining > 0) throw new AvroError('has a block that is longer than its records');
      }
    },
  };
}
