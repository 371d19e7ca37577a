import { setMaxListeners } from 'node:events';

/** Like `Promise.all`, but the first failure aborts the rest, and is raised only when they have all ended. */
export async function allOrNone<T, R>(
  items: readonly T[],
  signal: AbortSignal,
  work: (item: T, signal: AbortSignal) => Promise<R>,
): Promise<R[]> {
  signal.throwIfAborted();
  const controller = new AbortController();
  setMaxListeners(0, signal, controller.signal);
  const abort = (): void => controller.abort(signal.reason);
  signal.addEventListener('abort', abort);
  const all = items.map(async (item) => work(item, controller.signal));
  await Promise.all(all.map((each) => each.catch((error: unknown) => controller.abort(error))));
  signal.removeEventListener('abort', abort);
  controller.signal.throwIfAborted();
  return Promise.all(all);
}
