import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import pg from 'pg';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { NunatakClient } from '../../../../lib/client/index.js';
import { isRunning } from '../../../../lib/service/scratch.js';
import { type DuckDb, expectSameAnswer, openDuckDb } from '../../../support/duckdb.js';
import { startNats } from '../../../support/nats.js';
import { describeWithNats } from '../../../support/programs.js';
import { launch, scrape, type Server, startServer } from '../../../support/servers.js';
import { ENDLESS_SQL, eventually } from '../../../support/waiting.js';
import { filesUnder, PLAN_SHAPES, queryAll, temporaryFolder } from '../../../support/warehouse.js';

const JOIN = 'SELECT a.k % 10 AS g, count(*) AS n, sum(b.i) AS s FROM t a JOIN t b ON a.i = b.k GROUP BY g';
const folder = temporaryFolder();
const lake = join(folder.path, 'lake');
let duckdb: DuckDb;

beforeAll(async () => {
  duckdb = await openDuckDb();
  await duckdb.write(
    join(lake, 't', 'a.parquet'),
    'SELECT i, i % 1000 k FROM range(30000) t(i)',
    'ROW_GROUP_SIZE 2048',
  );
  await duckdb.attachLake(lake);
});
afterAll(() => {
  duckdb.close();
  folder.remove();
});

const startCluster = (state: string, ...flags: string[]) =>
  startServer('cluster', join(folder.path, state), '--lake', lake, '--slots-per-leaf', '1', ...flags);

async function startOwnCluster(...command: Parameters<typeof startCluster>) {
  const cluster = await startCluster(...command);
  onTestFinished(async () => void (await cluster.stop()));
  return cluster;
}

async function expectRightAnswer(client: NunatakClient, sql = JOIN, settings: object = PLAN_SHAPES.partitioned) {
  const answer = await queryAll(client, sql, { ...settings });
  expectSameAnswer(answer, await duckdb.answer(sql), { ordered: sql.includes('ORDER BY') });
  return answer;
}

/** The processes that have marked the JetStream folder: the cluster and its nats-server. */
const natsUsers = (state: string) =>
  readdirSync(join(folder.path, state, 'nats')).flatMap(
    (name) => /^used-by-(\d+)/.exec(name)?.slice(1).map(Number) ?? [],
  );

/** In a container without an init process, an orphan that has exited stays in the process table. */
function hasExited(pid: number) {
  const status = `/proc/${pid}/status`;
  return !isRunning(pid) || (existsSync(status) && /^State:\s+Z/m.test(readFileSync(status, 'utf8')));
}

/** Pauses a leaf, so that a query cannot end, and submits one. Returns when that leaf holds one of its tasks. */
async function submitToPausedLeaf(cluster: Server, pid: number) {
  await eventually(() => scrape(cluster.url, 'nunatak_leaves')).toBe(2);
  process.kill(pid, 'SIGSTOP');
  const { id } = await cluster.client.submit({ sql: JOIN, settings: PLAN_SHAPES.partitioned }, { waitSeconds: 0 });
  const unfinished = async () => {
    const { stages } = (await cluster.client.get(id, 0)).stats;
    return stages.reduce((total, { tasks, tasksDone }) => total + tasks - tasksDone, 0);
  };
  await eventually(unfinished).toBe(1);
  return id;
}

