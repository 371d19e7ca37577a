import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { filesUnder, PLAN_SHAPES } from '../../../support/warehouse.js';
import { openCases } from './tables.js';

const lake = await openCases([], 'csv');
const ROWS = 60_000;
const numbers = Array.from({ length: ROWS }, (_, index) => index);
const PADDING = 'é'.repeat(15);

test('text comes back as it was written, in any dialect', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab ,;|\t"\'\\\r\n€😀\ufeff'), maxLength: 6 });
  const file = fc.record({
    delimiter: fc.constantFrom(',', ';', '\t', '|'),
    endings: fc.oneof(
      fc.constantFrom(['\n'], ['\r\n']),
      fc.array(fc.constantFrom('\n', '\r\n', '\r'), { minLength: 1 }),
    ),
    quotesAll: fc.boolean(),
    isOpenEnded: fc.boolean(),
    top: fc.constantFrom('', '\ufeff', 'A title\n\n'),
    rows: fc.array(fc.tuple(text, text), { minLength: 1, maxLength: 4 }),
  });
  const expected: unknown[][] = [];
  for (const [index, it] of fc.sample(file, { numRuns: 120, seed: 1 }).entries()) {
    const field = (value: string) =>
      it.quotesAll || /["\r\n,;|\t]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value;
    const rows = it.rows.map(([a, b]) => [a, `${expected.push([a || null, `${expected.length}`, b || null]) - 1}`, b]);
    const written = [['a', 'n', 'b'], ...rows].map(
      (row, at) =>
        row.map(field).join(it.delimiter) +
        (it.isOpenEnded && at === rows.length ? '' : it.endings[at % it.endings.length]),
    );
    lake.put(`dialects/${index}.csv`, it.top + written.join(''));
  }
  expect((await lake.query('FROM dialects ORDER BY n')).rows).toEqual(expected);
});

test.each([
  ['plain.csv', () => `n,s\r\n${numbers.map((n) => `${n},${PADDING}\r\n`).join('')}`],
  ['untidy.csv.gz', () => gzipSync(`Title\n\nn,s\n${numbers.map((n) => `${n},"${PADDING}\n"\n\n`).join('')}`)],
  ['lines.jsonl', () => numbers.map((n) => `{"n":${n},"s":"${PADDING}"}\n`).join('')],
  [
    'list.json',
    () =>
      JSON.stringify(
        numbers.map((n) => ({ n, s: PADDING })),
        null,
        1,
      ),
  ],
])('tasks share %s, and read each row once and in order', async (name, content) => {
  lake.put(name, content());
  const rowsInOrder = `SELECT *, row_number() OVER () - 1 AS place FROM ${name.split('.')[0]}`;
  const sql = `SELECT bool_and(n = place), bool_and(s LIKE '${PADDING}%') FROM (${rowsInOrder})`;
  const { rows, stats } = await lake.query(sql, PLAN_SHAPES.broadcast);
  expect(rows).toEqual([[true, true]]);
  expect(stats.stages[0]).toMatchObject({ tasks: 3, rowsOut: ROWS });
  expect(filesUnder(`${lake.scratch}/leaf`)).toEqual([]);
});

test('a type or a key that first appears in the last row counts', async () => {
  lake.put('late.csv', `n\n${numbers.join('\n')}\n0.5\n`);
  lake.put('late_key.jsonl', `${numbers.map((n) => `{"n":${n}}\n`).join('')}{"late":true}\n`);
  const sql = 'SELECT (SELECT sum(n) FROM late), (SELECT count(late) FROM late_key)';
  expect((await lake.query(sql)).rows).toEqual([[(ROWS * (ROWS - 1)) / 2 + 0.5, '1']]);
});

test('TRY_CAST gives NULL for a value that does not fit', async () => {
  lake.put('tried.csv', 'v,n\n1,2\nx,300\n');
  lake.put('tried_json.jsonl', '{"v":"1","n":2}\n{"v":"x","n":300}\n');
  for (const table of ['tried', 'tried_json'])
    expect((await lake.query(`SELECT TRY_CAST(v AS INTEGER), TRY_CAST(n AS TINYINT) FROM ${table}`)).rows).toEqual([
      [1, 2],
      [null, null],
    ]);
});

test('a row of several megabytes is read', async () => {
  lake.put('long.csv', `a,b\n1,"${'€'.repeat(2_000_000)}"\n2,x\n`);
  expect((await lake.query('SELECT length(b) FROM long')).rows).toEqual([['2000000'], ['1']]);
});

test('joins give the same rows on every plan shape, and partitions are skipped', async () => {
  for (const day of [1, 2, 3]) lake.put(`visits/day=${day}/a.csv`, `who,n\nann,${day}\nbob,${10 * day}\n`);
  lake.put('people.jsonl', '{"who":"ann","city":"Oslo"}\n{"who":"bob","city":"Rome"}\n');
  const sql = 'SELECT city, sum(n * day) FROM visits JOIN people USING (who) WHERE day > 1 GROUP BY 1 ORDER BY 1';
  for (const shape of Object.values(PLAN_SHAPES)) {
    expect(await lake.query(sql, shape)).toMatchObject({
      rows: [
        ['Oslo', '13'],
        ['Rome', '130'],
      ],
      stats: { filesTotal: 4, filesScanned: 3 },
    });
  }
});

test('a count reads nothing, and follows a file that is overwritten', async () => {
  lake.put('counted.csv', 'a,b\n1,"x\ny"\n\n2,z\n');
  expect(await lake.query('SELECT count(*) FROM counted')).toMatchObject({ rows: [['2']], stats: { bytesScanned: 0 } });
  lake.put('counted.csv', 'a,b\n1,x\n');
  expect((await lake.query('SELECT count(*) FROM counted')).rows).toEqual([['1']]);
});

test('a text table can be copied into Iceberg, sampled and estimated', async () => {
  lake.put('source.csv', `n,kind\n${numbers.map((n) => `${n},k${n % 5}\n`).join('')}`);
  expect((await lake.query('CREATE TABLE copy AS FROM source')).job.rowsAffected).toBe(ROWS);
  expect((await lake.query('SELECT count(*) FROM (FROM source EXCEPT FROM copy)')).rows).toEqual([['0']]);
  await lake.query('ANALYZE source (kind) SAMPLE 10 PERCENT');
  const found = await lake.query("SELECT distinct_count FROM system.statistics WHERE table_name = 'source'");
  expect(found.rows).toEqual([['5']]);
  expect((await lake.query('EXPLAIN ESTIMATE FROM source')).rows.flat()).toContain(`${ROWS}`);
});
