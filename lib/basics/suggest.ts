import { closest, distance } from 'fastest-levenshtein';

const LONGEST_NAME = 256;

/** Whether a name could be a slip of the hand for one of the known ones. */
export function isNear(name: string, known: readonly string[]): boolean {
  return known.some((each) => distance(name.slice(0, LONGEST_NAME), each) <= 2);
}

/** A sentence that offers the nearest of the known names, with a space in front. Case does not count. */
export function didYouMean(name: string, known: readonly string[]): string {
  if (known.length === 0) return '';
  const folded = known.map((each) => each.toLowerCase());
  return ` Did you mean "${known[folded.indexOf(closest(name.slice(0, LONGEST_NAME).toLowerCase(), folded))]}"?`;
}
