import { describe, expect, test } from 'vitest';
import { message, type OrcColumn, orcFile, type OrcOptions, type Stored, zigzag } from '../../../support/orc.js';
import { expectFailure, openLake } from '../../tables/lake.js';

const lake = await openLake();
let tables = 0;

function tableOf(column: Omit<OrcColumn, 'name'>, values: Stored[], options?: OrcOptions) {
  const name = `t${tables++}`;
  lake.put(`${name}.orc`, orcFile([{ name: 'x', ...column }], [values.map((value) => [value])], options));
  return name;
}

const textsOf = async (table: string) => (await lake.rows(`SELECT x::VARCHAR FROM ${table}`)).flat();
const seconds = (time: string) => Date.parse(time) / 1000;
const CPP = { footer: { 9: 1 } };

describe('a timestamp', () => {
  test.each([
    ['America/Los_Angeles', '-08:00', '2021-07-01T12:00:00-07:00'],
    ['America/Los_Angeles', '-08:00', '2021-03-14T01:59:59-08:00'],
    ['America/Los_Angeles', '-08:00', '2021-03-14T03:00:00-07:00'],
    ['Australia/Sydney', '+11:00', '2021-07-01T12:00:00+10:00'],
    ['PRC', '+08:00', '1988-07-01T12:00:00+09:00'],
    ['GMT+05:30', '+05:30', '2021-07-01T12:00:00+05:30'],
    // Java knows nothing of local mean time.
    ['Europe/Berlin', '+01:00', '1850-01-01T12:00:00+01:00'],
  ])('that was written in %s, where 2015 began at %s, is what the clock showed at %s', async (zone, offset, time) => {
    const stored = seconds(time) - seconds(`2015-01-01T00:00:00${offset}`);
    const table = tableOf({ kind: 'timestamp' }, [[stored, 123_000], null], { zone });
    expect(await textsOf(table)).toEqual([`${time.slice(0, 19).replace('T', ' ')}.000123`, null]);
  });

  test('that is an instant owes nothing to the zone', async () => {
    const table = tableOf({ kind: 'instant' }, [[1, 5]], { zone: 'Asia/Tokyo' });
    expect(await lake.rows(`SELECT epoch_ns(x) FROM ${table}`)).toEqual([['1420070401000000005']]);
  });

  test('that Spark keeps without a zone is a count of microseconds', async () => {
    const attributes = { 'spark.sql.catalyst.type': 'timestamp_ntz' };
    const table = tableOf({ kind: 'long', attributes }, [-1], { zone: 'Asia/Tokyo' });
    expect(await textsOf(table)).toEqual(['1969-12-31 23:59:59.999999']);
  });

  test('before 1970 is stored a second late if it has milliseconds', async () => {
    const stored = seconds('1960-01-01T00:00:01Z') - seconds('2015-01-01T00:00:00Z');
    const table = tableOf({ kind: 'timestamp' }, [
      [stored, 500_000_000],
      [stored, 999_999],
    ]);
    expect(await textsOf(table)).toEqual(['1960-01-01 00:00:00.5', '1960-01-01 00:00:01.000999999']);
  });

  test('in a year that nanoseconds cannot hold makes its column one of microseconds, in every file', async () => {
    const far = seconds('9999-12-31T23:59:59Z');
    const values: Stored[] = [[far - seconds('2015-01-01T00:00:00Z'), 999_999_999]];
    const statistics = () => ({ 1: 1, 9: message({ 3: zigzag(1000 * far), 4: zigzag(1000 * far) }) });
    lake.put('far/a.orc', orcFile([{ name: 'x', kind: 'timestamp' }], [[[[0, 1999]]]]));
    lake.put('far/b.orc', orcFile([{ name: 'x', kind: 'timestamp', statistics }], [[values]]));
    expect(await textsOf('far')).toEqual(['2015-01-01 00:00:00.000001', '9999-12-31 23:59:59.999999']);
    await expectFailure(textsOf(tableOf({ kind: 'timestamp' }, values)), 'UNSUPPORTED', 'outside the years');
  });
});

test.each([
  ['Java', {}, ['0001-01-01', '1000-03-01', '1582-10-04', '1582-10-15']],
  ['Java, told to be Gregorian,', { footer: { 11: 2 } }, ['0001-12-30 (BC)', '1000-03-07', '1582-10-14', '1582-10-15']],
  ['C++', CPP, ['0001-12-30 (BC)', '1000-03-07', '1582-10-14', '1582-10-15']],
])('the early dates that %s wrote are in its own calendar', async (_, options, expected) => {
  expect(await textsOf(tableOf({ kind: 'date' }, [-719_164, -354_220, -141_428, -141_427], options))).toEqual(expected);
});

test("a decimal is brought to its column's scale, or refused if it would lose digits", async () => {
  const values: Stored[] = [
    [15, 1],
    [-7, 0],
    [3, -2],
    [12_300, 4],
    [-(10n ** 15n), 0],
  ];
  for (const precision of [18, 30]) {
    const table = tableOf({ kind: 'decimal', precision, scale: 2 }, values);
    expect(await textsOf(table)).toEqual(['1.50', '-7.00', '300.00', '1.23', '-1000000000000000.00']);
  }
  expect(await textsOf(tableOf({ kind: 'decimal' }, [[-15, 1]]))).toEqual(['-1.500000000000000000']);
  for (const value of [[1234, 3] as Stored, [1000, 2] as Stored, [-1000, 2] as Stored])
    await expectFailure(textsOf(tableOf({ kind: 'decimal', precision: 3, scale: 2 }, [value])), 'BAD_DATA', 'digits');
});

