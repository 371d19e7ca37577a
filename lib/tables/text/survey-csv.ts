import { formatCount, formatSize } from '../../basics/sizes.js';
import { LIMITS } from '../../limits.js';
import { foldName } from '../../sql/quote.js';
import type { TableOptions } from '../files/table-options.js';
import { ColumnProfile, withoutSpaces } from './column-profile.js';
import { type CsvLayout, findLayout, LAYOUT_LINES } from './csv-layout.js';
import { type CsvRecord, CsvSyntax, isRow } from './csv-syntax.js';
import { LineFault, shown } from './faults.js';
import { readingsFor } from './readings.js';
import { recordsOf } from './records.js';
import { RowMarks, type Survey, type SurveyRequest } from './survey.js';
import { countLines, lookAhead } from './text-stream.js';

/** Of the rows that `skipLastRows` has it keep in memory. */
const MOST_HELD_BYTES = 64 * 1024 ** 2;
const TOTALS = /^((grand |sub)?totals?|sum|summe|gesamt|totaal|totale):?$/i;

/** Nothing for a file that has no header and no row. */
export async function surveyCsv(texts: AsyncIterable<string>, request: SurveyRequest): Promise<Survey | undefined> {
  const { options, signal } = request;
  let [lines, characters] = [0, 0];
  const { first, isAll, all } = await lookAhead(texts, (text) => {
    lines += countLines(text);
    characters += text.length;
    return lines > (options.skipRows ?? 0) + LAYOUT_LINES || characters > 2 * LIMITS.textRowCharacters;
  });
  const layout = findLayout({ text: first.join(''), offset: 0, isLast: isAll }, options, request.usualDelimiter);
  if (!layout) return undefined;
  const survey = new CsvSurvey(layout, request);
  for await (const records of recordsOf(all, new CsvSyntax(layout.dialect), signal, layout.beginning))
    for (const record of records) survey.add(record);
  return survey.finish();
}

class CsvSurvey {
  private readonly options: TableOptions;
  private readonly marks = new RowMarks();
  private readonly names: string[];
  private readonly profiles: ColumnProfile[];
  /** The rows that may turn out to be the last, which `skipLastRows` leaves out. */
  private readonly held: CsvRecord[] = [];
  private last: CsvRecord | undefined;
  private newline: string | undefined;
  private hasLineBreaks = false;
  private hasQuotes = false;
  private isRegular = true;
  /** The line of the first blank record since the last row. */
  private blankLine: number | undefined;

  constructor(
    private readonly layout: CsvLayout,
    request: SurveyRequest,
  ) {
    const { options } = request;
    const habits = { separator: options.decimalSeparator, isCommaTaken: layout.dialect.delimiter === ',' };
    const inferred = readingsFor(options, habits);
    this.options = options;
    this.names = distinctNames(layout.names);
    this.profiles = this.names.map((name) => {
      const type = request.typeOf(name);
      return new ColumnProfile(type === undefined ? inferred : readingsFor(options, { ...habits, type }));
    });
  }

  add(record: CsvRecord): void {
    const { dialect } = this.layout;
    const { blankRows, skipLastRows = 0 } = this.options;
    if (!isRow(record, dialect)) return void (this.blankLine ??= record.line);
    if (this.blankLine !== undefined) {
      if (dialect.width === 1 && !blankRows) {
        const choice = 'Set the table option blankRows to keep or skip.';
        throw new LineFault(this.blankLine, `is blank, which in a file of one column may be a NULL. ${choice}`);
      }
      [this.isRegular, this.blankLine] = [false, undefined];
    }
    if (skipLastRows === 0) return this.addRow(record);
    const due = this.held.push(record) > skipLastRows && this.held.shift();
    if (due) this.addRow(due);
    if (record.piece.offset - (this.held[0] ?? record).piece.offset <= MOST_HELD_BYTES) return;
    const span = `${formatCount(this.held.length, 'row')} of more than ${formatSize(MOST_HELD_BYTES)}`;
    throw new LineFault(record.line, `ends ${span}. Set the table option skipLastRows lower.`);
  }

