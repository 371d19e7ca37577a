import type { TableOptionName } from '../../lib/tables/files/table-options.js';

/** Each table option, with examples of its values. */
export const OPTION_EXAMPLES: Readonly<Record<TableOptionName, string>> = {
  format: 'csv or jsonl',
  encoding: 'windows-1252',
  delimiter: '; or tab',
  quote: '" or none',
  escape: '\\ or none',
  header: 'true or false',
  skipRows: '2',
  skipFirstRows: '1',
  skipLastRows: '1',
  blankRows: 'skip or keep',
  padRows: 'true or false',
  trim: 'true or false',
  nullText: 'n/a',
  decimalSeparator: '. or ,',
  dateFormat: '%d/%m/%Y',
  timestampFormat: '%d/%m/%Y %H:%M',
  columns: 'id, name',
  types: 'zip VARCHAR',
};

export const OPTION_NAMES = Object.keys(OPTION_EXAMPLES) as TableOptionName[];

/** Those that an error's advice names. */
export function optionsNamedIn(message: string): TableOptionName[] {
  const words = /table options? (.*)/s.exec(message)?.[1]?.split(/\W+/) ?? [];
  return OPTION_NAMES.filter((name) => words.includes(name));
}
