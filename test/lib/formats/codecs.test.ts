import { snappyCompress } from 'hysnappy';
import { expect, test } from 'vitest';
import { loadZstandard, unpackSnappy } from '../../../lib/formats/codecs.js';

const text = (bytes: Uint8Array): string => Buffer.from(bytes).toString();

test('Snappy keeps to its bound, and goes on working after a damaged block', () => {
  const packed = snappyCompress(Buffer.from('ab'.repeat(500)));
  expect(() => unpackSnappy(packed, 999)).toThrow('too long');
  expect(() => unpackSnappy(packed.subarray(0, -3), 1000)).toThrow();
  expect(text(unpackSnappy(packed, 1000))).toBe('ab'.repeat(500));
  expect(unpackSnappy(Uint8Array.of(0), 0)).toHaveLength(0);
});

test('Zstandard keeps to its bound, whatever a frame claims', async () => {
  const unpack = await loadZstandard();
  // One block, of 200 times the letter x.
  const frame = Buffer.from('28b52ffd20c843060078', 'hex');
  expect(text(unpack(frame, 200))).toBe('x'.repeat(200));
  for (const most of [199, 0]) expect(unpack(frame, most)).toHaveLength(0);
});
