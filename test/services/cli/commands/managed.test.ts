/** A coordinator as an operator runs it. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { NunatakClient, runQuery } from '../../../../lib/client/index.js';
import { clusterStatusSchema } from '../../../../lib/protocol/cluster-status.js';
import { startNats } from '../../../support/nats.js';
import { describeWithNats } from '../../../support/programs.js';
import { launch, startServer } from '../../../support/servers.js';
import { ENDLESS_SQL, eventually } from '../../../support/waiting.js';
import { stateFolder } from '../../../support/warehouse.js';

async function startRoles() {
  const [stateDir, nats] = [stateFolder(), await startNats()];
  onTestFinished(nats.stop);
  const role = async (name: string, ...flags: string[]) => {
    const server = await startServer(name, stateDir, '--nats', nats.url, ...flags);
    onTestFinished(async () => void (await server.stop()));
    return server;
  };
  return { stateDir, nats, role };
}

describeWithNats('a managed coordinator', () => {
  it('is ready without leaves or its lake, and tells admins of both', async () => {
    const { stateDir, role } = await startRoles();
    const lake = join(stateDir, 'lake');
    const { url, client } = await role('coordinator', '--managed', '--lake', lake);
    const status = async () => clusterStatusSchema.parse(await (await fetch(`${url}/v1/status`)).json());
    expect((await fetch(`${url}/readyz`)).status).toBe(200);
    expect((await status()).lakeError).toBe(`The lake ${lake} is not a folder`);

    mkdirSync(lake);
    const answer = runQuery(client, { sql: 'SELECT 1' });
    await eventually(status).toMatchObject({ isLeader: true, lakeError: null, pools: [{ slots: 0, queuedTasks: 1 }] });
    await Promise.all([role('leaf', '--slots', '3'), role('shuffle'), answer]);
    expect((await status()).pools).toMatchObject([{ name: 'default', slots: 3, queuedTasks: 0, startedTasks: 1 }]);

    const made = await fetch(`${url}/v1/tokens`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: '{"user": "ana"}',
    });
    const headers = { authorization: `Bearer ${((await made.json()) as { token: string }).token}` };
    expect((await fetch(`${url}/v1/status`, { headers })).status).toBe(403);
  });

  it('still refuses a lake that is one table', async () => {
    const { stateDir, nats } = await startRoles();
    mkdirSync(join(stateDir, 'sales/day=1'), { recursive: true });
    const refused = launch('coordinator', stateDir, '--nats', nats.url, '--managed', '--lake', join(stateDir, 'sales'));
    expect([await refused.exitCode, refused.text]).toEqual([1, [expect.stringContaining('partitions of one table')]]);
  });

  it('serves on while it drains, and stops when the queries that it had have ended', async () => {
    const { role } = await startRoles();
    const [coordinator] = await Promise.all([
      role('coordinator', '--drain-seconds', '600'),
      role('leaf'),
      role('shuffle'),
    ]);
    const client = new NunatakClient(coordinator.url);
    const { id } = await client.submit({ sql: ENDLESS_SQL }, { waitSeconds: 0 });
    await eventually(async () => (await client.get(id, 0)).state).toBe('running');
    const exitCode = coordinator.stop('SIGTERM');
    await eventually(async () => (await fetch(`${coordinator.url}/readyz`)).status).toBe(503);
    expect((await fetch(`${coordinator.url}/v1/queries`)).headers.get('connection')).toBe('close');
    expect((await client.get(id, 6)).state).toBe('running');
    expect((await runQuery(client, { sql: 'SELECT 2' })).result.rows).toEqual([[2]]);
    expect((await client.cancel(id)).state).toBe('cancelled');
    expect(await exitCode).toBe(0);
  });
});
