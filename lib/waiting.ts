import { setMaxListeners } from 'node:events';

/** Stops waiting when the signal is aborted. The work itself goes on, for whoever else waits for it. */
export async function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  let abort!: () => void;
  const aborted = new Promise<never>((_, reject) => (abort = () => reject(signal.reason as Error)));
  if (signal.aborted) abort();
  signal.addEventListener('abort', abort);
  return Promise.race([aborted, work]).finally(() => signal.removeEventListener('abort', abort));
}

/** Like `Promise.all`, but the first failure aborts the rest, and is raised only when they have all ended. */
export async function allOrNone<T, R>(
  items: readonly T[],
  signal: AbortSignal,
  work: (item: T, signal: AbortSignal) => Promise<R>,
): Promise<R[]> {
  signal.throwIfAborted();
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const abort = (): void => controller.abort(signal.reason);
  signal.addEventListener('abort', abort);
  const all = items.map(async (item) => work(item, controller.signal));
  await Promise.all(all.map((each) => each.catch((error: unknown) => controller.abort(error))));
  signal.removeEventListener('abort', abort);
  controller.signal.throwIfAborted();
  return Promise.all(all);
}
