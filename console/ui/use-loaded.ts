import { useEffect, useMemo, useState } from 'preact/hooks';

export interface Loaded<T> {
  readonly value?: T;
  readonly error?: unknown;
  /** Loads again, and keeps the value until the new one has come. */
  readonly reload: () => void;
}

/** Loads whenever `inputs` change, and aborts a load that is no longer wanted. `show` gives a value before the last. */
export function useLoaded<T>(
  load: (signal: AbortSignal, show: (value: T) => void) => Promise<T>,
  inputs: readonly unknown[],
): Loaded<T> {
  const subject = useMemo(() => ({}), inputs);
  const [round, setRound] = useState(0);
  const [state, setState] = useState<{ subject: object; value?: T; error?: unknown }>();
  useEffect(() => {
    const controller = new AbortController();
    const tell = (news: Omit<NonNullable<typeof state>, 'subject'>): void => {
      if (!controller.signal.aborted) setState({ subject, ...news });
    };
    load(controller.signal, (value) => tell({ value })).then(
      (value) => tell({ value }),
      (error: unknown) => tell({ error }),
    );
    return () => controller.abort();
  }, [subject, round]);
  const own = state?.subject === subject ? state : undefined;
  return { value: own?.value, error: own?.error, reload: () => setRound(round + 1) };
}
