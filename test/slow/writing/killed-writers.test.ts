/** Kills a process at the first step of a write, then at the second, and so on until the write has no more steps. */
import { expect, test } from 'vitest';
import { NunatakClient } from '../../../lib/client/client.js';
import { describeWithNats } from '../../support/programs.js';
import { scrape, type Server } from '../../support/servers.js';
import { eventually } from '../../support/waiting.js';
import { PLAN_SHAPES, queryAll } from '../../support/warehouse.js';
import { describeOnEachStore, type Lake } from './lakes.js';

const ROWS = 1000;
const CREATE = `CREATE TABLE t PARTITIONED BY (bucket(2, id)) AS SELECT i AS id, 0 AS n FROM range(${ROWS}) r(i)`;
const UPDATE = 'UPDATE t SET n = n + 1 WHERE id % 3 > 0';

/** How often the table was updated, which must be the same for all the rows that were. */
async function updatesOf(lake: Lake) {
  const [[ids, rows, updates]] = (await lake.rows(
    'SELECT count(DISTINCT id)::INTEGER, count(*)::INTEGER, list(DISTINCT n) FILTER (id % 3 > 0) FROM t',
  )) as [[number, number, number[]]];
  expect([ids, rows, updates.length]).toEqual([ROWS, ROWS, 1]);
  return updates[0]!;
}

/** Whether the write had that many steps. */
async function killAt(step: number, lake: Lake, pid: number, write: () => Promise<unknown>) {
  let seen = 0;
  const stopWatching = lake.watchWrites(() => ++seen === step && process.kill(pid, 'SIGKILL'));
  await write().finally(stopWatching);
  return seen >= step;
}

describeOnEachStore('a server that is killed', (openLake) => {
  test.each([
    [UPDATE, 1],
    ['CREATE OR REPLACE TABLE t AS SELECT id, n + 1 AS n FROM t', 1],
    ['OPTIMIZE t', 0],
    ['VACUUM t RETAIN 0 DAYS', 0],
  ])('during %s leaves the old table or the new one, and others can go on', async (sql, change) => {
    const lake = await openLake();
    await lake.rows(CREATE);
    let step = 0;
    for (let wasKilled = true; wasKilled;) {
      const server = await lake.start('serve');
      await lake.rows(UPDATE);
      const before = await updatesOf(lake);
      const write = () => Promise.race([queryAll(server.client, sql).catch(() => undefined), server.exitCode]);
      wasKilled = await killAt((step += 1 + Math.floor(step / 12)), lake, server.pid, write);
      expect(wasKilled ? [before, before + change] : [before + change]).toContain(await updatesOf(lake));
    }
    expect(step).toBeGreaterThan(2);
  });
});

describeWithNats('in a cluster', () =>
  describeOnEachStore('a write takes effect once', (openLake) => {
    /** Waits until the cluster has started another in the place of the last victim. */
    async function readyIn(cluster: Server, role: string) {
      const ready = async () => {
        // A coordinator comes back on the port that it had.
        const all = [...new Map(cluster.listeners(role).map((it) => [it.url, it])).values()];
        const replies = await Promise.all(all.map(({ url }) => fetch(`${url}/readyz`).catch(() => undefined)));
        return all.filter((_, at) => replies[at]?.ok);
      };
      await eventually(ready).toHaveLength(role === 'coordinator' ? 2 : 1);
      return ready();
    }

    async function victimOf(cluster: Server, role: string) {
      if (role === 'nats') return cluster.log.findLast(({ natsPid }) => natsPid)!.natsPid!;
      const found = await readyIn(cluster, role);
      if (role !== 'coordinator') return found[0]!.pid;
      const leads = () => Promise.all(found.map(({ url }) => scrape(url, 'nunatak_leader')));
      await eventually(leads).toContain(1);
      return found[(await leads()).indexOf(1)]!.pid;
    }

    test.each(['leaf', 'shuffle', 'coordinator', 'nats'])('whenever the %s is killed', async (role) => {
      const lake = await openLake();
      await lake.rows(CREATE);
      const cluster = await lake.start('cluster', '--leaves', '1', '--coordinators', '2', '--caches', '0');
      let [step, updates] = [0, 0];
      for (let wasKilled = true; wasKilled;) {
        const client = new NunatakClient((await readyIn(cluster, 'coordinator')).map(({ url }) => url));
        const write = () => queryAll(client, UPDATE, PLAN_SHAPES.broadcast);
        wasKilled = await killAt((step += 1 + Math.floor(step / 8)), lake, await victimOf(cluster, role), write);
        expect(await updatesOf(lake)).toBe(++updates);
        await lake.rows('OPTIMIZE t');
      }
      expect(updates).toBeGreaterThan(4);
    });
  }),
);
