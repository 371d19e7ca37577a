import { useEffect, useRef, useState } from 'preact/hooks';
import { formatSize } from '../../lib/basics/sizes.js';
import { messageOf, NunatakError } from '../../lib/errors.js';
import { LIMITS } from '../../lib/limits.js';
import type { Api } from '../api/api.js';
import { finishJob } from '../api/follow-job.js';
import { type Upload, upload } from '../api/upload.js';
import { useServices } from '../services.js';

export type LoadState =
  | { readonly kind: 'idle' }
  | { readonly kind: 'busy'; readonly sent: number }
  | { readonly kind: 'failed'; readonly message: string }
  | { readonly kind: 'done'; readonly rows: number };

/** One load at a time. It is cancelled when its component goes. */
export function useLoad(): [LoadState, (request: Upload) => Promise<LoadState>] {
  const { api, refreshCatalog } = useServices();
  const [state, setState] = useState<LoadState>({ kind: 'idle' });
  const gone = useRef(new AbortController()).current;
  useEffect(() => () => gone.abort(), []);

  async function start(request: Upload): Promise<LoadState> {
    const onSent = (sent: number): void => setState({ kind: 'busy', sent });
    onSent(0);
    const outcome = await load(api, request, gone.signal, onSent).then(
      (rows): LoadState => ({ kind: 'done', rows }),
      (error: unknown): LoadState => ({ kind: 'failed', message: messageOf(error) }),
    );
    setState(outcome);
    // A cancel may have come too late for the commit.
    if (outcome.kind === 'done' || gone.signal.aborted) refreshCatalog();
    return outcome;
  }

  return [state, start];
}

/** Returns the rows that were added. */
async function load(api: Api, request: Upload, signal: AbortSignal, onSent: (share: number) => void): Promise<number> {
  if (request.file.size > LIMITS.loadBytes)
    throw new NunatakError(
      'LIMIT_EXCEEDED',
      `A file may have ${formatSize(LIMITS.loadBytes)} at most. Gzip it, or load it in parts.`,
    );
  const job = await finishJob(api, await upload(api, request, signal, onSent), signal);
  return job.rowsAffected ?? 0;
}
