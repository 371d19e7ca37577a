/**
 * Times a whole table on its way to the client as Arrow, and plain DuckDB writing the same rows as Parquet, in turn. Every
 * answer is checked. Linux only.
 */
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { program } from 'commander';
import { expectedDigest, readDigest } from './arrow/digest.js';
import { openDuckDb } from './support/duckdb.js';
import { eventsSql } from './support/events.js';
import { cpuOfAll, median, megabytes, peakMemory, printTable } from './support/measures.js';
import { NO_BACKGROUND, SETUPS, startServer, withServer } from './support/server.js';

const { rows, runs, only, limit } = program
  .option('--rows <number>', 'rows in the result', Number, 10_000_000)
  .option('--runs <number>', 'the median of this many runs counts', Number, 3)
  .option('--only <setup>', Object.keys(SETUPS).join(' or '))
  .option('--limit <ratio>', "fail if a setup takes more than this many times DuckDB's time", Number)
  .parse()
  .opts();
const sizes = { small: Math.ceil(rows / 10), large: rows };
const setups = Object.entries(SETUPS).filter(([name]) => name === (only ?? name));
const literal = (path) => `'${path.replaceAll("'", "''")}'`;

const folder = await mkdtemp(join(tmpdir(), 'nunatak-bench-'));
const lake = join(folder, 'lake');
const servers = [];
try {
  await mkdir(lake);
  const generator = await openDuckDb(lake);
  for (const [table, count] of Object.entries(sizes)) {
    await mkdir(join(lake, table));
    await generator(`COPY (${eventsSql(0, count)}) TO ${literal(join(lake, table, 'events.parquet'))}`);
  }
  const duckDb = await openDuckDb(lake);
  const expected = { small: await expectedDigest(duckDb, 'small'), large: await expectedDigest(duckDb, 'large') };

  const fetchTable = async ({ client }, table) => {
    const began = performance.now();
    const result = await client.query(`FROM ${table}`);
    const queryTime = performance.now() - began;
    const { digest, bytes } = await readDigest(result.batches());
    if (digest !== expected[table]) throw new Error(`The rows of ${table} differ from DuckDB's`);
    return { queryTime, bytes };
  };

  const copy = () => duckDb(`COPY large TO ${literal(join(folder, 'plain.parquet'))} (FORMAT parquet)`);
  const entrants = [{ name: 'DuckDB, to Parquet', pids: [process.pid], runs: [], run: copy }];
  for (const [name, command] of setups) {
    const server = await startServer(command, lake, NO_BACKGROUND);
    servers.push(server);
    const pids = [process.pid, ...new Set(server.listeners.map(({ pid }) => pid))];
    entrants.push({ name, pids, runs: [], run: () => fetchTable(server, 'large') });
  }
  for (let round = 0; round < runs; round++) {
    for (const entrant of entrants) {
      const [cpuBefore, began] = [await cpuOfAll(entrant.pids), performance.now()];
      const { queryTime } = await entrant.run();
      const time = performance.now() - began;
      entrant.runs.push({ time, queryTime, cpu: (await cpuOfAll(entrant.pids)) - cpuBefore });
    }
  }
  await Promise.all(servers.splice(0).map((server) => server.stop()));
  const middle = (entrant, measure) => median(entrant.runs.map((run) => run[measure]));
  const ratio = (entrant, measure) => middle(entrant, measure) / middle(entrants[0], measure);
  const cells = (entrant, measure) => [Math.round(middle(entrant, measure)), `${ratio(entrant, measure).toFixed(2)}x`];
  printTable(
    ['Setup', 'Time, ms', 'Against DuckDB', 'Of it the query, ms', 'CPU, ms', 'Against DuckDB'],
    entrants.map((it) => [
      it.name,
      ...cells(it, 'time'),
      Math.round(middle(it, 'queryTime')) || '',
      ...cells(it, 'cpu'),
    ]),
  );
  if (entrants.some((it) => ratio(it, 'time') > limit)) process.exitCode = 1;

  const memory = [];
  for (const [name, command] of setups) {
    const fetchOnce = (table) => async (server) => ({
      ...(await fetchTable(server, table)),
      peak: await peakMemory(server.pid),
    });
    const small = await withServer(command, lake, fetchOnce('small'), NO_BACKGROUND);
    const large = await withServer(command, lake, fetchOnce('large'), NO_BACKGROUND);
    const growth = `${(large.peak / small.peak).toFixed(2)}x`;
    memory.push([name, megabytes(small.peak), megabytes(large.peak), growth, megabytes(large.bytes)]);
  }
  printTable(['Peak memory', `${sizes.small} rows`, `${sizes.large} rows`, 'Ratio', 'Arrow sent'], memory);
} finally {
  await Promise.all(servers.map((server) => server.stop()));
  await rm(folder, { recursive: true, force: true });
}
