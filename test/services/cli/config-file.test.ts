import { Command } from 'commander';
import { afterEach, expect, test, vi } from 'vitest';
import { applyConfigFile } from '../../../services/cli/config-file.js';
import { type Flag, optionFor } from '../../../services/cli/options.js';
import { openWorkplace } from './command.js';

const { at, put, run } = openWorkplace();
afterEach(() => void vi.unstubAllEnvs());

async function optionsFrom(yaml: string | Uint8Array, args: string[] = []) {
  put('conf/nunatak.yaml', yaml);
  const command = new Command().exitOverride();
  const flags: Flag[] = ['lake', 'table', 'set', 'slots', 'memory', 'format', 'stateDir'];
  for (const flag of flags) command.addOption(optionFor(flag));
  await applyConfigFile(command.parse(args, { from: 'user' }), at('conf/nunatak.yaml'));
  return command.opts();
}

test('a flag outranks a variable, which outranks the file, and an empty variable is unset', async () => {
  vi.stubEnv('NUNATAK_SLOTS', '2');
  vi.stubEnv('NUNATAK_FORMAT', 'json');
  vi.stubEnv('NUNATAK_MEMORY', '');
  const options = await optionsFrom('slots: 1\nformat: csv\nmemory: 1GiB', ['--slots', '3']);
  expect(options).toMatchObject({ slots: 3, format: 'json', memory: 1024 ** 3 });
});

test('tables and settings are merged by name', async () => {
  const yaml = 'tables: [{name: 2024, location: a}, {name: b, location: b}]\nset: {priority: batch, schema: s}';
  expect(await optionsFrom(yaml, ['--table', 'b=mine', '--set', 'schema=main'])).toMatchObject({
    table: Object.entries({ 2024: at('conf/a'), b: 'mine' }),
    set: Object.entries({ priority: 'batch', schema: 'main' }),
  });
});

test("paths are relative to the file, and another command's keys are ignored", async () => {
  const options = await optionsFrom('lake: ../data\nstate-dir: state\nport: 1');
  expect(options).toMatchObject({ lake: at('data'), stateDir: at('conf/state') });
  expect(options).not.toHaveProperty('port');
});

test.each(['\n', '\r\n', '\r'])('lines may end in %j, after a byte order mark and a comment', async (end) => {
  expect(await optionsFrom(['\ufeff# note', 'slots: 7', ''].join(end))).toMatchObject({ slots: 7 });
});

test.each([
  ['laek: data', 'at laek: there is no such key. Did you mean "lake"?'],
  ['slots: many', 'at slots: Expected a whole number'],
  ['lake: [a, b]', 'at lake: expected one value'],
  ['tables: [{name: a}]', 'at tables: 0: location'],
  ['slots: 1\nslots: 2', 'unique at line 2'],
  ['set:\n\tschema: s', 'Tabs are not allowed'],
  ['- lake', 'expected keys and values'],
  [Buffer.from('lake: café', 'latin1'), 'is not UTF-8'],
])('%j is refused with the name of the file and the cause', async (yaml, cause) => {
  const { message } = await optionsFrom(yaml).catch((error: Error) => error);
  expect(message).toContain(at('conf/nunatak.yaml'));
  expect(message).toContain(cause);
});

test('the command finds its file by a variable, and names a variable whose value is bad', async () => {
  put('csv.yaml', 'format: csv');
  expect((await run(['query', 'SELECT 1 AS a'], { env: { NUNATAK_CONFIG: 'csv.yaml' } })).stdout).toBe('a\n1\n');
  expect(await run(['query', 'SELECT 1'], { env: { NUNATAK_SHUFFLE_MEMORY: 'lots' } })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/NUNATAK_SHUFFLE_MEMORY.*Expected a size/),
  });
});
