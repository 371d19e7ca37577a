import type { Job } from '../../lib/protocol/job.js';
import type { Api } from '../api/api.js';
import { followJob, isActive, PROGRESS_SECONDS } from '../api/follow-job.js';
import type { Statement } from '../editor/statements.js';
import { type Settings, withChanges } from './settings.js';

export interface RunListener {
  onProgress(job: Job, position: number): void;
  onEnd(job: Job, statement: Statement): void;
}

/** Runs statements in turn, each with the settings that those before it left, until one does not succeed. */
export class ScriptRun {
  private readonly left = new AbortController();
  private isCancelled = false;
  private job: Job | undefined;

  constructor(private readonly api: Api) {}

  async run(statements: readonly Statement[], first: Settings, listener: RunListener): Promise<void> {
    let settings = first;
    for (const [position, statement] of statements.entries()) {
      this.job = await this.api.submit({ sql: statement.sql, settings }, PROGRESS_SECONDS);
      // A cancel may have come before the job had an id.
      if (this.isCancelled) await this.cancel();
      this.job = await followJob(this.api, this.job, this.left.signal, (job) => listener.onProgress(job, position));
      this.left.signal.throwIfAborted();
      listener.onEnd(this.job, statement);
      if (this.job.state !== 'succeeded' || this.isCancelled) return;
      settings = withChanges(settings, this.job.settingsChanged);
    }
  }

  async cancel(): Promise<void> {
    this.isCancelled = true;
    if (this.job && isActive(this.job)) await this.api.cancel(this.job.id);
  }

  /** The statement that is running goes on, and no other begins. */
  leave(): void {
    this.left.abort();
  }
}
