/** Coordinators in one process, with a real leaf and shuffle node, on clocks and links that the tests control. */
import { existsSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterEach, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { ANONYMOUS, type Principal } from '../../../../lib/access/principal.js';
import { BusyError } from '../../../../lib/errors.js';
import type { JobApi } from '../../../../lib/protocol/job.js';
import { LocalBus } from '../../../../lib/protocol/local-bus.js';
import { Host } from '../../../../services/cli/roles/host.js';
import { addCoordinator, addLeaves, type EmbeddedOptions } from '../../../../services/cli/roles/roles.js';
import { newJobId } from '../../../../services/coordinator/jobs/job-record.js';
import { GRACE_MS } from '../../../../services/coordinator/jobs/jobs.js';
import { LOOK_MS } from '../../../../services/coordinator/jobs/led-jobs.js';
import { Shuffle } from '../../../../services/shuffle/shuffle.js';
import { Link, MemoryState, outage } from '../../../support/links.js';
import { ENDLESS_SQL, eventually } from '../../../support/waiting.js';
import { queryAll, stateFolder } from '../../../support/warehouse.js';

const TASKS = /^nunatak\.(tasks|commands)/;
const NO_WAIT = { waitSeconds: 0 };

beforeEach(() => void vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] }));
afterEach(() => void vi.useRealTimers());

async function pass(ms: number) {
  for (let passed = 0; passed < ms; passed += 250) {
    vi.advanceTimersByTime(250);
    for (let turn = 0; turn < 4; turn++) await nextTurn();
  }
}

/** Unlike `eventually`, it leaves the clock alone. */
async function until(holds: () => unknown) {
  while (!(await holds())) await new Promise((resolve) => setTimeout(resolve, 5));
}

async function startCluster(shared: Partial<EmbeddedOptions> = {}) {
  const [bus, state, stateDir] = [new LocalBus(), new MemoryState(), stateFolder()];
  const options = { table: [], slots: 2, shuffleMemory: 1024 ** 3, resultSeconds: 600, ...shared };
  const openHost = async () => {
    const host = await Host.open({ logLevel: 'silent', stateDir });
    onTestFinished(() => host.stop());
    const metric = async (name: string) =>
      (await host.metrics.getSingleMetric(`nunatak_${name}`)!.get()).values[0]?.value;
    return { host, metric };
  };
  const { host, metric } = await openHost();
  const shuffle = new Shuffle(await host.contextFor('shuffle', bus), options.shuffleMemory);
  shuffle.start('local');
  host.onStop(() => shuffle.stop());
  await addLeaves(host, bus, options, { shuffle: shuffle.store }, [{ slots: 2 }]);
  async function join(own: Partial<EmbeddedOptions> = {}) {
    const [link, { host, metric }] = [new Link(bus, state), await openHost()];
    const links = { shuffle: shuffle.store, state: link.state, elects: true };
    const coordinator = await addCoordinator(host, link.bus, { ...options, ...own }, links);
    await until(() => link.requests.includes('get leadership'));
    return { link, metric, coordinator, jobs: coordinator.jobs.as(ANONYMOUS) };
  }
  return { state, metric, join, leader: await join(), follower: await join() };
}

async function begun(jobs: JobApi, ...request: Parameters<JobApi['submit']>) {
  const { id } = await jobs.submit(request[0], { ...request[1], ...NO_WAIT });
  await until(async () => (await jobs.get(id, 0)).state === 'running');
  return id;
}

