/** Runs reads, writes and cancels on a cluster for a long time, checks every answer, and fails if anything keeps growing. Linux only. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { findNatsServer } from '../services/cli/processes/nats-server.ts';
import { Random } from '../test/differential/random.ts';
import { freePorts } from '../test/infra/daemon.ts';
import { writeLake } from './chaos/workload.js';
import { fillHistory } from './soak/ageing.js';
import { canceller, looker, reader, writer } from './soak/clients.js';
import { levelsOf, quartersOf } from './soak/levels.js';
import { openDuckDb } from './support/duckdb.js';
import { printTable } from './support/measures.js';
import { SETUPS, startServer } from './support/server.js';
import { until } from './support/waiting.js';

const SAMPLES = 80;
const WARM_UP_MS = 10_000;

const { minutes, seed, judge } = program
  .option('--minutes <number>', 'how long it runs', Number, 20)
  .option('--seed <number>', "fixes each client's statements", Number, 1)
  .option('--no-judge', 'pass even if something grows, as all things do in a short run')
  .parse()
  .opts();

async function startNats(folder) {
  const [port, monitor] = await freePorts(2);
  const flags = ['-js', '-sd', folder, '-a', '127.0.0.1', '-p', `${port}`, '-m', `${monitor}`];
  const child = spawn(findNatsServer() ?? 'nats-server', flags, { stdio: 'ignore' });
  const nats = { url: `nats://127.0.0.1:${port}`, monitor: `http://127.0.0.1:${monitor}`, pid: child.pid, folder };
  await until(() => fetch(`${nats.monitor}/healthz`).catch(() => false), 10_000, 'NATS');
  return { ...nats, stop: () => child.kill() && once(child, 'exit') };
}

/** What is not JSON is Node's own, such as a warning of too many listeners. */
function showTrouble(line) {
  if (!line.startsWith('{"level":"info"')) console.error(line);
  if (line.includes('MaxListenersExceededWarning')) process.exitCode = 1;
}

async function soak(cluster) {
  const { client } = cluster.server;
  const duckDb = () => openDuckDb(cluster.lake);
  const random = (salt) => new Random(10 * seed + salt);
  const steps = [
    reader(client, await duckDb(), random(0)),
    looker(client, await duckDb(), random(1)),
    looker(client, await duckDb(), random(2)),
    canceller(client, random(3)),
    await writer(client, await duckDb(), random(4), cluster.lake),
  ];
  const [counts, samples] = [{}, []];
  const sample = async () => {
    await sleep((minutes * 60_000) / SAMPLES);
    samples.push(await levelsOf(cluster));
  };
  const count = (step) => () => step().then((kind) => (counts[kind] = (counts[kind] ?? 0) + 1));
  const repeat = (all, goesOn) =>
    Promise.all(
      all.map(async (step) => {
        while (goesOn()) await step();
      }),
    );
  if (judge) {
    const end = Date.now() + WARM_UP_MS;
    await repeat(steps, () => Date.now() < end);
    await fillHistory(cluster.nats.url);
  }
  await repeat([sample, ...steps.map(count)], () => samples.length < SAMPLES);
  printTable(Object.keys(counts), [Object.values(counts)]);
  const quarters = quartersOf(samples);
  printTable(
    ['Median of the quarter', '1', '2', '3', '4', ''],
    quarters.map(({ name, medians, isLevel }) => [name, ...medians, isLevel ? '' : 'grows']),
  );
  if (judge && !quarters.every(({ isLevel }) => isLevel)) process.exitCode = 1;
}

const folder = await mkdtemp(join(tmpdir(), 'nunatak-soak-'));
const lake = join(folder, 'lake');
const nats = await startNats(join(folder, 'nats'));
try {
  await writeLake(lake);
  // With the defaults, results and caches would take hours to reach their bounds.
  const command = [...SETUPS.cluster, '--nats', nats.url, '--result-seconds', '60', '--cache-memory', '16MiB'];
  const env = { NUNATAK_CACHED_RESULT_SIZE: undefined, NODE_OPTIONS: '--trace-warnings' };
  const server = await startServer(command, lake, env, showTrouble);
  await soak({ server, nats, lake }).finally(server.stop);
} finally {
  await nats.stop();
  await rm(folder, { recursive: true, force: true });
}
