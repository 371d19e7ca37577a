import { NunatakError } from '../../errors.js';
import { foldName } from '../../sql/quote.js';

export const DEFAULT_SCHEMA = 'main';
export const INFORMATION_SCHEMA = 'information_schema';
export const SYSTEM_SCHEMA = 'system';

/** macOS writes an accent in a file's name as a character of its own, and keyboards do not. */
export function keyOf(name: string): string {
  return foldName(name.normalize());
}

/** The name that is spelled as wanted, or else those that differ from it only by case. */
export function meaningsOf(wanted: string, names: readonly string[]): string[] {
  if (names.includes(wanted)) return [wanted];
  const key = keyOf(wanted);
  return names.filter((name) => keyOf(name) === key);
}

/** The one name that is meant. It is chosen among `all`, so that a name that is not `shown` never means its namesake. */
export function matchName(
  wanted: string,
  { all, shown }: { readonly all: readonly string[]; readonly shown: readonly string[] },
  within: string,
): string | undefined {
  const [first, second] = meaningsOf(wanted, all)
    .filter((name) => shown.includes(name))
    .sort();
  if (second === undefined) return first;
  const message = `${wanted} could be "${first}" or "${second}" in ${within}. Spell it exactly as one of them.`;
  throw new NunatakError('INVALID_QUERY', message);
}
