import { z } from 'zod';
import { isAdmin, type Principal } from '../../../lib/access/principal.js';
import { type ErrorBody, NunatakError } from '../../../lib/errors.js';
import { LIMITS } from '../../../lib/limits.js';
import { type JobState, queryRequestSchema } from '../../../lib/protocol/job.js';
import type { Settings } from '../../../lib/protocol/settings.js';
import type { Parameters } from '../../../lib/sql/parameters.js';
import { LARGEST_RECORD_BYTES, Records, type StateStore } from '../../../lib/state/store.js';
import { differingFlag, type TableDigests } from '../jobs/table-digests.js';
import { RunLog } from './run-log.js';
import { nextRunAt, REFRESH, type Schedule, scheduleIdOf, scheduleSchema } from './schedule.js';

export interface NewSchedule {
  readonly kind: string;
  readonly principal: Principal;
  /** The job that makes it, which counts as its first run. */
  readonly jobId: string;
  readonly sql: string;
  readonly parameters?: Parameters;
  readonly settings: Settings;
  readonly everyMs: number;
}

export interface ScheduleStatus {
  readonly schedule: Schedule;
  readonly last: { readonly jobId: string | null; readonly startedAt: number; readonly state: JobState };
  /** Of the last run that has ended, or else why this coordinator starts none. */
  readonly error: ErrorBody | null;
  readonly nextRunAt: number | null;
}

const [COLLECTION, KEY, FORMAT] = ['schedules', 'all', 1];
const KEPT_SETTINGS = [
  'catalog',
  'schema',
  'time_zone',
  'reservation',
  'pool',
  'timeout_ms',
  'max_bytes_scanned',
] as const;

/** The stored schedules. All are in one record, so one read shows every change, and limits hold exactly. */
export class Schedules {
  readonly runs: RunLog;
  private readonly records: Records<Schedule[]>;

  constructor(
    state: StateStore,
    private readonly tables: TableDigests,
  ) {
    this.records = new Records(state, COLLECTION, FORMAT, z.array(scheduleSchema));
    this.runs = new RunLog(state);
  }

  async all(): Promise<Schedule[]> {
    return (await this.records.get(KEY))?.value ?? [];
  }

  /** Fails as `add` would just now. */
  async check(wanted: NewSchedule): Promise<void> {
    withSchedule(await this.all(), this.scheduleOf(wanted, 0), wanted.principal);
  }

  /** Replaces the user's schedule of the same statement, if there is one. Returns the id. */
  async add(wanted: NewSchedule, now: number): Promise<string> {
    const schedule = this.scheduleOf(wanted, now);
    await this.change((all) => withSchedule(all, schedule, wanted.principal));
    return schedule.id;
  }

  /** A run that has begun goes on. Unless the principal is an admin, other users' schedules do not exist for it. */
  drop(principal: Principal, kind: string, id: string): Promise<void> {
    return this.change((all) => {
      const found = visible(all, principal, kind).find((schedule) => schedule.id === id);
      if (!found) throw new NunatakError('NOT_FOUND', `There is no ${kind} schedule ${id.slice(0, 100)}`);
      return all.filter((schedule) => schedule !== found);
    });
  }

  /** Whoever owns them. */
  async dropAll(kind: string, sql: string): Promise<void> {
    const isMeant = (schedule: Schedule): boolean => schedule.kind === kind && schedule.request.sql === sql;
    if ((await this.all()).some(isMeant)) await this.change((all) => all.filter((it) => !isMeant(it)));
  }

  /** Whoever owns it. */
  async find(kind: string, sql: string): Promise<ScheduleStatus | undefined> {
    const schedule = (await this.all()).find((it) => it.kind === kind && it.request.sql === sql);
    return schedule && this.statusOf(schedule, (await this.runs.numbers()).get(schedule.id) ?? []);
  }

