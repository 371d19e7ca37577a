/** The fields of a CSV file's rows. It is RFC 4180, with any line ending, spaces around quotes, and quotes inside bare text. */
import { z } from 'zod';
import { withoutSpaces } from './column-profile.js';
import { LineFault } from './faults.js';
import type { Piece, Syntax, TextRecord } from './records.js';
import { countLines } from './text-stream.js';

export const dialectSchema = z.object({
  delimiter: z.string(),
  /** Empty if there is none. */
  quote: z.string(),
  escape: z.string(),
  trims: z.boolean(),
  /** The fields in a row. */
  width: z.number(),
  keepsBlankRows: z.boolean(),
});

export type Dialect = Readonly<z.infer<typeof dialectSchema>>;

export interface CsvRecord extends TextRecord {
  readonly fields: string[];
  readonly ending: string;
  readonly hasQuotes: boolean;
  /** It takes a liberty that DuckDB's reader might understand otherwise. */
  readonly isOdd: boolean;
}

const QUOTE_ADVICE =
  'Mend the line, or set the table option quote to none if quotes are plain text, or escape to \\ if they are written as \\".';

export class CsvSyntax implements Syntax<CsvRecord> {
  readonly advice = `A quote may be open. ${QUOTE_ADVICE}`;
  private readonly lineStop: RegExp;
  private readonly fieldStop: RegExp;
  private readonly quotedStop: RegExp;

  constructor(private readonly dialect: Pick<Dialect, 'delimiter' | 'quote' | 'escape' | 'trims'>) {
    const { delimiter, quote, escape } = dialect;
    this.lineStop = anyOf(`\r\n${quote}`);
    this.fieldStop = anyOf(`\r\n${delimiter}`);
    this.quotedStop = anyOf(quote + escape);
  }

  parse(piece: Piece, start: number, line: number): CsvRecord | undefined {
    const { delimiter, quote, trims } = this.dialect;
    const stop = find(this.lineStop, piece.text, start);
    if (piece.text[stop] === quote) return this.parseQuoted(piece, start, line);
    const ending = endingAt(piece, stop);
    if (ending === undefined) return undefined;
    const bare = piece.text.slice(start, stop).split(delimiter);
    const fields = trims ? bare.map(withoutSpaces) : bare;
    return {
      piece,
      start,
      end: stop + ending.length,
      line,
      nextLine: line + 1,
      fields,
      ending,
      hasQuotes: false,
      isOdd: trims,
    };
  }

  private parseQuoted(piece: Piece, start: number, line: number): CsvRecord | undefined {
    const { delimiter, quote, escape, trims } = this.dialect;
    const { text } = piece;
    const fields: string[] = [];
    let [at, breaks, isOdd] = [start, 0, trims || escape !== quote];
    for (; ; at++) {
      const opening = this.afterSpaces(at, text);
      if (text[opening] === quote) {
        const quoted = this.quotedAt(piece, opening + 1, line + breaks);
        if (!quoted) return undefined;
        fields.push(quoted.value);
        const next = this.afterSpaces(quoted.end, text);
        isOdd ||= opening > at || next > quoted.end;
        at = next;
        if (at < text.length && !`\r\n${delimiter}`.includes(text.charAt(at)))
          throw new LineFault(line + breaks, `has a field that goes on after its closing quote. ${QUOTE_ADVICE}`);
        breaks += countLines(quoted.value);
      } else {
        const stop = find(this.fieldStop, text, at);
        const bare = text.slice(at, stop);
        fields.push(trims ? withoutSpaces(bare) : bare);
        isOdd ||= bare.includes(quote);
        at = stop;
      }
      if (text[at] !== delimiter) break;
    }
    const ending = endingAt(piece, at);
    if (ending === undefined) return undefined;
    return {
      piece,
      start,
      end: at + ending.length,
      line,
      nextLine: line + breaks + 1,
      fields,
      ending,
      hasQuotes: true,
      isOdd,
    };
  }

  private quotedAt({ text, isLast }: Piece, from: number, line: number): { value: string; end: number } | undefined {
    const { quote, escape } = this.dialect;
    let value = '';
    for (let at = from; ;) {
      const stop = find(this.quotedStop, text, at);
      if (stop === text.length) {
        if (isLast) throw new LineFault(line, `opens a quote that is never closed. ${QUOTE_ADVICE}`);
        return undefined;
      }
      value += text.slice(at, stop);
      const next = text[stop + 1];
      const isEscape = text[stop] === escape && (next === quote || next === escape);
      if (!isEscape && text[stop] === quote) return { value, end: stop + 1 };
      value += isEscape ? next : escape;
      at = stop + (isEscape ? 2 : 1);
    }
  }

  private afterSpaces(from: number, text: string): number {
    let at = from;
    while (text[at] === ' ' && this.dialect.delimiter !== ' ') at++;
    return at;
  }
}

export function isBlank({ fields }: CsvRecord): boolean {
  return fields.every((field) => withoutSpaces(field) === '');
}

/**
 * An empty line is no row even where blank rows are kept, unless the table has one column. There, writers put `""` for a
 * NULL so that it is not taken for a blank line.
 */
export function isRow(record: CsvRecord, { width, quote, keepsBlankRows }: Dialect): boolean {
  if (!isBlank(record)) return true;
  if (width > 1) return keepsBlankRows && record.fields.length > 1;
  return keepsBlankRows || record.piece.text[record.start] === quote;
}

/** Nothing if it is too soon to say. */
function endingAt({ text, isLast }: Piece, at: number): string | undefined {
  if (text[at] === '\n') return '\n';
  if (text[at + 1] === '\n') return '\r\n';
  return at + 1 < text.length || isLast ? text.charAt(at) : undefined;
}

function anyOf(characters: string): RegExp {
  return new RegExp(`[${characters.replace(/[\\\]^-]/g, '\\$&')}]`, 'g');
}

/** The text's length if there is no match. */
export function find(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex - 1 : text.length;
}
