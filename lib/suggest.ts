import { closest } from 'fastest-levenshtein';

const LONGEST_NAME = 256;

/** A sentence that offers the nearest of the known names, with a space in front. Case does not count. */
export function didYouMean(name: string, known: readonly string[]): string {
  if (known.length === 0) return '';
  const folded = known.map((each) => each.toLowerCase());
  return ` Did you mean "${known[folded.indexOf(closest(name.slice(0, LONGEST_NAME).toLowerCase(), folded))]}"?`;
}
