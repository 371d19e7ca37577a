import { EventEmitter } from 'node:events';
import { isAdmin, type Principal } from '../../../lib/access/principal.js';
import { clamp } from '../../../lib/basics/collections.js';
import { within } from '../../../lib/basics/within.js';
import { BusyError, hasErrorCode, NunatakError } from '../../../lib/errors.js';
import { hasEnded, type JobApi, type JobFilter, type JobList, type JobSummary } from '../../../lib/protocol/job.js';
import type { QueryRequest } from '../../../lib/protocol/job.js';
import { ENDINGS } from '../../../lib/protocol/messages.js';
import { parseSettings } from '../../../lib/protocol/settings.js';
import type { ServiceContext } from '../../../lib/service/context.js';
import { checkSqlSize } from '../../../lib/sql/parsing/statement.js';
import { skipUnreadable } from '../../../lib/state/store.js';
import type { ResultReader } from '../results/result-reader.js';
import { chooseReservation } from '../scheduling/routing.js';
import type { SharingConfig } from '../scheduling/sharing-config.js';
import type { HistoryEntry, JobControl } from './job-control.js';
import { JobHistory } from './job-history.js';
import { firstRecord, isJobId, type JobRecord, newJobId, timeOfJob } from './job-record.js';
import { HAND_OVERS, type JobStore } from './job-store.js';
import type { LedJobs } from './led-jobs.js';
import type { Submission } from './submissions.js';
import type { TableDigests } from './table-digests.js';
import { UserJobs } from './user-jobs.js';

export interface JobsOptions extends Pick<ServiceContext, 'bus' | 'log'> {
  readonly store: JobStore;
  readonly results: ResultReader;
  readonly sharing: SharingConfig;
  readonly tables: TableDigests;
  /** The jobs that this coordinator runs, while it leads. */
  readonly led: () => LedJobs | undefined;
  /** Stops running jobs, and lets another coordinator have them if there can be one. */
  readonly resign: () => Promise<void>;
}

/** A job that ends this soon, while its client waits and nobody knows its id, is recorded only once. */
export const GRACE_MS = 100;
const CANCEL_WAIT_MS = 2000;
/** The news that another process's job has ended can be lost, and none comes when that process dies. */
const RECHECK_MS = 1000;
/** NATS may have lost a record that the leader can write anew, so that is asked before a recent id is called unknown. */
const [RESTORE_MS, RESTORE_PAUSE_MS] = [10_000, 250];
const RESTORED_FOR_MS = 24 * 3600_000;
/** A stop does not wait for a store that is away. */
const STOP_MS = 3000;

/** Takes requests, and answers for any job from the state store, whichever coordinator runs it. */
export class Jobs implements JobControl {
  /** Requests that have been let in, and wait for their first record. */
  private readonly arrivals = new Set<Promise<unknown>>();
  private readonly endings = new EventEmitter().setMaxListeners(0);
  private readonly past: JobHistory;
  private readonly unsubscribe: () => void;
  private stopping: Promise<void> | undefined;
  private isStopped = false;

  constructor(private readonly options: JobsOptions) {
    this.past = new JobHistory(options.store.records, (id) => this.live(id));
    this.unsubscribe = options.bus.subscribe(ENDINGS, (id) => this.endings.emit(id));
  }

  get isOpen(): boolean {
    return this.stopping === undefined;
  }

  /** Unless the principal is an admin, other users' jobs do not exist for it. */
  as(principal: Principal): JobApi {
    return new UserJobs(this, principal, this.options.results, this.options.log);
  }

  /** Returns the job when it has ended, or as it is after the wait. A load brings the id that its upload is named after. */
  async submit(
    principal: Principal,
    request: QueryRequest,
    seconds: number,
    key?: string,
    { id: fresh, load }: Pick<Submission, 'id' | 'load'> = { id: newJobId(Date.now()) },
  ): Promise<JobRecord> {
    const { led } = this.options;
    const id = await this.start(fresh, principal, request, key, Math.min(GRACE_MS, seconds * 1000), load);
    // A refusal is told even to a client that does not wait.
    const record = await this.wait(
      principal,
      id,
      led()?.active.get(id)?.job.isDecided ? Math.max(seconds, 1) : seconds,
    );
    const { error } = record.job;
    if (!record.wasRefused || !error) return record;
    throw error.code === 'LIMIT_EXCEEDED' ? new BusyError(error.message) : new NunatakError(error.code, error.message);
  }

