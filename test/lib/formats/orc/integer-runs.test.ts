import { expect, test } from 'vitest';
import { BitRuns, ByteRuns } from '../../../../lib/formats/orc/byte-runs.js';
import { IntegerRuns } from '../../../../lib/formats/orc/integer-runs.js';
import { Stream } from '../../../../lib/formats/orc/stream.js';

function streamOf(hex: string) {
  const bytes = Buffer.from(hex, 'hex');
  return new Stream((offset, length) => bytes.subarray(offset, offset + length), [0, bytes.length], undefined);
}

const patched = [2030, 2000, 2020, 1_000_000, ...Array.from({ length: 16 }, (_, at) => 2040 + 10 * at)];

// The first seven are the examples of the ORC specification.
const EXAMPLES: [string, 1 | 2, string, (number | bigint)[]][] = [
  ['a run', 1, '610007', Array(100).fill(7)],
  ['a falling run', 1, '61ff64', Array.from({ length: 100 }, (_, at) => 100 - at)],
  ['literals', 1, 'fb020306070b', [2, 3, 6, 7, 11]],
  ['a short repeat', 2, '0a2710', Array(5).fill(10_000)],
  ['direct values', 2, '5e035ca1ab1edeadbeef', [23713, 43806, 57005, 48879]],
  ['a patched base', 2, '8e132b2107d01e00147028323c46505a646e78828c96a0aab4befce8', patched],
  ['deltas', 2, 'c609020222424246', [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]],
  ['a run that carries into the high word', 1, '0001ffffffff0f', [2 ** 32 - 1, 2 ** 32, 2 ** 32 + 1]],
  ['falling deltas that borrow from it', 2, 'c2028180808010' + '01' + '80', [2 ** 32 + 1, 2 ** 32, 2 ** 32 - 2]],
  ['64 bits', 2, '7e00' + '7fffffffffffffff', [2n ** 63n - 1n]],
];

test.each(EXAMPLES)('%s of version %i is read in any steps', (_, version, hex, expected) => {
  for (const step of [1, 3, expected.length]) {
    const runs = new IntegerRuns(streamOf(hex), false, version);
    const values: bigint[] = [];
    while (values.length < expected.length)
      values.push(...new BigInt64Array(runs.readLongs(Math.min(step, expected.length - values.length)).buffer));
    expect(values).toEqual(expected.map(BigInt));
    expect(() => runs.readLongs(1)).toThrow('ends before its values');
  }
});

test.each(EXAMPLES)('%s of version %i fails when it lacks its last byte', (_, version, hex, expected) => {
  const runs = new IntegerRuns(streamOf(hex.slice(0, -2)), false, version);
  expect(() => runs.readLongs(expected.length)).toThrow('is corrupt');
});

test('a value that its column cannot hold is refused, and not cut down', () => {
  expect(() => new IntegerRuns(streamOf('ff8080808020'), false, 1).readInts(1, 0, 2 ** 31 - 1)).toThrow('out of range');
  expect(() => new IntegerRuns(streamOf('0a2710'), false, 2).readInts(5, 0, 9999)).toThrow('out of range');
});

test('bytes and bits go on from where the last read stopped', () => {
  const bytes = new ByteRuns(streamOf('0007fe4445'));
  expect([...bytes.read(2), ...bytes.read(3)]).toEqual([7, 7, 7, 0x44, 0x45]);
  const bits = new BitRuns(streamOf('fea180'));
  expect([3, 0, 4, 3].map((count) => bits.read(count).join(''))).toEqual(['101', '', '0000', '110']);
});
