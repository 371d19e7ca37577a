import { quoteList, quoteText } from '../../sql/quote.js';
import { shown } from './faults.js';
import { DOUBTFUL, type Family, FITS, isReadable, type Reading } from './reading.js';

/** What programs write for a missing value. In a column of text, these are text. */
const MISSING = new Set(['', 'NULL', 'null', 'NA', 'N/A', 'n/a', '#N/A', '\\N', 'None']);
const LONGEST_MISSING = 4;
const SPACES = ' \t\u00a0';
/** No longer text is a number or a time. */
const LONGEST_VALUE = 400;

/** A value, as a message shows it. */
export interface Sighting {
  readonly line: number;
  readonly value: string;
}

export interface Candidate {
  readonly reading: Reading;
  verdict: number;
  firstDoubt?: Sighting;
}

/** What all of one column's values in one file can be read as. */
export class ColumnProfile {
  /** The readings that no value has ruled out. */
  candidates: Candidate[];
  /** The value that ruled out the last of them. */
  misfit: Sighting | undefined;
  /** The first that is not missing. */
  first: Sighting | undefined;
  /** Some values have spaces around them, or are words for a missing one. */
  isUntidy = false;

  constructor(readings: readonly Reading[]) {
    this.candidates = readings.map((reading) => ({ reading, verdict: 0 }));
  }

  /** Takes a field of a file whose values are all text. */
  addText(field: string, line: number): void {
    if (this.candidates.length === 0 && this.first) return;
    const text = withoutSpaces(field);
    const isValue = !isMissing(text);
    if (!isValue || text.length !== field.length) this.isUntidy = true;
    if (isValue) this.add(text, line);
  }

  /** `family` is the only one that the value can be of. */
  add(text: string, line: number, family?: Family): void {
    this.first ??= sighting(text, line);
    let hasLosses = false;
    for (const candidate of this.candidates) {
      const { reading } = candidate;
      const mayFit = text.length <= LONGEST_VALUE && (family ?? reading.family) === reading.family;
      const verdict = mayFit ? reading.judge(text) : 0;
      if (verdict & DOUBTFUL) candidate.firstDoubt ??= sighting(text, line);
      candidate.verdict = verdict & FITS ? candidate.verdict | verdict : 0;
      hasLosses ||= !isReadable(candidate.verdict);
    }
    if (!hasLosses) return;
    this.candidates = this.candidates.filter(({ verdict }) => isReadable(verdict));
    if (this.candidates.length === 0) this.misfit = sighting(text, line);
  }

  /** SQL for the text that the readings were given. */
  textSql(field: string): string {
    if (!this.isUntidy) return field;
    const text = `trim(${field}, ${quoteText(SPACES)})`;
    return `CASE WHEN NOT list_contains(${quoteList([...MISSING])}, ${text}) THEN ${text} END`;
  }
}

/** `text` has no spaces around it. */
export function isMissing(text: string): boolean {
  return text.length <= LONGEST_MISSING && MISSING.has(text);
}

export function withoutSpaces(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && isSpace(text.charCodeAt(start))) start++;
  while (start < end && isSpace(text.charCodeAt(end - 1))) end--;
  return end - start === text.length ? text : text.slice(start, end);
}

function isSpace(code: number): boolean {
  return code === 0x20 || code === 0x09 || code === 0xa0;
}

function sighting(text: string, line: number): Sighting {
  return { line, value: shown(text) };
}
