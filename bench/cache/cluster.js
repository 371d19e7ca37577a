import { randomBytes } from 'node:crypto';
import { startNats } from '../../test/support/nats.ts';
import { processesOf } from '../chaos/faults.js';
import { haveSameRows } from '../support/duckdb.js';
import { rowsFrom } from '../support/query-file.js';
import { NO_BACKGROUND, SETUPS, startServer } from '../support/server.js';
import { until } from '../support/waiting.js';

const START_MS = 60_000;

/** Two leaves of one slot each, on a NATS that more nodes can join. */
export async function withCluster({ lake, caches, env }, work) {
  const [nats, secret] = [await startNats(), randomBytes(32).toString('hex')];
  const servers = [];
  const start = async (command, ownLake) => {
    const flags = [...command, '--nats', nats.url];
    servers.push(await startServer(flags, ownLake, { ...env, ...NO_BACKGROUND, NUNATAK_CLUSTER_SECRET: secret }));
    return servers.at(-1);
  };
  try {
    const server = await start([...SETUPS.cluster, '--caches', `${caches}`], lake);
    const nodes = async (role) =>
      (await rowsFrom(server.client, `SELECT id FROM system.nodes WHERE role = '${role}'`)).flat();
    const waitFor = (role, count, gone = []) =>
      until(
        async () => (await nodes(role)).filter((id) => !gone.includes(id)).length === count,
        START_MS,
        `${count} nodes of the role ${role}`,
      );
    return await work({
      nats,
      secret,
      waitFor,
      rows: (sql) => rowsFrom(server.client, sql),
      async check({ name, sql, expected }, settings) {
        if (!haveSameRows(await rowsFrom(server.client, sql, settings), expected))
          throw new Error(`The answer to ${name} is wrong`);
      },
      addCache: () => start(['cache']),
      /** The cluster starts others in their place, which have nothing in their mirrors. */
      async replaceLeaves() {
        const [gone, old] = [await nodes('leaf'), processesOf(server, 'leaf')];
        const started = server.listeners.length;
        for (const { pid } of old) process.kill(pid);
        await until(() => server.listeners.length === started + old.length, START_MS, 'new leaves');
        await waitFor('leaf', old.length, gone);
      },
    });
  } finally {
    await Promise.all(servers.map((each) => each.stop()));
    await nats.stop();
  }
}
