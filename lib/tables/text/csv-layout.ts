/** Finds a CSV file's delimiter, title and header from its first lines. Where those leave a doubt, it refuses the file. */
import { groupBy } from '../../basics/collections.js';
import { LIMITS } from '../../limits.js';
import { foldName } from '../../sql/quote.js';
import type { TableOptions } from '../files/table-options.js';
import { ColumnProfile, isMissing, withoutSpaces } from './column-profile.js';
import { type CsvRecord, CsvSyntax, type Dialect, isBlank } from './csv-syntax.js';
import { LineFault, shown } from './faults.js';
import { readingsFor } from './readings.js';
import type { Beginning, Piece } from './records.js';

/** How many lines it goes by, after those that are skipped. */
export const LAYOUT_LINES = 200;
const MOST_TITLE_ROWS = 30;
const DELIMITERS = [',', ';', '\t', '|'];
/** Such as 00501, which no type holds. */
const DIGITS = /^[+-]?\d[\d.,]*$/;
/** Such as $5, 12% or 10:30. */
const FIGURE = /^[^\p{L}\d]*\d\P{L}*$/u;

export interface CsvLayout {
  readonly dialect: Dialect;
  /** Of the first row of data. */
  readonly beginning: Beginning;
  /** One for each field. */
  readonly names: readonly string[];
  readonly header?: CsvRecord;
  /** Nothing but the header is above the data. */
  readonly isBare: boolean;
}

/** Nothing for a file without a row. `usual` is the delimiter that the file's name suggests. */
export function findLayout(head: Piece, options: TableOptions, usual: string): CsvLayout | undefined {
  const top = { start: head.text.startsWith('\ufeff') ? 1 : 0, line: 1 };
  const { quote = '"', escape = quote, skipRows } = options;
  // Excel takes such a first line for the delimiter's name, and does not show it.
  const [, named] = /^\ufeff?"?sep=(.)"?\1*[\r\n]/i.exec(head.text) ?? [];
  const from = afterLines(head.text, top, Math.max(skipRows ?? 0, named ? 1 : 0));
  const sampleWith = (delimiter: string, trims = false): CsvRecord[] =>
    sampleOf(head, from, new CsvSyntax({ delimiter, quote, escape, trims }));
  const delimiter = options.delimiter ?? named ?? chooseDelimiter(sampleWith, usual);
  if (delimiter === quote)
    throw new LineFault(from.line, 'cannot be read, since the table options delimiter and quote are the same');
  const rows = sampleOf(head, from, new CsvSyntax({ delimiter, quote, escape, trims: false }), true).filter(
    (record) => !isBlank(record),
  );
  const at =
    skipRows === undefined && options.header !== false ? countTitleRows(rows, options, delimiter === usual) : 0;
  const first = rows[at];
  if (!first && head.isLast) return undefined;
  if (!first)
    throw new LineFault(
      from.line,
      'begins too many blank lines, or too long a row. Set the table option skipRows or quote.',
    );
  if (first.fields.length > LIMITS.textColumns)
    throw new LineFault(first.line, `has more than ${LIMITS.textColumns} fields`);

  const below = rows.slice(at + 1);
  const header = hasHeader(first, below, options) ? first : undefined;
  const names = namesOf(first, header !== undefined, options);
  if (header && options.skipFirstRows === undefined) checkUnits(below, options);
  const above = header && rows.slice(at, at + 1 + (options.skipFirstRows ?? 0)).at(-1);
  const trims = options.trim ?? isSpacedOut(first, delimiter);
  return {
    dialect: { delimiter, quote, escape, trims, width: names.length, keepsBlankRows: options.blankRows === 'keep' },
    beginning: above ? { start: above.end, line: above.nextLine } : from,
    names,
    header,
    isBare:
      above === header && (header ?? from).start === top.start && (!header || (!header.isOdd && header.nextLine === 2)),
  };
}

function afterLines(text: string, { start, line }: Beginning, count: number): Beginning {
  const endings = /\r\n?|\n/g;
  endings.lastIndex = start;
  for (let left = count; left > 0; left--) if (!endings.test(text)) return { start: text.length, line: line + count };
  return { start: endings.lastIndex, line: line + count };
}

/** Unless it `isChosen`, a syntax ends its sample at a line that it cannot read. */
function sampleOf(head: Piece, from: Beginning, syntax: CsvSyntax, isChosen = false): CsvRecord[] {
  const records: CsvRecord[] = [];
  try {
    for (let { start, line } = from; start < head.text.length && records.length < LAYOUT_LINES;) {
      const record = syntax.parse(head, start, line);
      if (!record) break;
      records.push(record);
      ({ end: start, nextLine: line } = record);
    }
  } catch (error) {
    if (!(error instanceof LineFault)) throw error;
    const others = ' If the line is a title, set skipRows, and if another character parts its fields, delimiter.';
    if (isChosen) throw new LineFault(error.line, error.message + (records.length === 0 ? others : ''));
  }
  return records;
}

