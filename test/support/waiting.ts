import { expect } from 'vitest';

/** A query that runs until it is stopped. */
export const ENDLESS_SQL = 'SELECT max(hash(i)) FROM range(1000000000000000) t(i)';

/** For a state that no event announces. The deadline is there to end a failing test, not to time a passing one. */
export function eventually<T>(read: () => T | Promise<T>) {
  return expect.poll(read, { interval: 20, timeout: 60_000 });
}
