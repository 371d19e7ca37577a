import { expect, test } from 'vitest';
import { readOrcRecords } from '../../../../lib/formats/orc/records.js';
import { message } from '../../../support/orc.js';
import { expectFailure } from '../../tables/lake.js';

const [BINARY, LIST, STRUCT] = [8, 10, 12];
const LENGTH = 2;

/** One row, which is a list of empty byte strings. */
function listOf(length: number) {
  const varint = message({ 1: length }).subarray(1);
  const streams = [Buffer.of(0xff, ...varint), Buffer.alloc(3 * Math.ceil(length / 130), Buffer.of(127, 0, 0))];
  const data = Buffer.concat(streams);
  const stripe = message({
    1: streams.map((bytes, at) => message({ 1: LENGTH, 2: at + 1, 3: bytes.length })),
    2: Array(3).fill(message({ 1: 0 })),
  });
  const footer = message({
    3: message({ 1: 3, 3: data.length, 4: stripe.length, 5: 1 }),
    4: [message({ 1: STRUCT, 2: 1, 3: 'list' }), message({ 1: LIST, 2: 2 }), message({ 1: BINARY })],
    6: 1,
  });
  const script = message({ 1: footer.length, 8000: 'ORC' });
  return Buffer.concat([Buffer.from('ORC'), data, stripe, footer, script, Buffer.of(script.length)]);
}

test('a short manifest cannot fill the heap', async () => {
  expect(await readOrcRecords('sample', listOf(2))).toEqual([{ list: [Buffer.alloc(0), Buffer.alloc(0)] }]);
  await expectFailure(readOrcRecords('sample', listOf(5_000_000)), 'LIMIT_EXCEEDED', 'sample unpacks to more than');
  await expectFailure(readOrcRecords('sample', listOf(100_000_000)), 'BAD_DATA', 'unpacks to more than 64.0 MiB');
});
