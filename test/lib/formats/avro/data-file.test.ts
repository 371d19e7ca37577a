import { expect, test } from 'vitest';
import { avroFile, compile, record } from '../../../support/iceberg/avro.js';
import { expectOnlyFileFaults } from '../../tables/decoded/fuzz.js';
import { expectFailure, openLake } from '../../tables/lake.js';
import { container, long } from './containers.js';

const lake = await openLake();

const logical = (type: string, logicalType: string, more = {}) => ({ type, logicalType, ...more });
const pair = record('pair', [
  { name: 'key', type: 'int' },
  { name: 'value', type: ['string', 'null'] },
]);
const UUID = 'f79c3e09-677c-4bbd-a479-3f349cb785e7';

/** An Avro type, a value of it, and SQL for that value. */
const VALUES: [unknown, unknown, string][] = [
  ['boolean', true, 'true'],
  ['int', -(2 ** 31), '(-2147483648)::INTEGER'],
  ['long', -(2n ** 63n), '(-9223372036854775808)::BIGINT'],
  ['long', -(2n ** 32n) - 1n, '-4294967297'],
  ['long', 2n ** 53n + 1n, '9007199254740993'],
  ['float', -2.5, '-2.5::FLOAT'],
  ['double', 1e300, '1e300'],
  ['string', 'é😀'.repeat(9), "repeat('é😀', 9)"],
  ['bytes', Buffer.of(0, 255), "'\\x00\\xFF'::BLOB"],
  [{ type: 'fixed', name: 'two', size: 2 }, Buffer.from('ab'), "'ab'::BLOB"],
  [{ type: 'enum', name: 'suit', symbols: ['club', 'heart'] }, 'heart', "'heart'"],
  [logical('int', 'date'), -1, "DATE '1969-12-31'"],
  [logical('int', 'time-millis'), 86_399_999, "TIME '23:59:59.999'"],
  [logical('long', 'time-micros'), 1n, "TIME '00:00:00.000001'"],
  [logical('long', 'timestamp-millis'), -1n, "TIMESTAMPTZ '1969-12-31 23:59:59.999Z'"],
  [logical('long', 'local-timestamp-micros'), 1n, "TIMESTAMP '1970-01-01 00:00:00.000001'"],
  [logical('long', 'timestamp-micros', { 'adjust-to-utc': false }), 0n, "TIMESTAMP '1970-01-01'"],
  [logical('long', 'local-timestamp-nanos'), 2n ** 60n + 1n, 'make_timestamp_ns(1152921504606846977)'],
  [logical('bytes', 'decimal', { precision: 9, scale: 2 }), Buffer.of(0xff, 0x38), '-2::DECIMAL(9, 2)'],
  [
    logical('bytes', 'decimal', { precision: 30 }),
    Buffer.of(0xff, ...Array(9).fill(0)),
    '-(1::HUGEINT << 72)::DECIMAL(30)',
  ],
  [logical('fixed', 'uuid', { name: 'id', size: 16 }), Buffer.from(UUID.replaceAll('-', ''), 'hex'), `'${UUID}'::UUID`],
  [logical('string', 'date'), 'as text', "'as text'"],
  [{ type: 'array', items: { type: 'array', items: ['null', 'int'] } }, [[1, null], []], '[[1, NULL], []]'],
  [{ type: 'map', values: { type: 'array', items: 'boolean' } }, { a: [true], b: [] }, "MAP {'a': [true], 'b': []}"],
  [logical('array', 'map', { items: pair }), [{ key: 1, value: null }], 'MAP {1: NULL::VARCHAR}'],
  [record('inner', [{ name: 'a', type: ['null', 'int'] }]), { a: null }, '{a: NULL::INTEGER}'],
];
const SCHEMA = record('row', [
  ...VALUES.map(([type], at) => ({ name: `c${at}`, type: ['null', type] })),
  { name: 'either', type: ['int', 'null', 'string'] },
]);
const ROWS = [
  { ...Object.fromEntries(VALUES.map(([, value], at) => [`c${at}`, value])), either: 'x' },
  { ...Object.fromEntries(VALUES.map((_, at) => [`c${at}`, null])), either: 7 },
];

