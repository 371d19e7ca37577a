import { Command } from 'commander';
import { afterEach, expect, test, vi } from 'vitest';
import { applyConfigFile } from '../../../../services/cli/options/config-file.js';
import { catalogOf, pathMapOf, storesOf } from '../../../../services/cli/options/data-options.js';
import { optionFor } from '../../../../services/cli/options/flags.js';
import type { Flag, Options } from '../../../../services/cli/options/options.js';
import { openWorkplace } from '../command.js';

const { at, put, run } = openWorkplace();
afterEach(() => void vi.unstubAllEnvs());

async function optionsFrom(yaml: string | Uint8Array, args: string[] = []) {
  put('conf/nunatak.yaml', yaml);
  const command = new Command().exitOverride();
  const flags: Flag[] = [
    'lake',
    'table',
    'tableOption',
    'catalog',
    'pathMap',
    'set',
    'slots',
    'memory',
    'format',
    'stateDir',
  ];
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

test("a table's options are merged with the flags', unless a flag replaces the table", async () => {
  const yaml =
    'tables: [{name: a, location: a, options: {delimiter: ";", skipRows: 2}}, {name: b, location: b, options: {trim: true}}]';
  const { tableOption } = await optionsFrom(yaml, ['--table', 'b=mine', '--table-option', 'a.skipRows=3']);
  expect(tableOption).toEqual(Object.entries({ 'a.delimiter': ';', 'a.skipRows': '3' }));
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
  ['stores: [{prefix: archive}]', 'at stores: 0: prefix: expected s3://'],
  ['stores: [{prefix: "s3://a", ca: b}]', 'at stores: 0: expected only the keys prefix, endpoint, region, caFile'],
  ['catalogs: [{name: a, url: b}, {name: A, url: c}]', 'two entries have the same name'],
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

test('stores, catalogs and path maps take their paths from the file, and their secrets from where it says', async () => {
  vi.stubEnv('PROD_TOKEN', 'from a variable');
  put('conf/key', 'from a file\n');
  const yaml = `
    path-map: {"s3://old/day=1/": copy/, "hdfs://node": "s3://new"}
    stores:
      - {prefix: "s3://a/", endpoint: "https://a.example", region: "", caFile: ca.pem, pathStyle: false}
      - {prefix: "s3://b/", keys: {accessKeyId: 007, secretAccessKey: {file: key}}}
    catalogs:
      - {name: prod, url: "https://old.example", properties: {token: {env: PROD_TOKEN}, rest.sigv4-enabled: true}}`;
  const args = ['--catalog', 'prod=https://new.example', '--catalog', 'test=http://test.example/?a=b'];
  const options = (await optionsFrom(yaml, args)) as Options;
  expect(pathMapOf(options)).toEqual([
    { from: 's3://old/day=1/', to: `${at('conf/copy')}/` },
    { from: 'hdfs://node', to: 's3://new' },
  ]);
  expect(storesOf(options)).toEqual([
    { prefix: 's3://a/', endpoint: 'https://a.example', caFile: at('conf/ca.pem'), pathStyle: false },
    { prefix: 's3://b/', keys: { accessKeyId: '007', secretAccessKey: 'from a file' } },
  ]);
  expect(catalogOf(options).catalogs).toEqual([
    {
      name: 'prod',
      url: 'https://new.example',
      properties: { token: 'from a variable', 'rest.sigv4-enabled': 'true' },
    },
    { name: 'test', url: 'http://test.example/?a=b', properties: {} },
  ]);
  vi.stubEnv('PROD_TOKEN', '');
  expect(() => catalogOf(options)).toThrow(
    'The variable PROD_TOKEN, which gives token of the catalog prod, is not set',
  );
});

test.each([
  ...[
    '!hidden',
    '*hidden',
    '"hidden',
    '"hidden\\q"',
    '@hidden',
    '|hidden',
    'hidden: hidden',
    '{{hidden}}',
    '[hidden]',
    "'a' hidden",
  ].map((value) => `catalogs:\n  - name: a\n    url: b\n    properties:\n      token: ${value}\n`),
  'catalogs: [{name: a, url: b, properties: {token:hidden}}]',
  'catalogs: [{name: a, url: b, properties: {token: a,hidden}}]',
  'catalogs: [{name: a, url: b, properties: {token: hidden, token: hidden}}]',
  'stores: [{prefix: "s3://", keys: {accessKeyId: a, secretAccessKey: b,hidden}}]',
  'stores: [{prefix: "s3://", endpoint: "me:hidden@host"}]',
  'catalog: https://me:hidden@host',
  'token:hidden: a',
])('%j is refused without a word of the secret', async (yaml) => {
  const warn = vi.spyOn(process, 'emitWarning');
  const error = await optionsFrom(yaml).catch((it: Error) => it);
  expect(error).toMatchObject({ code: 'INVALID_QUERY', message: expect.not.stringContaining('hidden') });
  expect(warn).not.toHaveBeenCalled();
});
