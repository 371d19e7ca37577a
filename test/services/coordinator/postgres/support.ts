import { execFile } from 'node:child_process';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import type { Listener } from '../../../../services/cli/roles/listener.js';
import { eventually } from '../../../support/waiting.js';
import { startWarehouse, temporaryFolder } from '../../../support/warehouse.js';

/** One value of each type. Each driver's test says what it should make of them. */
export const EVERY_TYPE = {
  boolean: 'true',
  tinyint: '(-128)::TINYINT',
  smallint: '(-32768)::SMALLINT',
  integer: '2147483647',
  bigint: '9223372036854775807',
  hugeint: '170141183460469231731687303715884105727::HUGEINT',
  utinyint: '255::UTINYINT',
  usmallint: '65535::USMALLINT',
  uinteger: '4294967295::UINTEGER',
  ubigint: '18446744073709551615::UBIGINT',
  uhugeint: '340282366920938463463374607431768211455::UHUGEINT',
  bignum: "'-1000000000000000000000000000000000000000001'::BIGNUM",
  decimal: '(-12345678901234567890.0120)::DECIMAL(38, 4)',
  float: '0.1::FLOAT',
  double: '1e-300::DOUBLE',
  varchar: '\'é "雪" \\ 🏔\'',
  enum: "'b'::ENUM('a', 'b')",
  blob: "'\\x00\\xFF\\x5C'::BLOB",
  bit: "'101000001'::BIT",
  uuid: "'f0e1d2c3-b4a5-4687-8899-aabbccddeeff'::UUID",
  date: "DATE '1969-07-20'",
  time: "TIME '23:59:58.000125'",
  time_ns: "'01:02:03.5'::TIME_NS",
  timetz: "TIMETZ '10:00:00+05:30'",
  timestamp: "TIMESTAMP '1969-12-31 23:59:59.999999'",
  timestamp_s: "'2024-02-29 01:02:03'::TIMESTAMP_S",
  timestamp_ms: "'2024-02-29 01:02:03.004'::TIMESTAMP_MS",
  timestamp_ns: "'2024-02-29 01:02:03.000004'::TIMESTAMP_NS",
  timestamptz: "TIMESTAMPTZ '2024-07-01 12:00:00.25+00'",
  interval: "INTERVAL '-3 days 04:05:06.5'",
  json: '\'{"a": [1, null]}\'::JSON',
  variant: '{k: 1.5}::VARIANT',
  geometry: "'POINT (1 2)'::GEOMETRY",
  integers: '[1, NULL, -3]',
  texts: "['a,b', 'NULL', NULL, '', '\"\\']",
  dates: "[DATE '2024-01-31']::DATE[1]",
  decimals: '[1.50, NULL]',
  none: '[]::DOUBLE[]',
  lists: '[[1], [], [2, 3]]',
  struct: "{n: 1, s: 'x', f: 'nan'::DOUBLE}",
  map: "MAP {'k': [1]}",
  union: 'union_value(n := 7)',
  null: 'NULL',
};

/** A row of those, and a row of NULLs of the same types. */
export const EVERY_TYPE_SQL = `SELECT v.* FROM range(2) t(i) LEFT JOIN (SELECT ${Object.entries(EVERY_TYPE)
  .map(([name, sql]) => `${sql} AS "${name}"`)
  .join(', ')}) v ON i = 0 ORDER BY i`;

const SET_UP = [
  `CREATE TABLE orders (id BIGINT NOT NULL, item VARCHAR, price DECIMAL(9, 2), units INTEGER, day DATE, paid TIMESTAMP,
    seen TIMESTAMPTZ, tags VARCHAR[], place STRUCT(x DOUBLE), raw BLOB, is_gift BOOLEAN, weight DOUBLE, code UUID)`,
  `INSERT INTO orders (id, item, price, units, day, paid, raw) VALUES
    (1, 'tea', 1.25, 2, '2024-01-01', '2024-01-01 10:00:00', '\\x01\\xFF'), (2, 'jam', 3.50, 5, '2024-02-01', NULL, NULL),
    (3, '1.6', NULL, NULL, NULL, NULL, NULL)`,
  'CREATE VIEW cheap AS SELECT id, price FROM orders WHERE price < 2',
  'CREATE SCHEMA archive',
  'CREATE TABLE archive."Old Orders" ("Näme" VARCHAR)',
];

/** A warehouse with a few tables, on the PostgreSQL port. */
export async function startPostgres(listener: Partial<Listener> = {}, setUp = SET_UP) {
  const folder = temporaryFolder();
  const warehouse = await startWarehouse({ lake: folder.path });
  for (const sql of setUp) await warehouse.query(sql);
  const { url, postgres } = await warehouse.serve({ pgPort: 0, ...listener });
  const address = { host: '127.0.0.1', port: postgres!.port, database: 'lake', user: 'analyst' };
  const running = async () => (await warehouse.jobs.list({ state: 'running' })).queries;
  return {
    ...warehouse,
    url,
    close: postgres!.close,
    lake: folder.path,
    address,
    /** It lasts until the end of the running test. */
    async connect(config: pg.ClientConfig = {}) {
      const client = new pg.Client({ ...address, ...config }).on('error', () => undefined);
      onTestFinished(() => client.end());
      await client.connect();
      return client;
    },
    /** The id of the job whose SQL has this text, once it runs. */
    async untilRunning(text: string) {
      const find = async () => (await running()).find(({ sql }) => sql.includes(text));
      await eventually(find).toBeDefined();
      return (await find())!.id;
    },
    stop: () => warehouse.stop().finally(folder.remove),
  };
}

export type Postgres = Awaited<ReturnType<typeof startPostgres>>;

/** Runs a client's program with no settings of this machine's. */
export function runClient(program: string, args: string[], env: Record<string, string> = {}) {
  let done!: (outcome: { code: unknown; stdout: string; stderr: string }) => void;
  const ended = new Promise<Parameters<typeof done>[0]>((resolve) => (done = resolve));
  const options = { env: { PATH: process.env.PATH, LC_ALL: 'C.UTF-8', PGGSSENCMODE: 'disable', ...env } };
  const child = execFile(program, args, options, (error, stdout, stderr) =>
    done({ code: error?.code ?? 0, stdout, stderr }),
  );
  onTestFinished(() => void child.kill('SIGKILL'));
  return { child, ended };
}
