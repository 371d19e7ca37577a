import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { runQuery } from '../../../../lib/client/index.js';
import { startOperatorNats } from '../../../support/nats-operator.js';
import { startNats } from '../../../support/nats.js';
import { describeWithNats } from '../../../support/programs.js';
import { launch, scrape, startServer } from '../../../support/servers.js';
import { ENDLESS_SQL, eventually } from '../../../support/waiting.js';
import { startWarehouse, stateFolder } from '../../../support/warehouse.js';

async function start(...command: Parameters<typeof startServer>) {
  const server = await startServer(...command);
  onTestFinished(async () => void (await server.stop()));
  return server;
}

const status = async (url: string) => (await fetch(url)).status;

it('lets two servers share a state folder, and cleans up after one that is killed', async () => {
  const stateDir = stateFolder();
  const [killed, other] = await Promise.all([start('serve', stateDir), start('serve', stateDir)]);
  const submit = (_: unknown, n: number) =>
    (n % 2 ? killed : other).client.submit({ sql: 'SELECT 1' }, { idempotencyKey: `${n >> 1}`, waitSeconds: 60 });
  const jobs = await Promise.all(Array.from({ length: 20 }, submit));
  expect(jobs.map(({ state }) => state)).toEqual(Array(20).fill('succeeded'));
  expect(new Set(jobs.map(({ id }) => id)).size).toBe(10);
  expect((await other.client.list()).queries).toHaveLength(10);

  const { id } = await killed.client.submit({ sql: ENDLESS_SQL }, { waitSeconds: 0 });
  await eventually(async () => (await other.client.get(id, 0)).state).toBe('running');
  await killed.stop('SIGKILL');
  expect(await other.stop()).toBe(0);
  expect(readdirSync(join(stateDir, 'scratch'))).toHaveLength(1);

  // Nothing tells the next server that the job's own is gone, so it waits until the record's time has run out.
  const next = await startWarehouse({ stateDir });
  const waiting = next.jobs.get(id, 1000);
  expect((await next.jobs.get(id, 0)).state).toBe('running');
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
  expect(await waiting.finally(() => clock.mockRestore())).toMatchObject({
    state: 'failed',
    error: { code: 'UNAVAILABLE' },
  });
  await next.stop();
  expect(readdirSync(join(stateDir, 'scratch'))).toEqual([]);
});

it('tells a role without --nats what to do', async () => {
  const leaf = launch('leaf', stateFolder());
  expect(await leaf.exitCode).toBe(1);
  expect(leaf.text).toEqual([expect.stringMatching(/needs --nats URL.*nunatak serve/)]);
});

describeWithNats('roles that are started one by one', () => {
  it('are ready when they can work, and stay healthy when NATS is gone', async () => {
    const [stateDir, nats] = [stateFolder(), await startNats()];
    onTestFinished(nats.stop);
    const role = (name: string) => start(name, stateDir, '--nats', nats.url);
    const [coordinator, shuffle] = await Promise.all([role('coordinator'), role('shuffle')]);
    expect([await status(`${coordinator.url}/healthz`), await status(`${coordinator.url}/readyz`)]).toEqual([200, 503]);

    const early = runQuery(coordinator.client, { sql: 'SELECT 1' });
    const leaf = await role('leaf');
    expect((await early).result.rows).toEqual([[1]]);
    const all = (path: string) => Promise.all([coordinator, leaf, shuffle].map(({ url }) => status(url + path)));
    expect(await all('/readyz')).toEqual([200, 200, 200]);
    expect(await scrape(coordinator.url, 'nunatak_queries_total')).toBe(1);
    expect(await scrape(leaf.url, 'nunatak_leaf_tasks_total')).toBe(1);
    expect(await scrape(shuffle.url, 'nunatak_shuffle_objects')).toBe(1);

    await nats.stop();
    await eventually(() => all('/readyz')).toEqual([503, 503, 503]);
    expect(await all('/healthz')).toEqual([200, 200, 200]);
    expect(await Promise.all([coordinator, leaf, shuffle].map((server) => server.stop()))).toEqual([0, 0, 0]);
  });

  it('use an operator-mode NATS with --nats-creds, and end with the reason when those will not do', async () => {
    const [stateDir, nats] = [stateFolder(), await startOperatorNats()];
    const flags = (creds: string) => ['--nats', nats.url, '--nats-creds', creds];
    const role = (name: string) => start(name, stateDir, ...flags(nats.creds('withJetStream')));
    const [coordinator] = await Promise.all([role('coordinator'), role('leaf'), role('shuffle')]);
    expect((await runQuery(coordinator.client, { sql: 'SELECT 42' })).result.rows).toEqual([[42]]);

    for (const [name, creds, reason] of [
      ['leaf', nats.creds('unknown'), /^UNAUTHENTICATED: .*Check the credentials for NATS/],
      ['shuffle', nats.creds('withJetStream', { seed: 'SUDAMAGED' }), /\.creds is not a NATS \.creds file/],
      ['coordinator', nats.creds('withoutJetStream'), /The NATS account has no JetStream/],
      ['shuffle', nats.creds('withJetStream', { deny: ['nunatak.>'] }), /^FORBIDDEN: .* may not subscribe to nunatak/],
    ] as const) {
      const refused = launch(name, stateDir, ...flags(creds));
      onTestFinished(async () => void (await refused.stop()));
      expect(await refused.listening).toBeUndefined();
      expect([await refused.exitCode, refused.text]).toEqual([1, [expect.stringMatching(reason)]]);
    }
  });
});
