import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { afterAll, expect, test } from 'vitest';
import { renderJson, renderTable } from '../../../../services/cli/output/render.js';
import { openDuckDb } from '../../../support/duckdb.js';

const duck = await openDuckDb();
afterAll(duck.close);

const columnsNamed = (...names: string[]) => names.map((name) => ({ name, type: 'VARCHAR' }));
const pages = (...all: unknown[][][]) => Readable.from(all);

test('control characters in names and values cannot reach the terminal', async () => {
  const table = await text(renderTable(columnsNamed('a\nb'), pages([['\x1b[2J\r\t\x9b\u202e'], [['\x9b']]])));
  expect(table.split('\n').filter((line) => line.startsWith(' '))).toEqual([
    ' a\\nb',
    ' \\u001b[2J\\r\\t\\u009b\\u202e',
    ' ["\\u009b"]',
  ]);
});

test('columns line up around wide characters, over all pages', async () => {
  expect(await text(renderTable(columnsNamed('a', 'b'), pages([['日本', 'x']], [['e\u0301', null]])))).toBe(
    ' a    | b\n------+---\n 日本 | x\n e\u0301    | NULL\n(2 rows)\n',
  );
});

test.each([
  '0.1::FLOAT',
  '-123.456::FLOAT',
  "INTERVAL '0 days'",
  "INTERVAL '14 months 1 day'",
  "INTERVAL '-2 days -100:02:03.040'",
  "INTERVAL '10 seconds'",
])('a table shows %s as DuckDB prints it', async (sql) => {
  const { columns, rows } = await duck.answer(`SELECT ${sql} AS v, v::VARCHAR`);
  const [shown, printed] = (await text(renderTable(columns, pages(rows)))).split('\n')[2]!.split('|');
  expect(shown!.trim()).toBe(printed!.trim());
});

test('JSON keeps every column of a repeated name, and is whole over any number of pages', async () => {
  const json = async (...all: unknown[][][]) =>
    JSON.parse(await text(renderJson(columnsNamed('a', 'a', 'a_1'), pages(...all), false)));
  expect(await json([])).toEqual([]);
  expect(await json([[1, 2, 3]], [], [[4, 5, 6]])).toEqual([
    { a: 1, a_2: 2, a_1: 3 },
    { a: 4, a_2: 5, a_1: 6 },
  ]);
});
