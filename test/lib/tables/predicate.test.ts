import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { expectSameAnswer, literal } from '../../support/duckdb.js';
import { PLAN_SHAPES } from '../../support/warehouse.js';
import { openLake, SHAPES } from './lake.js';

const lake = await openLake();

await lake.write('wide.parquet', 'SELECT i, md5(i::VARCHAR) AS s FROM range(20480) r(i)', 'ROW_GROUP_SIZE 2048');

test('a query is charged only for the columns that it reads', async () => {
  const bytes = async (list: string) => (await lake.query(`SELECT ${list} FROM wide`)).stats.bytesScanned;
  const [none, narrow, both] = [await bytes('count(*)'), await bytes('max(i)'), await bytes('max(i), max(s)')];
  expect(none).toBe(0);
  expect(narrow).toBeGreaterThan(0);
  expect(narrow).toBeLessThan(both / 4);
});

test.each([
  ['i = 2048', 1],
  ['i < 2048', 1],
  ['i <= 2048', 2],
  ['2047 < i', 9],
  ['i BETWEEN 4000 AND 5000', 2],
  ['i IN (1, 2, 3, 4, 5, 6, 7, 20000)', 2],
  ['i < 5 OR i > 20000', 2],
  ['i IS NULL', 0],
  ["s > 'g'", 0],
  ['i % 2 = 0', 10],
])('WHERE %s reads %i of ten row groups', async (condition, groups) => {
  const { stats } = await lake.query(`SELECT count(*) FROM wide WHERE ${condition}`, PLAN_SHAPES.broadcast);
  expect(stats.stages[0]?.rowsIn).toBe(groups * 2048);
});

test('a NaN that the writer left out of the bounds is still found', async () => {
  const options = 'COMPRESSION uncompressed, WRITE_BLOOM_FILTER false';
  await lake.write('nan.parquet', 'SELECT unnest([1, 1.2345, 2])::DOUBLE AS x', options);
  const file = readFileSync(lake.at('nan.parquet'));
  file.writeDoubleLE(NaN, file.indexOf(new Uint8Array(Float64Array.of(1.2345).buffer)));
  // Most writers record no count of NaNs either, so that last field of the statistics gets a number that means nothing.
  file.writeUInt8(0x56, file.lastIndexOf(Buffer.from([0x11, 0x11, 0x16, 0x00, 0x00])) + 2);
  lake.put('nan.parquet', file);
  for (const shape of SHAPES) {
    for (const condition of ['x > 100', "x = 'NaN'", 'x NOT BETWEEN 1 AND 2']) {
      expect(await lake.rows(`FROM nan WHERE ${condition}`, shape)).toEqual([['NaN']]);
    }
  }
});

const LONG = 'x'.repeat(300);
const INSTANTS = ['1500-03-01', '1969-12-31 23:59:59.999', '1970-01-01', '2024-03-31 01:30:00', '2024-03-31 01:30:01'];

