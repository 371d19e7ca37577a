import { crc32 } from 'node:zlib';
import roaring from 'roaring-wasm';

const PUFFIN = Buffer.from('PFA1');

function word(value: number, order: 'LE' | 'BE'): Buffer {
  const bytes = Buffer.alloc(4);
  bytes[`writeUInt32${order}`](value);
  return bytes;
}

function vectorBlob(positions: number[]): Buffer {
  const bitmap = new roaring.RoaringBitmap32(positions);
  bitmap.runOptimize();
  // One bitmap, counted in 64 bits, for the positions whose upper half is 0.
  const head = [Buffer.from('d1d33964', 'hex'), word(1, 'LE'), word(0, 'LE'), word(0, 'LE')];
  const body = Buffer.concat([...head, bitmap.serialize('portable')]);
  bitmap.dispose();
  return Buffer.concat([word(body.length, 'BE'), body, word(crc32(body), 'BE')]);
}

/** A Puffin file with one deletion vector for each data file. */
export function puffinFile(vectors: { dataFile: string; positions: number[] }[]) {
  const parts: Buffer[] = [PUFFIN];
  let offset = PUFFIN.length;
  const blobs = vectors.map(({ dataFile, positions }) => {
    const blob = vectorBlob(positions);
    parts.push(blob);
    offset += blob.length;
    return {
      type: 'deletion-vector-v1',
      fields: [2147483645],
      'snapshot-id': -1,
      'sequence-number': -1,
      offset: offset - blob.length,
      length: blob.length,
      properties: { 'referenced-data-file': dataFile, cardinality: `${new Set(positions).size}` },
    };
  });
  const footer = Buffer.from(JSON.stringify({ blobs }));
  return { blobs, bytes: Buffer.concat([...parts, PUFFIN, footer, word(footer.length, 'LE'), word(0, 'LE'), PUFFIN]) };
}
