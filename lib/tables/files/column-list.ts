/** Reads the lists of the table options `columns` and `types`. A name that has a comma stands in double quotes. */
import { foldName } from '../../sql/quote.js';
import { MOST_DIGITS } from '../../sql/type-names.js';

export const TIMESTAMPTZ = 'TIMESTAMP WITH TIME ZONE';

const OWN_NAMES = ['VARCHAR', 'BOOLEAN', 'INTEGER', 'BIGINT', 'FLOAT', 'DOUBLE', 'DATE', 'TIME', 'TIMESTAMP', 'UUID'];
const TYPES = new Map([
  ...[...OWN_NAMES, TIMESTAMPTZ].map((name) => [name, name] as const),
  ...Object.entries({ TEXT: 'VARCHAR', INT: 'INTEGER', TIMESTAMPTZ }),
]);

/** DuckDB's name for a type that text can be checked against, value by value. Nothing for any other. */
export function readableType(written: string): string | undefined {
  const [, precision, scale = 0] = /^DECIMAL ?\( *(\d+) *(?:, *(\d+) *)?\)$/i.exec(written) ?? [];
  if (precision === undefined) return TYPES.get(written.toUpperCase());
  const [digits, decimals] = [Number(precision), Number(scale)];
  return digits >= 1 && digits <= MOST_DIGITS && decimals <= digits ? `DECIMAL(${digits},${decimals})` : undefined;
}

export function parseNames(list: string): string[] {
  return distinct(itemsOf(list).map(unquote));
}

export function parseTypes(list: string): { name: string; type: string }[] {
  const columns = itemsOf(list).map((item) => {
    const [, name, written = ''] = /^(.*?\S) (timestamp with time zone|decimal ?\([^()]*\)|\S+)$/is.exec(item) ?? [];
    const type = readableType(written);
    if (name !== undefined && type) return { name: unquote(name), type };
    throw new Error(`expected a name and then one of ${OWN_NAMES.join(', ')}, TIMESTAMPTZ or DECIMAL(p,s), in ${item}`);
  });
  distinct(columns.map(({ name }) => name));
  return columns;
}

function itemsOf(list: string): string[] {
  return (list.match(/(?:"[^"]*"|\([\d ,]*\)|[^,])+/g) ?? []).map((item) =>
    item.trim().replace(/ {2,}(?=[^"]*$)/g, ' '),
  );
}

function unquote(name: string): string {
  return /^".*"$/s.test(name) ? name.slice(1, -1).replaceAll('""', '"') : name;
}

function distinct(names: string[]): string[] {
  const isSound = names.length > 0 && names.every((name) => /^[^\0]+$/.test(name));
  if (isSound && new Set(names.map(foldName)).size === names.length) return names;
  throw new Error('expected names that differ, with commas between');
}
