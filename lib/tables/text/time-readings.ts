import { quoteList } from '../../sql/quote.js';
import { TIMESTAMPTZ } from '../files/column-list.js';
import type { TableOptions } from '../files/table-options.js';
import { compileFormat, type DateFormat, isDay } from './date-format.js';
import { DOUBTFUL, FITS, OWN, type Reading, TELLING, WIDE } from './reading.js';

const CLOCK = '(?:[01]\\d|2[0-3]):[0-5]\\d';
/** Digits past a microsecond would be lost, unless they are zeros. */
const SECONDS = ':[0-5]\\d(?:\\.\\d{1,6}0{0,3})?';
const ISO = new RegExp(`^(\\d{4})-(\\d\\d?)-(\\d\\d?)([T ](?:${CLOCK}|\\d:[0-5]\\d)(?:${SECONDS})?)?$`);
const ISO_ZONED = new RegExp(
  `^(\\d{4})-(\\d\\d)-(\\d\\d)([T ]${CLOCK}(?:${SECONDS})?)(?:Z| UTC| ?[+-][01]\\d(?::?[0-5]\\d)?)$`,
);
const TIME = new RegExp(`^${CLOCK}(${SECONDS})?$`);

/** What may follow a date. */
const TIMES = ['', ' %H:%M', ' %H:%M:%S', ' %H:%M:%S.%f', ' %I:%M %p', ' %I:%M:%S %p'];
const CLEAR_DATES = ['%Y/%m/%d', '%d.%m.%Y', '%d %b %Y', '%d %B %Y', '%d-%b-%Y', '%b %d, %Y', '%B %d, %Y'];
const SHORT_YEARS = ['%d/%m/%y', '%m/%d/%y', '%d-%b-%y'];

const withTimes = (date: string): DateFormat[] => TIMES.map((time) => compileFormat(date + time));

const USUAL_FORMATS: readonly Spelling[] = [
  ...CLEAR_DATES.map((date) => ({ formats: withTimes(date) })),
  ...['/', '-'].flatMap((mark) => {
    const [dayFirst, monthFirst] = [`%d${mark}%m${mark}%Y`, `%m${mark}%d${mark}%Y`];
    const doubt = `which may have the day or the month first. Set the table option dateFormat to ${dayFirst} or ${monthFirst}`;
    return [
      { formats: withTimes(dayFirst), doubt, convention: { own: 'day', rival: 'month' } },
      { formats: withTimes(monthFirst), doubt, convention: { own: 'month', rival: 'day' } },
    ];
  }),
  ...SHORT_YEARS.map((date) => ({
    formats: withTimes(date),
    doubt: `which looks like a date with two digits for its year. Set the table option dateFormat, such as to ${date}`,
  })),
];

interface Spelling extends Pick<Reading, 'doubt' | 'convention'> {
  readonly formats: readonly DateFormat[];
}

export function isTimeType(type: string): boolean {
  return /^(DATE|TIME)/.test(type);
}

/** The readings that the options ask for, which come before all others. `type` is the one that the column must have. */
export function givenTimeReadings({ dateFormat, timestampFormat }: TableOptions, type?: string): Reading[] {
  if (type === 'TIME') return [];
  const hasTime = dateFormat !== undefined && compileFormat(dateFormat).hasTime;
  const lists = [
    ...(timestampFormat === undefined ? [] : [[compileFormat(timestampFormat)]]),
    ...(dateFormat === undefined ? [] : [hasTime ? [compileFormat(dateFormat)] : withTimes(dateFormat)]),
  ];
  return lists.map((formats, index) => ({ ...spelled({ formats }, type), id: `given ${index}` }));
}

export function usualTimeReadings(type?: string): Reading[] {
  if (type === 'TIME') return [timeOfDay(true)];
  return [
    iso(false, type),
    ...(type === undefined || type === TIMESTAMPTZ ? [iso(true, TIMESTAMPTZ)] : []),
    ...USUAL_FORMATS.map((spelling) => spelled(spelling, type)),
    ...(type === undefined ? [timeOfDay(false)] : []),
  ];
}

/** Without seconds, it may be a score or a duration. */
function timeOfDay(mayLackSeconds: boolean): Reading {
  return {
    id: 'time',
    family: 'time',
    judge: (text) => (TIME.test(text) && (mayLackSeconds || text.length > 5) ? FITS : 0),
    typeFor: () => 'TIME',
    sqlFor: (text) => `CAST(${text} AS TIME)`,
  };
}

function iso(isZoned: boolean, type: string | undefined): Reading {
  const pattern = isZoned ? ISO_ZONED : ISO;
  const typeFor = (verdict: number): string => type ?? (verdict & WIDE ? 'TIMESTAMP' : 'DATE');
  return {
    id: isZoned ? 'zoned' : 'iso',
    family: 'time',
    judge(text) {
      const found = pattern.exec(text);
      if (!found || !isDay(Number(found[1]), Number(found[2]), Number(found[3]))) return 0;
      if (found[4] === undefined) return FITS;
      return type === 'DATE' && /[1-9]/.test(found[4]) ? 0 : FITS | WIDE;
    },
    typeFor,
    sqlFor: (text, verdict) => castSql(isZoned ? plainZoneSql(text) : text, isZoned, typeFor(verdict)),
  };
}

/** DuckDB takes no offset after a space, and no zone after a time that lacks its seconds. */
function plainZoneSql(text: string): string {
  const joined = `replace(replace(replace(${text}, ' UTC', 'Z'), ' +', '+'), ' -', '-')`;
  return `regexp_replace(${joined}, '^(.{16})([Z+-])', '\\1:00\\2')`;
}

function spelled({ formats: all, doubt, convention }: Spelling, type: string | undefined): Reading {
  const isZoned = all.some(({ hasZone }) => hasZone);
  const formats = all.filter(({ hasTime }) =>
    isZoned ? (type ?? TIMESTAMPTZ) === TIMESTAMPTZ : type !== 'DATE' || !hasTime,
  );
  const typeFor = (verdict: number): string => type ?? (isZoned ? TIMESTAMPTZ : verdict & WIDE ? 'TIMESTAMP' : 'DATE');
  const certainty = ({ day, month }: { day: number; month: number }): number => {
    if (!convention) return doubt ? DOUBTFUL : 0;
    return day > 12 ? TELLING : day === month ? 0 : DOUBTFUL;
  };
  return {
    id: all[0]?.format ?? '',
    family: 'time',
    doubt,
    convention,
    judge(text) {
      for (const [index, format] of formats.entries()) {
        const date = format.read(text);
        if (date) return FITS | (format.hasTime ? WIDE : 0) | certainty(date) | (OWN << index);
      }
      return 0;
    },
    typeFor,
    sqlFor(text, verdict) {
      const seen = formats.filter((_, index) => verdict & (OWN << index)).map(({ format }) => format);
      return castSql(seen.length > 0 ? `strptime(${text}, ${quoteList(seen)})` : 'NULL', isZoned, typeFor(verdict));
    },
  };
}

/** A time without a zone is in UTC, so that a table's values do not depend on who reads them. */
function castSql(value: string, isZoned: boolean, type: string): string {
  return type === TIMESTAMPTZ && !isZoned
    ? `timezone('UTC', CAST(${value} AS TIMESTAMP))`
    : `CAST(${value} AS ${type})`;
}
