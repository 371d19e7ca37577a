/** What a user can say about a table's files. Flags, the config file and URLs all give each option as text. */
import { z } from 'zod';
import { didYouMean } from '../../basics/suggest.js';
import { messageOf, NunatakError } from '../../errors.js';
import { compileFormat } from '../text/date-format.js';
import { parseNames, parseTypes } from './column-list.js';

export const MOST_SKIPPED_ROWS = 10_000;
/** They must be among the lines from which a file's layout is found. */
export const MOST_FIRST_ROWS = 20;
const NAMED_CHARACTERS = new Map([
  ['tab', '\t'],
  ['\\t', '\t'],
  ['space', ' '],
  ['none', ''],
]);

const text = z.string('expected one value');
const yesOrNo = z.stringbool('expected true or false');
function rowCount(most: number): z.ZodType<number, string> {
  return text
    .refine((it) => /^\d+$/.test(it) && Number(it) <= most, `expected a number up to ${most}`)
    .transform(Number);
}

function character(expected: string, isNeeded = false): z.ZodType<string, string> {
  return text
    .transform((given) => NAMED_CHARACTERS.get(given.toLowerCase()) ?? given)
    .refine((it) => /^[^\r\n\0]$/.test(it) || (it === '' && !isNeeded), `expected one character, or ${expected}`);
}

/** Text that `parse` makes a value of, or refuses by throwing. */
export function parsedText<T>(parse: (given: string) => T): z.ZodType<T, string> {
  return text.transform((given, context) => {
    try {
      return parse(given);
    } catch (error) {
      context.addIssue(messageOf(error));
      return z.NEVER;
    }
  });
}

const timeFormat = parsedText((format) => compileFormat(format).format);

export const tableOptionsSchema = z
  .object({
    format: z
      .enum(['csv', 'tsv', 'jsonl', 'parquet', 'orc', 'avro'])
      .describe("In place of what the files' endings say."),
    encoding: parsedText((label) => new TextDecoder(label).encoding).describe(
      'Such as windows-1252 or utf-16le. The default is utf-8.',
    ),
    delimiter: character('tab', true).describe('The character between fields, or tab.'),
    quote: character('none').describe('The character around a field, or none. The default is a double quote.'),
    escape: character('none').describe('The character before a quote inside a field. By default that is doubled.'),
    header: yesOrNo.describe("Whether the first row holds the columns' names."),
    skipRows: rowCount(MOST_SKIPPED_ROWS).describe('Lines above the header, blank ones included.'),
    skipFirstRows: rowCount(MOST_FIRST_ROWS).describe('Rows below the header that are no data, such as units.'),
    skipLastRows: rowCount(MOST_SKIPPED_ROWS).describe('Rows at the end that are no data, such as totals.'),
    blankRows: z.enum(['skip', 'keep']).describe('Whether a row without any value is a row of NULLs.'),
    padRows: yesOrNo.describe('Whether a row with too few fields is filled up with NULLs.'),
    trim: yesOrNo.describe('Whether spaces around text without quotes are removed.'),
    nullText: text.describe('Text that stands for NULL in every column.'),
    decimalSeparator: z.enum(['.', ',']).describe('The other of the two then parts thousands.'),
    dateFormat: timeFormat.describe('Such as %d/%m/%Y.'),
    timestampFormat: timeFormat.describe('Such as %d/%m/%Y %H.%M.'),
    columns: parsedText(parseNames).describe("The columns' names, in order and with commas between."),
    types: parsedText(parseTypes).describe('Types for some columns, as in: zip VARCHAR, price DECIMAL(10,2).'),
  })
  .partial();

export type TableOptions = Readonly<z.output<typeof tableOptionsSchema>>;
export type TableOptionName = keyof TableOptions;
/** By the options' names. */
export type GivenOptions = Readonly<Record<string, string>>;

export const TABLE_OPTION_NAMES = Object.keys(tableOptionsSchema.shape) as TableOptionName[];

export function parseTableOptions(given: GivenOptions, of = ''): TableOptions {
  const stray = Object.keys(given).find((name) => !Object.hasOwn(tableOptionsSchema.shape, name));
  if (stray !== undefined) {
    const hint = didYouMean(stray, TABLE_OPTION_NAMES);
    throw new NunatakError('INVALID_QUERY', `There is no table option ${stray}${of}.${hint}`);
  }
  const { data, error } = tableOptionsSchema.safeParse(given);
  if (data) return data;
  const problems = error.issues.map(
    ({ path, message }) => `The table option ${path.join('.')}${of} is wrong: ${message}`,
  );
  throw new NunatakError('INVALID_QUERY', problems.join('. '));
}

/** Takes options as `TABLE.OPTION` or `SCHEMA.TABLE.OPTION`, and gives them by what stands before the option, in lower case. */
export function optionsByTable(all: GivenOptions = {}): Map<string, TableOptions> {
  const given = new Map<string, GivenOptions>();
  for (const [key, value] of Object.entries(all)) {
    const [, table, option = ''] = /^(.+)\.([^.]+)$/s.exec(key) ?? [];
    if (table === undefined)
      throw new NunatakError(
        'INVALID_QUERY',
        `A table option is given as TABLE.OPTION=VALUE, and ${key} names no table`,
      );
    given.set(table.toLowerCase(), { ...given.get(table.toLowerCase()), [option]: value });
  }
  return new Map([...given].map(([table, options]) => [table, parseTableOptions(options, ` of ${table}`)]));
}

/** A handler that adds to an error which asks for a table option how one is given. */
export function withOptionHint(usage: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof NunatakError) || !/\bset the table option /i.test(error.message)) throw error;
    throw new NunatakError(error.code, `${error.message} An option is given as ${usage}.`);
  };
}