/** The one that cuts the most rows into the same number of fields. */
function chooseDelimiter(sampleWith: (delimiter: string) => CsvRecord[], usual: string): string {
  const scored = DELIMITERS.map((delimiter) => {
    const rows = sampleWith(delimiter).filter((record) => !isBlank(record));
    const alike = commonest(rows.filter(({ fields }) => fields.length > 1));
    // A few values of a single column may well have a comma or a bar.
    const isCredible = alike[0] === rows[0] || 2 * alike.length > rows.length;
    return { delimiter, first: alike[0], score: isCredible ? alike.length : 0, cutsFirst: alike[0] === rows[0] };
  }).filter(({ score }) => score > 0);
  const [best, second] = scored.sort((a, b) => b.score - a.score);
  if (!best) return usual;
  if (usual === '\t' && scored.some((it) => it.delimiter === usual && it.cutsFirst)) return usual;
  if (!second?.first || second.score < best.score) return best.delimiter;
  const both = [best, second].map(({ delimiter }) => shown(delimiter)).join(' or by ');
  throw new LineFault(
    second.first.line,
    `and those after it may be parted by ${both}. Set the table option delimiter.`,
  );
}

/** The rows with the number of fields that most have, or of several such numbers the greatest. */
function commonest(rows: readonly CsvRecord[]): CsvRecord[] {
  const groups = [...groupBy(rows, ({ fields }) => fields.length)];
  return groups.sort(([one, a], [other, b]) => b.length - a.length || other - one)[0]?.[1] ?? [];
}

/** A title's rows stop short of the table's last column, and the first row that reaches it is the header. */
function countTitleRows(rows: readonly CsvRecord[], options: TableOptions, isUsualDelimiter: boolean): number {
  const [first, second] = rows;
  if (!first || !second) return 0;
  const wide = rows.filter(({ fields }) => fields.length > 1);
  const reach = Math.max(1, ...commonest(2 * wide.length >= rows.length ? wide : []).map(reachOf));
  const at = rows.findIndex((row) => reachOf(row) >= reach);
  const candidate = rows[at];
  // A title as wide as the table shows only by the gap below it.
  for (let below = Math.max(0, at) + 1; below <= (reach === 1 ? 1 : MOST_TITLE_ROWS); below++) {
    const [last, row, next] = rows.slice(below - 1);
    if (!last || !row || !next || !hasGap(last, row) || hasGap(row, next) || !isAllText(row, options)) continue;
    if (reach === 1 ? !options.blankRows : headsValues(row, rows.slice(below + 1), options))
      throw unclearTitle(first, row);
  }
  if (at <= 0 || !candidate) return 0;
  const above = rows.slice(0, at);
  const isLone = above.every((row) => reachOf(row) === 1);
  const isNarrow = above.every(({ fields }) => fields.length < candidate.fields.length);
  const isApart = hasGap(above.at(-1) ?? first, candidate);
  if (at <= MOST_TITLE_ROWS && isAllText(candidate, options)) {
    const isHeader = headsValues(candidate, rows.slice(at + 1), options);
    // One column of lists or of addresses, below its name, looks much like a table below a title.
    const mayBeOneColumn = isNarrow && (!isUsualDelimiter || candidate.fields.slice(1).every((it) => it[0] === ' '));
    const isPlainTitle = at === 1 && reach > 2 && !mayBeOneColumn;
    if (isHeader ? isLone || isNarrow || isApart : isLone && (isApart || isPlainTitle)) return at;
    if (isHeader || isLone || isApart) throw unclearTitle(first, candidate);
  }
  if (isLone && (isApart || isNarrow || reach > 2)) throw unclearTitle(first, candidate);
  return 0;
}

function unclearTitle(first: CsvRecord, candidate: CsvRecord): LineFault {
  const choice = `to ${candidate.line - 1} if the header is line ${candidate.line}, or to ${first.line - 1} if it is this one`;
  const text = shown(first.fields.filter(Boolean).join(' '));
  const isAlone = first.fields.length === 1 && candidate.fields.length > 1;
  const other = isAlone ? ' If the file has one column, set delimiter to a character that it lacks.' : '';
  return new LineFault(
    first.line,
    `may be a title or the header: ${text}. Set the table option skipRows ${choice}.${other}`,
  );
}