describeWithNats('a cluster', () => {
  let cluster: Server;
  let second: NunatakClient;
  const total = async (role: string, metric: string) =>
    (
      await Promise.all(
        cluster
          .listeners(role)
          .filter(({ pid }) => isRunning(pid))
          .map(({ url }) => scrape(url, metric)),
      )
    ).reduce((a, b) => a + b);

  beforeAll(async () => {
    cluster = await startCluster('shared', '--leaves', '2', '--shuffles', '2', '--coordinators', '2', '--pg-port', '0');
    second = new NunatakClient(cluster.listeners('coordinator').find(({ url }) => url !== cluster.url)!.url);
  });
  afterAll(() => cluster.stop());

  it.each(Object.entries(PLAN_SHAPES))('answers rightly on the plan shape %s', async (_, settings) => {
    await expectRightAnswer(cluster.client, JOIN, settings);
    await expectRightAnswer(
      cluster.client,
      'SELECT i, rank() OVER (PARTITION BY k ORDER BY i) r FROM t ORDER BY i',
      settings,
    );
  });

  it('shares a query among all its nodes, whose logs carry its id', async () => {
    const { job } = await expectRightAnswer(cluster.client);
    const logged = () =>
      new Set(cluster.log.filter(({ queryId }) => queryId === job.id).map((it) => `${it.role} ${it.pid}`));
    const roles = () => [...logged()].map((node) => node.split(' ')[0]).sort();
    await eventually(roles).toEqual(['coordinator', 'leaf', 'leaf', 'shuffle', 'shuffle']);
  });

  it('runs a stage whose tasks read many parts, and prints nothing but log lines', async () => {
    await expectRightAnswer(cluster.client, JOIN, { ...PLAN_SHAPES.partitioned, max_stage_tasks: 14 });
    expect(cluster.text).toEqual([]);
  });

  it('runs a task that is too large for a NATS message', async () => {
    const { rows } = await queryAll(cluster.client, 'SELECT length(?) + count(*) FROM t', {}, ['x'.repeat(2_000_000)]);
    expect(rows).toEqual([['2030000']]);
  });

  it('reports an error that is too large for a NATS message', async () => {
    const job = await cluster.client.submit(
      { sql: "SELECT error(repeat('x', 2000000 + i))::INTEGER FROM range(1) t(i)" },
      { waitSeconds: 60 },
    );
    expect(job).toMatchObject({ error: { code: 'INVALID_QUERY' }, stats: { stages: [{ attempts: 1 }] } });
    expect(await second.get(job.id)).toEqual(job);
  });

  it("serves one coordinator's result from the other", async () => {
    const job = await cluster.client.submit({ sql: 'SELECT 1 AS n' }, { idempotencyKey: 'key', waitSeconds: 60 });
    expect(await second.submit({ sql: 'SELECT 1 AS n' }, { idempotencyKey: 'key' })).toEqual(job);
    expect(await text(await second.download(job.id, 'csv'))).toBe('n\n1\n');
  });

  it("cancels one coordinator's query through the other, which stops its task", async () => {
    const { id } = await cluster.client.submit({ sql: ENDLESS_SQL }, { waitSeconds: 0 });
    await eventually(async () => (await second.get(id, 0)).state).toBe('running');
    await eventually(() => total('leaf', 'nunatak_leaf_slots_used')).toBe(1);
    await second.cancel(id);
    expect((await second.get(id, 60)).state).toBe('cancelled');
    await eventually(() => total('leaf', 'nunatak_leaf_slots_used')).toBe(0);
  });

  it("serves PostgreSQL's clients on each coordinator, and takes a cancel on either", async () => {
    const ports = cluster.log.flatMap(({ msg, pgPort }) => (msg === 'listening' && pgPort) || []);
    expect(ports).toHaveLength(2);
    for (const [port, other] of [ports, ports.toReversed()]) {
      const client = new pg.Client({ host: '127.0.0.1', port, user: 'analyst' });
      await client.connect();
      expect((await client.query('SELECT count(*) FROM t WHERE i >= $1', [0])).rows).toEqual([
        { 'count_star()': '30000' },
      ]);
      const endless = client.query(ENDLESS_SQL).catch(({ code }) => code);
      await eventually(async () => (await second.list({ state: 'running' })).queries).toHaveLength(1);
      const { processID, secretKey } = client as unknown as Record<string, number>;
      const request = Buffer.from(Int32Array.of(16, 80877102, processID!, secretKey!).buffer).swap32();
      connect(other!, '127.0.0.1').end(request).resume();
      expect(await endless).toBe('57014');
      await client.end();
    }
  });

  it('restarts a killed coordinator on its port, with its results', async () => {
    const { job } = await expectRightAnswer(second);
    const { pid, url } = cluster.listeners('coordinator').find(({ url }) => url !== cluster.url)!;
    process.kill(pid, 'SIGKILL');
    await eventually(() => cluster.listeners('coordinator')[2]?.url).toBe(url);
    expect(await second.get(job.id)).toEqual(job);
  });

  it('replaces a leaf that was drained', async () => {
    const { pid } = cluster.listeners('leaf')[0]!;
    process.kill(pid, 'SIGTERM');
    await eventually(() => cluster.listeners('leaf')).toHaveLength(3);
    expect(cluster.log).toContainEqual(expect.objectContaining({ pid, msg: 'draining' }));
  });

  it('stops in good order with a query running, which the next cluster takes up', async () => {
    const pids = [...natsUsers('shared'), ...cluster.log.map(({ pid }) => pid)];
    const { id } = await cluster.client.submit({ sql: ENDLESS_SQL }, { waitSeconds: 0 });
    await eventually(() => total('leaf', 'nunatak_leaf_slots_used')).toBe(1);
    expect(await cluster.stop('SIGTERM')).toBe(0);
    expect(cluster.log.filter(({ msg }) => msg === 'draining')).toHaveLength(1);
    expect(pids.filter(isRunning)).toEqual([]);
    expect(filesUnder(join(folder.path, 'shared', 'scratch'))).toEqual([]);
    expect(cluster.text).toEqual([]);
    const next = await startOwnCluster('shared', '--leaves', '1');
    await eventually(() => scrape(next.listeners('leaf')[0]!.url, 'nunatak_leaf_slots_used')).toBe(1);
    expect((await next.client.get(id, 0)).state).toBe('running');
  });
});

