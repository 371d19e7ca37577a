import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRequire } from 'node:module';
import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ENDLESS_SQL } from '../../../support/waiting.js';
import { EVERY_TYPE_SQL, type Postgres, startPostgres } from './support.js';

const Cursor = createRequire(import.meta.url)('pg-cursor');

let server: Postgres;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server.stop());

const rowsOf = async (client: pg.Client, text: string, values?: unknown[]) =>
  (await client.query({ text, values, rowMode: 'array' })).rows;
const stateOf = (work: Promise<unknown>) =>
  work.then(
    () => 'succeeded',
    ({ code }) => code,
  );

describe('node-postgres', () => {
  it('reads every type', async () => {
    const { rows } = await (await server.connect()).query(EVERY_TYPE_SQL);
    expect(rows[0]).toEqual({
      ...{ boolean: true, tinyint: -128, smallint: -32768, integer: 2 ** 31 - 1, bigint: `${2n ** 63n - 1n}` },
      ...{ hugeint: `${2n ** 127n - 1n}`, utinyint: 255, usmallint: 65535, uinteger: '4294967295' },
      ...{ ubigint: `${2n ** 64n - 1n}`, uhugeint: `${2n ** 128n - 1n}`, bignum: `${-(10n ** 42n) - 1n}` },
      ...{ decimal: '-12345678901234567890.0120', float: 0.1, double: 1e-300, varchar: 'é "雪" \\ 🏔', enum: 'b' },
      ...{ blob: Buffer.of(0, 255, 92), bit: '101000001', uuid: 'f0e1d2c3-b4a5-4687-8899-aabbccddeeff' },
      ...{ date: new Date(1969, 6, 20), time: '23:59:58.000125', time_ns: '01:02:03.5', timetz: '10:00:00+05:30' },
      ...{ timestamp: new Date(1969, 11, 31, 23, 59, 59, 999), timestamp_s: new Date(2024, 1, 29, 1, 2, 3) },
      ...{ timestamp_ms: new Date(2024, 1, 29, 1, 2, 3, 4), timestamp_ns: new Date(2024, 1, 29, 1, 2, 3) },
      timestamptz: new Date('2024-07-01T12:00:00.25Z'),
      interval: { days: -3, hours: 4, minutes: 5, seconds: 6, milliseconds: 500 },
      ...{ json: { a: [1, null] }, variant: { k: 1.5 }, geometry: 'POINT (1 2)', integers: [1, null, -3] },
      ...{ texts: ['a,b', 'NULL', null, '', '"\\'], dates: [new Date(2024, 0, 31)], decimals: [1.5, null], none: [] },
      ...{ lists: [[1], [], [2, 3]], struct: { n: 1, s: 'x', f: 'NaN' }, map: { k: [1] }, union: { n: 7 }, null: null },
    });
    expect(new Set(Object.values(rows[1]))).toEqual(new Set([null]));
  });

  it.each<[string, unknown[], number[]]>([
    ['item = $1', ["tea' OR true --"], []],
    ['item = $1', [1.6], [3]],
    ['price < $1', [1.251], [1]],
    ['price = $1', ['1.251'], []],
    ['price * $1 > $2 + 1', [1.001, 0.251], [1, 2]],
    ['units + $1 = 7 LIMIT $2', [2, 5], [2]],
    ['price IN ($2, $1) LIMIT $3', [1.25, 3.501, 1], [1]],
    ['units = ANY($1)', [[5, 9]], [2]],
    ['units <> ALL($1) AND price > $2', [[], 1.251], [2]],
    ['item = ANY($1)', [['tea', 'a"b', null]], [1]],
    ['list_contains($1, units)', [[2]], [1]],
    ['raw = $1', [Buffer.of(1, 255)], [1]],
    ['raw = $1', ['\\x01ff'], [1]],
    ['day = $1 AND paid = $2', [new Date(2024, 0, 1), new Date(2024, 0, 1, 10)], [1]],
    ['date_trunc($1, day) = $2 AND price > $3', ['month', '2024-02-01', 3.499], [2]],
    ['paid + $1 > $2', ['1 day', '2024-01-02'], [1]],
    ['$1::numeric = 0.12345 AND $2::float = 0.1::DOUBLE AND id = 1', [0.12345, 0.1], [1]],
    ['units IS NOT DISTINCT FROM $1', [null], [3]],
    ["$1 = 'cheap' AND $2::text IS NULL AND price < $3", ['cheap', null, 1.251], [1]],
    ['price < CAST($1 AS numeric) AND price <> ALL($2::decimal[])', [1.2501, [1.2501]], [1]],
    ['0.1::DOUBLE = ANY(CAST($1 AS float[])) AND units IN (SELECT unnest($2::int[]))', [[0.1], [2]], [1]],
    ['item = upper($1) OR item ~* $2', [1.6, '123'], [3]],
    ['units * $1 > 0', [1e-50], [1, 2]],
  ])('gives parameters the types that WHERE %s needs for %j', async (condition, values, ids) => {
    const rows = await rowsOf(await server.connect(), `SELECT id::INTEGER FROM orders WHERE ${condition}`, values);
    expect(rows.flat().sort()).toEqual(ids);
  });

  it('refuses a fraction for an integer, which DuckDB would round, also in a write', async () => {
    const client = await server.connect();
    for (const sql of [
      'FROM orders WHERE units = $1',
      'DELETE FROM orders WHERE false AND units = $1',
      'INSERT INTO orders (id) SELECT $1',
    ])
      await expect(client.query(sql, [1.6])).rejects.toThrow(
        'Cannot take the parameter $1: "1.6" is not a whole number',
      );
  });

  it('writes with parameters, and tells how many rows', async () => {
    const client = await server.connect();
    await client.query('CREATE TABLE kept (n INTEGER, tags VARCHAR[], raw BLOB, place STRUCT(s VARCHAR))');
    const row = [1, ['a', 'b"'], Buffer.of(0, 200), { s: 'x\ny' }];
    expect(await client.query('INSERT INTO kept VALUES (abs($1::INTEGER), $2, $3, $4)', row)).toMatchObject({
      command: 'INSERT',
      rowCount: 1,
    });
    expect(await client.query('UPDATE kept SET n = n + $1', [2])).toMatchObject({ command: 'UPDATE', rowCount: 1 });
    expect(await rowsOf(client, 'FROM kept')).toEqual([[3, ...row.slice(1)]]);
    await client.query('INSERT INTO kept (n, raw, tags) SELECT 4, $1, [$2::VARCHAR, trim($3)]', [
      '\\x01ff',
      'C:\\',
      '1.5',
    ]);
    expect(await rowsOf(client, 'SELECT raw, tags FROM kept WHERE n = 4')).toEqual([
      [Buffer.of(1, 255), ['C:\\', '1.5']],
    ]);
    expect(await client.query('DROP TABLE kept')).toMatchObject({ command: 'DROP' });
  });

  it("finds a prepared statement's types anew, since its table may change", async () => {
    const client = await server.connect();
    const query = { name: 'kept', text: 'SELECT count(*)::INTEGER AS n FROM shifting WHERE x = $1', values: [1.6] };
    await client.query("CREATE TABLE shifting AS SELECT '1.6' AS x");
    expect((await client.query(query)).rows).toEqual([{ n: 1 }]);
    await client.query('CREATE OR REPLACE TABLE shifting AS SELECT 2 AS x');
    expect(await stateOf(client.query(query))).toBe('22P02');
    await client.query('DROP TABLE shifting');
  });

  it('streams a portal, across windows, and can leave it early', async () => {
    const client = await server.connect();
    const cursor = client.query(new Cursor('SELECT i::INTEGER AS i FROM range($1) t(i) ORDER BY i', [250_000]));
    let next = 0;
    for (let rows; (rows = await cursor.read(60_001)).length > 0;) {
      expect(rows).toHaveLength(Math.min(60_001, 250_000 - next));
      expect(rows.every(({ i }: { i: number }) => i === next++)).toBe(true);
    }
    expect(next).toBe(250_000);
    const left = client.query(new Cursor('FROM range(10)'));
    expect(await left.read(1)).toHaveLength(1);
    await left.close();
    expect(await rowsOf(client, 'SELECT 1')).toEqual([[1]]);
  });

  it.each([
    ['SELEC 1', '42601'],
    ['FROM nowhere', '42P01'],
    ['SELECT nothing FROM orders', '42703'],
    ['SELECT nothing()', '42883'],
    ['SELECT id, count(*) FROM orders', '42803'],
    ["SELECT 'x'::INTEGER", '22P02'],
    ['SELECT 300::TINYINT', '22003'],
    ['CREATE TABLE orders (n INTEGER)', '42P07'],
    ['CREATE SCHEMA archive', '42P06'],
    ['INSERT INTO orders (id) VALUES (NULL)', '23502'],
    ['USE nowhere', '3F000'],
    ["FROM read_csv('/etc/hosts'), pg_type", '42501'],
    ['COPY orders TO STDOUT', '0A000'],
    ['SELECT $1', '42P02'],
    ["SELECT 'nowhere'::regclass", '42P01'],
    ['FROM pg_nothing, pg_class', '42P01'],
    ['FROM orders, pg_class', '0A000'],
    ['SET nothing = 1', '42704'],
    ["SET TimeZone = 'Mars/Olympus'", '22023'],
    ['SET search_path = nowhere', '3F000'],
    ['SET search_path = main, archive', '0A000'],
    ["SET DateStyle = 'German'", '0A000'],
    ["SET client_encoding = 'LATIN1'", '0A000'],
    [`SET statement_timeout = '10ms'; ${ENDLESS_SQL}`, '57014'],
    ['FETCH 1 FROM nothing', '34000'],
    ['DEALLOCATE nothing', '26000'],
    ['BEGIN; DECLARE c CURSOR WITH HOLD FOR SELECT 1; ROLLBACK; FETCH c', '34000'],
    ["SELECT version(), repeat(i || 'x', 2000) FROM range(20000) t(i)", '54000'],
  ])('fails %s with %s, and goes on', async (sql, state) => {
    const client = await server.connect();
    expect(await stateOf(client.query(sql))).toBe(state);
    expect(await rowsOf(client, 'SHOW statement_timeout')).toEqual([['0']]);
  });
});

