import { once } from 'node:events';
import { connect } from 'node:net';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { ENDLESS_SQL, eventually } from '../../../support/waiting.js';
import { type Postgres, startPostgres } from './support.js';

let server: Postgres;
beforeAll(async () => void (server = await startPostgres({}, ['CREATE TABLE t (n INTEGER, day DATE)'])));
afterAll(() => server.stop());

const int = (bytes: number, value: number) =>
  Buffer.from(
    BigInt.asUintN(8 * bytes, BigInt(value))
      .toString(16)
      .padStart(2 * bytes, '0'),
    'hex',
  );
function message(type: string, ...fields: (string | Buffer)[]) {
  const body = Buffer.concat(fields.map((field) => (typeof field === 'string' ? Buffer.from(`${field}\0`) : field)));
  return Buffer.concat([Buffer.from(type), int(4, body.length + 4), body]);
}
const STARTUP = message('', int(4, 3 << 16), 'user', 'analyst', '');
const [SYNC, FLUSH] = [message('S'), message('H')];
const parse = (sql: string, name = '') => message('P', name, sql, int(2, 0));
const bind = (name = '', ...values: string[]) =>
  message(
    'B',
    '',
    name,
    int(2, 0),
    int(2, values.length),
    ...values.flatMap((it) => [int(4, it.length), Buffer.from(it)]),
    int(2, 0),
  );
const execute = (rows = 0) => message('E', '', int(4, rows));
const describeStatement = (name = '') => message('D', `S${name}`);

/** A client that sends bytes as they are given. */
async function open(first: Buffer = STARTUP) {
  const socket = connect(server.address.port, '127.0.0.1').on('error', () => undefined);
  onTestFinished(() => void socket.destroy());
  const closed = new Promise((resolve) => socket.once('close', resolve));
  let pending = Buffer.alloc(0);
  const replies: { type: string; body: Buffer }[] = [];
  socket.on('data', (bytes) => {
    for (pending = Buffer.concat([pending, bytes]); pending.length > 4 && pending.length > pending.readInt32BE(1);) {
      const end = 1 + pending.readInt32BE(1);
      replies.push({ type: pending.toString('latin1', 0, 1), body: pending.subarray(5, end) });
      pending = pending.subarray(end);
    }
  });
  /** The replies up to the first of this type, or to the end of the connection. */
  async function until(last: string, ...messages: Buffer[]) {
    socket.write(Buffer.concat(messages));
    while (!socket.closed && !replies.some(({ type }) => type === last))
      await Promise.race([new Promise((resolve) => socket.once('data', resolve)), closed]);
    return replies.splice(0, replies.findIndex(({ type }) => type === last) + 1 || Infinity);
  }
  /** Their types, with the SQLSTATE of an error. */
  const exchange = async (last: string, ...messages: Buffer[]) =>
    (await until(last, ...messages))
      .map(({ type, body }) => (type === 'E' ? `E${/\0C(\w+)/.exec(`${body}`)![1]}` : type))
      .join(' ');
  return { socket, greeting: await until('Z', first), until, exchange };
}

it.each([
  ['an HTTP request', Buffer.from('POST / HTTP/1.1\r\nHost: localhost\r\n\r\n'), '54000'],
  ['a negative length', int(4, -1), '08P01'],
  ['protocol 2', message('', int(4, 2 << 16)), '0A000'],
  ['a startup message that does not end', message('', int(4, 3 << 16), 'user'), '08P01'],
  [
    'a startup message right behind a request for TLS',
    Buffer.concat([message('', int(4, 80877103)), STARTUP]),
    '08P01',
  ],
  ['an unknown database', message('', int(4, 3 << 16), 'database', 'nowhere', ''), '3D000'],
])('ends a connection that begins with %s', async (_, bytes, state) => {
  const { greeting, socket } = await open(bytes);
  expect(greeting.map(({ body }) => `${body}`)).toEqual([expect.stringMatching(`^SFATAL.*C${state}`)]);
  expect(socket.closed).toBe(true);
});

it.each([
  ['an unknown type', message('?'), 'E08P01'],
  ['2 GB to come', Buffer.concat([Buffer.from('Q'), int(4, 2 ** 31 - 1)]), 'E54000'],
  ['a text without its end', message('Q', Buffer.from('SELECT 1')), 'E08P01'],
  ['a value longer than itself', message('B', '', '', int(2, 0), int(2, 1), int(4, 1000)), 'E08P01'],
  ['bytes after its end', message('S', 'x'), 'E08P01'],
])('ends only the connection that sends a message with %s', async (_, bytes, reply) => {
  const [bystander, { exchange, socket }] = [await server.connect(), await open()];
  expect(await exchange('Z', bytes)).toBe(reply);
  expect(socket.closed).toBe(true);
  expect((await bystander.query('SHOW server_encoding')).rows).toEqual([{ server_encoding: 'UTF8' }]);
});

it('has no fault of its own, whatever byte of a conversation is changed', async () => {
  const sound = Buffer.concat([
    parse('SHOW jit'),
    describeStatement(),
    bind(),
    message('D', 'P'),
    execute(1),
    message('C', 'S'),
    SYNC,
  ]);
  await fc.assert(
    fc.asyncProperty(fc.nat(sound.length - 1), fc.nat(255), async (at, byte) => {
      const { socket, exchange } = await open();
      const ended = exchange('end', Buffer.from(sound).fill(byte, at, at + 1));
      socket.end();
      expect(await ended).not.toContain('XX000');
    }),
    { seed: 1, numRuns: 150 },
  );
  await eventually(() => server.metric('nunatak_postgres_connections')).toBe(0);
});

