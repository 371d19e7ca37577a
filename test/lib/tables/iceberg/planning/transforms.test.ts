import { expect, test } from 'vitest';
import { parseValue } from '../../../../../lib/tables/bounds.js';
import { duckDbType } from '../../../../../lib/tables/fields/field.js';
import { bucketHash } from '../../../../../lib/tables/iceberg/planning/bucket.js';
import { transformOf } from '../../../../../lib/tables/iceberg/planning/transforms.js';
import { HASH_EXAMPLES } from '../../../../support/iceberg/hash-examples.js';

const valueOf = (type: string, text: string) => parseValue(duckDbType({ name: 'c', type }), text)!;

test.each([
  ...HASH_EXAMPLES,
  ['timestamp_ns', '2017-11-16 22:31:08.000001001', -1207196810],
  ['timestamptz_ns', '2017-11-16 14:31:08.000001001-08', -1207196810],
])('the %s %s hashes as the specification says', (type, text, hash) => {
  expect(bucketHash(type, valueOf(type, text))).toBe(hash);
});

test('a bucket masks the sign of a hash, and does not negate it', () => {
  expect(transformOf('bucket[10]', 'date').bucketOf!(valueOf('date', '2017-11-16'))).toBe(
    BigInt((2 ** 31 - 653330422) % 10),
  );
});

test.each([
  ['year', 'date', 47n, '2017-01-01', '2017-12-31'],
  ['month', 'date', 601n, '2020-02-01', '2020-02-29'],
  ['day', 'date', -1n, '1969-12-31', '1969-12-31'],
  ['day', 'timestamp_ns', 1n, '1970-01-02 00:00:00', '1970-01-02 23:59:59.999999999'],
  ['hour', 'timestamptz_ns', 25n, '1970-01-02 01:00:00+00', '1970-01-02 01:59:59.999999999+00'],
  // Old writers put November in this partition.
  ['month', 'date', -1n, '1969-11-01', '1969-12-31'],
  ['truncate[10]', 'int', -10n, '-10', '-1'],
  ['truncate[50]', 'decimal(9,2)', 1050n, '10.50', '10.99'],
  ['truncate[3]', 'string', valueOf('string', 'é'), 'é', 'é'],
])('under %s of a %s, the partition %s holds %s to %s', (name, type, partition, min, max) => {
  expect(transformOf(name, type).sourceBounds!(partition, partition)).toEqual({
    min: valueOf(type, min),
    max: valueOf(type, max),
  });
});

test('a full prefix holds everything that begins with it', () => {
  const { min, max } = transformOf('truncate[2]', 'binary').sourceBounds!('ab', 'ab');
  expect(['aa\xff', 'ab', 'ab\xff\xff', 'ac'].map((it) => min! <= it && it <= max!)).toEqual([
    false,
    true,
    true,
    false,
  ]);
});

test('a partition into which the lowest integers wrap has no bounds', () => {
  expect(transformOf('truncate[10]', 'int').sourceBounds!(0n, 2147483646n)).toEqual({});
});

test.each(['void', 'zorder', 'bucket[0]'])('%s says nothing of its source', (name) => {
  const { sourceBounds, bucketOf } = transformOf(name, 'int');
  expect([sourceBounds, bucketOf]).toEqual([undefined, undefined]);
});
