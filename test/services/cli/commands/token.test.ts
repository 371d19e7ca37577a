import { readdirSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { NunatakClient } from '../../../../lib/client/index.js';
import { createToken } from '../../../../services/cli/commands/token.js';
import type { Options } from '../../../../services/cli/options/options.js';
import { openDuckDb } from '../../../support/duckdb.js';
import { startServer } from '../../../support/servers.js';
import { queryAll } from '../../../support/warehouse.js';
import { openWorkplace } from '../command.js';

const { at, put, run } = openWorkplace();

it('makes a token that a later server goes by, with its rights and pools, until it is revoked', async () => {
  const duckdb = await openDuckDb();
  for (const table of ['orders', 'salaries']) await duckdb.write(at(`lake/${table}.parquet`), 'SELECT 1 AS n');
  duckdb.close();
  put('pools.yaml', 'pools: [{name: big, slots: 1, routeAboveBytes: 0}, {name: empty, routeAboveBytes: 1}]');
  const created = await run('token create --user ana --read orders --write sales.* --expires-in 30d'.split(' '));
  expect(created).toEqual({
    code: 0,
    stdout: expect.stringMatching(/^nunatak_\w+\n$/),
    stderr: expect.stringMatching(
      /for ana .*read lake\.main\.orders, write lake\.sales\.\*, until 20.*\n.*'orders\.\*'/,
    ),
  });
  const token = created.stdout.trim();
  expect(readdirSync(at('state/nunatak/asks-for-tokens'))).toHaveLength(1);
  const [server, listed, local] = await Promise.all([
    startServer('serve', at('state/nunatak'), '--lake', at('lake'), '--config', at('pools.yaml')),
    run(['token', 'list', '--format', 'json']),
    run(['query', '--lake', 'lake', '--format', 'csv', 'FROM salaries']),
  ]);
  onTestFinished(async () => void (await server.stop()));
  expect(local).toEqual({ code: 0, stdout: 'n\n1\n', stderr: '' });
  const [{ id, createdAt, expiresAt }] = JSON.parse(listed.stdout);
  expect(Date.parse(expiresAt) - Date.parse(createdAt)).toBe(30 * 86_400_000);

  const ana = new NunatakClient(server.url, { token });
  expect(await queryAll(ana, 'FROM orders')).toMatchObject({ job: { user: 'ana' }, stats: { pool: 'big' } });
  await expect(queryAll(ana, 'FROM salaries')).rejects.toMatchObject({ code: 'FORBIDDEN' });
  await expect(server.client.list()).rejects.toMatchObject({ code: 'UNAUTHENTICATED' });

  expect((await run(['token', 'revoke', id])).code).toBe(0);
  await expect(ana.list()).rejects.toMatchObject({ code: 'UNAUTHENTICATED' });
  expect(JSON.stringify([server.log, server.text, listed, created.stderr])).not.toContain(token.slice(-32));
});

it.each([
  [{}, '--user NAME'],
  [{ user: 'ana', read: ['a..b'] }, 'A right cannot be on "a..b"'],
  [{ user: 'anonymous' }, 'user: "anonymous" is whoever'],
])('makes no token of %j', async (options, cause) => {
  await expect(createToken({ ...options, stateDir: at('empty') } as Options)).rejects.toThrow(cause);
});

// No machine has this address, so nothing listens even where the refusal is missing.
it.each([
  ['serve', 'nunatak token create'],
  ['cluster', 'nunatak token create'],
  ['shuffle', 'NUNATAK_CLUSTER_SECRET'],
])('%s will not listen beyond loopback without credentials', async (command, advice) => {
  const { code, stderr } = await run([command, '--host', '192.0.2.1', '--state-dir', 'empty']);
  expect([code, stderr]).toEqual([1, expect.stringMatching(`^FORBIDDEN: Will not listen .*${advice}.*\n$`)]);
});