describe('transactions', () => {
  it.each([
    ['BEGIN ISOLATION LEVEL REPEATABLE READ', '0A000'],
    ["SET default_transaction_isolation = 'serializable'", '0A000'],
    ['BEGIN; DELETE FROM orders', '0A000'],
    ['BEGIN; DELETE FROM orders; ROLLBACK', '0A000'],
    ['DELETE FROM orders; SELECT 1', '0A000'],
    ['DELETE FROM orders; DELETE FROM orders', '0A000'],
    ['INSERT INTO orders (id) VALUES (7); INSERT INTO orders (id) VALUES ((SELECT max(id) FROM orders))', '0A000'],
    ['INSERT INTO orders (id) VALUES (7); INSERT INTO orders (id) VALUES (NULL)', '23502'],
    ['DELETE FROM orders; SET nothing', '42601'],
    ['BEGIN READ ONLY; DELETE FROM orders; COMMIT', '25006'],
    ['SET default_transaction_read_only = on; DROP TABLE orders', '25006'],
    ['SAVEPOINT s', '25P01'],
    ['DELETE FROM orders; COMMIT AND CHAIN', '25P01'],
  ])('refuses %s with %s, and writes nothing', async (sql, state) => {
    expect(await stateOf((await server.connect()).query(sql))).toBe(state);
    expect((await server.query('SELECT count(*) FROM orders')).rows).toEqual([['3']]);
  });

  it('runs a write that its transaction ends with', async () => {
    const client = await server.connect();
    const script = `CREATE TABLE once (n INTEGER); COMMIT; BEGIN; SELECT 1; INSERT INTO once VALUES (1), (2);
      INSERT INTO once VALUES (3); COMMIT; DELETE FROM once WHERE n = 1`;
    const results = (await client.query(script)) as unknown as pg.QueryResult[];
    expect(results.map(({ command, rowCount }) => `${command} ${rowCount ?? ''}`.trim())).toEqual([
      ...['CREATE', 'COMMIT', 'BEGIN', 'SELECT 1', 'INSERT 2', 'INSERT 1', 'COMMIT', 'DELETE 1'],
    ]);
    expect(await rowsOf(client, 'FROM once ORDER BY n')).toEqual([[2], [3]]);
    await client.query('DROP TABLE once');
  });

  it('rolls settings back, and takes nothing else after an error', async () => {
    const client = await server.connect({ options: '-c search_path="archive",public -c priority=batch' });
    const settings = async () => (await rowsOf(client, "SELECT current_schema(), current_setting('TimeZone')")).join();
    await client.query("BEGIN; SET TIME ZONE -7; SAVEPOINT s; SELECT set_config('search_path', 'main', false)");
    expect(await settings()).toBe('main,Etc/GMT+7');
    expect(await stateOf(client.query('FROM nowhere'))).toBe('42P01');
    expect(await stateOf(client.query('SELECT 1'))).toBe('25P02');
    await client.query('ROLLBACK TO s; SET LOCAL search_path = public');
    expect(await settings()).toBe('main,Etc/GMT+7');
    await client.query('COMMIT');
    expect(await settings()).toBe('archive,Etc/GMT+7');
    expect(
      await rowsOf(
        client,
        `SELECT TIMESTAMPTZ '2024-01-01 12:00:00Z'::VARCHAR FROM range(1) LEFT JOIN "Old Orders" ON true`,
      ),
    ).toEqual([['2024-01-01 05:00:00-07']]);
    await client.query('BEGIN; USE main; ROLLBACK; DISCARD ALL');
    expect(await settings()).toBe('archive,UTC');
    expect(await rowsOf(client, 'SHOW priority')).toEqual([['batch']]);
  });

  it('keeps a cursor past its transaction only WITH HOLD', async () => {
    const client = await server.connect();
    await client.query(
      'BEGIN; DECLARE a CURSOR FOR FROM range(5); DECLARE b NO SCROLL CURSOR WITH HOLD FOR FROM range(5); COMMIT',
    );
    expect(await stateOf(client.query('FETCH a'))).toBe('34000');
    expect((await client.query('MOVE 2 IN b')).rowCount).toBe(2);
    expect(await rowsOf(client, 'FETCH ALL FROM b')).toEqual([['2'], ['3'], ['4']]);
    expect(await stateOf(client.query('FETCH BACKWARD 1 FROM b'))).toBe('0A000');
  });
});

