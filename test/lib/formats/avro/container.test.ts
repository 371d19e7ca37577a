import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readContainer } from '../../../../lib/formats/avro/container.js';
import { Cursor } from '../../../../lib/formats/avro/cursor.js';
import { valueDecoder } from '../../../../lib/formats/avro/decoders.js';
import { CODECS, compile, container, long, SYNC } from './containers.js';

function read(bytes: Buffer, isWanted: (name: string) => boolean = () => true, signal?: AbortSignal) {
  return readContainer('The file f.avro', bytes, signal, async (file) => {
    const decode = valueDecoder(file.schema, ({ name }) => (isWanted(name) ? name : undefined));
    const records: unknown[] = [];
    await file.forEach((cursor) => records.push(decode(cursor)));
    return records;
  });
}

const FIELDS = {
  flag: 'boolean',
  small: 'int',
  large: { type: 'long', logicalType: 'timestamp-micros' },
  single: 'float',
  real: ['null', 'double'],
  text: ['string', 'null'],
  blob: 'bytes',
  pair: { type: 'fixed', name: 'Pair', size: 2 },
  again: 'test.Pair',
  colour: { type: 'enum', name: 'Colour', symbols: ['red', 'green'] },
  lists: { type: 'array', items: { type: 'array', items: 'int' } },
  names: { type: 'map', values: 'Pair' },
};
const SCHEMA = {
  type: 'record',
  name: 'Row',
  namespace: 'test',
  fields: Object.entries(FIELDS).map(([name, type]) => ({ name, type })),
};
const TYPE = compile(SCHEMA);

const bytes = (length?: number) => fc.uint8Array({ minLength: length, maxLength: length }).map((it) => Buffer.from(it));
const row = fc.record({
  flag: fc.boolean(),
  small: fc.integer(),
  large: fc.integer({ min: -(2 ** 51), max: 2 ** 51 }),
  single: fc.float(),
  real: fc.option(fc.double()),
  text: fc.option(fc.string({ unit: 'grapheme' })),
  blob: bytes(),
  pair: bytes(2),
  again: bytes(2),
  colour: fc.constantFrom('red', 'green'),
  lists: fc.array(fc.array(fc.integer())),
  names: fc.dictionary(fc.constantFrom('a', 'é', ''), bytes(2)),
});
const blockOf = (rows: unknown[]) => ({
  count: rows.length,
  bytes: Buffer.concat(rows.map((it) => TYPE.toBuffer(it))),
});

test.each(Object.keys(CODECS))('the wanted fields are read as avsc wrote them, with the codec %s', async (codec) => {
  const blocks = fc.array(fc.array(row, { minLength: 1, maxLength: 4 }), { maxLength: 3 });
  const property = fc.asyncProperty(blocks, fc.subarray(Object.keys(FIELDS)), async (written, wanted) => {
    const expected = written.flat().map((it) => {
      const plain = {
        ...it,
        large: BigInt(it.large),
        colour: +(it.colour === 'green'),
        names: Object.entries(it.names),
      };
      return Object.fromEntries(Object.entries(plain).filter(([name]) => wanted.includes(name)));
    });
    expect(await read(container(SCHEMA, written.map(blockOf), codec), (name) => wanted.includes(name))).toEqual(
      expected,
    );
  });
  await fc.assert(property, { seed: 7, numRuns: 40 });
});

test.each([
  ['feffffffffffffffff01', 2n ** 63n - 1n],
  ['ffffffffffffffffff01', -(2n ** 63n)],
  ['8280808080808020', 2n ** 53n + 1n],
  ['8180808080808020', -(2n ** 53n) - 1n],
])('the long %s is exactly %i', (hex, value) => {
  expect(new Cursor(Buffer.from(hex, 'hex')).bigint()).toBe(value);
});

test('a run of an array may give its size in bytes', async () => {
  const runs = Buffer.concat([-2, 2, 7, 8, 1, 9, 0].map(long));
  expect(await read(container({ type: 'array', items: 'int' }, [{ count: 1, bytes: runs }]))).toEqual([[7, 8, 9]]);
});

test('a file that is cut anywhere but between blocks is refused by name', async () => {
  const file = container(SCHEMA, [blockOf(fc.sample(row, { seed: 1, numRuns: 2 }))], 'deflate');
  for (let length = 0; length < file.length; length++) {
    if (length === file.indexOf(SYNC) + SYNC.length) continue;
    await expect(read(file.subarray(0, length))).rejects.toMatchObject({
      code: 'BAD_DATA',
      message: 'The file f.avro is cut short',
    });
  }
});

test.each(Object.keys(CODECS))('a changed byte gives values or a named fault, with the codec %s', async (codec) => {
  const file = container(SCHEMA, [blockOf(fc.sample(row, { seed: 2, numRuns: 3 }))], codec);
  const outcomes = new Set<string>();
  for (const [at, byte] of fc.sample(fc.tuple(fc.nat(file.length - 1), fc.nat(255)), { seed: 3, numRuns: 300 })) {
    const outcome = read(Buffer.from(file).fill(byte, at, at + 1)).then(() => 'read');
    outcomes.add(await outcome.catch((error) => error.code));
  }
  expect(['read', 'BAD_DATA', 'UNSUPPORTED']).toEqual(expect.arrayContaining([...outcomes]));
  expect(outcomes).toContain('BAD_DATA');
});

const LOOP = { type: 'record', name: 'Loop', fields: [{ name: 'next', type: ['null', 'Loop'] }] };

test.each([
  ['is not an Avro file', Buffer.from('PAR1 and so on')],
  ['is compressed with xz', container('int', [], 'xz')],
  ['has the unknown type Nothing', container('Nothing', [])],
  ['has no valid schema', container(5, [])],
  ['has a schema that is too deep', container(LOOP, [])],
  ['has a block that is longer than its records', container('int', [{ count: 1, bytes: Buffer.from([2, 2]) }])],
  ['is cut short', container({ type: 'array', items: 'null' }, [{ count: 1, bytes: long(2 ** 50) }])],
  ['holds a value that is not of its schema', container(['null', 'int'], [{ count: 1, bytes: long(2) }])],
  ['holds a number of more than 64 bits', container('long', [{ count: 1, bytes: Buffer.alloc(12, 0x80) }])],
])('a file that %s is refused', async (fault, file) => {
  await expect(read(file)).rejects.toThrow(`The file f.avro ${fault}`);
});

test('other work runs while one large block is read, and can cancel it', async () => {
  const count = 20_000_000;
  const controller = new AbortController();
  const file = container('int', [{ count, bytes: Buffer.alloc(count) }]);
  const reading = readContainer('f', file, controller.signal, (opened) =>
    opened.forEach((cursor, index) => {
      if (index === 0) setTimeout(() => controller.abort(new Error('cancelled')));
      cursor.number();
    }),
  );
  await expect(reading).rejects.toThrow('cancelled');
});