  /** Resolves once the job has a record, with its id, which is an earlier job's if `key` has been used. */
  async start(
    id: string,
    principal: Principal,
    request: QueryRequest,
    key?: string,
    graceMs = 0,
    load?: Submission['load'],
  ): Promise<string> {
    const { sharing, tables } = this.options;
    checkSqlSize(request.sql);
    const reservation = chooseReservation(parseSettings(request.settings ?? {}).reservation, principal, sharing);
    if (this.stopping) throw stoppingError();
    const arrival = this.record({ id, principal, request, load, reservation, tables }, key, graceMs);
    this.arrivals.add(arrival);
    return arrival.finally(() => this.arrivals.delete(arrival));
  }

  /** Any user's job, as it is now. */
  async peek(id: string): Promise<JobSummary | undefined> {
    return (this.live(id) ?? (await this.options.store.records.find(id, Date.now()).catch(skipUnreadable)))?.job;
  }

  async get(principal: Principal, id: string, seconds: number): Promise<JobRecord> {
    const wasStopped = this.isStopped;
    const record = await this.wait(principal, id, seconds);
    // An answer without the wait would bring the client straight back.
    if (wasStopped && seconds > 0 && !hasEnded(record.job)) throw stoppingError();
    return record;
  }

  async cancel(principal: Principal, id: string): Promise<JobSummary> {
    const { store, led } = this.options;
    let { job } = await this.find(principal, id);
    const own = led()?.holds ? led()?.active.get(id)?.job : undefined;
    own?.cancel();
    if (own) ({ job } = await this.wait(principal, id, CANCEL_WAIT_MS / 1000));
    if (hasEnded(job)) return job;
    if (!(await store.records.cancel(id, Date.now())))
      return (await this.wait(principal, id, CANCEL_WAIT_MS / 1000)).job;
    store.close(id);
    return (store.records.remembered(id) ?? (await this.find(principal, id))).job;
  }

  async list(principal: Principal, filter: JobFilter): Promise<JobList> {
    const user = isAdmin(principal) ? filter.user : principal.user;
    if (user !== (filter.user ?? user)) return { queries: [], nextPageToken: null };
    return this.past.list({ ...filter, user }, Date.now());
  }

  async history(principal: Principal, signal: AbortSignal): Promise<HistoryEntry[]> {
    const entries: HistoryEntry[] = [];
    await this.options.led()?.recordAll();
    for await (const entry of this.past.scan(Date.now())) {
      signal.throwIfAborted();
      if (maySee(principal, entry.job)) entries.push(entry);
    }
    return entries;
  }

  runningIds(): string[] {
    return [...(this.options.led()?.active.keys() ?? [])];
  }

  /** Wakes the clients that wait for a job, sooner than the bus would. */
  notify(id: string): void {
    this.endings.emit(id);
  }

  /** Takes no more requests, stops running jobs, and answers the clients that wait. */
  stop(): Promise<void> {
    const wind = async (): Promise<void> => {
      await within(STOP_MS, Promise.allSettled(this.arrivals));
      await within(STOP_MS, this.options.resign());
      this.isStopped = true;
      this.unsubscribe();
      for (const id of this.endings.eventNames()) this.endings.emit(id);
    };
    return (this.stopping ??= wind());
  }

