import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { describeWithInstalled } from '../../../engines/programs.js';
import { requireInstalled } from '../../../infra/installed.js';
import { ENDLESS_SQL } from '../../../support/waiting.js';
import { startWarehouse, type Warehouse } from '../../../support/warehouse.js';
import { openWorkplace } from '../command.js';

const BIN = join(import.meta.dirname, '../../../../bin/nunatak.js');
const [UP, CTRL_C, CTRL_D] = ['\x1b[A', '\x03', '\x04'];
const PROMPT = /lake\.\w+> $/;

const { at, put, run, start } = openWorkplace();
let warehouse: Warehouse;
let url: string;

beforeAll(async () => {
  put('lake/.keep', '');
  warehouse = await startWarehouse({ lake: at('lake') });
  url = await warehouse.listen();
});
afterAll(() => warehouse.stop());

/** The built shell, on a terminal of 60 columns. */
function openShell(...flags: string[]) {
  const command = [process.execPath, BIN, 'shell', '--state-dir', at('state'), ...flags];
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('NUNATAK_')));
  const relay = ['-B', join(import.meta.dirname, 'pty_relay.py'), '60', ...command];
  const child = spawn(requireInstalled('python'), relay, { env: { ...env, TERM: 'xterm' } });
  const exitCode = once(child, 'close').then(([code]) => code as number);
  let raw = '';
  child.stdout.setEncoding('utf8').on('data', (text: string) => (raw += text));
  // A line of progress is overwritten from its start.
  const screen = () =>
    stripVTControlCharacters(raw)
      .replace(/[^\n]*\r+(?![\r\n])/g, '')
      .replaceAll('\r', '');
  return {
    exitCode,
    raw: () => raw,
    /** Gives what was printed from these keys on, once that matches. */
    async type(keys: string, until = PROMPT) {
      if (keys) raw = '';
      child.stdin.write(keys);
      await vi.waitFor(() => expect(screen()).toMatch(until), { interval: 10, timeout: 60_000 });
      return screen();
    },
    /** A Tab does nothing when the names are slow to come, and is then pressed again. */
    async complete(keys: string, word: string) {
      const presses = setInterval(() => child.stdin.write('\t'), 4000);
      await this.type(`${keys}\t`, new RegExp(`${word}$`)).finally(() => clearInterval(presses));
    },
    hangUp() {
      child.stdin.end();
      return exitCode;
    },
  };
}

