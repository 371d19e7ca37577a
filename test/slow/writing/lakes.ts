/** An empty lake on disk or in MinIO, for servers in processes of their own. */
import { mkdirSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, onTestFinished } from 'vitest';
import { startFaultProxy } from '../../support/fault-proxy.js';
import { describeWithMinio, startMinio } from '../../support/minio.js';
import { startServer } from '../../support/servers.js';
import { startWarehouse, stateFolder } from '../../support/warehouse.js';

/** Calls back at each step of any write, until the result is called. */
type Watch = (onStep: () => void) => () => void;

async function onDisk() {
  const lake = join(stateFolder(), 'lake');
  mkdirSync(lake);
  const watchWrites: Watch = (onStep) => {
    const watchers = ['data', 'metadata'].map((name) =>
      watch(join(lake, 't', name), (event) => event === 'rename' && onStep()),
    );
    return () => watchers.forEach((watcher) => watcher.close());
  };
  return { direct: { lake }, watched: { lake }, watchWrites };
}

async function inMinio() {
  const minio = await startMinio();
  const proxy = await startFaultProxy(minio.endpoint);
  onTestFinished(() => proxy.stop().finally(minio.stop));
  const lake = await minio.makeBucket('lake');
  const watchWrites: Watch = (onStep) => {
    proxy.inject(({ method }) => void (method !== 'GET' && method !== 'HEAD' && onStep()));
    return proxy.reset;
  };
  return { direct: { lake, stores: minio.stores() }, watched: { lake, stores: minio.stores(proxy.url) }, watchWrites };
}

async function open(make: typeof onDisk) {
  const { direct, watched, watchWrites } = await make();
  const config = join(stateFolder(), 'config.json');
  writeFileSync(config, JSON.stringify(watched));
  const onlooker = await startWarehouse(direct);
  onTestFinished(onlooker.stop);
  return {
    /** Asks a warehouse in the test's process, whose writes are not watched. */
    rows: async (sql: string) => (await onlooker.query(sql)).rows,
    /** Those to the table `t`. */
    watchWrites,
    /** Servers share nothing but the lake. */
    async start(command: string, ...flags: string[]) {
      const server = await startServer(command, stateFolder(), '--config', config, ...flags);
      onTestFinished(async () => void (await server.stop()));
      return server;
    },
  };
}

export type Lake = Awaited<ReturnType<typeof open>>;

export function describeOnEachStore(name: string, tests: (openLake: () => Promise<Lake>) => void) {
  describe(`on disk, ${name}`, () => tests(() => open(onDisk)));
  describeWithMinio(`in MinIO, ${name}`, () => tests(() => open(inMinio)));
}
