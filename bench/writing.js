/** Times CREATE TABLE AS on Nunatak and COPY on plain DuckDB in turn, over the same files and cores, and checks the tables. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { program } from 'commander';
import { haveSameRows, openDuckDb } from './support/duckdb.js';
import { cpuOfAll, diskBytes, median, megabytes, printTable } from './support/measures.js';
import { FOLDER_HELP, rowsFrom } from './support/query-file.js';
import { SETUPS, startServer } from './support/server.js';

const { runs, table, limit } = program
  .argument('<folder>', FOLDER_HELP)
  .option('--table <name>', 'the one that is copied', 'lineitem')
  .option('--runs <number>', 'the median of this many runs counts', Number, 5)
  .option('--limit <ratio>', "fail if a setup takes more than this many times DuckDB's time", Number)
  .parse()
  .opts();
const source = resolve(program.args[0], 'lake');
const digestOf = (name) => `SELECT count(*), sum(hash(COLUMNS(*))) FROM ${name}`;

const folder = await mkdtemp(join(tmpdir(), 'nunatak-bench-'));
const servers = [];
try {
  const duckDb = await openDuckDb(source);
  const expected = await duckDb(digestOf(table));
  const plain = join(folder, 'plain.parquet');
  const copy = `COPY ${table} TO '${plain.replaceAll("'", "''")}' (FORMAT parquet, COMPRESSION zstd)`;
  const writers = [
    { name: 'DuckDB', path: plain, pids: [process.pid], runs: [], write: () => duckDb(copy), undo: () => rm(plain) },
  ];
  for (const [name, command] of Object.entries(SETUPS)) {
    const path = await mkdtemp(join(folder, name));
    const server = await startServer([...command, '--table', `source=${join(source, table)}`], path);
    servers.push(server);
    const run = (sql) => rowsFrom(server.client, sql);
    const undo = async () => {
      if (!haveSameRows(await run(digestOf('copied')), expected)) throw new Error(`${name} wrote other rows`);
      await run('DROP TABLE copied PURGE');
    };
    const pids = [...new Set(server.listeners.map(({ pid }) => pid))];
    writers.push({ name, path, pids, runs: [], write: () => run('CREATE TABLE copied AS FROM source'), undo });
  }

  for (let round = 0; round < runs; round++) {
    for (const writer of writers) {
      const [cpuBefore, began] = [await cpuOfAll(writer.pids), performance.now()];
      await writer.write();
      writer.runs.push({ time: performance.now() - began, cpu: (await cpuOfAll(writer.pids)) - cpuBefore });
      writer.bytes = diskBytes(writer.path);
      await writer.undo();
    }
  }
  const middle = (writer, measure) => median(writer.runs.map((run) => run[measure]));
  const ratio = (writer, measure) => middle(writer, measure) / middle(writers[0], measure);
  const cells = (writer, measure) => [Math.round(middle(writer, measure)), `${ratio(writer, measure).toFixed(2)}x`];
  printTable(
    ['Writer', 'Time, ms', 'Against DuckDB', 'CPU, ms', 'Against DuckDB', 'Written'],
    writers.map((it) => [it.name, ...cells(it, 'time'), ...cells(it, 'cpu'), megabytes(it.bytes)]),
  );
  if (writers.some((it) => ratio(it, 'time') > limit)) process.exitCode = 1;
} finally {
  await Promise.all(servers.map((server) => server.stop()));
  await rm(folder, { recursive: true, force: true });
}
