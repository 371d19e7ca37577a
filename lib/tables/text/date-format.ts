/** Tells which texts DuckDB's `strptime` reads with a format. It is stricter than DuckDB, which takes 24 for a year of `%Y`. */

const MONTHS = 'January February March April May June July August September October November December'.split(' ');
const SHORT_MONTHS = MONTHS.map((name) => name.slice(0, 3));
const DAYS_IN_MONTH = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

const FIELDS = new Map(
  Object.entries({
    Y: '(?<year>\\d{4})',
    y: '(?<year>\\d\\d)',
    m: '(?<month>\\d\\d?)',
    b: `(?<month>${SHORT_MONTHS.join('|')})`,
    B: `(?<month>${MONTHS.join('|')})`,
    d: '(?<day>\\d\\d?)',
    H: '(?:[01]?\\d|2[0-3])',
    I: '(?:0?[1-9]|1[0-2])',
    M: '[0-5]\\d',
    S: '[0-5]\\d',
    f: '\\d{1,6}',
    p: '[AP]M',
    z: '[+-][01]\\d(?::?[0-5]\\d)?',
  }),
);

export interface DateFormat {
  readonly format: string;
  readonly hasTime: boolean;
  readonly hasZone: boolean;
  /** Nothing unless all of the text is a day of the calendar, and a time if the format has one. */
  read(text: string): { readonly day: number; readonly month: number } | undefined;
}

export function compileFormat(format: string): DateFormat {
  const letters: string[] = [];
  // Where two numbers touch, as in %Y%m%d, each has all its digits.
  const isPacked = /%-?[Yymd]%-?[Yymd]/.test(format);
  const source = format.replace(/%-?(.?)|[\\^$.*+?()[\]{}|]/gs, (written, letter?: string) => {
    if (letter === undefined) return `\\${written}`;
    const field = FIELDS.get(letter);
    if (!field) throw new Error(`${written} is not one of ${[...FIELDS.keys()].map((it) => `%${it}`).join(' ')}`);
    letters.push(letter);
    return isPacked ? field.replace('\\d\\d?', '\\d\\d') : field;
  });
  if (!['Yy', 'mbB', 'd'].every((kind) => letters.filter((letter) => kind.includes(letter)).length === 1))
    throw new Error('expected a year, a month and a day, as in %d/%m/%Y');
  if (letters.includes('I') !== letters.includes('p')) throw new Error('expected %I and %p together');
  const pattern = new RegExp(`^${source}$`, /[bBp]/.test(letters.join('')) ? 'i' : '');
  return {
    format,
    hasTime: /[HIMSfz]/.test(letters.join('')),
    hasZone: letters.includes('z'),
    read(text) {
      const found = pattern.exec(text)?.groups;
      if (!found) return undefined;
      const [day, month] = [Number(found.day), Number(found.month) || monthNamed(found.month ?? '')];
      return isDay(Number(found.year), month, day) ? { day, month } : undefined;
    },
  };
}

export function isDay(year: number, month: number, day: number): boolean {
  if (day < 1 || day > (DAYS_IN_MONTH[month - 1] ?? 0)) return false;
  return month !== 2 || day < 29 || (year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0));
}

function monthNamed(name: string): number {
  return SHORT_MONTHS.findIndex((it) => it.toLowerCase() === name.slice(0, 3).toLowerCase()) + 1;
}
