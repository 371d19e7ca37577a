/** What ZORDER AUTO saves on a store that is far away. Each query is measured on a new server, so every cache is cold. */
import { DuckDBInstance } from '@duckdb/node-api';
import { program } from 'commander';
import { runQuery } from 'nunatak';
import { startMinio } from '../test/support/minio.ts';
import { LATENCY_MS, startFarStore } from './cache/far-store.js';
import { haveSameRows } from './support/duckdb.js';
import { median, megabytes, printTable } from './support/measures.js';
import { NO_BACKGROUND, SETUPS, withServer } from './support/server.js';
import { ordersSql, queries } from './zorder/workload.js';

const FULL = { rows: 20_000_000, files: 420, measured: 18, properties: '' };
const SMALL = { rows: 300_000, files: 12, measured: 2, properties: "WITH ('write.parquet.row-group-limit' = '2048')" };
const WANTED = { bytes: 4, p90: 3 };

program
  .option('--small', 'a small table and two queries, which checks only the answers and that fewer bytes are scanned')
  .option('--link <number>', "the store's speed in MB/s", Number, 100)
  .parse();
const { small, link } = program.opts();
const { rows, files, measured, properties } = small ? SMALL : FULL;
const workload = queries(measured, 100);

async function expectedAnswers() {
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
  const connection = await instance.connect();
  await connection.run(`CREATE TABLE orders AS ${ordersSql(0, rows)}`);
  const answers = [];
  for (const sql of workload) answers.push((await connection.runAndReadAll(sql)).getRowsJson());
  instance.closeSync();
  return answers;
}

/** One INSERT for each file, as a table fills in real life. */
async function load(run) {
  await run(`CREATE TABLE orders ${properties} AS ${ordersSql(0, 0)}`);
  const startOf = (file) => Math.floor((rows * file) / files);
  for (let file = 0; file < files; file++)
    await run(`INSERT INTO orders ${ordersSql(startOf(file), startOf(file + 1))}`);
  await run(`CREATE TABLE other AS ${ordersSql(0, 20_000)}`);
}

async function measure(store, lake, answers) {
  const runs = [];
  for (const [index, sql] of workload.entries()) {
    const runCold = async ({ client }) => {
      // A server's first query loads code and opens engines, which is no part of reading this table.
      if (!small) await runOn(client)(sql.replace('FROM orders', 'FROM other'));
      let answer;
      const traffic = await store.count(async () => (answer = await runOn(client)(sql)));
      if (!haveSameRows(answer.rows, answers[index])) throw new Error(`A wrong answer to ${sql}`);
      return { ...traffic, stats: answer.stats };
    };
    runs.push(await withServer(SETUPS.serve, lake, runCold, { ...store.env, ...NO_BACKGROUND }));
  }
  const mean = (value) => runs.reduce((total, run) => total + value(run), 0) / runs.length;
  const times = runs.map(({ ms }) => ms).sort((a, b) => a - b);
  return {
    files: runs[0].stats.filesTotal,
    bytes: mean(({ stats }) => stats.bytesScanned),
    fetched: mean(({ bytes }) => bytes),
    requests: mean(({ reads, lookups }) => reads + lookups),
    median: median(times),
    p90: times[Math.ceil(0.9 * times.length) - 1],
  };
}

function runOn(client) {
  return async (sql) => {
    const job = await runQuery(client, { sql });
    return { rows: job.result.rows, stats: job.stats };
  };
}

function report(before, after) {
  const cells = (it) => [
    it.files,
    megabytes(it.bytes),
    megabytes(it.fetched),
    Math.round(it.requests),
    `${Math.round(it.median)} ms`,
    `${Math.round(it.p90)} ms`,
  ];
  const gain = (figure) => before[figure] / after[figure];
  console.log(`${rows} rows, ${measured} queries, ${LATENCY_MS} ms for each request and ${link} MB/s in all\n`);
  printTable(
    ['Table', 'Files', 'Scanned by a query', 'Fetched', 'Requests', 'Median', 'P90'],
    [
      ['As loaded', ...cells(before)],
      ['After ZORDER AUTO', ...cells(after)],
      ['Gain', '', ...['bytes', 'fetched', 'requests', 'median', 'p90'].map((figure) => `${gain(figure).toFixed(1)}x`)],
    ],
  );
  for (const [figure, least] of Object.entries(small ? { bytes: 2 } : WANTED)) {
    if (gain(figure) >= least) continue;
    console.error(`The gain in ${figure} is under ${least}x`);
    process.exitCode = 1;
  }
}

const answers = await expectedAnswers();
const minio = await startMinio();
const store = await startFarStore(minio, link * 1e6);
try {
  const lake = await minio.makeBucket('lake');
  // This server reaches the store directly. It loads the table, learns its users' habits and sorts it.
  const compare = async ({ client }) => {
    const run = runOn(client);
    await load(run);
    const before = await measure(store, lake, answers);
    for (const sql of queries(6, 0)) await run(sql);
    const columns = ['column_name', 'is_chosen', 'expected_saving', 'reason'];
    printTable(columns, (await run(`SELECT ${columns} FROM system.zorder_advice WHERE table_name = 'orders'`)).rows);
    const began = performance.now();
    await run('OPTIMIZE orders ZORDER AUTO');
    console.log(`ZORDER AUTO took ${((performance.now() - began) / 1000).toFixed(1)} s\n`);
    report(before, await measure(store, lake, answers));
  };
  await withServer(SETUPS.serve, lake, compare, minio.env);
} finally {
  store.stop();
  await minio.stop();
}
