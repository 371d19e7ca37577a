import { DuckDBBlobValue, DuckDBInstance } from '@duckdb/node-api';
import { expect, test } from 'vitest';
import { duckDbType } from '../../../../../lib/tables/fields/field.js';
import { bucketHash } from '../../../../../lib/tables/iceberg/planning/bucket.js';
import { partitionKeySql, partitionValue } from '../../../../../lib/tables/iceberg/writing/transform-sql.js';
import { literal } from '../../../../support/duckdb.js';
import { HASH_EXAMPLES } from '../../../../support/iceberg/hash-examples.js';

const connection = await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();
await connection.run("SET TimeZone = 'Asia/Kolkata'");

async function transformed(transform: string, type: string, texts: (string | null)[]) {
  const fields = [{ id: 1, name: 'c', type, isRequired: false }];
  const field = { id: 1000, name: 'p', transform, sourceId: 1 };
  const list = texts.map((text) => (text === null ? 'NULL' : literal(text))).join();
  const values = `SELECT CAST(unnest([${list}]) AS ${duckDbType(fields[0]!)}) AS c`;
  const result = await connection.runAndReadAll(`SELECT ${partitionKeySql(fields, field, () => 'c')} FROM (${values})`);
  return result.getRows().map(([key]) => {
    const value = partitionValue(fields, field, key instanceof DuckDBBlobValue ? key.bytes : (key as string | null));
    return value === null ? null : Buffer.from(value, 'base64');
  });
}

const ints = async (...given: Parameters<typeof transformed>) =>
  (await transformed(...given)).map((bytes) => bytes && bytes.readInt32LE());
const hex = async (...given: Parameters<typeof transformed>) =>
  (await transformed(...given)).map((bytes) => bytes && bytes.toString('hex'));

const MOST = 2 ** 31 - 1;

test.each(HASH_EXAMPLES)("a %s hashes as in the specification's example", async (type, text, hash) => {
  expect(await ints(`bucket[${MOST}]`, type, [text, null])).toEqual([hash & MOST, null]);
});

test('buckets are those that pruning looks in, for values of every length and sign', async () => {
  const strings = Array.from({ length: 14 }, (_, length) => [...'aé𝄞zÿ0123456789'].slice(0, length).join(''));
  const around = (bits: number[]) =>
    bits.flatMap((it) => [2n ** BigInt(it) - 1n, -(2n ** BigInt(it)) - 1n, 2n ** BigInt(it)]);
  const longs = [0n, -1n, -(2n ** 63n), 2n ** 63n - 1n, ...around([7, 31, 32, 62])];
  const decimals = [0n, -1n, ...around([7, 8, 15, 23, 63, 64, 119, 126])];
  const cases = [
    ['string', strings, strings.map((it) => Buffer.from(it).toString('latin1'))],
    ['long', longs.map(String), longs],
    ['decimal(38,0)', decimals.map(String), decimals],
  ] as const;
  for (const [type, texts, values] of cases) {
    const expected = values.map((value) => (bucketHash(type, value)! & MOST) % 1000);
    expect(await ints('bucket[1000]', type, [...texts])).toEqual(expected);
  }
});

test('periods count from 1970 in UTC, and round down before it', async () => {
  const instants = ['1969-12-31 23:59:59.999999+00', '1970-01-01 00:00:00+00', '2017-12-31 22:31:08+00', null];
  for (const type of ['timestamp', 'timestamptz']) {
    expect(await ints('year', type, instants)).toEqual([-1, 0, 47, null]);
    expect(await ints('month', type, instants)).toEqual([-1, 0, 575, null]);
    expect(await ints('day', type, instants)).toEqual([-1, 0, 17531, null]);
    expect(await ints('hour', type, instants)).toEqual([-1, 0, 17531 * 24 + 22, null]);
  }
  expect(await ints('year', 'date', ['1969-12-31', '0001-06-01 (BC)'])).toEqual([-1, -1970]);
  expect(await ints('day', 'date', ['1969-12-31'])).toEqual([-1]);
});

test('truncation rounds numbers down, and cuts text by code points', async () => {
  expect(await ints('truncate[10]', 'int', ['1', '-1', '-10', `${MOST}`])).toEqual([0, -10, -10, MOST - 7]);
  expect(await hex('truncate[10]', 'long', ['-1'])).toEqual(['f6ffffffffffffff']);
  expect(await hex('truncate[50]', 'decimal(4,2)', ['10.65', '-0.05'])).toEqual(['041a', 'ce']);
  expect(await hex('truncate[2]', 'string', ['𝄞e\u0301', ''])).toEqual(['f09d849e65', '']);
  expect(await hex('truncate[2]', 'binary', ['\\xFF\\x00\\x01', ''])).toEqual(['ff00', '']);
});

test('identity keeps the two zeros apart, and has one NaN', async () => {
  const reals = await transformed('identity', 'float', ['0.0', '-0.0', 'nan', '-nan', '-inf', '0.1']);
  expect(reals.map((bytes) => bytes!.readFloatLE())).toEqual([0, -0, NaN, NaN, -Infinity, Math.fround(0.1)]);
  expect(await hex('identity', 'boolean', ['true', 'false', null])).toEqual(['01', '00', null]);
  expect(await hex('identity', 'decimal(3,3)', ['-0.5'])).toEqual(['fe0c']);
  expect(await hex('void', 'string', ['a'])).toEqual([null]);
});

test('a partition value that its type cannot hold is refused, and so is an unknown transform', async () => {
  await expect(transformed('truncate[10]', 'int', [`${-MOST}`])).rejects.toThrow('out of range for the partition');
  await expect(transformed('truncate[10]', 'decimal(2,0)', ['-99'])).rejects.toThrow('out of range');
  await expect(transformed('zorder', 'int', ['1'])).rejects.toThrow('p is zorder of a int, which cannot be written');
});
