/** Real schedules in a real folder, on a simulated clock. Only the jobs are stood in for. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { ANONYMOUS, type Principal } from '../../../../lib/access/principal.js';
import { BusyError, NunatakError } from '../../../../lib/errors.js';
import { LIMITS } from '../../../../lib/limits.js';
import type { JobSummary, QueryRequest } from '../../../../lib/protocol/job.js';
import { parseSettings } from '../../../../lib/protocol/settings.js';
import { FileStore } from '../../../../lib/state/file-store.js';
import type { StateStore } from '../../../../lib/state/store.js';
import {
  ScheduleRunner,
  type ScheduleRunnerOptions,
  UNSTARTED_MS,
} from '../../../../services/coordinator/schedules/schedule-runner.js';
import { type NewSchedule, Schedules } from '../../../../services/coordinator/schedules/schedules.js';
import { MemoryState, outage } from '../../../support/links.js';
import { reader } from '../../../support/principals.js';
import { filesUnder, stateFolder } from '../../../support/warehouse.js';

const [START, HOUR] = [Date.UTC(2026, 0, 1), 3600_000];
const at = (hours: number) => START + hours * HOUR;
const ana = reader('ana', 't');

type FakeJob = Pick<JobSummary, 'id' | 'state' | 'error'> & { principal: Principal; request: QueryRequest };

function setUp(folder = stateFolder(), state: StateStore = new FileStore(folder)) {
  const jobs: FakeJob[] = [];
  const schedules = new Schedules(state, { '--lake': 'one' });
  const newRunner = (changes: Partial<ScheduleRunnerOptions> = {}) =>
    new ScheduleRunner({
      schedules: new Schedules(state, { '--lake': 'one' }),
      log: pino({ level: 'silent' }),
      isLeader: () => true,
      principalOf: async ({ user }) => reader(user, 'now'),
      startJob: async (id, principal, request) => jobs.push({ id, principal, request, state: 'running', error: null }),
      findJob: async (id) => jobs.find((job) => job.id === id),
      ...changes,
    });
  const wanted = { kind: 'cache', principal: ana, jobId: 'first', sql: 'CACHE SELECT a FROM t', everyMs: HOUR };
  return {
    ...{ folder, state, jobs, schedules, newRunner, runner: newRunner() },
    add: (changes: Partial<NewSchedule> = {}, now = START) =>
      schedules.add({ ...wanted, settings: parseSettings(), ...changes }, now),
    finish: (error: FakeJob['error'] = null) =>
      Object.assign(jobs.at(-1)!, { state: error ? 'failed' : 'succeeded', error }),
    status: async () => (await schedules.list(ana, 'cache'))[0],
  };
}

test("a run begins when it is due, at batch priority, with its session and its owner's rights of that time", async () => {
  const { add, runner, jobs, status } = setUp();
  const session = { catalog: 'prod', schema: 'sales', time_zone: 'Asia/Tokyo' };
  await add({ settings: parseSettings(session), parameters: [7] });
  await runner.tick(at(1) - 1);
  expect(await status()).toMatchObject({ last: { jobId: 'first', state: 'succeeded' }, nextRunAt: at(1) });
  expect(jobs).toEqual([]);
  await runner.tick(at(1));
  const request = { sql: 'CACHE SELECT a FROM t', params: [7], settings: { ...session, priority: 'batch' } };
  expect(jobs).toMatchObject([{ principal: reader('ana', 'now'), request }]);
  expect(await status()).toMatchObject({ last: { jobId: jobs[0]!.id, state: 'running' }, nextRunAt: at(2) });
});

test('after a restart, all the runs that were missed make one, and later ones keep to their times', async () => {
  const { add, newRunner, jobs, finish, status } = setUp();
  await add();
  await newRunner().tick(at(10.5));
  finish();
  await newRunner().tick(at(10.9));
  expect([jobs.length, (await status())?.nextRunAt]).toEqual([1, at(11)]);
});

test('runs never overlap, even when the schedule is replaced, or dropped and made again', async () => {
  const { add, runner, jobs, finish, schedules } = setUp();
  const id = await add();
  for (const hours of [1, 2, 3]) await runner.tick(at(hours));
  await add({}, at(3));
  await runner.tick(at(4));
  await schedules.drop(ana, 'cache', id);
  await runner.tick(at(5));
  await add({}, at(5));
  await runner.tick(at(6));
  expect(jobs).toHaveLength(1);
  finish();
  await runner.tick(at(6.1));
  expect(jobs).toHaveLength(2);
});

test('processes on one state folder start each run once between them, and leave few files', async () => {
  const { add, newRunner, jobs, finish, folder, schedules } = setUp();
  const id = await add();
  const runners = [newRunner(), newRunner(), newRunner()];
  for (let hours = 1; hours <= 20; hours++) {
    await Promise.all(runners.map((runner) => runner.tick(at(hours))));
    await runners[0]!.tick(at(hours));
    expect(jobs).toHaveLength(hours);
    finish();
  }
  expect(filesUnder(join(folder, 'schedule-runs')).length).toBeLessThanOrEqual(6);
  await schedules.drop(ana, 'cache', id);
  await runners[0]!.tick(at(21));
  expect([jobs.length, filesUnder(join(folder, 'schedule-runs'))]).toEqual([20, []]);
});

test('a process that was frozen while others ran the schedule starts nothing', async () => {
  const { add, newRunner, runner, jobs, finish } = setUp();
  await add();
  const principalOf = async () => {
    for (const hours of [1, 2, 3, 4]) await runner.tick(at(hours)).then(() => finish());
    return ana;
  };
  await newRunner({ principalOf }).tick(at(1));
  expect(jobs).toHaveLength(4);
});

test('neither a follower nor a server of another lake starts a run', async () => {
  const { add, newRunner, jobs, state } = setUp();
  await add();
  const schedules = new Schedules(state, { '--lake': 'two' });
  await newRunner({ isLeader: () => false }).tick(at(1));
  await newRunner({ schedules }).tick(at(1));
  expect(jobs).toEqual([]);
  const error = { message: expect.stringContaining('differ in --lake') };
  expect(await schedules.list(ana, 'cache')).toMatchObject([{ error, nextRunAt: null }]);
});

test("a run's error is shown until a later run has ended", async () => {
  const { add, runner, finish, status } = setUp();
  await add();
  await runner.tick(at(1));
  const { error } = finish({ code: 'BAD_DATA', message: 'A file is damaged' });
  await runner.tick(at(2));
  expect(await status()).toMatchObject({ last: { state: 'running' }, error });
  finish();
  await runner.tick(at(2.1));
  expect(await status()).toMatchObject({ last: { state: 'succeeded' }, error: null });
});

test.each([
  ['principalOf', new NunatakError('UNAUTHENTICATED', 'The token expired')],
  ['startJob', new BusyError('The queue is full')],
])('a refusal by %s counts as a failed run', async (step, error) => {
  const { add, newRunner, jobs, status } = setUp();
  await add();
  await newRunner({ [step]: () => Promise.reject(error) }).tick(at(1));
  expect(await status()).toMatchObject({
    last: { jobId: null, state: 'failed' },
    error: { code: error.code },
    nextRunAt: at(2),
  });
  expect(jobs).toEqual([]);
});

test('a run waits while the tokens cannot be read', async () => {
  const { add, newRunner, runner, jobs } = setUp();
  await add();
  await newRunner({ principalOf: outage }).tick(at(1));
  expect(jobs).toEqual([]);
  await runner.tick(at(1.1));
  expect(jobs).toHaveLength(1);
});

test('a run that was claimed and never started fails, and the schedule goes on', async () => {
  const { add, newRunner, runner, jobs, status } = setUp();
  await add();
  await newRunner({ startJob: outage }).tick(at(1));
  await runner.tick(at(1) + UNSTARTED_MS);
  expect(await status()).toMatchObject({ last: { state: 'failed' }, error: { code: 'UNAVAILABLE' } });
  await runner.tick(at(2));
  expect(jobs).toHaveLength(1);
});

test.each([undefined, '', '{"format'])('a record of a run that holds %j does not stop the schedule', async (text) => {
  const { add, runner, jobs, folder } = setUp();
  const record = join(folder, 'schedule-runs', `${await add()}_1`);
  mkdirSync(record, { recursive: true });
  if (text !== undefined) writeFileSync(join(record, '1.json'), text);
  await runner.tick(at(1));
  expect(jobs).toHaveLength(1);
});

test('a run of a later format, which may still be going, holds the next one back', async () => {
  const { add, runner, jobs, folder } = setUp();
  const record = join(folder, 'schedule-runs', `${await add()}_1`);
  mkdirSync(record, { recursive: true });
  writeFileSync(join(record, '1.json'), '{"format": 2, "record": {}}');
  await runner.tick(at(1));
  expect(jobs).toEqual([]);
});

test('the same statement replaces its schedule, and another user, session or value makes a new one', async () => {
  const { add, schedules } = setUp();
  const id = await add();
  expect(await add({ sql: 'cache  select A /* again */ from T', everyMs: 2 * HOUR })).toBe(id);
  await add({ principal: reader('bo') });
  await add({ settings: parseSettings({ schema: 'other' }) });
  for (const value of ["'a'", "'A'", '$$a$$', '$$A$$']) await add({ sql: `CACHE SELECT a FROM t WHERE a = ${value}` });
  expect(await schedules.all()).toHaveLength(7);
  expect((await schedules.all())[0]).toMatchObject({ id, everyMs: 2 * HOUR });
});

