import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { abortable } from '../../lib/basics/abortable.js';
import { NunatakError } from '../../lib/errors.js';
import { LIMITS } from '../../lib/limits.js';
import { needsNoSlot } from '../../lib/sql/parsing/statement.js';
import type { Recall } from '../../lib/storage/recall.js';
import { resetStats } from './jobs/job-record.js';
import type { StoredResult } from './results/result-reader.js';
import { type Collaborators, type JobRequest, type Outcome, StatementRunner } from './statement-runner.js';
import { LostRace } from './writing/statements/lost-race.js';

export interface Services extends Collaborators {
  readonly recall: Recall;
}

/** Writers that collide spread out over a few times as long as their statement takes. */
const [MOST_SPREAD, LONGEST_PAUSE_MS] = [8, 30_000];

/**
 * Begins a query on what remote stores last said of its tables, while they are asked again. If they say anything else, its
 * outcome is dropped, be it a result or an error, and it runs once more on their new answers. A write guesses nothing, and
 * runs again when another has changed what it read.
 */
export class GuessingRunner {
  private runner: StatementRunner | undefined;
  private runsBefore = 0;

  constructor(
    private readonly services: Services,
    private readonly request: JobRequest,
  ) {}

  get runIds(): string[] {
    return this.runner?.runIds ?? [];
  }

  /** It runs no task, and so must not wait for admission: CANCEL QUERY is needed most when the queue is full. */
  get isImmediate(): boolean {
    return needsNoSlot(this.request.sql);
  }

  get changesThings(): boolean {
    if (this.request.load) return true;
    const statement = this.services.preparer.statement(this.request.sql);
    return statement.kind === 'write' && !statement.explain;
  }

  async run(): Promise<Outcome> {
    const { services, request } = this;
    if (this.changesThings) return this.write();
    // Other statements change things, which cannot be taken back.
    const guesses = services.recall.begin(services.preparer.statement(request.sql).kind === 'query');
    const signal = AbortSignal.any([request.signal, guesses.disproved]);
    setMaxListeners(0, signal);
    const first = (this.runner = new StatementRunner(services, { ...request, signal }, guesses));
    const outcome = abortable(first.run(), signal);
    await Promise.allSettled([outcome]);
    if (await guesses.isConfirmed()) return outcome;

    return this.runAgain();
  }

  /** Stops its tasks and frees its data, but for the result, which stays for `keepMs`. */
  release(result?: StoredResult, keepMs = 0): void {
    this.runner?.release(result, keepMs);
  }

  private async write(): Promise<Outcome> {
    for (let attempt = 1; ; attempt++) {
      const began = performance.now();
      try {
        return await this.runAgain();
      } catch (error) {
        if (!(error instanceof LostRace)) throw error;
        if (attempt >= LIMITS.writeAttempts)
          throw new NunatakError('CONFLICT', `The statement was run ${attempt} times. ${error.message}`);
      }
      const spreadMs = Math.min((performance.now() - began) * Math.min(attempt, MOST_SPREAD), LONGEST_PAUSE_MS);
      await abortable(sleep(Math.random() * spreadMs), this.request.signal);
    }
  }

  /** Drops whatever has been done so far, and guesses nothing. */
  private runAgain(): Promise<Outcome> {
    const { services, request } = this;
    this.runsBefore += this.runner?.runsBegun ?? 0;
    this.runner?.release();
    request.signal.throwIfAborted();
    resetStats(request.stats);
    this.runner = new StatementRunner(
      services,
      { ...request, runsBefore: this.runsBefore },
      services.recall.begin(false),
    );
    return this.runner.run();
  }
}
