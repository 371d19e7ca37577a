import { hasErrorCode, NunatakError } from '../../lib/errors.js';
import type { Job, JobSummary } from '../../lib/protocol/job.js';
import type { Api } from './api.js';
import { pause } from './pause.js';

/** How often a running job is looked at. */
export const PROGRESS_SECONDS = 0.3;
/** A job outlives its coordinator, so a break is waited out for this long. */
const PATIENCE_MS = 30_000;
const RETRY_MS = 1000;

/** As `hasEnded` of the protocol, whose module would bring all the schemas into the bundle. */
export function isActive({ state }: Pick<JobSummary, 'state'>): boolean {
  return state === 'queued' || state === 'running';
}

/** Tells of each state of a job until it has ended. An abort stops the looking, and not the job. */
export async function followJob(
  api: Api,
  first: Job,
  signal: AbortSignal,
  onChange?: (job: Job) => void,
): Promise<Job> {
  let [job, heardAt] = [first, performance.now()];
  for (onChange?.(job); isActive(job); onChange?.(job)) {
    try {
      job = await api.get(job.id, PROGRESS_SECONDS, signal);
      heardAt = performance.now();
    } catch (error) {
      if (!hasErrorCode(error, 'UNAVAILABLE') || performance.now() - heardAt > PATIENCE_MS) throw error;
      await pause(RETRY_MS, signal);
    }
  }
  return job;
}

/** Waits for a job to succeed, or throws its error. An abort cancels it. */
export async function finishJob(api: Api, first: Job, signal: AbortSignal): Promise<Job> {
  const job = await followJob(api, first, signal).catch((error: unknown) => {
    api.cancel(first.id).catch(() => undefined);
    throw error;
  });
  if (job.error) throw new NunatakError(job.error.code, job.error.message);
  if (job.state === 'cancelled') throw new NunatakError('CONFLICT', `Query ${job.id} was cancelled`);
  return job;
}