  finish(): Survey {
    if (this.last && this.options.skipLastRows === undefined) checkTotals(this.last);
    const { dialect, header, isBare } = this.layout;
    const { newline = '\n', hasLineBreaks, hasQuotes } = this;
    const isOrdinary = /^[\t!-~]$/.test(dialect.delimiter) && /^[!-~]?$/.test(dialect.quote);
    const endsPlainly = newline === '\n' || (newline === '\r\n' && !hasLineBreaks);
    const isRegular = this.isRegular && isOrdinary && endsPlainly && !dialect.keepsBlankRows;
    const isHeaderAlike = !header || (header.ending === newline && header.fields.length === dialect.width);
    const isWhole = isRegular && isBare && isHeaderAlike && this.blankLine === undefined && this.held.length === 0;
    const columns = this.profiles
      .map((profile, position) => ({ name: this.names[position] ?? '', position, profile }))
      .filter(({ position, profile }) => this.layout.names[position] !== '' || profile.first);
    const counted = this.marks.finish();
    return {
      ...counted,
      longestRow: Math.max(counted.longestRow, header?.end ?? 0),
      syntax: { kind: 'csv', dialect, newline, hasQuotes },
      columns,
      isRegular,
      whole: isWhole ? { hasHeader: header !== undefined } : undefined,
    };
  }

  private addRow(record: CsvRecord): void {
    const { fields, line, ending } = record;
    const { nullText } = this.options;
    if (fields.length !== this.profiles.length) this.checkWidth(record);
    if (fields[0] === this.layout.header?.fields[0]) this.checkRepeat(record);
    if (record.isOdd || (ending !== '' && ending !== (this.newline ??= ending))) this.isRegular = false;
    // At the start of a task's part, DuckDB would take it for a byte order mark.
    if (fields[0]?.startsWith('\ufeff')) this.isRegular = false;
    if (record.nextLine > line + 1) this.hasLineBreaks = true;
    this.hasQuotes ||= record.hasQuotes;
    for (let at = 0; at < fields.length; at++) {
      const field = fields[at];
      if (field && field !== nullText) this.profiles[at]?.addText(field, line);
    }
    this.marks.add(record);
    this.last = record;
  }

  private checkWidth({ fields, line }: CsvRecord): void {
    const { dialect, header } = this.layout;
    const { width, delimiter } = dialect;
    this.isRegular = false;
    const isShort = fields.length < width;
    const isHarmless = isShort
      ? this.options.padRows === true || this.layout.names.slice(fields.length).every((name) => name === '')
      : fields.slice(width).every((field) => withoutSpaces(field) === '');
    if (isHarmless) return;
    const expected = header
      ? `the header on line ${header.line} has ${width}`
      : `the table has ${formatCount(width, 'column')}`;
    const advice = isShort
      ? 'Set the table option padRows to true to fill such rows up with NULLs, or skipLastRows if it is a note at the end.'
      : `Put quotes around a value that has a ${shown(delimiter)}, or set the table option delimiter, skipRows or columns.`;
    const mayHaveRowNames = header && !this.last && fields.length === width + 1;
    const other = mayHaveRowNames
      ? " If rows begin with their names, as R's do, set header to true and name every field in columns."
      : '';
    throw new LineFault(line, `has ${formatCount(fields.length, 'field')}, and ${expected}. ${advice}${other}`);
  }

  /** As a row, it would turn every column into text. */
  private checkRepeat({ fields, line }: CsvRecord): void {
    const { header, dialect } = this.layout;
    if (this.options.header || dialect.width === 1 || !header?.fields.every((name, at) => name === fields[at])) return;
    const advice = 'Keep files that were joined apart, or set the table option header to true if it is a row of data.';
    throw new LineFault(line, `repeats the header. ${advice}`);
  }
}

/** As a row, it would double every sum. */
function checkTotals({ fields, line }: CsvRecord): void {
  const [label = '', ...rest] = fields.map(withoutSpaces).filter(Boolean);
  if (!TOTALS.test(label) || rest.length === 0 || !rest.every((field) => /^\P{L}+$/u.test(field))) return;
  const choice = 'Set the table option skipLastRows to 1 to leave it out, or to 0 if it is data.';
  throw new LineFault(line, `may be a row of totals, since it is the last and begins with ${shown(label)}. ${choice}`);
}

/** As in DuckDB, a field without a name is `column2`, and a second `a` is `a_1`. */
function distinctNames(given: readonly string[]): string[] {
  const [all, taken] = [new Set(given.map(foldName)), new Set<string>()];
  return given.map((own, position) => {
    const base = own || `column${position}`;
    let name = base;
    for (let count = 1; taken.has(foldName(name)) || (name !== own && all.has(foldName(name))); count++)
      name = `${base}_${count}`;
    taken.add(foldName(name));
    // A part of a text would keep all of it in memory.
    return structuredClone(name);
  });
}
