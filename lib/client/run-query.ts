import { setTimeout as sleep } from 'node:timers/promises';
import { abortable } from '../basics/abortable.js';
import { NunatakError } from '../errors.js';
import { hasEnded, type Job, type JobApi, type QueryRequest } from '../protocol/job.js';

export type SucceededJob = Job & { readonly result: NonNullable<Job['result']> };

export interface RunOptions {
  /** Its abort cancels the job. */
  readonly signal?: AbortSignal;
  /** Called a few times a second while the job runs. */
  readonly onProgress?: (job: Job) => void;
}

const PROGRESS_SECONDS = 0.2;
/** Short, since a frozen server shows only by staying silent for longer than this. */
const QUIET_SECONDS = 5;
/** How long an abort waits for its cancel, when no server answers. */
const CANCEL_MS = 5000;
/** A job comes without its rows while no shuffle node that holds them is within reach. */
const RESULT_PAUSES_MS = [200, 800, 2000];

/** Runs one statement to its end. Throws the job's error if it fails. */
export async function runQuery(api: JobApi, request: QueryRequest, options: RunOptions = {}): Promise<SucceededJob> {
  const { signal } = options;
  signal?.throwIfAborted();
  const givenUp = new AbortController();
  const giveUp = (): void => void setTimeout(() => givenUp.abort(signal?.reason), CANCEL_MS).unref();
  signal?.addEventListener('abort', giveUp);
  let job = await abortable(waitForEnd(api, request, options, givenUp.signal), givenUp.signal).finally(() =>
    signal?.removeEventListener('abort', giveUp),
  );
  const { id } = job;
  // A write that committed before the cancel reached it has happened, and its caller must hear of that.
  if (job.result?.columns.length !== 0) signal?.throwIfAborted();
  if (job.error) throw new NunatakError(job.error.code, job.error.message);
  if (job.state === 'cancelled') throw new NunatakError('CONFLICT', `Query ${id} was cancelled`);
  for (const pause of RESULT_PAUSES_MS)
    job = job.result ? job : await abortable(sleep(pause), signal).then(() => api.get(id, 0));
  if (!job.result) throw new NunatakError('UNAVAILABLE', `The result of query ${id} is no longer there`);
  return { ...job, result: job.result };
}

async function waitForEnd(
  api: JobApi,
  request: QueryRequest,
  { signal, onProgress }: RunOptions,
  givenUp: AbortSignal,
): Promise<Job> {
  const waitSeconds = signal || onProgress ? PROGRESS_SECONDS : QUIET_SECONDS;
  let job = await api.submit(request, { waitSeconds, signal: givenUp });
  const { id } = job;
  const cancel = (): void => void api.cancel(id).catch(() => undefined);
  if (signal?.aborted) cancel();
  signal?.addEventListener('abort', cancel);
  try {
    while (!hasEnded(job)) {
      givenUp.throwIfAborted();
      onProgress?.(job);
      job = await api.get(id, onProgress ? PROGRESS_SECONDS : QUIET_SECONDS);
    }
    return job;
  } finally {
    signal?.removeEventListener('abort', cancel);
  }
}

/** A job's rows, a page at a time. */
export async function* pagesOf(api: JobApi, { id, result }: SucceededJob): AsyncGenerator<unknown[][]> {
  yield result.rows;
  for (let token = result.nextPageToken; token !== null;) {
    const page = await api.page(id, token);
    yield page.rows;
    token = page.nextPageToken;
  }
}
