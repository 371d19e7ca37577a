/**
 * Has PyIceberg write TPC-H as Iceberg tables, to a lake on MinIO and to a REST catalog, and checks each on a cluster.
 *
 *   tsx test/engines/check-tpch.ts FOLDER CHECKER...
 *
 * FOLDER holds lake/TABLE/*.parquet. The command CHECKER is run with `--server URL`, and fails if an answer is wrong.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import express from 'express';
import { type Destination, startPyIceberg, type Store, storeOf } from '../infra/pyiceberg.js';
import { startRestCatalog } from '../infra/rest-catalog.js';
import { startMinio } from '../support/minio.js';
import { startServer } from '../support/servers.js';
import { temporaryFolder } from '../support/warehouse.js';

const PARTITIONS = {
  lineitem: ['year(l_shipdate)'],
  orders: ['bucket[4](o_orderkey)'],
  customer: ['c_mktsegment'],
  part: ['truncate[10](p_size)'],
};

const [folder, checker, ...checkerFlags] = process.argv.slice(2);
if (!folder || !checker) throw new Error('Usage: check-tpch.ts FOLDER CHECKER...');

async function writeTables(destination: Destination) {
  const python = await startPyIceberg(destination);
  const code = `
    import os
    for name in os.listdir(source):
        rows = pq.read_table(f"{source}/{name}")
        table = create(catalog, name, rows.schema, partitions.get(name), {"write.parquet.row-group-limit": "20000"})
        append_in_parts(table, rows, 3)`;
  await python.run(code, { source: join(folder!, 'lake'), partitions: PARTITIONS }).finally(python.stop);
}

/** The checker names neither a catalog nor a schema, so its requests pass through this, which sets the catalog. */
async function relayTo(url: string, catalog: string) {
  const relay = express()
    .use(express.json(), async ({ method, originalUrl, body }, response) => {
      const query = body && JSON.stringify({ ...body, settings: { ...body.settings, catalog } });
      const reply = await fetch(url + originalUrl, {
        method,
        headers: { 'content-type': 'application/json' },
        body: query,
      });
      response.status(reply.status).json(await reply.json());
    })
    .listen(0, '127.0.0.1');
  await once(relay, 'listening');
  return { url: `http://127.0.0.1:${(relay.address() as AddressInfo).port}`, stop: () => relay.close() };
}

async function check(title: string, catalog: string, store: Store, ...flags: string[]) {
  console.log(title);
  Object.assign(process.env, {
    AWS_ENDPOINT_URL: store.endpoint,
    AWS_REGION: store.region,
    AWS_ACCESS_KEY_ID: store.accessKeyId,
    AWS_SECRET_ACCESS_KEY: store.secretAccessKey,
    AWS_EC2_METADATA_DISABLED: 'true',
  });
  const state = temporaryFolder();
  const cluster = await startServer('cluster', state.path, '--leaves', '2', '--slots-per-leaf', '1', ...flags);
  const relay = await relayTo(cluster.url, catalog);
  try {
    const [code] = await once(spawn(checker!, [...checkerFlags, '--server', relay.url], { stdio: 'inherit' }), 'exit');
    if (code !== 0) process.exitCode = 1;
  } finally {
    relay.stop();
    await cluster.stop().finally(state.remove);
  }
}

const minio = await startMinio();
try {
  const lake = await minio.makeBucket('lake');
  await writeTables({ lake, store: storeOf(minio) });
  await check('As a lake on MinIO', 'lake', storeOf(minio), '--lake', lake);
} finally {
  await minio.stop();
}

const catalog = await startRestCatalog();
try {
  await writeTables(catalog);
  await check('Through a REST catalog', 'tpch', catalog.store, '--catalog', `tpch=${catalog.url}`);
} finally {
  await catalog.stop();
}
