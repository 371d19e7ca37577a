import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { NunatakClient } from '../../../../lib/client/index.js';
import { BusyError, NunatakError } from '../../../../lib/errors.js';
import { RUN_LEASE_MS } from '../../../../lib/protocol/messages.js';
import { FileStore } from '../../../../lib/state/file-store.js';
import { openDuckDb } from '../../../support/duckdb.js';
import { ENDLESS_SQL, eventually } from '../../../support/waiting.js';
import {
  filesUnder,
  PLAN_SHAPES,
  startWarehouse,
  stateFolder,
  temporaryFolder,
  type Warehouse,
} from '../../../support/warehouse.js';

const lake = temporaryFolder();
beforeAll(async () => {
  const duckdb = await openDuckDb();
  await duckdb.write(join(lake.path, 't', 'a.parquet'), 'SELECT i, i % 1000 k FROM range(20000) t(i)');
  duckdb.close();
});
afterAll(lake.remove);
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

async function start(options: Parameters<typeof startWarehouse>[0] = {}) {
  const warehouse = await startWarehouse({ lake: lake.path, ...options });
  onTestFinished(warehouse.stop);
  return warehouse;
}

async function leftovers({ metric, scratch }: Warehouse) {
  const gauges = [
    'queries_active',
    'tasks_queued',
    'slots_used',
    'leaf_slots_used',
    'shuffle_objects',
    'shuffle_bytes',
  ];
  const held = [];
  for (const gauge of gauges) if ((await metric(`nunatak_${gauge}`)) !== 0) held.push(gauge);
  return [...held, ...['leaf', 'shuffle', 'coordinator/results'].flatMap((role) => filesUnder(join(scratch, role)))];
}

/** `value` is computed only after a stage has left its output in the shuffle service. */
const afterShuffle = (value: string) => `SELECT ${value} FROM (SELECT k, sum(i)::BIGINT s FROM t GROUP BY k)`;
/** Two stages of four tasks end, and the four tasks of the third never do. */
const ENDLESS_THIRD_STAGE = afterShuffle('max(hash(s, j))') + ', range(1000000000000000 + k) r(j)';

describe.each([
  ['in memory', 64 * 1024 ** 2],
  ['on disk', 0],
])('with shuffle data %s', (_, shuffleMemory) => {
  it('a cancelled query stops its tasks, drops those that wait, and leaves nothing', async () => {
    const warehouse = await start({ shuffleMemory });
    const { jobs, metric } = warehouse;
    const request = { sql: ENDLESS_THIRD_STAGE, settings: PLAN_SHAPES.partitioned };
    const { id } = await jobs.submit(request, { waitSeconds: 0 });
    await eventually(async () => (await jobs.get(id, 0)).stats.stages[2]?.attempts).toBe(2);
    expect(await metric('nunatak_tasks_queued')).toBe(2);
    expect(await metric('nunatak_shuffle_objects')).toBe(8);
    expect(filesUnder(join(warehouse.scratch, 'shuffle'))).toHaveLength(shuffleMemory > 0 ? 0 : 8);

    expect((await jobs.cancel(id)).state).toBe('cancelled');
    await eventually(() => leftovers(warehouse)).toEqual([]);
    expect((await warehouse.query('SELECT count(*) FROM t')).rows).toEqual([['20000']]);
  });

  it('a failed query leaves nothing', async () => {
    const warehouse = await start({ shuffleMemory });
    const sql = afterShuffle("CASE WHEN k = 500 THEN error('boom') ELSE s END");
    const job = await warehouse.jobs.submit({ sql, settings: PLAN_SHAPES.partitioned }, { waitSeconds: 60 });
    expect(job.error?.message).toContain('boom');
    expect(job.stats.bytesShuffled).toBeGreaterThan(0);
    await eventually(() => leftovers(warehouse)).toEqual([]);
  });

  it('a finished query leaves only its result, and that only until it expires', async () => {
    vi.useFakeTimers({ toFake: ['Date', 'performance'] });
    const warehouse = await start({ shuffleMemory, resultSeconds: 3600 });
    const { job, rows } = await warehouse.query(afterShuffle('sum(s * s % 7) > 0'), PLAN_SHAPES.partitioned);
    await eventually(() => warehouse.metric('nunatak_shuffle_objects')).toBe(1);
    vi.advanceTimersByTime(2 * RUN_LEASE_MS);
    expect((await warehouse.jobs.page(job.id)).rows).toEqual(rows);

    vi.advanceTimersByTime(3600_000);
    expect(await warehouse.jobs.get(job.id)).toMatchObject({ state: 'succeeded', result: null });
    const expired = { code: 'NOT_FOUND', message: expect.stringContaining(`expired at ${job.resultExpiresAt}`) };
    await expect(warehouse.jobs.page(job.id)).rejects.toMatchObject(expired);
    await expect(warehouse.jobs.download(job.id, 'csv')).rejects.toMatchObject(expired);
    vi.useRealTimers();
    vi.spyOn(performance, 'now').mockReturnValue(Number.MAX_SAFE_INTEGER);
    await eventually(() => leftovers(warehouse)).toEqual([]);
  });
});

