/** Finds the objects in a JSON file: one on each line, or the elements of one array. It does not look inside them. */
import { find } from './csv-syntax.js';
import { LineFault } from './faults.js';
import type { Piece, Syntax, TextRecord } from './records.js';
import { countLines } from './text-stream.js';

export interface JsonRecord extends TextRecord {
  /** An object's text, or else what stands between two objects. */
  readonly text: string;
  readonly isObject: boolean;
}

const BRACKETS = /["{}[\]]/g;
const STRING_STOP = /["\\]/g;
const OBJECT_START = /\{/g;

export const JSON_LINES: Syntax<JsonRecord> = {
  advice: 'Each line must be one JSON object.',
  parse(piece, start, line) {
    const stop = piece.text.indexOf('\n', start);
    if (stop < 0 && !piece.isLast) return undefined;
    const end = stop < 0 ? piece.text.length : stop + 1;
    const text = piece.text.slice(start, end).trim();
    return { piece, start, end, line, nextLine: line + 1, text, isObject: text !== '' };
  },
};

/** It can begin at any of the array's elements. */
export const JSON_ARRAY: Syntax<JsonRecord> = {
  advice: 'Each element of the array must be one JSON object.',
  parse(piece, start, line) {
    const isObject = piece.text[start] === '{';
    const end = isObject ? endOfObject(piece, start, line) : find(OBJECT_START, piece.text, start);
    if (end === undefined || (!isObject && end === piece.text.length && !piece.isLast)) return undefined;
    const text = piece.text.slice(start, end);
    return { piece, start, end, line, nextLine: line + countLines(text), text, isObject };
  },
};

function endOfObject({ text, isLast }: Piece, start: number, line: number): number | undefined {
  for (let [at, depth] = [start, 0]; at < text.length; at = find(BRACKETS, text, at + 1)) {
    const character = text[at];
    if (character === '"') {
      at = find(STRING_STOP, text, at + 1);
      while (text[at] === '\\') at = find(STRING_STOP, text, at + 2);
    } else if (character === '{' || character === '[') depth++;
    else if (--depth === 0) return at + 1;
  }
  if (isLast) throw new LineFault(line, 'begins an object that is never closed. The file may be cut short.');
  return undefined;
}
