import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { abortable } from '../../../lib/basics/abortable.js';
import { BusyError, hasErrorCode, NunatakError } from '../../../lib/errors.js';
import { hasEnded, shortErrorBody } from '../../../lib/protocol/job.js';
import { RUNS } from '../../../lib/protocol/messages.js';
import { parseSettings, type Settings } from '../../../lib/protocol/settings.js';
import { GuessingRunner, type Services } from '../guessing-runner.js';
import type { Adoption } from './adoption.js';
import { CommitGuard } from './commit-guard.js';
import { ended, HEARTBEAT_MS, inDoubt, type JobRecord, resultMsLeft } from './job-record.js';
import type { RecordWriter } from './record-writer.js';
import type { Submission } from './submissions.js';

export interface JobSurroundings {
  readonly services: Services;
  readonly log: Logger;
  readonly resultMs: number;
  /** Whether other coordinators show the job's progress, which is then recorded as it changes. */
  readonly isShared: boolean;
  /** How long to keep trying to record the job's end. */
  readonly patienceMs: number;
  /** Aborts when the term is over. */
  readonly over: AbortSignal;
}

/** Progress is recorded no sooner than this after the last write. */
const QUIET_MS = 250;
const REWRITE_MS = 250;
const CERTAIN_MS = 120_000;

class Cancellation extends Error {}

/** A job that this coordinator runs, until its end is recorded or it is out of this coordinator's hands. */
export class ActiveJob {
  /** It has an outcome, which counts only once it is recorded. */
  isDecided = false;
  private readonly live: JobRecord;
  private readonly controller = new AbortController();
  private readonly guard: CommitGuard;
  private runner: GuessingRunner | undefined;
  private saved = { at: performance.now(), progress: '' };

  constructor(
    private readonly submission: Submission,
    private readonly adoption: Adoption,
    private readonly writer: RecordWriter,
    private readonly surroundings: JobSurroundings,
  ) {
    this.live = { ...adoption.record, job: structuredClone(adoption.record.job) };
    this.saved.progress = this.progress;
    this.guard = new CommitGuard(this.live, this.controller, () => this.saveForCertain());
    // Each upload of a large task spec listens, and Node takes more than ten listeners for a leak.
    setMaxListeners(0, this.controller.signal);
  }

  get record(): JobRecord {
    return this.writer.last ?? this.live;
  }

  get isRecorded(): boolean {
    return this.writer.hasWritten;
  }

  get runIds(): string[] {
    const { upload } = this.live;
    return [...(this.runner?.runIds ?? []), ...(upload === undefined ? [] : [upload])];
  }

  async save(): Promise<void> {
    if (this.writer.last) return;
    this.saved = { at: performance.now(), progress: this.progress };
    await this.writer.write({ ...this.live, savedAt: Date.now() });
    if (this.writer.last) this.abandon();
  }

  /** Saves the job if that is due. `isInDoubt` when the record may have been ended by another, or lost. */
  refresh(isInDoubt = false): void {
    if (this.isDecided || this.writer.isBusy) return;
    const age = performance.now() - this.saved.at;
    const isDue = age >= HEARTBEAT_MS || (age >= QUIET_MS && this.progress !== this.saved.progress);
    if (isInDoubt || isDue) this.save().catch((error: unknown) => this.couldNotSave(error));
  }

  /** This and `fail` wait for a commit that is under way, and do nothing if that succeeds. */
  cancel(): void {
    this.guard.stop(new Cancellation());
  }

  fail(error: NunatakError): void {
    this.guard.stop(error);
  }

  /** For a job whose outcome this coordinator will not record. */
  abandon(): void {
    this.controller.abort(new Cancellation());
  }

  /** Never rejects. Returns the record as it stands for good, or under another owner, unless that could not be learnt. */
  async run(): Promise<JobRecord | undefined> {
    const outcome = await this.outcome();
    this.isDecided = true;
    if (!outcome.result) this.runner?.release();
    const wasSent = await this.recordEnd(outcome);
    // A write that was not answered may have landed, and its result has to stay.
    const standing = this.writer.last ?? (wasSent ? outcome : undefined);
    this.runner?.release(standing?.result, standing ? resultMsLeft(standing, Date.now()) : 0);
    this.freeUpload();
    return this.writer.last;
  }

  /** Only once the job has ended for good, since another leader would run it again. */
  private freeUpload(): void {
    const [{ upload: run }, { last }] = [this.live, this.writer];
    if (run !== undefined && last && hasEnded(last.job))
      this.surroundings.services.cluster.bus.publish(RUNS, { kind: 'ended', run, keep: [], keepMs: 0 });
  }

  private get progress(): string {
    const { state, stats } = this.live.job;
    return this.surroundings.isShared ? JSON.stringify([state, stats, this.live.isCommitting]) : state;
  }

