/** Cache nodes as processes of a cluster, between real leaves and MinIO. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { sum } from '../../../../lib/basics/collections.js';
import { type DuckDb, expectSameAnswer, openDuckDb } from '../../../support/duckdb.js';
import { type FaultProxy, startFaultProxy } from '../../../support/fault-proxy.js';
import { describeWithMinio, type Minio, startMinio } from '../../../support/minio.js';
import { describeWithNats } from '../../../support/programs.js';
import { scrape, type Server, startServer } from '../../../support/servers.js';
import { eventually } from '../../../support/waiting.js';
import { PLAN_SHAPES, queryAll, temporaryFolder } from '../../../support/warehouse.js';

const FILES = 12;
const COLUMNS = ['a', 'b', 'c', 'd', 'e'];

describeWithMinio('on S3', () =>
  describeWithNats('a cluster with cache nodes', () => {
    const folder = temporaryFolder();
    const at = (...path: string[]) => join(folder.path, ...path);
    let minio: Minio, proxy: FaultProxy, duck: DuckDb;

    beforeAll(async () => {
      [minio, duck] = await Promise.all([startMinio(), openDuckDb()]);
      proxy = await startFaultProxy(minio.endpoint);
      for (let file = 0; file < FILES; file++) {
        const columns = COLUMNS.map((name, index) => `hash(i, ${file}, ${index}) AS ${name}`);
        await duck.write(at('lake', 't', `${file}.parquet`), `SELECT ${columns} FROM range(20000) t(i)`);
      }
      await duck.attachLake(at('lake'));
      await minio.upload(at('lake'), await minio.makeBucket('lake'));
      writeFileSync(at('config.json'), JSON.stringify({ lake: 's3://lake', stores: minio.stores(proxy.url) }));
    });
    afterAll(async () => {
      await proxy?.stop();
      await minio?.stop();
      duck?.close();
      folder.remove();
    });

    async function start(state: string) {
      const flags = ['--config', at('config.json'), '--leaves', '1', '--slots-per-leaf', '2', '--caches', '2'];
      const cluster = await startServer('cluster', at(state), ...flags);
      onTestFinished(async () => void (await cluster.stop()));
      const nodes = "SELECT count(*)::INTEGER FROM system.nodes WHERE role = 'cache'";
      await eventually(async () => (await queryAll(cluster.client, nodes)).rows).toEqual([[2]]);
      return cluster;
    }

    /** A leaf's mirror would hide the tier, so each column is read once by each leaf. */
    async function scan({ client }: Server, column: string) {
      const sql = `SELECT bit_xor(${column}) AS x FROM t`;
      const answer = await queryAll(client, sql, PLAN_SHAPES.broadcast);
      expectSameAnswer(answer, await duck.answer(sql));
      return answer.stats;
    }
    const total = async (cluster: Server, name: string) =>
      sum(await Promise.all(cluster.listeners('cache').map(({ url }) => scrape(url, `nunatak_cache_${name}`))), Number);

    test('what was read outlives every process, and damage to it costs only reads of the origin', async () => {
      const first = await start('restarts');
      for (const column of ['a', 'b']) expect((await scan(first, column)).bytesFromOrigin).toBeGreaterThan(1e6);
      await first.stop();

      const second = await start('restarts');
      proxy.reset();
      const { scans } = await scan(second, 'a');
      expect(sum(scans, ({ bytes }) => bytes.flash)).toBeGreaterThan(1e6);
      expect(proxy.requests.filter(({ path }) => path.includes('.parquet'))).toEqual([]);

      const names = readdirSync(at('restarts', 'cache'), { recursive: true, encoding: 'utf8' });
      for (const path of names.filter((name) => name.endsWith('.blocks')).map((name) => at('restarts', 'cache', name)))
        writeFileSync(
          path,
          readFileSync(path).map((byte, index) => (index % 50_000 === 999 ? ~byte : byte)),
        );
      expect((await scan(second, 'b')).bytesFromOrigin).toBeGreaterThan(1e6);
      expect(await total(second, 'corrupt_blocks_total')).toBeGreaterThanOrEqual(FILES);
    });

    test('a frozen or a killed node fails no query, and a killed one comes back with its blocks', async () => {
      const cluster = await start('faults');
      await queryAll(cluster.client, 'CACHE SELECT * FROM t');
      expect((await scan(cluster, 'a')).bytesFromOrigin).toBe(0);
      const nodes = cluster.listeners('cache');
      const sizes = await Promise.all(nodes.map(({ url }) => scrape(url, 'nunatak_cache_flash_bytes')));
      const { pid } = nodes[sizes.indexOf(Math.max(...sizes))]!;

      process.kill(pid, 'SIGSTOP');
      expect((await scan(cluster, 'b').finally(() => process.kill(pid, 'SIGKILL'))).bytesFromOrigin).toBeGreaterThan(0);
      await scan(cluster, 'c');
      await eventually(() => cluster.listeners('cache').length).toBe(3);
      expect(await scrape(cluster.listeners('cache')[2]!.url, 'nunatak_cache_flash_bytes')).toBe(Math.max(...sizes));
      await scan(cluster, 'd');
      expect(cluster.text).toEqual([]);
    });
  }),
);
