/** What one pass over all of a text file finds. It holds for that version of the file, read with those options. */
import { z } from 'zod';
import type { TableOptions } from '../files/table-options.js';
import type { ColumnProfile } from './column-profile.js';
import { dialectSchema } from './csv-syntax.js';
import type { JsonShape } from './json-shape.js';
import { offsetOf, type TextRecord } from './records.js';

/** A task can begin to read about this often. */
const MARK_BYTES = 1024 ** 2;

export const syntaxSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('csv'), dialect: dialectSchema, newline: z.string(), hasQuotes: z.boolean() }),
  z.object({ kind: z.literal('json'), isArray: z.boolean() }),
]);

export type FileSyntax = z.infer<typeof syntaxSchema>;

export interface SurveyedColumn {
  readonly name: string;
  readonly position: number;
  readonly profile: ColumnProfile;
  /** Of its values that are JSON objects or arrays. */
  readonly nested?: JsonShape;
}

interface Mark {
  readonly row: number;
  /** In the file's text as UTF-8. */
  readonly offset: number;
}

export interface Survey {
  readonly syntax: FileSyntax;
  readonly columns: readonly SurveyedColumn[];
  /** The first is at the first row, and the last after the last row. */
  readonly marks: readonly Mark[];
  readonly rows: number;
  /** In characters. */
  readonly longestRow: number;
  /** DuckDB can read the text between two marks as it stands. */
  readonly isRegular: boolean;
  /** It can also read the whole text, if it is told whether that begins with a header. */
  readonly whole?: { readonly hasHeader: boolean };
}

export interface SurveyRequest {
  readonly options: TableOptions;
  /** The delimiter that the file's name suggests. */
  readonly usualDelimiter: string;
  readonly signal: AbortSignal;
  /** The type that a column must have, if any. */
  typeOf(column: string): string | undefined;
}

/** Counts a file's rows, and notes where some of them begin. */
export class RowMarks {
  private rows = 0;
  private longestRow = 0;
  private readonly marks: Mark[] = [];
  private last: TextRecord | undefined;

  add(record: TextRecord): void {
    const { piece, start, end } = record;
    if (piece !== this.last?.piece && piece.offset - (this.marks.at(-1)?.offset ?? -Infinity) >= MARK_BYTES)
      this.marks.push({ row: this.rows, offset: offsetOf(piece, start) });
    this.rows++;
    this.longestRow = Math.max(this.longestRow, end - start);
    this.last = record;
  }

  finish(): Pick<Survey, 'marks' | 'rows' | 'longestRow'> {
    const { last, rows, longestRow } = this;
    return {
      marks: last ? [...this.marks, { row: rows, offset: offsetOf(last.piece, last.end) }] : [],
      rows,
      longestRow,
    };
  }
}