describeWithInstalled(['python'], 'on a terminal', () => {
  let shell: ReturnType<typeof openShell>;
  const running = async () => (await warehouse.jobs.list({ state: 'running' })).queries.map(({ sql }) => sql);

  beforeAll(async () => void (await (shell = openShell('--server', url)).type('')));
  afterAll(() => shell.hangUp());

  it('reads lines until a semicolon outside strings and comments, and recalls them as one entry', async () => {
    await shell.type("SELECT 'a;' AS text, -- b;\r", /\.\.\.> $/);
    const table = ' text | n\n------+---\n a;   | 2\n(1 row)\n';
    expect(await shell.type('  2 AS n;\r')).toContain(table);
    await shell.type(UP, /SELECT 'a;' AS text, -- b;\n {2}2 AS n;$/);
    expect(await shell.type('\r')).toContain(table);
  });

  it('runs a pasted script in order, past an error, and keeps what SET and USE changed', async () => {
    const script = `CREATE SCHEMA shop; USE shop;\r\nSELEC 1;\r\nSET time_zone = 'Asia/Tokyo';\r\nSELECT\r\n\tcurrent_schema() AS s, TIMESTAMPTZ '2020-01-01 00:00:00Z'::VARCHAR AS t;\r\n`;
    expect(await shell.type(script, /row\)\nlake.shop> $/)).toMatch(
      /USE shop;\nOK\nOK\nlake.shop> SELEC 1;\nINVALID_QUERY: .*SET time_zone.* shop \| 2020-01-01 09:00:00\+09\n/s,
    );
  });

  it('completes a table that has just been made, and its column', async () => {
    await shell.complete('DESCRIBE la', 'lake');
    await shell.type(CTRL_C);
    await shell.type('CREATE TABLE harbours AS SELECT 12 AS fathoms;\r');
    await shell.complete('FROM har', 'harbours');
    await shell.complete(' SELECT fat', 'fathoms');
    expect(await shell.type(';\r')).toMatch(/fathoms\n-+\n +12\n/);
  });

  it('cancels the running query on Ctrl-C, with what was typed ahead', async () => {
    await shell.type(`${ENDLESS_SQL};\rDROP TABLE harbours;\r`, /\] stage 1/);
    expect(await running()).toEqual([ENDLESS_SQL]);
    expect(await shell.type(CTRL_C)).toContain('Cancelled');
    expect(await running()).toEqual([]);
    expect(await shell.type('\\dt\r')).toContain('harbours');
  });

  it('drops what is typed on Ctrl-C, on however many lines', async () => {
    await shell.type("SELECT 'open\rstill", /still$/);
    await shell.type(CTRL_C);
    expect(await shell.type('SELECT 7 AS n;\r')).toContain(' 7\n(1 row)');
  });

  it('shows the first rows and counts the rest, and stops printing all of them on Ctrl-C', async () => {
    expect(await shell.type('FROM range(1000000);\r')).toMatch(/ 99\n\(1,000,000 rows, 999,900 of them not shown/);
    await shell.type('\\limit off\r');
    await shell.type(`${UP}${UP}\r`, / 500\n/);
    const screen = await shell.type(CTRL_C);
    expect(screen).toContain('Cancelled');
    expect(screen).not.toContain('999999');
  });

  it("fits a wide result to the terminal's width", async () => {
    const screen = await shell.type("SELECT repeat('東', 20) AS a, repeat('京', 20) AS b;\r");
    expect(screen).toContain(`\n a | ${'東'.repeat(20)}\n b | ${'京'.repeat(20)}\n`);
  });

  it.each(['csv', 'jsonl', 'table'])('lets no control character of a value through as %s', async (format) => {
    await shell.type(`\\format ${format}\r`);
    const value = "chr(27) || ']0;' || chr(7) || chr(155)";
    await shell.type(`SELECT ${value} AS v; SELECT (${value})::DATE;\r`, /INVALID_QUERY.*> $/s);
    expect(shell.raw().match(/\\u001b\]0;\\u0007\\u009b/g)).toSatisfy((found: string[]) => found.length >= 2);
    for (const control of ['\x1b]', '\x07', '\x9b']) expect(shell.raw()).not.toContain(control);
  });

  it('leaves on Ctrl-D, with its history in a private file', async () => {
    await shell.type(CTRL_D, /\n/);
    expect(await shell.exitCode).toBe(0);
    expect(statSync(at('state/shell-history')).mode & 0o777).toBe(0o600);
    expect(readFileSync(at('state/shell-history'), 'utf8')).toMatch(
      /^"SELECT 'a;' AS text, -- b;\\n {2}2 AS n;"\n"CREATE/,
    );
  });

  it('recalls an earlier statement with services of its own, and leaves nothing when its window closes', async () => {
    put('scratch/.keep', '');
    shell = openShell('--lake', at('lake'), '--scratch-dir', at('scratch'));
    await shell.type('');
    await shell.type(UP, /::DATE;$/);
    await shell.type(`${CTRL_C}FROM shop.harbours;\r`, /12\n\(1 row\)/);
    await shell.type(`${ENDLESS_SQL};\r`, /\] stage 1/);
    await shell.hangUp();
    expect(readdirSync(at('scratch'))).toEqual(['.keep']);
  });
});

describe('with a script on standard input', () => {
  const runScript = (input: string) => run(['shell', '--server', url], { input });

  it('runs statements and commands, the last without a semicolon, and prints only results', async () => {
    const { code, stdout } = await runScript("SELECT 1 AS a \\G\n\\format csv\nSELECT ';\\q' AS b;\nFROM range(101)");
    expect(stdout).toBe(`-[ row 1 ]\n a | 1\n(1 row)\nb\n;\\q\nrange\n${[...Array(101).keys()].join('\n')}\n`);
    expect(code).toBe(0);
  });

  it('stops at the first error, names its line, and ends with 1', async () => {
    expect(await runScript('\\format csv\nSELECT 1 AS a;\n\\timing off\nSELECT nope;\nSELECT 2;')).toEqual({
      code: 1,
      stdout: 'a\n1\n',
      stderr: expect.stringContaining('Line 4, column 8'),
    });
  });

  it('ends quietly when its reader has seen enough', async () => {
    const { child, ended } = start(['shell', '--server', url], { input: 'FROM range(300000);' });
    child.stdout.once('data', () => child.stdout.destroy());
    expect(await ended).toMatchObject({ code: 0, stderr: '' });
  });
});
