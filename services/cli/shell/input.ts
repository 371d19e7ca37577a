/** Finds the statements and commands that are complete in what has been typed. */
import { linesOf, type Token, tokenize } from '../../../lib/sql/parsing/tokens.js';

export type Entry =
  /** One or more statements. Blank lines stand for what came before them, so that an error names the right line. */
  | { readonly kind: 'sql'; readonly script: string; readonly isVertical?: boolean }
  | { readonly kind: 'command'; readonly name: string; readonly argument: string };

export interface Cut {
  readonly entries: Entry[];
  /** The statement that has not ended yet. It is empty if there are only blanks and comments. */
  readonly rest: string;
}

/** These are commands without a backslash, when they stand alone where a statement would begin. */
const BARE = new Map([
  ['EXIT', 'q'],
  ['QUIT', 'q'],
  ['HELP', '?'],
]);

/**
 * A backslash outside strings and comments begins a command, which runs to the end of its line. But `\g` and `\G` end a
 * statement as a semicolon does, and `\r` drops it.
 */
export function cutInput(text: string): Cut {
  const entries: Entry[] = [];
  for (let rest = text; ;) {
    const { ended, isOpen, command } = scan(rest);
    if (ended > 0) entries.push({ kind: 'sql', script: rest.slice(0, ended) });
    let open = blank(rest.slice(0, ended)) + rest.slice(ended, command?.start);
    if (!command) return { entries, rest: isOpen ? open : '' };

    const line = restOfLine(rest, command.start);
    const [, name = '', argument = ''] = /^\\?([^\s;]*)(.*?)[\s;]*$/s.exec(line) ?? [];
    const isEnding = command.text === '\\' && /^[gGr]$/.test(name);
    if (!isEnding) entries.push({ kind: 'command', name: BARE.get(command.word) ?? name, argument: argument.trim() });
    else if (name !== 'r') entries.push({ kind: 'sql', script: open, isVertical: name === 'G' });
    if (isEnding) open = blank(open);
    rest = open + rest.slice(command.start + (isEnding ? 2 : line.length));
  }
}

/** Up to the first command: where the last whole statement ends, and whether another has begun. */
function scan(text: string): { ended: number; isOpen: boolean; command?: Token } {
  let [ended, isOpen] = [0, false];
  for (const token of tokenize(text)) {
    const isBare = !isOpen && BARE.has(token.word) && /^[\s;]*$/.test(restOfLine(text, token.end));
    if (isBare || token.text === '\\') return { ended, isOpen, command: token };
    isOpen = token.text !== ';';
    if (!isOpen) ended = token.end;
  }
  return { ended, isOpen };
}

function restOfLine(text: string, start: number): string {
  return /^[^\r\n]*/.exec(text.slice(start))?.[0] ?? '';
}

function blank(text: string): string {
  return '\n'.repeat(linesOf(text).length - 1);
}
