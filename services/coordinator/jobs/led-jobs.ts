import pLimit from 'p-limit';
import { within } from '../../../lib/basics/within.js';
import { NunatakError } from '../../../lib/errors.js';
import { hasEnded, type JobSummary } from '../../../lib/protocol/job.js';
import { ENDINGS, jobOfRun, RUN_INQUIRIES, RUNS } from '../../../lib/protocol/messages.js';
import type { ServiceContext } from '../../../lib/service/context.js';
import { skipDamaged } from '../../../lib/state/store.js';
import type { Services } from '../guessing-runner.js';
import type { Term } from '../leadership/election.js';
import { ActiveJob, type JobSurroundings } from './active-job.js';
import { type Adoption, adoptionOf } from './adoption.js';
import { ALIVE_MS, COORDINATOR_STOPPED, firstRecord, HEARTBEAT_MS } from './job-record.js';
import { HAND_OVERS, type JobStore } from './job-store.js';
import { RecordWriter } from './record-writer.js';
import { endOfRun } from './run-inquiries.js';
import type { Submission } from './submissions.js';
import type { TableDigests } from './table-digests.js';

export interface LedJobsOptions extends Pick<ServiceContext, 'bus' | 'log'> {
  readonly term: Term;
  readonly store: JobStore;
  readonly services: Services;
  readonly tables: TableDigests;
  readonly resultMs: number;
  /** Told of each job once its end is recorded. */
  readonly onEnd: (job: JobSummary) => void;
}

interface Running {
  readonly job: ActiveJob;
  readonly done: Promise<void>;
}

const PROGRESS_MS = 500;
/** Makes up for lost messages: of a new job, and of a cancel. */
export const LOOK_MS = 2000;
const SWEEP_MS = 60_000;
const ADOPTED_AT_ONCE = 16;
const RUNS_IN_NOTICE = 1000;

/** The jobs that a leader runs in one term. */
export class LedJobs {
  readonly active = new Map<string, Running>();
  private readonly adopting = new Set<string>();
  private readonly limit = pLimit(ADOPTED_AT_ONCE);
  private readonly over = new AbortController();
  private readonly surroundings: JobSurroundings;
  private readonly stops: (() => void)[];

  constructor(private readonly options: LedJobsOptions) {
    const { bus, store } = options;
    const isShared = store.submissions !== undefined;
    this.surroundings = { ...options, isShared, patienceMs: isShared ? Infinity : ALIVE_MS, over: this.over.signal };
    const look = this.chore('look for jobs', () => this.look());
    const timers = [
      setInterval(() => this.holds && this.active.forEach(({ job }) => job.refresh()), PROGRESS_MS),
      setInterval(() => this.sayAlive(this.runIds), HEARTBEAT_MS),
      setInterval(look, LOOK_MS),
      setInterval(
        this.chore('remove old jobs', () => store.sweep(Date.now())),
        SWEEP_MS,
      ),
    ];
    this.stops = [
      () => timers.forEach(clearInterval),
      bus.subscribe(HAND_OVERS, (id) => this.consider(id)),
      bus.subscribe(ENDINGS, (id) => this.active.get(id)?.job.refresh(true)),
      bus.subscribe(RUN_INQUIRIES, (runs) => void this.answer(runs).catch(() => undefined)),
    ];
    look();
  }

  get holds(): boolean {
    return this.options.term.holds();
  }

  private get runIds(): string[] {
    return [...[...this.active.values()].flatMap(({ job }) => job.runIds), ...this.options.services.collector.runIds];
  }

  /** Begins a job that has no record yet, and resolves when it has one. If it ends within `graceMs`, that is its only write. */
  async begin(submission: Submission, graceMs: number): Promise<void> {
    const { leader, epoch } = this.options.term;
    // A repeat of the request can have overtaken it.
    if (this.options.store.records.remembered(submission.id)) return;
    const record = { ...firstRecord(submission), savedAt: Date.now(), owner: { leader, epoch } };
    const { job, done } = this.active.get(submission.id) ?? this.start(submission, { record, followsCrash: false });
    if (graceMs > 0) await within(graceMs, done);
    if (!job.isRecorded) await job.save();
  }

  /** Gives a record to each job that has none yet. */
  async recordAll(): Promise<void> {
    const unrecorded = [...this.active.values()].filter(({ job }) => !job.isRecorded);
    await Promise.allSettled(unrecorded.map(({ job }) => job.save()));
  }

  /** Fails the jobs that still run, and records that. */
  async failAll(): Promise<void> {
    const active = [...this.active.values()];
    for (const { job } of active) job.fail(new NunatakError('UNAVAILABLE', COORDINATOR_STOPPED));
    await Promise.all(active.map(({ done }) => done));
  }

