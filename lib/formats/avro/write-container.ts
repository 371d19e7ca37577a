import { randomBytes } from 'node:crypto';
import { deflateRawSync } from 'node:zlib';
import { repeatInSlices } from '../../basics/time-slices.js';
import { MAGIC, SYNC_BYTES } from './container.js';
import { encoderOf, Output } from './encoders.js';

const BLOCK_BYTES = 64_000;

const encodeHeader = encoderOf({ kind: 'map', items: { kind: 'bytes' } });

/** An object container file of records that are encoded already. `schema` goes into its header with every attribute. */
export async function writeContainer(
  schema: unknown,
  metadata: Readonly<Record<string, string>>,
  records: readonly Uint8Array[],
  signal?: AbortSignal,
): Promise<Buffer> {
  const [file, block, sync] = [new Output(), new Output(), randomBytes(SYNC_BYTES)];
  file.raw(MAGIC);
  encodeHeader(file, Object.entries({ ...metadata, 'avro.schema': JSON.stringify(schema), 'avro.codec': 'deflate' }));
  file.raw(sync);
  let first = 0;
  await repeatInSlices(records.length, signal, (index) => {
    block.raw(records[index] as Uint8Array);
    if (block.length < BLOCK_BYTES && index + 1 < records.length) return;
    file.integer(index + 1 - first);
    file.counted(deflateRawSync(block.take()));
    file.raw(sync);
    first = index + 1;
  });
  return file.take();
}
