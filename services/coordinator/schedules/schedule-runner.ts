import type { Logger } from 'pino';
import type { Principal } from '../../../lib/access/principal.js';
import { hasErrorCode } from '../../../lib/errors.js';
import { hasEnded, type JobSummary, type QueryRequest, shortErrorBody } from '../../../lib/protocol/job.js';
import { newJobId } from '../jobs/job-record.js';
import { LeaderChore } from '../leadership/leader-chore.js';
import { nextRunAt, type Owner, type Schedule, type ScheduledRun } from './schedule.js';
import type { Schedules } from './schedules.js';

export interface ScheduleRunnerOptions {
  readonly schedules: Schedules;
  readonly log: Logger;
  readonly isLeader: () => boolean;
  /** The owner's rights as they are now. Fails with `UNAUTHENTICATED`, or with `UNAVAILABLE` when that cannot be told. */
  readonly principalOf: (owner: Owner) => Promise<Principal>;
  /** Resolves once the job has a record. */
  readonly startJob: (id: string, principal: Principal, request: QueryRequest) => Promise<unknown>;
  readonly findJob: (id: string) => Promise<Pick<JobSummary, 'state' | 'error'> | undefined>;
}

export const TICK_MS = 5000;
/** A run whose job has no record after this long was claimed by a process that died before it could start it. */
export const UNSTARTED_MS = 60_000;
/** The last run, and the one whose error is shown while that runs. */
const KEPT_RUNS = 2;

/** Starts each schedule's statement as a job when it is due. It keeps nothing that the state store does not have. */
export class ScheduleRunner extends LeaderChore {
  /** For schedules whose last run had ended: nothing need be read before this time, unless they are replaced. */
  private idleUntil = new Map<string, number>();

  constructor(private readonly options: ScheduleRunnerOptions) {
    super(TICK_MS, () => options.isLeader());
  }

  protected async attendAll(now: number): Promise<void> {
    const { schedules } = this.options;
    const [all, numbers] = await Promise.all([schedules.all(), schedules.runs.numbers()]);
    const [before, after] = [this.idleUntil, new Map<string, number>()];
    for (const schedule of all) {
      const { id, createdAt } = schedule;
      const own = numbers.get(id) ?? [];
      const key = `${id} ${createdAt} ${own[0]}`;
      const known = before.get(key) ?? now;
      const until = known > now ? known : await this.attend(schedule, own, now).catch((error) => this.warn(error, id));
      if (until !== undefined) after.set(key, until);
      numbers.delete(id);
    }
    this.idleUntil = after;
    // The run of a dropped schedule is remembered while it lasts, since the same schedule may be made again.
    for (const [id, own] of numbers) {
      const last = await this.settle(id, own[0], now);
      if (!last || last.end) await schedules.runs.remove(id, own);
    }
  }

  /** Returns when the next run is due, if there is nothing to do until then. */
  private async attend(schedule: Schedule, numbers: readonly number[], now: number): Promise<number | undefined> {
    const { schedules, isLeader } = this.options;
    const [latest = 0] = numbers;
    const last = await this.settle(schedule.id, numbers[0], now);
    if (last && !last.end) return undefined;
    const due = nextRunAt(schedule, last);
    if (due > now) return due;
    // Another server on the same state folder may be the one that it is for.
    if (schedules.differingFlag(schedule)) return Infinity;
    if (isLeader()) await this.fire(schedule, latest + 1, now);
    await schedules.runs.remove(schedule.id, numbers.slice(KEPT_RUNS - 1));
    return undefined;
  }

  /** Reads a run, and records its job's end if that has come. */
  private async settle(id: string, number: number | undefined, now: number): Promise<ScheduledRun | undefined> {
    const { schedules, findJob } = this.options;
    const stored = number === undefined ? undefined : await schedules.runs.readLast(id, number);
    if (number === undefined || !stored?.value.jobId || stored.value.end) return stored?.value;
    const run = stored.value;
    const job = await findJob(stored.value.jobId);
    if (job ? !hasEnded(job) : now - run.startedAt < UNSTARTED_MS) return run;
    const lost = { code: 'UNAVAILABLE', message: 'The coordinator stopped as it started the run' } as const;
    const ended = { ...run, end: { state: job?.state ?? 'failed', error: job ? job.error : lost } };
    await schedules.runs.write(id, number, ended, stored.revision);
    return ended;
  }

  private async fire({ id, owner, request }: Schedule, number: number, startedAt: number): Promise<void> {
    const { schedules, principalOf, startJob, findJob, log } = this.options;
    const refusal = (error: unknown): ScheduledRun => {
      const body = shortErrorBody(error);
      log.warn({ schedule: id, user: owner.user }, `a scheduled statement was refused: ${body.message}`);
      return { jobId: null, startedAt, end: { state: 'failed', error: body } };
    };
    let principal: Principal;
    try {
      principal = await principalOf(owner);
    } catch (error) {
      if (!hasErrorCode(error, 'UNAUTHENTICATED')) throw error;
      await schedules.runs.claim(id, number, refusal(error));
      return;
    }
    const jobId = newJobId(Date.now());
    const revision = await schedules.runs.claim(id, number, { jobId, startedAt, end: null });
    if (revision === undefined) return;
    try {
      await startJob(jobId, principal, request);
    } catch (error) {
      // When the store was away, the job may yet run.
      if (hasErrorCode(error, 'UNAVAILABLE') || (await findJob(jobId))) throw error;
      await schedules.runs.write(id, number, refusal(error), revision);
    }
  }

  protected warn(error: unknown, schedule?: string): undefined {
    const { log, isLeader } = this.options;
    if (isLeader()) log.warn({ schedule, err: error }, 'could not attend to schedules');
    return undefined;
  }
}
