import { Readable } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { submitLoad } from '../../../lib/client/load.js';
import { Servers } from '../../../lib/client/servers.js';
import { startNats } from '../../support/nats.js';
import { describeWithNats } from '../../support/programs.js';
import { scrape, startServer } from '../../support/servers.js';
import { eventually } from '../../support/waiting.js';
import { queryAll, stateFolder } from '../../support/warehouse.js';

describeWithNats('a load', () => {
  test('outlives the leader that took its upload, and then frees that', async () => {
    const [state, lake, nats] = [stateFolder(), stateFolder(), await startNats()];
    const start = (role: string, ...flags: string[]) => startServer(role, state, '--nats', nats.url, ...flags);
    const [leaf, shuffle, leader] = await Promise.all([
      start('leaf'),
      start('shuffle'),
      start('coordinator', '--lake', lake),
    ]);
    await eventually(() => scrape(leader.url, 'nunatak_leader')).toBe(1);
    const follower = await start('coordinator', '--lake', lake);
    onTestFinished(async () => {
      await Promise.all([leaf, shuffle, leader, follower].map((server) => server.stop('SIGKILL')));
      await nats.stop();
    });

    process.kill(leaf.pid, 'SIGSTOP');
    const request = { table: 't', files: [{ name: 'a.csv' }], open: () => Readable.from([Buffer.from('n\n1\n2\n')]) };
    const { id } = await submitLoad(new Servers(leader.url, {}), request, { waitSeconds: 1 });
    await leader.stop('SIGKILL');
    process.kill(leaf.pid, 'SIGCONT');

    expect(await follower.client.get(id, 60)).toMatchObject({ rowsAffected: 2, stats: { failovers: 1 } });
    await eventually(() => scrape(shuffle.url, 'nunatak_shuffle_objects')).toBe(0);
    expect((await queryAll(follower.client, 'SELECT sum(n) FROM t')).rows).toEqual([['3']]);
  });
});