it("finishes a lost leader's job under the same id, with all of a large request, and then drops that", async () => {
  const { leader, follower, state } = await startCluster();
  const request = { sql: `SELECT /* ${'x'.repeat(900_000)} */ length($1)::INTEGER`, params: ['é'.repeat(1_500_000)] };
  leader.link.loses = TASKS;
  const id = await begun(leader.jobs, request, { idempotencyKey: 'key' });
  leader.link.isCut = true;
  await pass(5000);
  const job = await follower.jobs.submit(request, { idempotencyKey: 'key' });
  expect(job).toMatchObject({ id, result: { rows: [[1_500_000]] }, stats: { failovers: 1 } });

  leader.link.isCut = false;
  await pass(1000);
  expect(await leader.jobs.get(id, 0)).toEqual(job);
  expect([await leader.metric('leader'), await leader.metric('queries_active')]).toEqual([0, 0]);
  expect([await state.keys('submissions'), await state.keys('submission-pieces')]).toEqual([[], []]);
});

it('tells nobody of an end that is not recorded, and frees the result that a deposed leader made', async () => {
  const { leader, follower, metric } = await startCluster();
  const { id } = await leader.jobs.submit({ sql: 'SELECT uuid()::VARCHAR' }, NO_WAIT);
  leader.link.around = (request, send) => (request === 'put jobs' ? outage() : send());
  await until(async () => (await leader.jobs.get(id, 0)).stats.stages[0]?.tasksDone);
  expect(await leader.jobs.get(id, 0)).toMatchObject({ state: 'running', result: null });

  leader.link.isCut = true;
  await pass(5000);
  const job = await follower.jobs.get(id);
  await pass(8000);
  expect(await metric('shuffle_objects')).toBe(1);
  leader.link.isCut = false;
  await pass(1000);
  expect(job.result?.rows).toHaveLength(1);
  expect(await leader.jobs.get(id, 0)).toEqual(job);
});

it('finds the commit of a leader that was lost before it could record that, and lets nobody cancel the job', async () => {
  const lake = stateFolder();
  const { leader, follower } = await startCluster({ lake });
  await queryAll(leader.jobs, 'CREATE TABLE t (a INT)');
  const isCommitted = () => existsSync(`${lake}/t/metadata/v2.metadata.json`);
  leader.link.around = (request, send) => (request === 'put jobs' && isCommitted() ? outage() : send());
  const { id } = await leader.jobs.submit({ sql: 'INSERT INTO t VALUES (1), (2)' }, NO_WAIT);
  await until(isCommitted);
  leader.link.isCut = true;
  const cancelled = follower.jobs.cancel(id);
  await pass(5000);
  expect((await cancelled).state).not.toBe('cancelled');
  expect(await follower.jobs.get(id, 60)).toMatchObject({
    state: 'succeeded',
    rowsAffected: 2,
    stats: { failovers: 1 },
  });
  expect((await queryAll(follower.jobs, 'SELECT count(*) FROM t')).rows).toEqual([['2']]);
});

it('hands running jobs on when the leader stops, and answers its waiting clients', async () => {
  const { leader, follower } = await startCluster();
  leader.link.loses = TASKS;
  const id = await begun(leader.jobs, { sql: 'SELECT 7' });
  const waiting = leader.jobs.get(id, 100);
  await leader.coordinator.jobs.stop();
  expect((await waiting).error).toBeNull();
  expect(await follower.jobs.get(id)).toMatchObject({ result: { rows: [[7]] }, stats: { failovers: 1 } });
  await expect(leader.jobs.submit({ sql: 'SELECT 1' })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
});

it('counts a timeout from when the job was made', async () => {
  const { leader, follower } = await startCluster();
  leader.link.loses = TASKS;
  const id = await begun(leader.jobs, { sql: 'SELECT 7', settings: { timeout_ms: 600_000 } });
  const now = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 600_000);
  onTestFinished(() => now.mockRestore());
  await leader.coordinator.jobs.stop();
  expect((await follower.jobs.get(id)).error?.message).toContain('timeout_ms');
});