  private async outcome(): Promise<JobRecord> {
    const { live, controller } = this;
    const { log, resultMs } = this.surroundings;
    let [timer, leave]: [NodeJS.Timeout?, (() => void)?] = [];
    try {
      const settings = parseSettings(this.submission.request.settings ?? {});
      timer = this.limitTime(settings);
      const runner = (this.runner = this.newRunner(settings));
      leave = runner.isImmediate ? undefined : await this.enter(settings);
      if (this.adoption.followsCrash) await abortable(this.countCrash(), controller.signal);
      // A leader that takes over must know of the job, or a client that repeats it could make it take effect twice.
      if (runner.changesThings && !this.isRecorded) await this.saveForCertain();
      controller.signal.throwIfAborted();
      const { result, settingsChanged = null, rowsAffected = null } = await abortable(runner.run(), controller.signal);
      const record = ended(live, Date.now(), 'succeeded');
      const resultExpiresAt = new Date(record.savedAt + resultMs).toISOString();
      return { ...record, result, job: { ...record.job, settingsChanged, rowsAffected, resultExpiresAt } };
    } catch (error) {
      controller.abort(error);
      if (error instanceof Cancellation) return ended(live, Date.now(), 'cancelled');
      const body = shortErrorBody(error instanceof RangeError && /call stack/.test(error.message) ? tooDeep() : error);
      if (body.code === 'INTERNAL') log.error({ queryId: live.job.id, err: error }, 'internal error');
      if (this.guard.isInherited) return ended(live, Date.now(), 'failed', inDoubt(body, live.job.id));
      return { ...ended(live, Date.now(), 'failed', body), wasRefused: error instanceof BusyError };
    } finally {
      clearTimeout(timer);
      leave?.();
    }
  }

  /** The time counts from the job's creation, under whichever leader. */
  private limitTime({ timeout_ms: timeout }: Settings): NodeJS.Timeout | undefined {
    if (timeout === undefined || this.guard.isInherited) return undefined;
    const late = new NunatakError('LIMIT_EXCEEDED', `The query ran past its timeout_ms of ${timeout}`);
    const left = Math.min(timeout, Date.parse(this.live.job.createdAt) + timeout - Date.now());
    if (left <= 0) throw late;
    return setTimeout(() => this.fail(late), left);
  }

  private newRunner(settings: Settings): GuessingRunner {
    const { id: jobId, principal, request, load } = this.submission;
    const { job } = this.live;
    return new GuessingRunner(this.surroundings.services, {
      jobId,
      principal,
      sql: request.sql,
      load,
      parameters: Object.keys(request.params ?? []).length > 0 ? (request.params ?? undefined) : undefined,
      settings,
      stats: job.stats,
      signal: this.controller.signal,
      decisively: (step) => this.guard.decisively(step),
      onUsage: (usage) => void (this.live.usage = usage),
      onTaskStart(): void {
        job.state = 'running';
        job.startedAt ??= new Date().toISOString();
      },
    });
  }

  private enter({ priority }: Settings): Promise<() => void> {
    const { reservation, failovers } = this.live.job.stats;
    const { admission } = this.surroundings.services.cluster.scheduler;
    const claimant = { reservation, isBatch: priority === 'batch' };
    return admission.enter(claimant, this.controller.signal, { isResumed: failovers > 0 });
  }

  /** Before the job can do harm again, and not while it only waits in the queue. */
  private async countCrash(): Promise<void> {
    this.live.crashes++;
    await this.save().catch((error: unknown) => this.couldNotSave(error));
  }

  /** Outlasts a store that is away for a while. Rejects if the job has been stopped, or is another leader's. */
  private async saveForCertain(): Promise<void> {
    const { signal } = this.controller;
    const deadline = performance.now() + Math.min(this.surroundings.patienceMs, CERTAIN_MS);
    for (;;) {
      signal.throwIfAborted();
      try {
        await this.save();
        break;
      } catch (error) {
        if (!hasErrorCode(error, 'UNAVAILABLE') || performance.now() >= deadline) throw error;
        await sleep(REWRITE_MS);
      }
    }
    if (this.writer.last) this.abandon();
    signal.throwIfAborted();
  }

  /** Returns whether a write was tried. */
  private async recordEnd(outcome: JobRecord): Promise<boolean> {
    const { over, patienceMs } = this.surroundings;
    const deadline = performance.now() + patienceMs;
    let [record, tries] = [outcome, 0];
    for (; !this.writer.last && !over.aborted && performance.now() < deadline; tries++) {
      try {
        await this.writer.write(record);
      } catch (error) {
        if (tries === 0) this.couldNotSave(error);
        if (error instanceof NunatakError && error.code === 'LIMIT_EXCEEDED') record = this.tooLarge(error);
        await sleep(REWRITE_MS);
      }
    }
    return tries > 0;
  }

  private tooLarge({ code, message }: NunatakError): JobRecord {
    const error = { code, message: `The query's end cannot be recorded. ${message}. Select fewer columns.` };
    return ended(this.adoption.record, Date.now(), 'failed', error);
  }

  private couldNotSave(error: unknown): void {
    const { log, over } = this.surroundings;
    if (!over.aborted) log.warn({ queryId: this.live.job.id, err: error }, 'could not record a query');
  }
}

function tooDeep(): NunatakError {
  return new NunatakError('LIMIT_EXCEEDED', "The query's plan is too deep. Break the query up.");
}
