import { lstatSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { tableFromIPC } from 'apache-arrow';
import { afterAll, expect, test } from 'vitest';
import { NunatakClient } from '../../../../lib/client/index.js';
import { openDuckDb } from '../../../support/duckdb.js';
import { ENDLESS_SQL } from '../../../support/waiting.js';
import { openWorkplace } from '../command.js';

const { at, put, run, start } = openWorkplace();
const duck = await openDuckDb();
afterAll(duck.close);
await duck.write(at('lake/t.parquet'), `FROM (VALUES (1, 'a,"é"'), (20, NULL)) v(id, note)`);
await duck.write(at('lake/sales.db/t.parquet'), 'SELECT 3 AS id');
put('terminal.cjs', 'process.stderr.isTTY = true;');

const QUERY = ['query', '--lake', 'lake'];
const ON_A_TERMINAL = { node: ['--require', at('terminal.cjs')] };

test.each([
  ['table', ' id | note\n----+-------\n  1 | a,"é"\n 20 | NULL\n(2 rows)\n'],
  ['csv', 'id,note\n1,"a,""é"""\n20,\n'],
  ['json', '[\n{"id":1,"note":"a,\\"é\\""},\n{"id":20,"note":null}\n]\n'],
  ['jsonl', '{"id":1,"note":"a,\\"é\\""}\n{"id":20,"note":null}\n'],
])('--format %s prints the result and nothing else', async (format, stdout) => {
  expect(await run([...QUERY, '--format', format, '-- a comment\nFROM t'])).toEqual({ code: 0, stdout, stderr: '' });
});

test('-o writes the format that the ending names, or that --format does', async () => {
  expect(await run([...QUERY, '-o', 'out.PARQUET', 'FROM t'])).toEqual({ code: 0, stdout: '', stderr: '' });
  expect(await duck.answer(`FROM read_parquet('${at('out.PARQUET')}')`)).toEqual(
    await duck.answer(`FROM '${at('lake/t.parquet')}'`),
  );
  await run([...QUERY, '-o', 'out.csv', '--format', 'arrow', 'FROM t']);
  expect([...tableFromIPC(readFileSync(at('out.csv'))).getChild('id')!]).toEqual([1, 20]);
});

test('-o replaces a file, also behind a link, only when all has succeeded', async () => {
  put('kept/real.csv', 'old');
  symlinkSync('real.csv', at('kept/link.csv'));
  expect((await run([...QUERY, '-o', 'kept/link.csv', 'FROM t; FROM nope'])).code).toBe(1);
  expect(readFileSync(at('kept/real.csv'), 'utf8')).toBe('old');
  await run([...QUERY, '-o', 'kept/link.csv', 'SELECT 1 AS a']);
  expect(readFileSync(at('kept/real.csv'), 'utf8')).toBe('a\n1\n');
  expect(lstatSync(at('kept/link.csv')).isSymbolicLink()).toBe(true);
  expect(readdirSync(at('kept'))).toEqual(['link.csv', 'real.csv']);
});

test('a script keeps its settings, and stops at an error, which points into it', async () => {
  const zone = "SELECT current_setting('TimeZone') AS zone;";
  const lines = [
    zone,
    'RESET time_zone; USE sales;',
    zone,
    "FROM t; -- it's; fine",
    "SELECT ';'; FROM nope;",
    'FROM t',
  ];
  // As Notepad saves it.
  put('script.sql', `\ufeff${lines.join('\r\n')}`);
  const flags = ['--set', 'time_zone=Asia/Tokyo', '--format', 'jsonl', '-f', 'script.sql'];
  expect(await run([...QUERY, ...flags])).toEqual({
    code: 1,
    stdout: `{"zone":"Asia/Tokyo"}\n{"zone":"UTC"}\n{"id":3}\n{"';'":";"}\n`,
    stderr: expect.stringMatching(/^INVALID_QUERY: Table nope does not exist[^]*Line 5, column 18:/),
  });
});

test('SQL is read from standard input, and EXPLAIN prints plain lines', async () => {
  expect((await run(QUERY, { input: 'EXPLAIN FROM t' })).stdout).toMatch(/^Stage 1: 1 task/);
});

test.each([
  [['-f', 'missing.sql'], '', 'There is no file missing.sql'],
  [['-f', '-'], Buffer.from('\ufeffSELECT 1', 'utf16le'), 'Standard input is not UTF-8'],
  [['-f', '-', 'SELECT 1'], '', 'not both'],
  [['--format', 'xml', 'SELECT 1'], '', 'Allowed choices'],
  [['--server', '127.0.0.1:1', 'SELECT 1'], '', 'A server has its own tables'],
  [['-o', 'missing/out.csv', 'SELECT 1'], '', 'Cannot write missing/out.csv'],
  [['-o', 'two.parquet', 'SELECT 1; SELECT 2'], '', 'holds one result'],
  [['SELECT "\x1b]0;title\x07"'], '', '\\u001b]0;title\\u0007'],
])('%j fails with a message and no stack', async (flags, input, message) => {
  const { code, stdout, stderr } = await run([...QUERY, ...flags], { input });
  expect({ code, stdout, stderr }).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
  expect(stderr).not.toMatch(/\n +at /);
});

test('a reader that closes the pipe ends the command quietly', async () => {
  const { child, ended } = start(['query', '--format', 'csv', 'FROM range(2000000)']);
  child.stdout.once('data', () => child.stdout.destroy());
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
});

test('a terminal shows progress, and Ctrl-C clears it, stops the query and leaves no files', async () => {
  const { child, ended, untilStderr } = start(['query', ENDLESS_SQL], ON_A_TERMINAL);
  await untilStderr(/\r\[\.+\] stage 1, 0 of 1 task/);
  child.kill('SIGINT');
  const { code, stdout, stderr } = await ended;
  expect([code, stdout, stderr.split('\r').at(-1)]).toEqual([130, '', '\x1b[KCancelled\n']);
  expect(readdirSync(at('tmp'))).toEqual([]);
});

test('--server runs statements on a server, and Ctrl-C cancels them there', async () => {
  const server = start(['serve', '--lake', 'lake', '--port', '0']);
  const [url] = await server.untilStderr(/http:\/\/127\.0\.0\.1:\d+/);
  const env = { NUNATAK_SERVER: url };
  expect(await run(['query', '--format', 'csv', 'USE sales; FROM t; FROM nope'], { env })).toEqual({
    code: 1,
    stdout: 'id\n3\n',
    stderr: expect.stringContaining('Table nope does not exist'),
  });
  // A flag outranks a variable, so this one runs here.
  const local = await run(['query', '--table', 'own=lake/sales.db/t.parquet', '--format', 'csv', 'FROM own'], { env });
  expect(local.stdout).toBe('id\n3\n');

  const { child, ended, untilStderr } = start(['query', '--server', url, ENDLESS_SQL], ON_A_TERMINAL);
  await untilStderr(/stage 1/);
  child.kill('SIGINT');
  expect((await ended).code).toBe(130);
  expect((await new NunatakClient(url).list({ state: 'cancelled' })).queries).toMatchObject([{ sql: ENDLESS_SQL }]);

  server.child.kill('SIGTERM');
  expect(await server.ended).toMatchObject({ code: 0, stdout: '' });
});

test('-o asks for a format rather than write text under the ending of another', async () => {
  const { code, stderr } = await run([...QUERY, '-o', 'out.xlsx', 'FROM t']);
  expect([code, stderr]).toEqual([1, expect.stringContaining('--format')]);
  await run([...QUERY, '-o', 'out.ndjson', 'SELECT 1 AS a']);
  expect(readFileSync(at('out.ndjson'), 'utf8')).toBe('{"a":1}\n');
});