describe('the catalog', () => {
  it("has PostgreSQL's information_schema, and a job's where a query reads a table too", async () => {
    const client = await server.connect();
    const columns = `SELECT data_type, numeric_scale FROM information_schema.columns WHERE table_name = $1 ORDER BY ordinal_position`;
    expect(await rowsOf(client, columns, ['cheap'])).toEqual([
      ['bigint', 0],
      ['numeric', 2],
    ]);
    expect(await rowsOf(client, columns.replace('WHERE', ', cheap WHERE'), ['cheap'])).toEqual([
      ['BIGINT', 0],
      ['DECIMAL(9,2)', 2],
    ]);
  });

  it('tells a materialized view from a table', async () => {
    const client = await server.connect();
    await client.query('CREATE MATERIALIZED VIEW counted AS SELECT count(*) AS n FROM orders');
    const listed = await rowsOf(
      client,
      `SELECT relkind, table_type, matviewname, tablename FROM pg_class JOIN information_schema.tables ON table_name = relname
      LEFT JOIN pg_matviews ON matviewname = relname LEFT JOIN pg_tables ON tablename = relname WHERE relname = 'counted'`,
    );
    await client.query('DROP MATERIALIZED VIEW counted');
    expect(listed).toEqual([['m', 'MATERIALIZED VIEW', 'counted', null]]);
  });

  it('names columns as PostgreSQL does, and casts between names and oids', async () => {
    const { rows } = await (
      await server.connect()
    ).query(`
      SELECT count(*), current_user, max(c.oid::regclass::text) AS Name, 1 + 1, 23::regtype::text AS "Type"
      FROM pg_catalog.pg_class c WHERE c.oid = 'archive."Old Orders"'::regclass`);
    expect(rows).toEqual([
      { count: '1', current_user: 'anonymous', name: 'archive."Old Orders"', '?column?': 2, Type: 'integer' },
    ]);
  });

  it('has the functions and arrays that other drivers ask about types and keys with', async () => {
    const sql = `SELECT typname, generate_series(1, array_upper($1::oid[], 1))::int2 FROM pg_type WHERE oid = ANY($1::oid[]) ORDER BY 1, 2`;
    expect((await rowsOf(await server.connect(), sql, [[1007, 25]])).join(' ')).toBe('_int4,1 _int4,2 text,1 text,2');
  });

  it.each([
    [
      "SELECT 'orders'::regclass, (c.oid)::regclass, 'int'::regtype FROM pg_class c WHERE c.oid::regclass = 'orders'::regclass",
      'orders,orders,integer',
    ],
    [
      "SELECT count(*) FROM pg_tables, pg_attribute WHERE attrelid = format('%I.%I', schemaname, tablename)::regclass",
      '14',
    ],
    [
      "SELECT format('%s %L 100%%', relname, relkind), '{23}'::oid[]::regtype[] FROM pg_class WHERE oid IN (concat('main.', 'cheap')::regclass)",
      "cheap 'v' 100%,integer",
    ],
    [
      "SELECT nspname FROM pg_namespace WHERE nspname LIKE '%' || E'\\\\_%' AND nspname NOT LIKE 'pg\\_%'::text",
      'information_schema',
    ],
    ["SELECT (atttypmod - 4) / 65536 FROM pg_attribute WHERE attrelid = 'cheap'::regclass AND attname = 'price'", '9'],
    [
      "SELECT proname, typelem FROM pg_type JOIN pg_proc p ON p.oid = typreceive WHERE typname = '_int4'",
      'array_recv,23',
    ],
    [
      `SELECT s[i], user, parse_ident('A."b.C"') FROM generate_series(1, 1) AS i, string_to_array(current_setting('search_path'), ',') s`,
      'main,anonymous,a,b.C',
    ],
    [
      "SET TIME ZONE INTERVAL '+02:00' HOUR TO MINUTE; SELECT setting FROM pg_settings WHERE name = 'TimeZone'",
      'Etc/GMT-2',
    ],
  ])('answers %s', async (sql, answer) => {
    const results = await (await server.connect()).query({ text: sql, rowMode: 'array' });
    expect(`${[results].flat().at(-1)!.rows}`).toBe(answer);
  });

  it('opens only the tables whose columns a query can depend on', async () => {
    const client = await server.connect();
    // The only table that is opened tells its fault, and one of several is left out.
    writeFileSync(join(server.lake, 'broken.parquet'), 'not Parquet');
    const count = (rest: string) =>
      rowsOf(client, `SELECT count(attname)::INTEGER FROM ${rest}`).then(String, ({ code }) => code);
    const joined = 'pg_class c JOIN pg_attribute a ON a.attrelid = c.oid WHERE';
    expect(await count("pg_attribute WHERE attrelid = 'broken'::regclass")).toBe('XX001');
    expect(await count(`${joined} c.relname LIKE 'bro%'`)).toBe('XX001');
    expect(await count(`${joined} c.relname IN ('cheap', 'Old Orders')`)).toBe('3');
    expect(await count(`${joined} c.relname = 'broken' OR attname = 'id'`)).toBe('2');
    expect(await count("pg_class c JOIN pg_attribute a ON a.attrelid <> c.oid WHERE relname = 'broken'")).toBe('16');
    expect(await count("pg_attribute a LEFT JOIN pg_class c ON a.attrelid = c.oid AND relname = 'broken'")).toBe('16');
    expect(
      await count(
        "pg_attribute WHERE attrelid NOT IN (SELECT attrelid FROM pg_attribute WHERE attrelid = 'orders'::regclass)",
      ),
    ).toBe('3');
  });
});
