/** Plans scans of an Iceberg table of very many files, beside PyIceberg, and watches the coordinator meanwhile. Linux only. */
import assert from 'node:assert/strict';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { program } from 'commander';
import { runQuery } from 'nunatak';
import { startPyIceberg } from '../test/infra/pyiceberg.ts';
import { ACCOUNTS } from './support/events.js';
import { ensureManyFiles, TOTALS_SQL } from './support/many-files.js';
import { cpuMs, median, megabytes, peakMemory, printTable } from './support/measures.js';
import { SETUPS, withServer } from './support/server.js';

program
  .option('--manifests <number>', 'manifests in the table', Number, 100)
  .option('--files-per-manifest <number>', 'data files in each', Number, 1000)
  .option('--runs <number>', 'the median of this many runs counts', Number, 3)
  .option('--dir <folder>', 'where the table is kept between runs', join(tmpdir(), 'nunatak-bench-planning'))
  .option('--no-scan', 'leave out the query that reads every file')
  .parse();
const { manifests, filesPerManifest, runs, dir, scan } = program.opts();
const { lake, metadata, totals } = await ensureManyFiles(resolve(dir), manifests, filesPerManifest);

const CASES = [
  { name: 'serve', command: SETUPS.serve, planning: 'auto' },
  ...['auto', 'coordinator', 'leaves'].map((planning) => ({
    name: `cluster, ${planning}`,
    command: SETUPS.cluster,
    planning,
  })),
];

/** Every day has every account, so only the files' bounds can prune. No two plans on one server have the same filter. */
const FILTERS = [0.11, 0.37, 0.59, 0.83].map((share) => {
  const first = Math.round(share * ACCOUNTS);
  return `account_id >= ${first} AND account_id < ${first + 1000}`;
});

/** Imports are not timed. Without `workers`, it has its default number of threads. */
async function planWithPyIceberg(condition, workers) {
  const code = `
    import os
    from time import perf_counter
    from pyiceberg.table import StaticTable
    if workers:
        os.environ["PYICEBERG_MAX_WORKERS"] = str(workers)
    began = perf_counter()
    tasks = list(StaticTable.from_metadata(metadata).scan(row_filter=condition).plan_files())
    {"ms": (perf_counter() - began) * 1000, "found": [len(tasks), sum(task.file.record_count for task in tasks)]}`;
  const python = await startPyIceberg({ lake });
  return python.run(code, { metadata, condition, workers }).finally(python.stop);
}

/** The longest turn of the event loop since the last call, to within Node's 10 ms between samples. */
async function longestStallMs({ url }) {
  const text = await (await fetch(`${url}/metrics`)).text();
  return /^nunatak_nodejs_eventloop_lag_max_seconds (.+)/m.exec(text)[1] * 1000;
}

async function measure(server, sql, settings = {}) {
  await longestStallMs(server);
  const [cpuBefore, began] = [await cpuMs(server.pid), performance.now()];
  const { result, stats } = await runQuery(server.client, { sql, settings: { use_result_cache: false, ...settings } });
  const ms = performance.now() - began;
  const cpu = (await cpuMs(server.pid)) - cpuBefore;
  return { rows: result.rows, stats, ms, cpu, stall: await longestStallMs(server), peak: await peakMemory(server.pid) };
}

async function planWithNunatak(server, planning, expected) {
  const plans = [];
  for (const [index, filter] of FILTERS.entries()) {
    const plan = await measure(server, `EXPLAIN ESTIMATE FROM events WHERE ${filter}`, { metadata_planning: planning });
    const [[, files, rows]] = plan.rows;
    assert.deepEqual([Number(files), Number(rows)], expected[index].found, `PyIceberg finds other files for ${filter}`);
    plans.push(plan);
  }
  const [cold, ...warm] = plans;
  assert.equal(cold.stats.manifestsParsed, manifests, 'A cold plan parses every manifest');
  return { ...cold, warmMs: median(warm.map(({ ms }) => ms)), peak: warm.at(-1).peak };
}

const theirs = [];
const ours = CASES.map(() => []);
for (let run = 0; run < runs; run++) {
  const expected = [];
  // PyIceberg can be faster on one thread, and keeps no parsed entries. Its best plan stands for both cold and warm.
  for (const [index, filter] of FILTERS.entries()) expected.push(await planWithPyIceberg(filter, index % 2 ? 1 : null));
  theirs.push(Math.min(...expected.map(({ ms }) => ms)));
  for (const [index, { command, planning }] of CASES.entries()) {
    ours[index].push(await withServer(command, lake, (server) => planWithNunatak(server, planning, expected)));
  }
}

const typical = (index, name) => median(ours[index].map((plan) => plan[name]));
const worst = (index, name) => Math.max(...ours[index].map((plan) => plan[name]));
const beside = (ms) => [Math.round(ms), `${(median(theirs) / ms).toFixed(1)}x`];
console.log(`${manifests * filesPerManifest} files in ${manifests} manifests\n`);
printTable(
  ['Planner', 'Cold, ms', 'Speed', 'Warm, ms', 'Speed'],
  [
    ['PyIceberg', ...beside(median(theirs)), ...beside(median(theirs))],
    ...CASES.map(({ name }, index) => [name, ...beside(typical(index, 'ms')), ...beside(typical(index, 'warmMs'))]),
  ],
);

const cpuAlone = typical(
  CASES.findIndex(({ planning }) => planning === 'coordinator'),
  'cpu',
);
printTable(
  ['Cold plan', 'Parsed on leaves', 'CPU, ms', 'Cut by', 'Longest stall, ms', 'Peak memory'],
  CASES.map(({ name, command }, index) => [
    name,
    `${ours[index][0].stats.manifestsParsedOnLeaves} of ${manifests}`,
    typical(index, 'cpu'),
    command === SETUPS.cluster ? `${(cpuAlone / typical(index, 'cpu')).toFixed(1)}x` : '',
    Math.round(worst(index, 'stall')),
    megabytes(worst(index, 'peak')),
  ]),
);

const queries = [
  { sql: 'FROM events LIMIT 10', check: (rows) => assert.equal(new Set(rows.map(([id]) => id)).size, 10) },
  ...(scan ? [{ sql: TOTALS_SQL, check: (rows) => assert.deepEqual(rows, totals) }] : []),
];
const lines = [];
for (const { sql, check } of queries) {
  const { rows, stats, ms, stall, peak } = await withServer(SETUPS.cluster, lake, (server) => measure(server, sql));
  check(rows);
  const opened = `${stats.manifestsOpened} of ${stats.manifestsTotal}`;
  lines.push([`\`${sql}\``, opened, stats.filesScanned, Math.round(ms), Math.round(stall), megabytes(peak)]);
}
printTable(['On a fresh cluster', 'Manifests opened', 'Files', 'ms', 'Longest stall, ms', 'Peak memory'], lines);