test.each<[string, Omit<OrcColumn, 'name'>, Stored, string, OrcOptions]>([
  [
    "the first writer's bounds of text",
    { kind: 'string', statistics: () => ({ 1: 1, 4: message({ 1: 'a', 2: 'b' }) }) },
    'z',
    "x = 'z'",
    { postscript: { 6: undefined } },
  ],
  [
    'bounds of text with a NUL',
    { kind: 'string', statistics: () => ({ 1: 1, 4: message({ 1: 'a', 2: 'a\0b' }) }) },
    'a\0z',
    "x > 'a' || chr(0) || 'c'",
    CPP,
  ],
  [
    "Java's early bounds of decimals",
    { kind: 'decimal', precision: 9, scale: 0, statistics: () => ({ 1: 1, 6: message({ 1: '0', 2: '0' }) }) },
    [5, 0],
    'x = 5',
    { postscript: { 6: 6 } },
  ],
  ['a count that contradicts the NULL flag', { kind: 'long', statistics: () => ({ 1: 0 }) }, 5, 'x = 5', CPP],
  [
    "Java's bounds of a date before 1582",
    { kind: 'date', statistics: () => ({ 1: 1, 7: message({ 1: zigzag(-719_164), 2: zigzag(-719_164) }) }) },
    -719_164,
    "x = DATE '0001-01-01'",
    {},
  ],
])('no row is skipped for %s', async (_, column, value, condition, options) => {
  expect(await lake.rows(`SELECT count(*) FROM ${tableOf(column, [value], options)} WHERE ${condition}`)).toEqual([
    ['1'],
  ]);
});

test.each<[string, OrcOptions, string]>([
  ['LZO', { postscript: { 2: 3 } }, 'is compressed with LZO'],
  ['a later version', { postscript: { 4: [1, 9999] } }, 'is of the ORC version 1.9999'],
  ['encryption', { footer: { 10: message({ 3: message({ 1: 1 }) }) } }, 'is encrypted'],
  ['an unknown zone', { zone: 'Mars/Olympus' }, 'was written in the unknown time zone "Mars/Olympus"'],
])('%s is refused by name', async (_, options, text) => {
  const table = tableOf({ kind: 'timestamp' }, [[0, 0]], options);
  await expectFailure(textsOf(table), 'UNSUPPORTED', `${table}.orc ${text}`);
});

test.each([
  ['fields', { 7: Array(2).fill(Buffer.alloc(1_200_000, message({ 1: 1 }))) }],
  ['packed numbers', { 6: Buffer.alloc(1_200_000, 1) }],
])('a footer with endless %s is refused', async (_, footer) => {
  await expectFailure(textsOf(tableOf({ kind: 'int' }, [1], { footer })), 'LIMIT_EXCEEDED', 'fields of metadata');
});

test('a count of rows that the bytes cannot hold is not believed', async () => {
  const footer = { 3: message({ 1: 3, 3: 2, 5: 2 ** 50 }), 6: 2 ** 50 };
  const sql = `SELECT count(*) FROM ${tableOf({ kind: 'int' }, [1], { footer })}`;
  await expectFailure(lake.query(sql), 'BAD_DATA', 'claims more rows');
});

test('a footer in endless tiny chunks is refused', async () => {
  const chunks = Buffer.alloc(400_000, Buffer.of(3, 0, 0, 8));
  const script = message({ 1: chunks.length, 2: 1, 8000: 'ORC' });
  lake.put('chunks.orc', Buffer.concat([Buffer.from('ORC'), chunks, script, Buffer.of(script.length)]));
  await expectFailure(lake.query('FROM chunks'), 'LIMIT_EXCEEDED', 'chunks.orc has more than 64.0 MiB of metadata');
});

test('a file of a Hive transactional table is refused, since some of its rows may be deleted', async () => {
  const names = ['operation', 'originalTransaction', 'bucket', 'rowId', 'currentTransaction', 'row'];
  const columns = names.map((name) => ({ name, kind: 'long' as const }));
  lake.put('acid/delta_1_1/bucket_00000', orcFile(columns, [[[0, 1, 0, 0, 1, 7]]]));
  await expectFailure(lake.query('FROM acid'), 'UNSUPPORTED', 'Hive transactional table');
});

test('a folder as Hive leaves it is a table: files without endings, empty ones, and partitions', async () => {
  const columns: OrcColumn[] = [{ name: 'x', kind: 'int' }];
  lake.put('hive/day=1/000000_0', orcFile(columns, [[[1], [null]]]));
  lake.put('hive/day=1/000001_0');
  lake.put('hive/day=2/000000_0', orcFile([], []));
  lake.put('hive/day=3/000000_0', orcFile([{ name: 'y', kind: 'string' }, ...columns], [[['é', 3]]]));
  lake.put('hive/_SUCCESS');
  await lake.expectAsDuckDb(
    'SELECT x, y, day::INTEGER AS day FROM hive',
    "FROM (VALUES (1, NULL, 1), (NULL, NULL, 1), (3, 'é', 3)) t(x, y, day)",
  );
});