test('every type is read as its SQL counterpart, alone and beside the others', async () => {
  lake.put('types.avro', avroFile(SCHEMA, ROWS, {}));
  const first = `${VALUES.map(([, , sql], at) => `${sql} AS c${at}`)}, {field0: NULL::INTEGER, field1: 'x'} AS either`;
  const expected = `(SELECT ${first} UNION ALL BY NAME SELECT {field0: 7, field1: NULL} AS either)`;
  await lake.expectAsDuckDb('SELECT c23, c7 FROM types', `SELECT c23, c7 FROM ${expected}`);
  await lake.expectAsDuckDb('FROM types', `FROM ${expected}`);
});

const NUMBERS = record('row', [{ name: 'n', type: 'int' }]);
function numbers(blocks: number, rows: number, codec: string) {
  const type = compile('int');
  const block = (first: number) => Buffer.concat(Array.from({ length: rows }, (_, at) => type.toBuffer(first + at)));
  const all = Array.from({ length: blocks }, (_, at) => ({ count: rows, bytes: block(at * rows) }));
  return container(NUMBERS, all, codec);
}

test.each(['null', 'deflate', 'snappy', 'zstandard'])(
  'blocks in the codec %s are shared between tasks',
  async (codec) => {
    const blocks = codec === 'deflate' ? 130 : 3;
    lake.put(`${codec}_file.avro`, numbers(blocks, 1000, codec));
    const sql = 'SELECT count(*), sum(n), count(DISTINCT n) FROM';
    await lake.expectAsDuckDb(`${sql} ${codec}_file`, `${sql} range(${1000 * blocks}) t(n)`);
  },
);

test('a file that is cut short, or has an unknown codec, is named', async () => {
  lake.put('cut.avro', numbers(3, 10, 'null').subarray(0, -20));
  await expectFailure(lake.query('SELECT count(*) FROM cut'), 'BAD_DATA', 'cut.avro is cut short');
  lake.put('packed.avro', numbers(1, 1, 'bzip2'));
  await expectFailure(lake.query('FROM packed'), 'UNSUPPORTED', 'packed.avro is compressed with bzip2');
});

test('a short file cannot stand for endless values', async () => {
  const schema = record('row', [{ name: 'nulls', type: { type: 'array', items: 'null' } }]);
  const count = Buffer.from('feffffffffff7f00', 'hex');
  lake.put('endless.avro', container(schema, [{ count: 1, bytes: count }]));
  await expectFailure(lake.query('FROM endless'), 'BAD_DATA', 'endless.avro is cut short');
});

test('nor can the runs of an array that is passed over', async () => {
  const schema = record('row', [
    { name: 'nulls', type: { type: 'array', items: 'null' } },
    { name: 'text', type: 'string' },
  ]);
  const bytes = Buffer.concat([Buffer.alloc(3e5, long(1e6)), long(0), long(1e6), Buffer.alloc(1e6)]);
  lake.put('runs.avro', container(schema, [{ count: 1, bytes }], 'deflate'));
  await expectFailure(lake.query('SELECT text FROM runs'), 'BAD_DATA', 'runs.avro has a block with more items');
});

test('a Zstandard block costs what it holds, whatever window it asks for', async () => {
  const [GIBIBYTE_WINDOW, SIZE] = [20 << 3, 128 * 1024];
  // Each is a part of the frame that repeats one byte.
  const part = (size: number, isLast = 0) => Buffer.from(Uint32Array.of((2 << 24) | (size << 3) | 2 | isLast).buffer);
  const parts = [...Array(1000).fill(part(1)), ...Array(10).fill(part(SIZE)), part(1, 1)];
  const bytes = Buffer.concat([Buffer.of(0x28, 0xb5, 0x2f, 0xfd, 0, GIBIBYTE_WINDOW), ...parts]);
  const count = 1001 + 10 * SIZE;
  const header = container(NUMBERS, [], 'zstandard');
  lake.put('window.avro', Buffer.concat([header, long(count), long(bytes.length), bytes, header.subarray(-16)]));
  expect(await lake.rows('SELECT sum(n)::INTEGER FROM "window"')).toEqual([[count]]);
});

test.each(['null', 'deflate', 'snappy', 'zstandard'])(
  'damage to %s bytes gives only faults that name the file',
  async (codec) => {
    const bytes = Buffer.concat(
      Array(10)
        .fill(ROWS.map((row) => compile(SCHEMA).toBuffer(row)))
        .flat(),
    );
    await expectOnlyFileFaults(container(SCHEMA, Array(3).fill({ count: 20, bytes }), codec), 1, 100);
  },
);