/** Values at the edges of each type. Files and conditions draw on the same ones, so that they often meet at a bound. */
const VALUES: Record<string, string[]> = {
  BOOLEAN: ['true', 'false'],
  TINYINT: ['-128', '-1', '0', '127'],
  BIGINT: ['-9223372036854775807', '0', '9007199254740992', '9007199254740993'],
  UINTEGER: ['0', '2147483647', '2147483648', '4294967295'],
  UBIGINT: ['0', '9223372036854775807', '9223372036854775808', '18446744073709551615'],
  FLOAT: ['-inf', '-0.0', '0.1', '16777216', 'nan'],
  DOUBLE: ['-inf', '-1e300', '-0.0', '0', '0.1', 'inf', 'nan'],
  'DECIMAL(4,2)': ['-1.50', '-0.01', '0', '0.10', '99.99'],
  'DECIMAL(38,10)': ['-1234567890123456789.0000000001', '-0.5', '0.1', '1234567890123456789.0000000001'],
  DATE: ['-infinity', '0044-03-15 (BC)', '0099-01-01', '1969-12-31', '2024-03-31', '12000-01-01', 'infinity'],
  TIMESTAMP: [...INSTANTS, '2024-03-31 01:30:00.000001', 'infinity', '-infinity'],
  TIMESTAMP_MS: INSTANTS,
  TIMESTAMP_NS: [...INSTANTS.slice(1), '2024-03-31 01:30:00.000000001'],
  TIMESTAMPTZ: INSTANTS.map((text) => (text.includes(':') ? `${text}+00` : `${text} 00:00:00+00`)),
  VARCHAR: ['', 'A', 'a', 'B', 'b', 'e', 'é', '\uffee', '😀', LONG, `${LONG}a`, `${LONG}b`, 'é'.repeat(200)],
};
const TYPES = Object.keys(VALUES);
const FAMILIES = [/INT|DECIMAL\(4|DOUBLE|FLOAT/, /DECIMAL/, /^(DATE|TIMESTAMP|TIMESTAMPTZ)$/, /^TIMESTAMP_/];

const valueOf = (type: string) => fc.constantFrom(...VALUES[type]!.map((text) => `${literal(text)}::${type}`));

function conditionOn(type: string) {
  const name = `c${TYPES.indexOf(type)}`;
  const kin = TYPES.filter((other) => FAMILIES.some((family) => family.test(type) && family.test(other)));
  const own = valueOf(type);
  const collated = (sql: string) => [sql, sql, `${sql} COLLATE nocase`, `${sql} COLLATE noaccent`, `${sql} COLLATE de`];
  const subjects = type === 'VARCHAR' ? [...collated(name), `${name}::VARCHAR COLLATE nocase`] : [name];
  const constant =
    type === 'VARCHAR'
      ? fc.oneof(
          own,
          own.map((sql) => `(${sql} COLLATE nocase)`),
        )
      : fc.oneof(own, fc.constantFrom(type, ...kin).chain(valueOf));
  const order = fc.constantFrom('=', '<>', '<', '<=', '>', '>=', 'IS DISTINCT FROM');
  const subject = fc.constantFrom(...subjects);
  return fc.oneof(
    fc.tuple(subject, order, own).map((parts) => parts.join(' ')),
    fc.tuple(constant, order).map((parts) => `${parts.join(' ')} ${name}`),
    fc.tuple(subject, own, own).map(([a, b, c]) => `${a} BETWEEN ${b} AND ${c}`),
    fc.tuple(fc.constantFrom('IN', 'NOT IN'), constant, own).map(([word, a, b]) => `${name} ${word} (${a}, ${b})`),
    fc.constantFrom(`${name} IS NULL`, `${name} IS NOT NULL`),
  );
}

test('pruning never changes a result', async () => {
  const seed = Number(process.env.SEED ?? 20240229);
  const row = fc.tuple(...TYPES.map((type) => fc.option(valueOf(type), { nil: `NULL::${type}`, freq: 5 })));
  const files = fc.sample(fc.array(row, { minLength: 1, maxLength: 2 }), { seed, numRuns: 10 });
  for (const [file, rows] of files.entries()) {
    const values = rows.map((cells, index) => `(${file * 10 + index}, ${cells.join(', ')})`).join(', ');
    await lake.write(
      `edges/${file}.parquet`,
      `FROM (VALUES ${values}) v(id, ${TYPES.map((_, at) => `c${at}`).join()})`,
    );
  }
  // The reference computes each condition as a value, so that no statistics have a say in it.
  await lake.duck.answer(`CREATE TABLE edges AS FROM ${literal(lake.at('edges/*.parquet'))}`);
  await lake.duck.answer("SET disabled_optimizers = 'statistics_propagation'");
  await lake.duck.answer("SET TimeZone = 'Europe/Paris'");

  const simple = fc.constantFrom(...TYPES, 'VARCHAR', 'VARCHAR').chain(conditionOn);
  const compound = fc.tuple(simple, fc.constantFrom('AND', 'OR', 'AND NOT'), simple).map((parts) => parts.join(' '));
  const numRuns = Number(process.env.RUNS ?? 200);
  let pruned = 0;
  await fc.assert(
    fc.asyncProperty(fc.oneof(simple, simple, compound), fc.constantFrom(...SHAPES), async (condition, shape) => {
      const reference = `SELECT unnest(list(CASE WHEN ${condition} THEN id END).filter(lambda x: x IS NOT NULL)) AS id`;
      const expected = await lake.duck.answer(`${reference} FROM edges`).catch(() => undefined);
      // Some pairs of types cannot be compared.
      fc.pre(expected !== undefined);
      const actual = await lake.query(`SELECT id FROM edges WHERE ${condition}`, {
        ...shape,
        time_zone: 'Europe/Paris',
      });
      expectSameAnswer(actual, expected);
      if (actual.stats.filesScanned < files.length) pruned++;
    }),
    { seed, numRuns, endOnFailure: true },
  );
  expect(pruned).toBeGreaterThan(numRuns / 3);
  await lake.duck.answer("SET TimeZone = 'UTC'");
});
