import { expect, test } from 'vitest';
import { expectFailure, openLake, SHAPES } from '../../tables/lake.js';

const lake = await openLake();
await lake.write('orders.parquet', "SELECT i::INTEGER AS amount, 'n' || i AS note FROM range(6) r(i)");

const messageOf = (...request: Parameters<typeof lake.query>) =>
  lake.query(...request).then(
    () => expect.unreachable(),
    (error: Error) => error.message,
  );

test('a syntax error shows the line, with a mark under the place', async () => {
  expect(await messageOf("SELECT 1,\r\n\t'é日本' a b\r\nFROM orders")).toBe(
    'Parser Error: syntax error at or near "b"\n\nLine 2, column 10:\n\t\'é日本\' a b\n\t          ^',
  );
});

test.each([
  "SELECT 'é☃😀', 1 a @b",
  "EXPLAIN ANALYZE SELECT 'é☃😀', 1 a @b",
  "/* é */ EXPLAIN SELECT 'é☃😀', @nope FROM orders",
  "SELECT\u00a0\u00a0'😀' FROM @nope",
  "SELECT 'é', @nope(amount) FROM orders",
  "SELECT 'é', @'never closed",
])('the error in %s is where the @ stands', async (marked) => {
  const [sql, column] = [marked.replace('@', ''), [...marked].indexOf('@') + 1];
  await expectFailure(lake.query(sql), 'INVALID_QUERY', `Line 1, column ${column}:\n${sql}\n`);
});

test('a long line is cut down to the part around the error', async () => {
  const message = await messageOf(`SELECT ${'1, '.repeat(500)}nope${', 1'.repeat(500)}`);
  expect(message).toMatch(/column 1508:\n\.\.\.[1, ]{100}nope[1, ]{96}\.\.\.\n {103}\^$/);
});

test.each([
  ['FROM order_s', 'orders'],
  ['SELECT amuont FROM orders', 'amount'],
  ['SELECT orders.amuont FROM orders', 'amount'],
  ['SELECT o.amuont FROM orders o', 'amount'],
  ['SELECT summ(amount) FROM orders', 'sum'],
  ['FROM rnage(3)', 'range'],
  ['SET timeout = 1', 'timeout_ms'],
])('%s suggests %s', (sql, nearest) => expectFailure(lake.query(sql), 'INVALID_QUERY', `"${nearest}"`));

test.each([
  ['SELECT note::INTEGER FROM orders', 'Could not convert'],
  ['SELECT max(2147483647 + amount) FROM orders', 'Overflow'],
  ["SELECT CASE WHEN amount = 4 THEN error('four') ELSE 1 END FROM orders", 'four'],
  ['SELECT (SELECT amount FROM orders)', 'More than one row'],
  ["SELECT strptime(note, '%Y') FROM orders", 'Could not parse'],
])("an error that %s raises on its data is the query's, and shows no SQL of ours", async (sql, text) => {
  for (const shape of SHAPES) {
    await expectFailure(lake.query(sql, shape), 'INVALID_QUERY', text);
    expect(await messageOf(sql, shape)).not.toMatch(/SELECT|COPY|SET |read_parquet|LINE/);
  }
});

test.each(SHAPES)('a failed cast names no generated column', async (shape) => {
  expect(await messageOf('SELECT sum(note::INTEGER) FROM orders', shape)).toMatch(
    /INT32( when casting from source column note)?$/,
  );
});

test("an unknown time zone in a function is the query's fault", () =>
  expectFailure(lake.query("SELECT timezone('x/y', now())"), 'INVALID_QUERY', 'Unknown TimeZone'));

test('an error does not advise a setting that cannot be changed', async () => {
  expect(await messageOf('SELECT 1 // amount FROM orders')).toMatch(
    /Division by zero.*to return NULL for this expression$/,
  );
});
