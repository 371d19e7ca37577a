import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { describeWithInstalled } from '../../../engines/programs.js';
import { findOnPath, requireInstalled } from '../../../infra/installed.js';
import { describeWithProgram } from '../../../support/programs.js';
import { ENDLESS_SQL } from '../../../support/waiting.js';
import { EVERY_TYPE, EVERY_TYPE_SQL, type Postgres, runClient, startPostgres } from './support.js';

const JDBC_JAR = '/usr/share/java/postgresql.jar';
const script = (name: string) => join(import.meta.dirname, 'drivers', name);

let server: Postgres;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server.stop());

describeWithProgram('psql', findOnPath('psql'), 'psql', () => {
  const start = (...args: string[]) =>
    runClient('psql', ['-XAt', '-h', '127.0.0.1', '-p', `${server.address.port}`, '-U', 'analyst', ...args]);
  async function psql(...commands: string[]) {
    const { code, stdout, stderr } = await start(...commands.flatMap((it) => ['-c', it])).ended;
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    return stdout.trimEnd().split('\n');
  }

  it('lists tables, views, schemas and databases', async () => {
    expect(await psql('\\dt')).toEqual(['main|orders|table|anonymous']);
    expect(await psql('\\dt archive.*', '\\dv')).toEqual([
      'archive|Old Orders|table|anonymous',
      'main|cheap|view|anonymous',
    ]);
    expect(await psql('\\dn')).toEqual(['archive|anonymous', 'main|anonymous']);
    expect(await psql('\\l')).toEqual(['lake|anonymous|UTF8|C|C||libc|']);
    expect(await psql('SET search_path TO archive', '\\d')).toEqual(['SET', 'archive|Old Orders|table|anonymous']);
    expect(await psql('\\dt+', '\\dn+', '\\l+', '\\du', '\\df', '\\dT', '\\dx', '\\dp')).toHaveLength(7);
  });

  it('describes a table and a view', async () => {
    expect((await psql('\\d orders')).map((line) => line.replace(/\|+$/, ''))).toEqual([
      'id|bigint||not null',
      'item|text',
      'price|numeric(9,2)',
      'units|integer',
      'day|date',
      'paid|timestamp without time zone',
      'seen|timestamp with time zone',
      'tags|text[]',
      'place|json',
      'raw|bytea',
      'is_gift|boolean',
      'weight|double precision',
      'code|uuid',
    ]);
    expect(await psql('\\d+ archive."Old Orders"')).toEqual(['Näme|text||||plain|||']);
    expect(await psql('\\sv cheap')).toContain('SELECT id, price FROM orders WHERE price < 2');
  });

  it('shows every type as PostgreSQL would', async () => {
    const [, row = '', nulls] = await psql("SET TIME ZONE 'Asia/Kolkata'", EVERY_TYPE_SQL);
    expect(row.split('|')).toEqual([
      ...[
        't',
        '-128',
        '-32768',
        '2147483647',
        '9223372036854775807',
        `${2n ** 127n - 1n}`,
        '255',
        '65535',
        '4294967295',
      ],
      ...[
        `${2n ** 64n - 1n}`,
        `${2n ** 128n - 1n}`,
        `${-(10n ** 42n) - 1n}`,
        '-12345678901234567890.0120',
        '0.1',
        '1e-300',
      ],
      ...['é "雪" \\ 🏔', 'b', '\\x00ff5c', '101000001', 'f0e1d2c3-b4a5-4687-8899-aabbccddeeff', '1969-07-20'],
      ...['23:59:58.000125', '01:02:03.5', '10:00:00+05:30', '1969-12-31 23:59:59.999999', '2024-02-29 01:02:03'],
      ...[
        '2024-02-29 01:02:03.004',
        '2024-02-29 01:02:03.000004',
        '2024-07-01 17:30:00.25+05:30',
        '-3 days +04:05:06.5',
      ],
      ...[
        '{"a":[1,null]}',
        '{"k":1.5}',
        'POINT (1 2)',
        '{1,NULL,-3}',
        '{"a,b","NULL",NULL,"","\\"\\\\"}',
        '{2024-01-31}',
      ],
      ...['{1.50,NULL}', '{}', '[[1],[],[2,3]]', '{"n":1,"s":"x","f":"NaN"}', '{"k":[1]}', '{"n":7}', ''],
    ]);
    expect(nulls).toBe('|'.repeat(Object.keys(EVERY_TYPE).length - 1));
  });

  it('fetches through a cursor, and shows the report of a write', async () => {
    expect(await psql('\\set FETCH_COUNT 2', 'SELECT id FROM orders ORDER BY id')).toEqual(['1', '2', '3']);
    expect(await start('-c', 'ANALYZE orders (id)').ended).toMatchObject({
      stdout: 'ANALYZE\n',
      stderr: 'NOTICE:  columns: 1, rows_read: 3\n',
    });
  });

  it('cancels with Ctrl-C', async () => {
    const { child, ended } = start('-c', ENDLESS_SQL);
    const id = await server.untilRunning(ENDLESS_SQL);
    child.kill('SIGINT');
    expect((await ended).stderr).toContain('ERROR:  canceling statement due to user request');
    expect((await server.jobs.get(id)).state).toBe('cancelled');
  });
});