it('tells a newer client which protocol it speaks', async () => {
  const { greeting } = await open(message('', int(4, (3 << 16) + 2), '_pq_.new', 'on', ''));
  expect(greeting[0]).toEqual({
    type: 'v',
    body: Buffer.concat([int(4, 3 << 16), int(4, 1), Buffer.from('_pq_.new\0')]),
  });
  expect(greeting.at(-1)?.type).toBe('Z');
});

it('follows the extended protocol through suspension, errors and empty statements', async () => {
  const { exchange } = await open();
  expect(await exchange('Z', parse('FROM range(3)'), bind(), execute(2), execute(2), execute(2), SYNC)).toBe(
    '1 2 D D s D C C Z',
  );
  expect(await exchange('Z', execute(), SYNC)).toBe('E34000 Z');
  expect(await exchange('E', parse('SELECT 1; SELECT 2'), bind(), FLUSH)).toBe('E42601');
  expect(await exchange('Z', execute(), message('Q', 'SELECT 1'), SYNC)).toBe('Z');
  expect(await exchange('Z', parse(''), describeStatement(), bind(), execute(), SYNC)).toBe('1 t n 2 I Z');
  expect(await exchange('Z', parse('SELECT $1', 'a'), parse('SELECT 2', 'a'), SYNC)).toBe('1 E42P05 Z');
  expect(await exchange('Z', bind('a'), SYNC)).toBe('E08P01 Z');
  expect(await exchange('Z', message('Q', Buffer.of(0xff, 0)))).toBe('E22021 Z');
});

it.each([
  ['SELECT $1 FROM t WHERE n = ANY($2) AND day > $3 LIMIT $4', [25, 1007, 1082, 20]],
  ['INSERT INTO t VALUES ($1, $2)', [23, 1082]],
  ['INSERT INTO t VALUES ($1, coalesce($2, current_date))', [23, 1082]],
  ['UPDATE t SET day = $1 WHERE n + $2 > $3::SMALLINT', [1082, 1700, 21]],
  ['SELECT now() - $1, $2::int[], CAST($3 AS timestamp with time zone)', [1186, 1007, 1184]],
  ['SELECT day + $1 FROM t', [23]],
  ['SELECT typname FROM pg_type WHERE oid = $1', [20]],
])('describes the parameters of %s', async (sql, oids) => {
  const [, described] = await (await open()).until('Z', parse(sql), describeStatement(), SYNC);
  expect(described).toEqual({
    type: 't',
    body: Buffer.concat([int(2, oids.length), ...oids.map((oid) => int(4, oid))]),
  });
});

it('refuses to send rows of other types than it has described', async () => {
  await server.query('CREATE TABLE changing AS SELECT 1 AS n');
  const { exchange } = await open();
  expect(await exchange('Z', parse('FROM changing', 'a'), describeStatement('a'), bind('a'), execute(), SYNC)).toBe(
    '1 t T 2 D C Z',
  );
  await server.query("CREATE OR REPLACE TABLE changing AS SELECT 'text' AS n");
  expect(await exchange('Z', bind('a'), execute(), SYNC)).toBe('2 E0A000 Z');
});

it('commits a write at a Flush, and then refuses to go on with its transaction', async () => {
  const { exchange, socket } = await open();
  const insert = (n: string) => [parse('INSERT INTO t (n) VALUES ($1)'), bind('', n), execute()];
  expect(await exchange('C', ...insert('1'), FLUSH)).toBe('1 2 C');
  expect(await exchange('Z', ...insert('2'), SYNC)).toBe('1 2 E0A000 Z');
  expect(await exchange('Z', ...insert('3'), ...insert('4'), SYNC)).toBe('1 2 C 1 2 C Z');
  expect(await exchange('2', ...insert('5'))).toBe('1 2');
  await once(socket.end(), 'close');
  expect((await server.query('SELECT n FROM t ORDER BY n')).rows.flat()).toEqual([1, 3, 4]);
});

it('refuses to keep replies without end behind a write', async () => {
  const many = message('P', 'a', 'SHOW jit', int(2, 60_000), ...Array(60_000).fill(int(4, 23)));
  const behind = [parse('DELETE FROM t'), bind(), execute(), ...Array(200).fill(describeStatement('a'))];
  expect(await (await open()).exchange('Z', many, ...behind, SYNC)).toBe('1 1 2 E54000 Z');
});

it('cancels only for the right key, and when the client hangs up', async () => {
  const { greeting, exchange, socket } = await open();
  const key = greeting.find(({ type }) => type === 'K')!.body;
  const cancel = (given: Buffer) => open(message('', int(4, 80877102), given));
  const answered = exchange('Z', message('Q', `${ENDLESS_SQL} WHERE 1 = 1`));
  const id = await server.untilRunning('1 = 1');
  await cancel(Buffer.from(key.map((byte, at) => (at === 7 ? ~byte : byte))));
  expect((await server.jobs.get(id, 0.1)).state).toBe('running');
  await cancel(key);
  expect(await answered).toBe('E57014 Z');
  await cancel(key);
  expect(await exchange('Z', message('Q', 'SELECT 1'))).toBe('T D C Z');

  socket.write(message('Q', `${ENDLESS_SQL} WHERE 2 = 2`));
  const left = await server.untilRunning('2 = 2');
  socket.destroy();
  expect((await server.jobs.get(left, 60)).state).toBe('cancelled');
});
