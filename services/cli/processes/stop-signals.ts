export interface StopSignals {
  /** Aborts on SIGTERM, SIGINT or SIGHUP, or when the process that started this one lets go of it. */
  readonly stop: AbortSignal;
  /** Aborts when there is no time to drain: on all of those but the first SIGTERM. A signal after that kills. */
  readonly hurry: AbortSignal;
}

export function stopSignals(drains: boolean): StopSignals {
  const [stop, hurry] = [new AbortController(), new AbortController()];
  const events = ['SIGINT', 'SIGTERM', 'SIGHUP', 'disconnect'];
  const listener = (signal?: string): void => {
    const mayDrain = drains && signal === 'SIGTERM' && !stop.signal.aborted;
    stop.abort();
    if (mayDrain) return;
    for (const event of events) process.off(event, listener);
    hurry.abort();
  };
  for (const event of events) process.on(event, listener);
  // The parent may have let go while this process was loading.
  if (process.send && !process.connected) listener();
  return { stop: stop.signal, hurry: hurry.signal };
}

export function stopSignal(): AbortSignal {
  return stopSignals(false).stop;
}