describeWithInstalled(['python'], 'psycopg and SQLAlchemy', () => {
  it.each(['types', 'parameters', 'transactions', 'reflection'])('get %s right', async (check) => {
    const args = [script('psycopg_checks.py'), `${server.address.port}`, check, EVERY_TYPE_SQL];
    expect(await runClient(requireInstalled('python'), args).ended).toMatchObject({ code: 0, stdout: 'passed\n' });
  });
});

describeWithProgram(
  "Java with Debian's libpostgresql-jdbc-java",
  existsSync(JDBC_JAR) ? findOnPath('javac') : undefined,
  'JDBC',
  () => {
    it('browses tables, reads every type in both formats, binds, writes and cancels', async () => {
      const flags = [
        '-Xshare:auto',
        '-XX:TieredStopAtLevel=1',
        '-XX:-UsePerfData',
        '-Duser.timezone=GMT+02:00',
        '-cp',
        JDBC_JAR,
      ];
      const args = [...flags, script('JdbcChecks.java'), `${server.address.port}`, EVERY_TYPE_SQL];
      const { stdout, stderr } = await runClient('java', args).ended;
      const values = [
        ...[
          'bool true',
          'int2 -128',
          'int2 -32768',
          'int4 2147483647',
          'int8 9223372036854775807',
          `numeric ${2n ** 127n - 1n}`,
        ],
        ...['int2 255', 'int4 65535', 'int8 4294967295', `numeric ${2n ** 64n - 1n}`, `numeric ${2n ** 128n - 1n}`],
        ...[`numeric ${-(10n ** 42n) - 1n}`, 'numeric -12345678901234567890.0120', 'float4 0.1', 'float8 1.0E-300'],
        ...[
          'text é "雪" \\ 🏔',
          'text b',
          'bytea [0, -1, 92]',
          'varbit 101000001',
          'uuid f0e1d2c3-b4a5-4687-8899-aabbccddeeff',
        ],
        ...['date 1969-07-20', 'time 23:59:58.000125', 'time 01:02:03.500', 'timetz 10:00+05:30'],
        ...[
          'timestamp 1969-12-31T23:59:59.999999',
          'timestamp 2024-02-29T01:02:03',
          'timestamp 2024-02-29T01:02:03.004',
        ],
        ...['timestamp 2024-02-29T01:02:03.000004', 'timestamptz 2024-07-01T12:00:00.250Z'],
        ...[
          'interval 0 years 0 mons -3 days 4 hours 5 mins 6.5 secs',
          'json {"a":[1,null]}',
          'json {"k":1.5}',
          'text POINT (1 2)',
        ],
        ...[
          '_int4 [1, null, -3]',
          '_text [a,b, NULL, null, , "\\]',
          '_date [2024-01-31]',
          '_numeric [1.50, null]',
          '_float8 []',
        ],
        ...['json [[1],[],[2,3]]', 'json {"n":1,"s":"x","f":"NaN"}', 'json {"k":[1]}', 'json {"n":7}', 'text null'],
      ].map((value, at) => `${Object.keys(EVERY_TYPE)[at]} ${value}`);
      const columns = [
        ...['id -5 int8 NO', 'item 12 text YES', 'price 2 numeric YES', 'units 4 int4 YES', 'day 91 date YES'],
        ...[
          'paid 93 timestamp YES',
          'seen 93 timestamptz YES',
          'tags 2003 _text YES',
          'place 1111 json YES',
          'raw -2 bytea YES',
        ],
        ...['is_gift -7 bool YES', 'weight 8 float8 YES', 'code 1111 uuid YES'],
      ];
      expect(stderr).toBe('');
      expect(stdout.trimEnd().split('\n')).toEqual([
        'session: [PostgreSQL, lake, main, 2, true, 63, true]',
        'catalogs: 1 [lake]',
        'schemas: 4 [archive, information_schema, main, pg_catalog]',
        'tables: 3 [archive Old Orders TABLE, main orders TABLE, main cheap VIEW]',
        `columns: 13 [${columns.join(', ')}]`,
        'escaped: 1 [is_gift 11]',
        'decimal: 1 [9 2]',
        ...Array(9).fill('none: 0 []'),
        'owner: true',
        'types: true',
        ...values.map((it) => `text: ${it}`),
        ...values.map((it) => `binary: ${it}`),
        ...Array(7).fill('found: 1 [1]'),
        'described: [date, int4, 2]',
        'batch: [1, 1, 1]',
        'updated: 2',
        `streamed: ${5499 * 2750}`,
        'refused: 57014',
        'refused: 0A000',
      ]);
    });
  },
);
