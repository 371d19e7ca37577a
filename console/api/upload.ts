import { NunatakError } from '../../lib/errors.js';
import type { Job } from '../../lib/protocol/job.js';
import { type Api, onceOnly, withQuery } from './api.js';
import { PROGRESS_SECONDS } from './follow-job.js';

/** An upload may take this long, and a millisecond more for each of so many bytes. */
const [UPLOAD_MS, BYTES_PER_MS] = [10 * 60_000, 10];

export interface Upload {
  readonly file: File;
  readonly table: string;
  readonly options: Readonly<Record<string, string | undefined>>;
}

/**
 * Sends a file from disk, and returns the job that loads it. `fetch` would tell nothing of the progress. An abort stops the
 * sending, but once all is sent a job may exist, so its id is waited for.
 */
export async function upload(
  api: Api,
  { file, table, options }: Upload,
  signal: AbortSignal,
  onSent: (share: number) => void,
): Promise<Job> {
  const request = new XMLHttpRequest();
  const query = { ...options, fileName: file.name, wait: PROGRESS_SECONDS };
  request.open('POST', withQuery(`v1/tables/${encodeURIComponent(table)}/load`, query));
  request.timeout = UPLOAD_MS + Math.ceil(file.size / BYTES_PER_MS);
  for (const [name, value] of Object.entries({
    ...api.headers,
    ...onceOnly(),
    'content-type': 'application/octet-stream',
  }))
    request.setRequestHeader(name, value);
  const abort = (): void => request.abort();
  signal.addEventListener('abort', abort);
  request.upload.addEventListener('load', () => signal.removeEventListener('abort', abort));
  request.upload.addEventListener('progress', ({ loaded, total }) => onSent(loaded / Math.max(1, total)));
  await new Promise((resolve) => {
    request.addEventListener('loadend', resolve);
    request.send(file);
  });
  if (request.status !== 0) return api.read(request.responseText, request.status);
  signal.throwIfAborted();
  const advice = 'If the file has changed, choose it again. Otherwise see in the history whether the load began.';
  throw new NunatakError('UNAVAILABLE', `The upload broke off. ${advice}`);
}