describeWithNats('a cluster that loses a process', () => {
  it("runs a killed leaf's task again, answers rightly, and replaces the leaf", async () => {
    const cluster = await startOwnCluster('leaf');
    const { pid } = cluster.listeners('leaf')[0]!;
    const id = await submitToPausedLeaf(cluster, pid).finally(() => process.kill(pid, 'SIGKILL'));
    const { result, stats, error } = await cluster.client.get(id, 100);
    expect(error).toBeNull();
    expectSameAnswer(result!, await duckdb.answer(JOIN));
    expect(stats.stages.some(({ attempts, tasks }) => attempts > tasks)).toBe(true);
    await eventually(() => scrape(cluster.url, 'nunatak_leaves')).toBe(2);
  });

  it('answers rightly after its shuffle node and its nats-server are killed, and keeps its records', async () => {
    const cluster = await startOwnCluster('shuffle');
    const [leaf, shuffle] = [cluster.listeners('leaf')[0]!, cluster.listeners('shuffle')[0]!];
    const natsStarts = () => cluster.log.filter(({ role }) => role === 'nats');
    const id = await submitToPausedLeaf(cluster, leaf.pid).finally(() => {
      for (const pid of [shuffle.pid, natsStarts()[0]!.natsPid!]) process.kill(pid, 'SIGKILL');
      process.kill(leaf.pid, 'SIGCONT');
    });
    const { result, error } = await cluster.client.get(id, 100);
    expect(error).toBeNull();
    expectSameAnswer(result!, await duckdb.answer(JOIN));
    const [first, second] = natsStarts();
    expect(second!.port).toBe(first!.port);
    expect(natsUsers('shuffle').sort()).toEqual([cluster.pid, second!.natsPid].sort());
  });

  it('leaves no process behind when it is killed itself', async () => {
    const cluster = await startOwnCluster('killed', '--leaves', '1');
    const natsPid = natsUsers('killed').find((pid) => pid !== cluster.pid)!;
    await cluster.stop('SIGKILL');
    await eventually(() => hasExited(natsPid)).toBe(true);
  });
});

describeWithNats('a cluster with --nats', () => {
  it('uses that server, keeps its token out of the log, and leaves it running', async () => {
    const nats = await startNats();
    onTestFinished(nats.stop);
    const cluster = await startOwnCluster('external', '--nats', nats.url, '--leaves', '1');
    await expectRightAnswer(cluster.client);
    expect(await cluster.stop()).toBe(0);
    expect(readdirSync(join(folder.path, 'external'))).toEqual(['scratch']);
    expect(JSON.stringify([cluster.log, cluster.text])).not.toContain(new URL(nats.url).username);
    expect((await nats.connect()).isConnected).toBe(true);
  });

  it('says once that the server refuses it', async () => {
    const nats = await startNats();
    onTestFinished(nats.stop);
    const { host } = new URL(nats.url);
    const cluster = launch('cluster', join(folder.path, 'refused'), '--nats', `nats://wrong@${host}`);
    expect(await cluster.exitCode).toBe(1);
    expect(cluster.text).toEqual([expect.stringContaining(`Cannot connect to NATS at ${host}`)]);
  });
});
