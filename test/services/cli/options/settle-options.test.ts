import { Command } from 'commander';
import { afterEach, expect, it, vi } from 'vitest';
import { FLAGS, optionFor } from '../../../../services/cli/options/flags.js';
import { secretOf } from '../../../../services/cli/options/secrets.js';
import { settleOptions } from '../../../../services/cli/options/settle-options.js';
import { leavesOfPools, sharingOf } from '../../../../services/cli/options/sharing-options.js';
import { openWorkplace } from '../command.js';

const { at, put } = openWorkplace();
const SECRET = 'hidden-0123456789';
afterEach(() => void vi.unstubAllEnvs());

async function optionsFrom(yaml: string, ...args: string[]) {
  put('conf/nunatak.yaml', yaml);
  const command = new Command().exitOverride().configureOutput({ writeErr: () => undefined });
  for (const flag of FLAGS) command.addOption(optionFor(flag));
  return settleOptions(command.parse(['--config', at('conf/nunatak.yaml'), ...args], { from: 'user' }));
}

it("takes pools and reservations in a QueryCluster's shapes, from the file or a variable", async () => {
  vi.stubEnv('NUNATAK_RESERVATIONS', '[{"name": "dashboards", "weight": 3}, {"name": "etl"}]');
  const pools = 'pools: [{name: batch, slots: 0, autoscaling: {maxSlots: 8}, routeAboveBytes: 1Ti}]';
  expect(sharingOf(await optionsFrom(`${pools}\nmaxQueuedQueries: 0`, '--queue-seconds', '9'))).toEqual({
    pools: [{ name: 'batch', slots: 0, routeAboveBytes: 2 ** 40 }],
    reservations: [
      { name: 'dashboards', weight: 3 },
      { name: 'etl', weight: 1 },
    ],
    maxQueuedQueries: 0,
    queueSeconds: 9,
  });
});

it('gives a pool exactly its slots, in leaves of nearly one size', () => {
  const leaves = leavesOfPools([{ name: 'a', slots: 10 }, { name: 'b' }, { name: 'c', slots: 1 }], 4);
  expect(leaves.map(({ pool, slots }) => `${pool}${slots}`)).toEqual(['a3', 'a3', 'a4', 'c1']);
});

it.each([
  ['pools: [{name: a, routeAboveBytes: lots}]', 'routeAboveBytes: Expected a size'],
  ['pools: [{name: a}, {name: a}]', 'the same name'],
  ['pools: [{name: default}]', 'is always there'],
  ['pools: [{name: a.b}]', 'name: Expected a name'],
  ['reservations: [{name: a, weight: 0}]', 'weight: expected more than 0'],
  ['reservations: [{name: a, weight: -1}]', 'weight: expected a number'],
  ['allow-unauthenticated: perhaps', 'true or false'],
  ['admin: true', '* for everything'],
  ['expires-in: 30', 'such as 90s'],
  [`admin-token: ${SECRET}\nadmin-token-file: a`, 'not both'],
  [`admin-token:${SECRET}: a`, 'no such key'],
  [`cluster-secret: [${SECRET}]`, 'expected one value'],
])('refuses %j', async (yaml, cause) => {
  const { message } = await optionsFrom(yaml).catch((error) => error);
  expect(message).toContain(cause);
  expect(message).not.toContain(SECRET);
});

it.each(['false', '0', 'No', ''])('does not take NUNATAK_ALLOW_UNAUTHENTICATED=%s for yes', async (value) => {
  vi.stubEnv('NUNATAK_ALLOW_UNAUTHENTICATED', value);
  expect((await optionsFrom('')).allowUnauthenticated).toBeFalsy();
  expect((await optionsFrom('', '--allow-unauthenticated')).allowUnauthenticated).toBe(true);
});

it('takes several servers as flags, with commas, or as a list', async () => {
  expect((await optionsFrom('server: z', '--server', 'a,b', '--server', 'c')).server).toBe('a,b,c');
  expect((await optionsFrom('server: [a, b]')).server).toBe('a,b');
});

it("takes a secret from a flag's file, then a variable, then the config file", async () => {
  put('conf/secret', `\ufeff${SECRET}-file\r\n`);
  const read = async (yaml: string, ...args: string[]) => secretOf(await optionsFrom(yaml, ...args), 'clusterSecret');
  expect(await read(`cluster-secret: ${SECRET}`)).toBe(SECRET);
  expect(await read('clusterSecret: {file: secret}')).toBe(`${SECRET}-file`);
  vi.stubEnv('NUNATAK_CLUSTER_SECRET', `${SECRET}-variable`);
  expect(await read('cluster-secret-file: secret')).toBe(`${SECRET}-variable`);
  expect(await read('', '--cluster-secret-file', at('conf/secret'))).toBe(`${SECRET}-file`);
});

it.each([
  ['\n', 'is empty'],
  ['hidden', 'is shorter than 16'],
  [`${SECRET}\n${SECRET}`, 'must be one line'],
  [Buffer.from(`\ufeff${SECRET}`, 'utf16le'), 'is not UTF-8'],
])('refuses the secret file %j, by its name and without its content', (content, cause) => {
  put('secret', content);
  const read = () => secretOf({ adminToken: { file: at('secret') } }, 'adminToken');
  expect(read).toThrow(`The admin token in ${at('secret')} ${cause}`);
  expect(read).not.toThrow('hidden');
});