  /** Stops the jobs, and leaves their records for the next leader. */
  stop(): void {
    this.over.abort();
    for (const stop of this.stops.splice(0)) stop();
    for (const { job } of this.active.values()) job.abandon();
  }

  private start(submission: Submission, adoption: Adoption, revision?: number): Running {
    const { store, term, log, onEnd } = this.options;
    const { id } = submission;
    let isSubmitted = revision !== undefined;
    const submit = async (): Promise<void> => {
      isSubmitted = true;
      await store.submissions?.add(submission);
    };
    const writer = new RecordWriter(store.records, term, submit, revision);
    const job = new ActiveJob(submission, adoption, writer, this.surroundings);
    log.info({ queryId: id }, adoption.record.job.stats.failovers > 0 ? 'query taken over' : 'query accepted');
    const done = job.run().then((last) => {
      this.active.delete(id);
      if (last && hasEnded(last.job)) {
        store.close(id, isSubmitted);
        onEnd(last.job);
      } else if (last?.owner) term.heardOf(last.owner.epoch);
    });
    this.active.set(id, { job, done });
    return { job, done };
  }

  private async look(): Promise<void> {
    const { submissions } = this.options.store;
    if (!submissions) return;
    const open = new Set(await submissions.ids());
    for (const [id, { job }] of this.active) if (!open.has(id)) job.refresh(true);
    for (const id of open) if (!this.active.has(id)) this.consider(id);
  }

  private consider(id: string): void {
    if (!this.holds || this.adopting.has(id)) return;
    if (this.active.has(id)) return this.active.get(id)?.job.refresh(true);
    this.adopting.add(id);
    this.limit(() => this.adopt(id))
      .catch((error: unknown) => this.options.log.warn({ queryId: id, err: error }, 'could not take a query on'))
      .finally(() => this.adopting.delete(id));
  }

  private async adopt(id: string): Promise<void> {
    const { store, term, tables, onEnd } = this.options;
    // A request of a later format waits for a leader that can read it.
    const read = async (): Promise<Submission | undefined> => store.submissions?.get(id).catch(skipDamaged);
    if (!this.holds) return;
    const [stored, early] = await Promise.all([store.records.read(id), read()]);
    const last = store.records.remembered(id) ?? (stored && hasEnded(stored.value.job) ? stored.value : undefined);
    // NATS has lost it.
    if (last && !stored) await store.records.put(last, 0);
    if (last) return store.close(id);
    // A submission is written before its record, so only a read that follows the record's shows it to be missing.
    const submission = early ?? (stored && (await read()));
    const record = stored?.value ?? (submission && firstRecord(submission));
    if (!this.holds || this.active.has(id)) return;
    if (!record) return store.close(id, false);
    const { owner } = record;
    if (owner && owner.leader !== term.leader && owner.epoch >= term.epoch) return term.heardOf(owner.epoch);

    const adoption = adoptionOf(record, submission, { ...term, tables }, Date.now());
    const revision = await store.records.put(adoption.record, stored?.revision ?? 0);
    if (revision === undefined) return this.adopt(id);
    if (hasEnded(adoption.record.job)) {
      store.close(id);
      onEnd(adoption.record.job);
    } else if (submission && !this.over.signal.aborted && !this.active.has(id))
      this.start(submission, adoption, revision);
  }

  private async answer(runs: readonly string[]): Promise<void> {
    const { bus, store, term } = this.options;
    const jobOf = (run: string): ActiveJob | undefined => this.active.get(jobOfRun(run))?.job;
    const going = new Set(this.runIds);
    const alive = new Set(runs.filter((run) => going.has(run)));
    this.sayAlive([...alive]);
    for (const run of runs) {
      if (alive.has(run) || !this.holds) continue;
      const record = jobOf(run)?.record ?? (await store.records.find(jobOfRun(run), Date.now()).catch(() => null));
      const notice = record === null ? undefined : endOfRun(run, record, term.epoch, Date.now());
      if (notice && this.holds) bus.publish(RUNS, notice);
    }
  }

  private sayAlive(runs: string[]): void {
    for (let first = 0; first < runs.length; first += RUNS_IN_NOTICE)
      this.options.bus.publish(RUNS, { kind: 'alive', runs: runs.slice(first, first + RUNS_IN_NOTICE) });
  }

  /** Work for a timer, which is skipped while it is still going and while this coordinator does not lead. */
  private chore(what: string, work: () => Promise<void>): () => void {
    let isGoing = false;
    return () => {
      if (isGoing || !this.holds) return;
      isGoing = true;
      work()
        .catch((error: unknown) => this.holds && this.options.log.warn({ err: error }, `could not ${what}`))
        .finally(() => (isGoing = false));
    };
  }
}
