import { crc32, deflateRawSync } from 'node:zlib';
import avro from 'avsc';
import { snappyCompress } from 'hysnappy';

export const compile = (schema: unknown) => avro.Type.forSchema(schema as avro.Schema, { wrapUnions: false });
export const long = (value: number) => compile('long').toBuffer(value);
export const SYNC = Buffer.from('0123456789abcdef');

/** Zstandard allows a block to be stored as it is, after a header that gives its size. */
function storedZstandard(bytes: Buffer) {
  const header = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x58, 0, 0, 0]);
  header.writeUIntLE((bytes.length << 3) | 1, 6, 3);
  return Buffer.concat([header, bytes]);
}

export const CODECS: Record<string, (bytes: Buffer) => Buffer> = {
  null: (bytes) => bytes,
  deflate: (bytes) => deflateRawSync(bytes),
  snappy: (bytes) =>
    Buffer.concat([snappyCompress(bytes), Buffer.from(crc32(bytes).toString(16).padStart(8, '0'), 'hex')]),
  zstandard: storedZstandard,
};

export function container(schema: unknown, blocks: { count: number; bytes: Buffer }[], codec = 'null') {
  const header = compile({ type: 'map', values: 'string' }).toBuffer({
    'avro.schema': JSON.stringify(schema),
    'avro.codec': codec,
  });
  const body = blocks.flatMap(({ count, bytes }) => {
    const packed = CODECS[codec]?.(bytes) ?? bytes;
    return [long(count), long(packed.length), packed, SYNC];
  });
  return Buffer.concat([Buffer.from('Obj\x01'), header, SYNC, ...body]);
}
