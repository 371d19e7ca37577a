import { tableFromIPC, type Table } from 'apache-arrow';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { runQuery } from '../../../../../lib/client/run-query.js';
import { startWarehouse, type Warehouse } from '../../../../support/warehouse.js';

/** What DuckDB hands over at a time. A larger batch has been transcoded. */
const CHUNK_ROWS = 2048;

const VALUES = [
  'n % 3 = 0',
  '(n % 256 - 128)::TINYINT',
  '(n - 32768)::SMALLINT',
  '(n - 2147483648)::INTEGER',
  '9223372036854775807 - n',
  ...['UTINYINT', 'USMALLINT', 'UINTEGER', 'UBIGINT'].map((type) => `~(n % 256)::${type}`),
  "if(n = 1, 'nan', if(n = 2, '-0.0', n::VARCHAR))::FLOAT",
  "if(n = 1, '-inf', if(n = 2, '-0.0', n::VARCHAR))::DOUBLE / 7",
  ...['(4, 0)', '(9, 2)', '(18, 9)'].map((size) => `(n - 3)::DECIMAL${size}`),
  "DATE '1969-12-30' + n::INTEGER",
  "TIME '23:00:00' + to_microseconds(n)",
  ...['TIMESTAMP', 'TIMESTAMP_NS', 'TIMESTAMPTZ'].map((type) => `make_timestamp((n - 3) * 1000003)::${type}`),
  "repeat('é', n % 90) || nullif(n, 0)",
  'repeat(n::VARCHAR, n % 4)::BLOB',
];

let warehouse: Warehouse;
beforeAll(async () => void (warehouse = await startWarehouse()));
afterAll(() => warehouse.stop());

async function download(sql: string) {
  const { id } = await runQuery(warehouse.jobs, { sql });
  const pieces = [];
  for await (const piece of await warehouse.jobs.download(id, 'arrow')) pieces.push(piece);
  return tableFromIPC(Buffer.concat(pieces));
}

/** Timestamps come from the buffers, since the getter rounds them. */
function columnOf(table: Table, index: number) {
  const vector = table.getChildAt(index)!;
  const ticks = vector.data.flatMap(({ values, length }) =>
    values instanceof BigInt64Array ? [...values.subarray(0, length)] : [],
  );
  return [
    `${vector.type}`,
    ...[...vector].map((value, row) =>
      value === null ? null : Object.is(value, -0) ? '-0' : `${ticks[row] ?? value}`,
    ),
  ];
}

it.each([
  ['distinct values', 'i'],
  ['distinct values and NULLs', 'if(hash(i) % 5 = 0, NULL, i)'],
  ['a few values', 'i % 7'],
  ['a few values and NULLs', 'nullif(i % 7, 4)'],
  ['one value', 'i // 9999'],
  ['only NULLs', 'nullif(i, i)'],
])('gives every type with %s as DuckDB reads it', async (_, n) => {
  const from = `FROM (SELECT ${n} AS n FROM range(4200) t(i))`;
  const list = VALUES.map((value, at) => `${value} AS c${at}`);
  // A nested column sends the whole result through DuckDB.
  const [direct, read] = await Promise.all([
    download(`SELECT ${list} ${from}`),
    download(`SELECT ${list}, [n] ${from}`),
  ]);
  expect([direct, read].map(({ batches }) => batches[0]!.numRows)).toEqual([2 * CHUNK_ROWS, CHUNK_ROWS]);
  VALUES.forEach((value, at) => expect(columnOf(direct, at), value).toEqual(columnOf(read, at)));
});

it('leaves the rest to DuckDB from a row group whose repeated text is too large', async () => {
  const table = await download(
    "SELECT i::INTEGER AS i, repeat('x', if(i < 20480, 1, 9000)) AS text FROM range(22600) t(i)",
  );
  expect(table.batches[0]!.numRows).toBeGreaterThan(CHUNK_ROWS);
  expect(table.batches.at(-2)!.numRows).toBeLessThan(CHUNK_ROWS);
  expect([...table.getChild('i')!]).toEqual([...Array(22_600).keys()]);
  expect(table.getChild('text')!.get(22_599)).toHaveLength(9000);
});

it('reads constants, which are stored without marks for NULLs, beside a column with them', async () => {
  const { batches } = await download(
    "SELECT 7 AS a, 'x' AS b, true AS c, nullif(i, 0)::INTEGER AS d FROM range(2500) t(i)",
  );
  expect(batches.map((batch) => [batch.get(0)!.toArray(), batch.get(2499)!.toArray()])).toEqual([
    [
      [7, 'x', true, null],
      [7, 'x', true, 2499],
    ],
  ]);
});

it('refuses a value that Arrow cannot hold', async () => {
  await expect(download("SELECT DATE 'infinity' AS day")).rejects.toThrow('"day" holds an infinite date');
});
