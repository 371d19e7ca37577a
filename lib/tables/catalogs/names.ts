import { NunatakError } from '../../errors.js';
import { foldName } from '../../sql/quote.js';

export const DEFAULT_SCHEMA = 'main';
export const INFORMATION_SCHEMA = 'information_schema';

/** macOS writes an accent in a file's name as a character of its own, and keyboards do not. */
export function keyOf(name: string): string {
  return foldName(name.normalize());
}

/** The name that is spelled as wanted, or else the only one that differs from it by case. */
export function matchName(wanted: string, names: readonly string[], within: string): string | undefined {
  if (names.includes(wanted)) return wanted;
  const key = keyOf(wanted);
  const [first, second] = names.filter((name) => keyOf(name) === key);
  if (second === undefined) return first;
  const message = `${wanted} could be "${first}" or "${second}" in ${within}. Spell it exactly as one of them.`;
  throw new NunatakError('INVALID_QUERY', message);
}

/** Makes each call once. */
export function memoize<Key extends readonly unknown[], T>(make: (...key: Key) => T): (...key: Key) => T {
  const made = new Map<string, T>();
  return (...key) => {
    const text = JSON.stringify(key, (_, value: unknown) => (typeof value === 'bigint' ? [`${value}`] : value));
    if (!made.has(text)) made.set(text, make(...key));
    return made.get(text) as T;
  };
}
