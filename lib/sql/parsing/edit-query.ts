import type { Query } from './statement.js';
import { indexOfByte } from '../errors/user-errors.js';

/** Indexes into a query's text. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/** Text that takes the place of some of a query's own. */
export interface Edit extends Span {
  readonly text: string;
}

/** The edits are in order, and do not overlap. Errors in the new query still point into the user's own text. */
export function editQuery({ sql, origin }: Query, edits: readonly Edit[]): Query {
  const pieces = edits.map(({ start, text }, index) => sql.slice(edits[index - 1]?.end ?? 0, start) + text);
  const edited = pieces.join('') + sql.slice(edits.at(-1)?.end);
  const indexOf = (byte: number): number | undefined => {
    let index = indexOfByte(edited, byte);
    if (index === undefined) return undefined;
    for (const { start, end, text } of edits) {
      if (index < start) break;
      index = index < start + text.length ? start : index - text.length + end - start;
      if (index <= end) break;
    }
    return origin.indexOf(Buffer.byteLength(sql.slice(0, index)));
  };
  return { sql: edited, origin: { text: origin.text, indexOf } };
}