  /** Oldest first. */
  async list(principal: Principal, kind: string): Promise<ScheduleStatus[]> {
    const [all, numbers] = await Promise.all([this.all(), this.runs.numbers()]);
    return Promise.all(visible(all, principal, kind).map((it) => this.statusOf(it, numbers.get(it.id) ?? [])));
  }

  /** The flag by which this coordinator might give the statement another meaning than the one that stored it. */
  differingFlag(schedule: Schedule): string | undefined {
    return differingFlag(schedule, this.tables);
  }

  private async statusOf(schedule: Schedule, numbers: readonly number[]): Promise<ScheduleStatus> {
    const { id, createdAt, firstJobId } = schedule;
    const stored = await Promise.all(numbers.slice(0, 2).map((number) => this.runs.read(id, number)));
    // Any earlier ones are of a schedule that this one replaced.
    const runs = stored.flatMap((run) => (run && run.value.startedAt > createdAt ? [run.value] : []));
    const [latest] = runs;
    const last = latest
      ? { jobId: latest.jobId, startedAt: latest.startedAt, state: latest.end?.state ?? ('running' as const) }
      : { jobId: firstJobId, startedAt: createdAt, state: 'succeeded' as const };
    const flag = this.differingFlag(schedule);
    if (flag) {
      const message = `This server and the one that stored the schedule differ in ${flag}. Run the statement again here.`;
      return { schedule, last, error: { code: 'CONFLICT', message }, nextRunAt: null };
    }
    const error = runs.find(({ end }) => end)?.end?.error ?? null;
    return { schedule, last, error, nextRunAt: nextRunAt(schedule, latest) };
  }

  private scheduleOf(wanted: NewSchedule, createdAt: number): Schedule {
    const { kind, principal, jobId: firstJobId, sql, parameters: params, everyMs } = wanted;
    const { user, tokenId } = principal;
    const kept = KEPT_SETTINGS.map((name) => [name, wanted.settings[name] ?? null] as const);
    const settings = { ...Object.fromEntries(kept), priority: 'batch' };
    const request = queryRequestSchema.parse({ sql, params, settings });
    const [id, { tables }] = [scheduleIdOf(kind, user, request), this];
    return { id, kind, owner: { user, tokenId }, request, everyMs, createdAt, firstJobId, tables };
  }

  private async change(edit: (all: Schedule[]) => Schedule[]): Promise<void> {
    await this.records.change(KEY, (all = []) => edit(all));
  }
}

function visible(all: readonly Schedule[], principal: Principal, kind: string): Schedule[] {
  return all.filter((it) => it.kind === kind && (it.owner.user === principal.user || isAdmin(principal)));
}

function withSchedule(before: readonly Schedule[], schedule: Schedule, principal: Principal): Schedule[] {
  const refuse = (message: string): never => {
    throw new NunatakError('LIMIT_EXCEEDED', message);
  };
  const { mostScheduleDays: most, scheduleBytes, schedules, schedulesOfUser } = LIMITS;
  const least = schedule.kind === REFRESH ? LIMITS.leastRefreshSeconds : LIMITS.leastScheduleSeconds;
  if (schedule.everyMs < least * 1000 || schedule.everyMs > most * 86_400_000)
    refuse(`A schedule's interval must be from ${least} seconds to ${most} days`);
  if (Buffer.byteLength(JSON.stringify(schedule.request)) > scheduleBytes)
    refuse(`A scheduled statement may take ${scheduleBytes} bytes, with its parameters and settings`);
  const all = [...before.filter(({ id }) => id !== schedule.id), schedule];
  if (!isAdmin(principal) && all.filter(({ owner }) => owner.user === principal.user).length > schedulesOfUser)
    refuse(`A user can have ${schedulesOfUser} schedules. Drop one first.`);
  if (all.length > schedules || Buffer.byteLength(JSON.stringify(all)) > LARGEST_RECORD_BYTES)
    refuse(`There can be ${schedules} schedules, of ${LARGEST_RECORD_BYTES} bytes in all. Drop one first.`);
  return all;
}