test('users see and drop only their own schedules, and an admin all', async () => {
  const { add, schedules } = setUp();
  const id = await add();
  expect(await schedules.list(reader('bo', '*'), 'cache')).toEqual([]);
  expect(await schedules.list(ANONYMOUS, 'view')).toEqual([]);
  await expect(schedules.drop(reader('bo', '*'), 'cache', id)).rejects.toMatchObject({ code: 'NOT_FOUND' });
  await schedules.drop(ANONYMOUS, 'cache', id);
  expect(await schedules.all()).toEqual([]);
});

test('the interval, the size and the number of schedules are limited, and one can still be replaced', async () => {
  const { add } = setUp('', new MemoryState());
  await expect(add({ everyMs: 59_999 })).rejects.toThrow('from 60 seconds');
  await expect(add({ everyMs: 367 * 24 * HOUR })).rejects.toThrow('to 366 days');
  await expect(add({ parameters: ['x'.repeat(LIMITS.scheduleBytes)] })).rejects.toThrow('may take 16384 bytes');
  for (let count = 0; count < LIMITS.schedulesOfUser; count++) await add({ parameters: [count] });
  await expect(add()).rejects.toThrow('A user can have 20');
  for (let count = LIMITS.schedulesOfUser; count < LIMITS.schedules; count++)
    await add({ principal: ANONYMOUS, parameters: [count] });
  await expect(add({ principal: ANONYMOUS })).rejects.toThrow('There can be 200');
  await expect(add({ parameters: [0] })).resolves.toMatch(/^\w{16}$/);
});
