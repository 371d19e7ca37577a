import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { DuckDBInstance, type DuckDBConnection } from '@duckdb/node-api';
import fc from 'fast-check';
import { bindParameters } from '../../../../lib/sql/parameters.js';
import { readArgument } from '../../../../services/coordinator/postgres/values/arguments.js';
import { readArray } from '../../../../services/coordinator/postgres/values/arrays.js';
import { columnOf, encoderOf } from '../../../../services/coordinator/postgres/values/column-types.js';
import { NUMERIC } from '../../../../services/coordinator/postgres/values/numbers.js';
import { TYPES, typeNamed } from '../../../../services/coordinator/postgres/values/types.js';

let instance: DuckDBInstance;
let duckDb: DuckDBConnection;
beforeAll(async () => {
  instance = await DuckDBInstance.create();
  duckDb = await instance.connect();
  await duckDb.run("SET TimeZone = 'Europe/Brussels'");
});
afterAll(() => (duckDb.closeSync(), instance.closeSync()));

async function encode(sql: string, isBinary: boolean) {
  const type = (await duckDb.runAndReadAll(`DESCRIBE SELECT ${sql}`)).getRows()[0]![1] as string;
  const column = columnOf('', type);
  const [row] = (await duckDb.runAndReadAll(`SELECT ${column.select(`(${sql})`, 'Europe/Brussels')}`)).getRows();
  return { type: column.type, bytes: Buffer.from(encoderOf(column, isBinary)(row![0]!)!) };
}

// The text and the bytes are what PostgreSQL 15 sends for the same values.
describe.each([
  ['0::DECIMAL(5, 2)', '0.00', '0000000000000002'],
  ['0.00012::DECIMAL(9, 5)', '0.00012', '0002ffff00000005000107d0'],
  ['(-10000.5)::DECIMAL(9, 1)', '-10000.5', '0003000140000001000100001388'],
  ['100000000::HUGEINT', '100000000', '00010002000000000001'],
  ["'-0.0'::DOUBLE", '-0', '8000000000000000'],
  ["'-inf'::FLOAT", '-Infinity', 'ff800000'],
  ["DATE '0044-03-15 (BC)'", '0044-03-15 BC', 'fff49d7b'],
  ["DATE '12345-06-07'", '12345-06-07', '0039a81f'],
  ["DATE '-infinity'", '-infinity', '80000000'],
  ["TIMESTAMP 'infinity'", 'infinity', '7fffffffffffffff'],
  ["'infinity'::TIMESTAMP_S", 'infinity', '7fffffffffffffff'],
  ["TIMESTAMP '0001-12-31 (BC) 23:59:59.5'", '0001-12-31 23:59:59.5 BC', 'ff1fe2ffc594bee0'],
  ["TIMESTAMPTZ '1800-01-01 00:00:00+00'", '1800-01-01 00:17:30+00:17:30', 'ffe993dcf8170000'],
  ["TIME '24:00:00'", '24:00:00', '000000141dd76000'],
  ["TIMETZ '01:00:00-03:30'", '01:00:00-03:30', '00000000d693a40000003138'],
  ["INTERVAL '-13 months 1 day -00:00:01'", '-1 years -1 mons +1 day -00:00:01', 'fffffffffff0bdc000000001fffffff3'],
  ["INTERVAL '0 days'", '00:00:00', '0'.repeat(32)],
  ["['\\x01'::BLOB, NULL]", '{"\\\\x01",NULL}', '00000001000000010000001100000002000000010000000101ffffffff'],
  ['[]::INTEGER[]', '{}', '000000000000000000000017'],
  [
    "[TIMESTAMPTZ '2024-01-01 00:00:00+00']",
    '{"2024-01-01 01:00:00+01"}',
    '0000000100000000000004a00000000100000001000000080002b0d5d4e94000',
  ],
])('%s', (sql, text, hex) => {
  it.each([false, true])(
    'is sent as PostgreSQL sends it, and is the same as a parameter (binary: %s)',
    async (isBinary) => {
      const { type, bytes } = await encode(sql, isBinary);
      expect(bytes.toString(isBinary ? 'hex' : 'utf8')).toBe(isBinary ? hex : text);
      const { value, typed } = readArgument(type, bytes, isBinary);
      const same = await duckDb.runAndReadAll(
        `SELECT ${typed('$1')} IS NOT DISTINCT FROM ${sql}`,
        ...bindParameters([value]),
      );
      expect(same.getRows()).toEqual([[true]]);
    },
  );
});

it('sends nanoseconds as text, and refuses to drop them in the binary format', async () => {
  const sql = "'1969-12-31 23:59:59.000000001'::TIMESTAMP_NS";
  expect(`${(await encode(sql, false)).bytes}`).toBe('1969-12-31 23:59:59.000000001');
  await expect(encode(sql, true)).rejects.toThrow(/has nanoseconds/);
});

it('keeps every digit of a numeric', () => {
  const digits = (least: number) =>
    fc.string({ unit: fc.constantFrom(...'000123789'), minLength: least, maxLength: 19 });
  fc.assert(
    fc.property(fc.bigInt(-(10n ** 19n), 10n ** 19n), digits(0), (whole, fraction) => {
      const text = `${whole}${fraction && `.${fraction}`}`;
      expect(NUMERIC.unpack(Buffer.from(NUMERIC.pack(text)))).toBe(text);
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect(['1e3', '-1.25E-3', '+.5', '007.'].map((text) => NUMERIC.read(text))).toEqual([
    '1000',
    '-0.00125',
    '0.5',
    '7',
  ]);
  expect(() => readArgument(typeNamed('numeric'), Buffer.from('1e-39'), false)).toThrow(/more than the 38 digits/);
  expect(() => NUMERIC.read('1e9999')).toThrow(/too large/);
});

it('reads arrays as drivers write them, and refuses others', () => {
  expect(readArray('{ a b , "c,\\"" ,null,"NULL",""}')).toEqual(['a b', 'c,"', null, 'NULL', '']);
  for (const text of ['{a,}', '{,a}', '{"a}', 'a', '{a"b}']) expect(() => readArray(text)).toThrow(/is not an array/);
  expect(() => readArray('{{1},{2}}')).toThrow(/several dimensions/);
});

it('takes any bytes as a parameter of any type, or refuses them with a SQLSTATE', () => {
  const bytes = fc.oneof(
    fc.uint8Array({ maxLength: 24 }),
    fc.array(fc.constantFrom(0, 0, 0, 1, 4, 23, 255), { maxLength: 32 }),
  );
  fc.assert(
    fc.property(fc.constantFrom(...TYPES), bytes, fc.boolean(), (type, given, isBinary) => {
      try {
        expect(readArgument(type, Buffer.from(given), isBinary).value).toBeDefined();
      } catch (error) {
        expect(error).toHaveProperty('state');
      }
    }),
    { seed: 1, numRuns: 5000 },
  );
});