it('stops the task of a query that runs past its timeout', async () => {
  const warehouse = await start();
  await expect(warehouse.query(ENDLESS_SQL, { timeout_ms: 500 })).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  await eventually(() => leftovers(warehouse)).toEqual([]);
});

it('keeps a query queued until it is let in, and can cancel it there', async () => {
  const { jobs, metric } = await start({ maxRunningQueries: 1 });
  const first = await jobs.submit({ sql: ENDLESS_SQL }, { waitSeconds: 0 });
  const second = await jobs.submit({ sql: 'SELECT 2' }, { waitSeconds: 0 });
  const third = await jobs.submit({ sql: 'SELECT 3' }, { waitSeconds: 0 });
  expect(await metric('nunatak_reservation_queries_queued')).toBe(2);
  expect(await jobs.get(second.id, 0)).toMatchObject({ state: 'queued', startedAt: null });
  expect(await jobs.cancel(second.id)).toMatchObject({ state: 'cancelled', stats: { stages: [] } });
  await jobs.cancel(first.id);
  expect((await jobs.get(third.id, 60)).result?.rows).toEqual([[3]]);
});

it('lets no more jobs in than its limits, even when they come at once', async () => {
  const { jobs } = await start({ maxRunningQueries: 1, maxQueuedQueries: 2 });
  const submit = () => jobs.submit({ sql: ENDLESS_SQL }, { waitSeconds: 0 }).catch((error: unknown) => error);
  const replies = await Promise.all(Array.from({ length: 5 }, submit));
  expect(replies.filter((reply) => reply instanceof BusyError)).toHaveLength(2);
});

it('refuses a job that it cannot record, and does not go on with it', async () => {
  const warehouse = await start();
  const put = vi.spyOn(FileStore.prototype, 'put').mockRejectedValue(new NunatakError('UNAVAILABLE', 'No space'));
  await expect(warehouse.jobs.submit({ sql: ENDLESS_SQL })).rejects.toThrow('No space');
  put.mockRestore();
  await eventually(() => leftovers(warehouse)).toEqual([]);
});

it('shares a state folder with another process, which sees its jobs and can cancel them, but runs none', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] });
  const stateDir = stateFolder();
  const [own, other] = [await start({ stateDir }), await start({ stateDir })];
  const { id } = await own.jobs.submit({ sql: ENDLESS_SQL }, { waitSeconds: 0 });
  await eventually(async () => {
    vi.advanceTimersByTime(500);
    return (await other.jobs.get(id, 0)).state;
  }).toBe('running');
  expect(await other.metric('nunatak_queries_active')).toBe(0);
  expect((await other.jobs.cancel(id)).state).toBe('cancelled');
  await eventually(() => {
    vi.advanceTimersByTime(1000);
    return leftovers(own);
  }).toEqual([]);
});

describe('across a restart', () => {
  it('records and idempotency keys survive, and a result that did not says so', async () => {
    const stateDir = stateFolder();
    const before = await start({ stateDir });
    const good = await before.jobs.submit({ sql: 'SELECT 1' }, { waitSeconds: 60, idempotencyKey: 'key' });
    const bad = await before.jobs.submit({ sql: 'FROM nowhere' }, { waitSeconds: 60 });
    await before.stop();

    const client = new NunatakClient(await (await start({ stateDir })).listen());
    expect(await client.get(bad.id)).toEqual(bad);
    expect(await client.submit({ sql: 'SELECT 1' }, { idempotencyKey: 'key' })).toEqual({ ...good, result: null });
    expect((await client.list()).queries.map(({ id }) => id)).toEqual([bad.id, good.id]);
    const lost = { code: 'UNAVAILABLE', message: expect.stringMatching(`query ${good.id}.*run the query again`) };
    await expect(client.page(good.id)).rejects.toMatchObject(lost);
    for (const format of ['csv', 'parquet', 'arrow'] as const)
      await expect(client.download(good.id, format)).rejects.toMatchObject(lost);
  });

  it('a running job has failed, and a client that waited for it was told', async () => {
    const stateDir = stateFolder();
    const before = await start({ stateDir });
    const waiting = new NunatakClient(await before.listen()).submit({ sql: ENDLESS_SQL }, { waitSeconds: 60 });
    await eventually(() => before.metric('nunatak_leaf_slots_used')).toBeGreaterThan(0);
    await before.stop();
    const job = await waiting;
    expect(job).toMatchObject({ state: 'failed', error: { code: 'UNAVAILABLE' } });
    expect(await (await start({ stateDir })).jobs.get(job.id, 0)).toEqual(job);
  });

  it('a job that came just as the coordinator stopped has failed, and later ones were refused', async () => {
    const { jobs, coordinator } = await start();
    const late = jobs.submit({ sql: ENDLESS_SQL }, { waitSeconds: 0 });
    await coordinator.jobs.stop();
    expect(await jobs.get((await late).id, 0)).toMatchObject({ state: 'failed', error: { code: 'UNAVAILABLE' } });
    await expect(jobs.submit({ sql: 'SELECT 1' })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });
});
