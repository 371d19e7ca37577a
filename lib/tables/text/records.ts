/** Cuts text into records, such as the rows of a CSV file, whatever pieces it arrives in. */
import { formatSize } from '../../basics/sizes.js';
import { isSliceOver, nextSlice } from '../../basics/time-slices.js';
import { LIMITS } from '../../limits.js';
import { LineFault } from './faults.js';

/** Text that begins with a record. */
export interface Piece {
  readonly text: string;
  /** The bytes of all the text before it, in UTF-8. */
  readonly offset: number;
  readonly isLast: boolean;
}

export interface TextRecord {
  readonly piece: Piece;
  /** In the piece's text. */
  readonly start: number;
  readonly end: number;
  /** The line that it begins on, and the one that the next does. */
  readonly line: number;
  readonly nextLine: number;
}

export interface Syntax<Record extends TextRecord> {
  /** Nothing if the piece ends before the record does. In the last piece, a record ends with the text or is a fault. */
  parse(piece: Piece, start: number, line: number): Record | undefined;
  /** For a record that goes on and on. */
  readonly advice: string;
}

/** Where to begin: after so many characters, on this line. */
export interface Beginning {
  readonly start: number;
  readonly line: number;
}

export async function* recordsOf<Record extends TextRecord>(
  texts: AsyncIterable<string>,
  syntax: Syntax<Record>,
  signal: AbortSignal,
  { start, line }: Beginning = { start: 0, line: 1 },
): AsyncIterable<Record[]> {
  let [rest, offset] = ['', 0];
  const cut = (text: string, isLast: boolean): Record[] => {
    const piece = { text, offset, isLast };
    const records: Record[] = [];
    let at = Math.min(start, text.length);
    start -= at;
    for (let record; at < text.length && (record = syntax.parse(piece, at, line)); at = record.end) {
      if (record.end - at > LIMITS.textRowCharacters) throw tooLong(line, syntax.advice);
      records.push(record);
      line = record.nextLine;
    }
    rest = text.slice(at);
    offset += Buffer.byteLength(text.slice(0, at));
    if (rest.length > LIMITS.textRowCharacters) throw tooLong(line, syntax.advice);
    return records;
  };
  // A long record is tried again only when its text has doubled, so that its time does not grow with the square.
  let tried = 0;
  for await (const text of texts) {
    if (isSliceOver()) await nextSlice();
    signal.throwIfAborted();
    rest += text;
    if (rest.length < 2 * tried) continue;
    yield cut(rest, false);
    tried = rest.length;
  }
  yield cut(rest, true);
}

/** The bytes of all the text before a character of a piece, in UTF-8. */
export function offsetOf({ text, offset }: Piece, at: number): number {
  return offset + Buffer.byteLength(text.slice(0, at));
}

function tooLong(line: number, advice: string): LineFault {
  return new LineFault(line, `begins a row of more than ${formatSize(LIMITS.textRowCharacters)}. ${advice}`);
}
