/** A scan by new leaves, when the cache node's disk is as slow as the origin's link. The node runs in this process. */
import { join } from 'node:path';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { Passes } from '../../lib/access/passes.ts';
import { DiskBudget } from '../../lib/cache/budget/disk-budget.ts';
import { MemoryBudget } from '../../lib/cache/budget/memory-budget.ts';
import { listen } from '../../lib/service/http-server.ts';
import { Stores } from '../../lib/storage/stores.ts';
import { Cache } from '../../services/cache/cache.ts';
import { cacheRoutes } from '../../services/cache/routes.ts';
import { realFileIo } from '../../services/cache/store/file-io.ts';
import { median, megabytes, printTable } from '../support/measures.js';
import { withCluster } from './cluster.js';
import { startFarStore } from './far-store.js';
import { linkOf } from './link.js';

const BYTES_PER_SECOND = 30e6;

/** It has no memory to speak of, so that every hit is read from its disk. */
async function withNode(cluster, options, work) {
  const pass = linkOf(BYTES_PER_SECOND);
  const read = async (file, buffers, position) => {
    const bytes = await realFileIo.read(file, buffers, position);
    await pass(bytes);
    return bytes;
  };
  const budgets = { memory: new MemoryBudget(0), disk: new DiskBudget(4 * 1024 ** 3) };
  const context = {
    bus: await cluster.nats.connect(),
    log: pino({ level: 'silent' }),
    metrics: new Registry(),
    ...budgets,
  };
  const cache = new Cache(context, { ...options, io: { ...realFileIo, read } });
  await cache.open();
  const routes = cacheRoutes(cache, new Passes(cluster.secret));
  const server = await listen({ ...context, host: '127.0.0.1', port: 0, routes, isReady: () => true });
  try {
    cache.start(server.url);
    await cluster.waitFor('cache', 1);
    return await work();
  } finally {
    await cache.stop();
    await server.close();
    await cluster.waitFor('cache', 0);
  }
}

export async function measureSlowDisk({ minio, events, folder, runs }) {
  const store = await startFarStore(minio, BYTES_PER_SECOND);
  const query = await events.query('a scan', 'SELECT min(COLUMNS(*)) FROM events');
  const node = { directory: join(folder, 'flash'), stores: new Stores(minio.stores(store.env.AWS_ENDPOINT_URL)) };
  await withCluster({ lake: events.lake, caches: 0, env: store.env }, async (cluster) => {
    const scan = async () => {
      await cluster.replaceLeaves();
      return store.count(() => cluster.check(query));
    };
    await withNode(cluster, node, () => cluster.rows('CACHE SELECT * FROM events'));
    const ways = {
      'Origin alone': scan,
      'Flash alone': () => withNode(cluster, { ...node, adapts: false }, scan),
      Adaptation: () => withNode(cluster, node, scan),
    };
    const counts = Object.keys(ways).map(() => []);
    for (let run = 0; run < runs; run++) {
      for (const [index, way] of Object.values(ways).entries()) counts[index].push(await way());
    }
    const middle = (index, field) => median(counts[index].map((each) => each[field]));
    printTable(
      ['Way', 'ms', 'Ratio to adaptation', 'Origin bytes'],
      Object.keys(ways).map((name, index) => [
        name,
        Math.round(middle(index, 'ms')),
        `${(middle(index, 'ms') / middle(2, 'ms')).toFixed(2)}x`,
        megabytes(middle(index, 'bytes')),
      ]),
    );
  }).finally(() => store.stop());
}