it('makes up for lost messages, and carries a job through an outage in which NATS loses its data', async () => {
  const { leader, follower, state, metric } = await startCluster();
  follower.link.loses = /hand-overs|endings/;
  const { id } = await follower.jobs.submit({ sql: ENDLESS_SQL }, NO_WAIT);
  await pass(LOOK_MS);
  await until(() => metric('leaf_slots_used'));
  const going = { state: 'running', stats: { failovers: 0, stages: [{ attempts: 1 }] } };
  await pass(1000);
  expect(await follower.jobs.get(id, 0)).toMatchObject(going);

  leader.link.isCut = follower.link.isCut = true;
  await pass(8000);
  state.loseData();
  leader.link.isCut = follower.link.isCut = false;
  await pass(2 * LOOK_MS);
  expect(await follower.jobs.get(id, 0)).toMatchObject(going);
  expect(await state.keys('submissions')).toEqual([id]);

  const cancelled = await follower.jobs.cancel(id);
  expect(cancelled.state).toBe('cancelled');
  await pass(LOOK_MS);
  await eventually(() => metric('leaf_slots_used')).toBe(0);
  expect(await leader.jobs.get(id, 0)).toEqual(cancelled);
});

it('runs a request once, however many coordinators take it, and though the first died before recording it', async () => {
  const { leader, follower, state } = await startCluster();
  const submit = (jobs: JobApi, key: string) => jobs.submit({ sql: 'SELECT uuid()::VARCHAR' }, { idempotencyKey: key });
  const [first, ...repeats] = await Promise.all(
    [leader, follower, leader, follower].map(({ jobs }) => submit(jobs, 'a')),
  );
  expect(repeats).toEqual([first, first, first]);

  follower.link.around = (request, send) => (request === 'put submissions' ? outage() : send());
  await expect(submit(follower.jobs, 'b')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  expect((await submit(leader.jobs, 'b')).state).toBe('succeeded');
  expect(await state.keys('jobs')).toHaveLength(2);
});

/** However slow the machine, a job then ends before it is due a first record. */
function withEndlessGrace() {
  const real = setTimeout;
  vi.stubGlobal('setTimeout', (run: () => void, ms: number) => real(run, ms === GRACE_MS ? 600_000 : ms));
  onTestFinished(() => void vi.unstubAllGlobals());
}

it('asks the store only to claim the key of a small query on the leader, and to record its end', async () => {
  const { leader, follower } = await startCluster();
  withEndlessGrace();
  leader.link.requests.length = 0;
  const job = await leader.jobs.submit({ sql: 'SELECT 1' }, { idempotencyKey: 'key' });
  expect(leader.link.requests).toEqual(['put idempotency-keys', 'put jobs']);
  expect(await follower.jobs.get(job.id, 0)).toEqual(job);
});

it('records a job before the history shows its id', async () => {
  const { leader, state } = await startCluster();
  withEndlessGrace();
  const { rows } = await queryAll(leader.jobs, 'SELECT id FROM system.queries');
  expect(rows).toEqual([await state.keys('jobs')]);
});

it('answers a client that waits through an outage with its job', async () => {
  const { leader, follower } = await startCluster();
  leader.link.loses = TASKS;
  const waiting = follower.jobs.submit({ sql: 'SELECT 7' }, { waitSeconds: 1 });
  await until(() => follower.link.requests.includes('get jobs'));
  follower.link.isCut = true;
  await pass(1000);
  const { id, error } = await waiting;
  expect([error, (await leader.jobs.cancel(id)).state]).toEqual([null, 'cancelled']);
});

it('asks the leader for a record that NATS has lost, and calls an id unknown only on its word', async () => {
  const { leader, follower, state } = await startCluster();
  const failed = await leader.jobs.submit({ sql: 'FROM nowhere' });
  await pass(250);
  state.loseData();
  leader.link.loses = /hand-overs/;
  const found = follower.jobs.get(failed.id, 0);
  await pass(5000);
  await until(() => follower.link.requests.filter((request) => request === 'get jobs').length > 2);
  leader.link.loses = undefined;
  expect(await found).toEqual(failed);
  await expect(follower.jobs.get(newJobId(Date.now()), 0)).rejects.toMatchObject({ code: 'NOT_FOUND' });
});

it('tells a client to send a request again that NATS lost before a leader had it', async () => {
  const { follower, state } = await startCluster();
  follower.link.loses = /hand-overs/;
  const waiting = follower.jobs.submit({ sql: 'SELECT 7' });
  await until(() => follower.link.requests.includes('get jobs'));
  state.loseData();
  follower.link.loses = undefined;
  await expect(waiting).rejects.toMatchObject({ code: 'UNAVAILABLE' });
});

it('leaves a request of a later format for a leader that can read it', async () => {
  const { follower, state } = await startCluster();
  follower.link.loses = /hand-overs/;
  const { id } = await follower.jobs.submit({ sql: 'SELECT 7' }, NO_WAIT);
  const { revision } = (await state.get('submissions', id))!;
  await state.put('submissions', id, Buffer.from('{"format": 2, "record": {}}'), revision);
  await pass(2 * LOOK_MS);
  expect([(await follower.jobs.get(id, 0)).state, await state.keys('submissions')]).toEqual(['queued', [id]]);
  expect((await follower.jobs.cancel(id)).state).toBe('cancelled');
});

it('refuses a request as busy at any coordinator, lets its key in later, and lets a cancel past the queue', async () => {
  const { leader, follower } = await startCluster({ maxRunningQueries: 1, maxQueuedQueries: 0 });
  const id = await begun(leader.jobs, { sql: ENDLESS_SQL });
  const submit = (jobs: JobApi, waitSeconds: number) =>
    jobs.submit({ sql: 'SELECT 1' }, { waitSeconds, idempotencyKey: 'k' });
  await expect(submit(leader.jobs, 0)).rejects.toBeInstanceOf(BusyError);
  await expect(submit(follower.jobs, 10)).rejects.toBeInstanceOf(BusyError);
  await queryAll(follower.jobs, `CANCEL QUERY '${id}'`);
  expect((await submit(follower.jobs, 10)).state).toBe('succeeded');
});

it("does not answer from the leader's lake for a coordinator that has another, until that one leads", async () => {
  const { leader, follower, join } = await startCluster();
  const changed = await join({ lake: stateFolder() });
  const submit = () => changed.jobs.submit({ sql: 'SELECT 1' }, { idempotencyKey: 'key' });
  await expect(submit()).rejects.toMatchObject({ code: 'UNAVAILABLE', message: expect.stringContaining('--lake') });
  await follower.coordinator.jobs.stop();
  await leader.coordinator.jobs.stop();
  expect((await submit()).state).toBe('succeeded');
});

it("hides a user's jobs from all others but admins", async () => {
  const { leader, follower } = await startCluster();
  const user = (name: string): Principal => ({ user: name, reservation: `${name}s`, rights: [] });
  const [ann, bob] = [leader.coordinator.jobs.as(user('ann')), follower.coordinator.jobs.as(user('bob'))];
  const job = await ann.submit({ sql: 'SELECT 1' }, { idempotencyKey: 'key' });
  const { id } = job;
  expect(job).toMatchObject({ user: 'ann', stats: { reservation: 'anns' } });
  for (const call of [() => bob.get(id), () => bob.cancel(id), () => bob.page(id), () => bob.download(id, 'csv')])
    await expect(call()).rejects.toMatchObject({ code: 'NOT_FOUND', message: `There is no query ${id}` });

  const own = await bob.submit({ sql: 'SELECT 2' }, { idempotencyKey: 'key' });
  const listed = async (jobs: JobApi, filter = {}) => (await jobs.list(filter)).queries.map((each) => each.id);
  expect([await listed(bob), await listed(bob, { user: 'ann' })]).toEqual([[own.id], []]);
  expect([await listed(follower.jobs), await listed(follower.jobs, { user: 'ann' })]).toEqual([[own.id, id], [id]]);
});