function hasGap(above: CsvRecord, below: CsvRecord): boolean {
  return below.line > above.nextLine;
}

/** How many fields there are up to the last that has text. */
function reachOf({ fields }: CsvRecord): number {
  return fields.findLastIndex((field) => withoutSpaces(field) !== '') + 1;
}

/** For each field of `of`, whether the rows have values there, and all are numbers, times or the like. */
function typedFields(of: CsvRecord, rows: readonly CsvRecord[], options: TableOptions): boolean[] {
  const readings = readingsFor(options, {});
  return of.fields.slice(0, LIMITS.textColumns).map((_, at) => {
    const profile = new ColumnProfile(readings);
    for (const { fields, line } of rows) profile.addText(fields[at] ?? '', line);
    return profile.first !== undefined && profile.candidates.length > 0;
  });
}

function textAt({ fields }: CsvRecord, at: number): string {
  return withoutSpaces(fields[at] ?? '');
}

function isAllText(row: CsvRecord, options: TableOptions): boolean {
  return !typedFields(row, [row], options).includes(true);
}

/** Whether a row of text stands above some column of numbers, times or the like. */
function headsValues(row: CsvRecord, below: readonly CsvRecord[], options: TableOptions): boolean {
  return typedFields(row, below, options).some((isTyped, at) => isTyped && !isMissing(textAt(row, at)));
}

function hasHeader(first: CsvRecord, below: readonly CsvRecord[], options: TableOptions): boolean {
  if (options.header !== undefined) return options.header;
  const value = signOfData(first, below, options);
  const choice = 'Set the table option header to true or false.';
  if (value !== undefined) {
    const sign = value === '' ? 'no name above a column of values' : shown(value);
    throw new LineFault(first.line, `may be the header or a row of data, since it has ${sign}. ${choice}`);
  }
  const isNamed = options.columns?.every((name, at) => foldName(name) === foldName(first.fields[at]?.trim() ?? ''));
  if (isNamed === false && !headsValues(first, below, options))
    throw new LineFault(first.line, `may be a header that the option columns replaces, or a row of data. ${choice}`);
  return true;
}

/** A field of the first row that is like those below it. Nothing if another is a name above a column of values. */
function signOfData(first: CsvRecord, below: readonly CsvRecord[], options: TableOptions): string | undefined {
  const texts = first.fields.map(withoutSpaces);
  const own = typedFields(first, [first], options);
  if (below.length === 0) return texts.find((_, at) => own[at]);
  const [beneath, together] = [typedFields(first, below, options), typedFields(first, [first, ...below], options)];
  if (texts.some((text, at) => beneath[at] && !together[at] && !DIGITS.test(text))) return undefined;
  // pandas and R give no name to an index, which comes first.
  const indexes = texts.findIndex(Boolean);
  return texts.find((text, at) => {
    if (beneath[at]) return at >= indexes;
    const values = below.map((row) => textAt(row, at)).filter((value) => !isMissing(value));
    return values.length > 0 && [text, ...values].every((value) => FIGURE.test(value));
  });
}

/** As a row, it would turn columns of numbers into text. */
function checkUnits([second, ...rest]: readonly CsvRecord[], options: TableOptions): void {
  if (!second || rest.length < 2 || !isAllText(second, options)) return;
  const together = typedFields(second, [second, ...rest], options);
  const spoiled = typedFields(second, rest, options).filter((isTyped, at) => isTyped && !together[at]);
  if (spoiled.length < 2) return;
  const choice = 'Set the table option skipFirstRows to 1 to leave it out, or to 0 if it is data.';
  const other = `If it is the header, set skipRows to ${second.line - 1}.`;
  throw new LineFault(
    second.line,
    `may be a row of units, since it has text above columns of values. ${choice} ${other}`,
  );
}

/** An empty one stands for a field that the header does not name. */
function namesOf({ fields, line }: CsvRecord, isHeader: boolean, { columns }: TableOptions): string[] {
  if (!columns) return fields.map((field, at) => (isHeader ? field.trim() : `column${at}`));
  if (fields.slice(columns.length).some((field) => field.trim() !== ''))
    throw new LineFault(line, `has ${fields.length} fields, and the table option columns names ${columns.length}`);
  return columns;
}

/** Whether a space stands beside every delimiter, as in a file that was typed or lined up. */
function isSpacedOut({ piece, start, end, fields }: CsvRecord, delimiter: string): boolean {
  const parts = piece.text.slice(start, end).split(delimiter);
  return fields.length > 1 && parts.slice(1).every((part, at) => part.startsWith(' ') || parts[at]?.endsWith(' '));
}
