/** The races that `npm run bench` holds. Each is given the means to make data and to stop what it starts. */
import { execFileSync } from 'node:child_process';
import { mkdir, mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runQuery } from 'nunatak';
import { openDuckDb } from '../support/duckdb.js';
import { peakMemory } from '../support/measures.js';
import { NO_BACKGROUND, SETUPS, withServer } from '../support/server.js';
import { duckDb, nunatak } from './engines.js';
import { trino } from './trino.js';

const EIGHT_TASKS = { target_task_bytes: 1, max_stage_tasks: 8 };

async function tpch({ dataOf, hold, stops, trinoScript }, scale) {
  const { lake, queries } = await dataOf('tpch', scale);
  const [plain, serve, cluster] = [
    await duckDb(lake),
    await nunatak('serve', lake, stops),
    await nunatak('cluster', lake, stops),
  ];
  const engines = [plain, serve, cluster, cluster.withSettings('8 tasks', EIGHT_TASKS)];
  if (trinoScript) engines.push(await trino(trinoScript, lake, plain, stops));
  return { scale, times: await hold(queries, engines), coordinatorBytes: await peakMemory(cluster.server.pid) };
}

async function tpcds({ dataOf, hold, stops, scale }) {
  const { lake, queries } = await dataOf('tpcds', scale / 10);
  const cluster = await nunatak('cluster', lake, stops);
  return {
    scale: scale / 10,
    times: await hold(queries, [await duckDb(lake), cluster]),
    listeners: cluster.server.listeners,
  };
}

/** The same data files, as Iceberg tables with and without position deletes for one row in a hundred, in every file. */
async function deletes({ dataOf, hold, stops, scale }) {
  const { lake, queries } = await dataOf('tpch', scale);
  const folder = await mkdtemp(join(tmpdir(), 'nunatak-bench-'));
  stops.push(() => rm(folder, { recursive: true, force: true }));
  const [whole, thinned, tables] = [join(folder, 'whole'), join(folder, 'thinned'), await readdir(lake)];
  const [plain, plainThinned] = [await openDuckDb(lake), await openDuckDb(lake)];
  await mkdir(thinned);
  const sources = tables.flatMap((table) => ['--table', `plain_${table}=${join(lake, table)}`]);
  const write = async ({ client }) => {
    for (const table of tables) await runQuery(client, { sql: `CREATE TABLE ${table} AS FROM plain_${table}` });
    execFileSync('cp', ['-al', thinned, whole]);
    for (const table of tables) {
      const keys = (await plain(`DESCRIBE ${table}`))
        .map(([name]) => name)
        .filter((name) => /key$|linenumber/.test(name));
      const isDeleted = `hash(${keys.join(', ')}) % 100 = 0`;
      await runQuery(client, { sql: `DELETE FROM ${table} WHERE ${isDeleted}` });
      await plainThinned(`ALTER VIEW ${table} RENAME TO whole_${table}`);
      await plainThinned(`CREATE VIEW ${table} AS FROM whole_${table} WHERE NOT (${isDeleted})`);
    }
  };
  await withServer([...SETUPS.serve, ...sources], thinned, write, NO_BACKGROUND);
  const engines = [
    { ...(await nunatak('cluster', whole, stops)), name: 'whole', expected: plain },
    { ...(await nunatak('cluster', thinned, stops)), name: 'thinned', expected: plainThinned },
  ];
  return { scale, times: await hold(queries, engines) };
}

export const WORKS = {
  tpch: (tools) => tpch(tools, tools.scale),
  small: (tools) => tpch({ ...tools, trinoScript: undefined }, tools.scale / 10),
  tpcds,
  deletes,
};