  /** Returns the id of the job that stands for the request, once that has a record. */
  private async record(fresh: Submission, key: string | undefined, graceMs: number): Promise<string> {
    const { store, led } = this.options;
    const id = key === undefined ? fresh.id : await store.keys.claim(key, fresh, Date.now());
    if (id !== fresh.id && (await store.records.find(id, Date.now()))) return id;
    const submission = { ...fresh, id };
    const leader = led();
    // A leader may have taken a repeated request on already, and ended it, so that goes by way of the store.
    if (leader?.holds && (id === fresh.id || !store.submissions)) {
      try {
        await leader.begin(submission, graceMs);
        return id;
      } catch (error) {
        if (store.submissions && !leader.holds) return this.leave(submission);
        if (!store.submissions) leader.active.get(id)?.job.cancel();
        throw error;
      }
    }
    if (!store.submissions) throw stoppingError();
    return this.leave(submission);
  }

  /** Records a job for whoever leads. */
  private async leave(submission: Submission): Promise<string> {
    const { store, bus } = this.options;
    await store.submissions?.add(submission);
    await store.records.put(firstRecord(submission), 0);
    bus.publish(HAND_OVERS, submission.id);
    return submission.id;
  }

  private live(id: string): JobRecord | undefined {
    const { led, store } = this.options;
    const leader = led();
    return store.records.remembered(id) ?? (leader?.holds ? leader.active.get(id)?.job.record : undefined);
  }

  private async find(principal: Principal, id: string): Promise<JobRecord> {
    const { store, bus } = this.options;
    const read = async (): Promise<JobRecord | undefined> => this.live(id) ?? store.records.find(id, Date.now());
    let record = await read();
    const mayBeRestored = store.submissions && isJobId(id) && Math.abs(Date.now() - timeOfJob(id)) < RESTORED_FOR_MS;
    const deadline = performance.now() + RESTORE_MS;
    for (let isSettled = !mayBeRestored; !record && !isSettled; record = await read()) {
      bus.publish(HAND_OVERS, id);
      isSettled = (await this.listen(id, RESTORE_PAUSE_MS).heard) || performance.now() >= deadline;
      if (this.isStopped) throw stoppingError();
    }
    if (record && maySee(principal, record.job)) return record;
    throw new NunatakError('NOT_FOUND', `There is no query ${id.slice(0, 100)}`);
  }

  private async wait(principal: Principal, id: string, seconds: number): Promise<JobRecord> {
    const deadline = performance.now() + seconds * 1000;
    let record: JobRecord | undefined;
    // No other name can be a job's, and some mean something to an emitter.
    while (isJobId(id)) {
      const left = deadline - performance.now();
      const news = this.listen(id, clamp(left, 0, RECHECK_MS));
      try {
        const found = this.find(principal, id);
        // The job goes on while the store is away, and an error would not even tell its client the id.
        record = record ? ((await within(Math.max(left, RECHECK_MS), found.catch(outlast))) ?? record) : await found;
        if (hasEnded(record.job) || left <= 0 || this.isStopped) return record;
        if (!record.owner && Date.now() - record.savedAt > RECHECK_MS) this.options.bus.publish(HAND_OVERS, id);
        await news.heard;
      } finally {
        news.stop();
      }
    }
    return this.find(principal, id);
  }

  /** Whether word comes within `ms` that a job does not run. */
  private listen(id: string, ms: number): { heard: Promise<true | undefined>; stop: () => void } {
    let wake!: () => void;
    const woken = new Promise<true>((resolve) => this.endings.on(id, (wake = (): void => resolve(true))));
    return { heard: within(ms, woken).finally(() => this.endings.off(id, wake)), stop: wake };
  }
}

function maySee(principal: Principal, { user }: JobSummary): boolean {
  return user === principal.user || isAdmin(principal);
}

function stoppingError(): NunatakError {
  return new NunatakError('UNAVAILABLE', 'The coordinator is stopping');
}

/** For a job that was there a moment ago. */
function outlast(error: unknown): undefined {
  if (hasErrorCode(error, 'UNAVAILABLE')) return undefined;
  if (!hasErrorCode(error, 'NOT_FOUND')) throw error;
  throw new NunatakError('UNAVAILABLE', 'The state store has lost the query. Run it again.');
}
