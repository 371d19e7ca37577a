import { MOST_DIGITS } from '../../sql/type-names.js';
import { DOUBTFUL, FITS, NARROW, OWN, type Reading, TELLING, WIDE } from './reading.js';

type DecimalSeparator = '.' | ',';

export interface NumberHabits {
  readonly separator?: DecimalSeparator;
  /** Commas part the file's fields, so one inside a field may as well part a list. */
  readonly isCommaTaken?: boolean;
  /** Without one, the values decide between BIGINT and DOUBLE, and codes such as 007 and +4930 are no numbers. */
  readonly type?: string;
}

const [GROUPED, TYPESET] = [OWN, OWN << 1];
const PATTERNS = {
  '.': /^([+-]?)(\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d+))?([eE][+-]?\d+)?$/,
  ',': /^([+-]?)(\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?([eE][+-]?\d+)?$/,
};
/** A true minus sign, or spaces or apostrophes between thousands. Three groups with plain spaces may be a telephone number. */
const TYPESET_NUMBER =
  /^[+\u2212-]?(?:\d+|[1-9]\d{0,2}(?:(?:[\u00a0\u202f'\u2019]\d{3})+| \d{3}|(?: \d{3})+(?=[.,])))(?:[.,]\d+)?$/;
const TYPESET_MARKS = /[ \u00a0\u202f'\u2019]/g;
/** As 1.234 and 1,234 do, or as an IP address does. */
const IN_DOUBT = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$|^\d{1,3}(\.[12]\d\d){3}$/;
const PLAIN_INTEGER = /^-?(?:0|[1-9]\d{0,14})$/;
const NOT_FINITE = /^(NaN|nan|-?(inf|Inf|Infinity))$/;
const INTEGER_BITS = new Map([
  ['INTEGER', 32],
  ['BIGINT', 64],
]);
/** A decimal of so many digits comes back the same from the type. */
const SAFE_DIGITS = { FLOAT: 6, DOUBLE: 15 };

export function isNumberType(type: string): boolean {
  return /^(INTEGER|BIGINT|FLOAT|DOUBLE|DECIMAL)/.test(type);
}

export function numberReadings(habits: NumberHabits): Reading[] {
  const separators: DecimalSeparator[] = habits.separator ? [habits.separator] : ['.', ','];
  return separators.map((separator) => numberReading(separator, habits));
}

function numberReading(separator: DecimalSeparator, { separator: given, isCommaTaken, type }: NumberHabits): Reading {
  const [pattern, other] = [PATTERNS[separator], separator === '.' ? ',' : '.'];
  const typeFor = (verdict: number): string => type ?? (verdict & WIDE ? 'DOUBLE' : 'BIGINT');
  const holds = type === undefined ? inferred : declared(type);
  return {
    id: `number${separator}`,
    family: 'number',
    convention: { own: separator, rival: other },
    doubt:
      'in which a point or a comma may part decimals, thousands or neither. Set the table option decimalSeparator to "." or ","',
    judge: function judge(text: string): number {
      if (type === undefined && PLAIN_INTEGER.test(text)) return FITS;
      const found = pattern.exec(text);
      if (!found && TYPESET_NUMBER.test(text)) {
        const plain = text.replace(TYPESET_MARKS, '').replace('\u2212', '-');
        const verdict = plain === text ? 0 : judge(plain);
        return verdict && verdict | TYPESET;
      }
      const [, sign = '', grouped = '', fraction = '', exponent = ''] = found ?? [];
      if (grouped === '' && fraction === '')
        return NOT_FINITE.test(text) && (type ?? 'DOUBLE') in SAFE_DIGITS ? FITS | WIDE : 0;
      const isGrouped = grouped.includes(other);
      const verdict = holds({ sign, whole: isGrouped ? grouped.replaceAll(other, '') : grouped, fraction, exponent });
      if (verdict === 0 || (!isGrouped && fraction === '')) return verdict;
      const isDoubtful = IN_DOUBT.test(text) || (isCommaTaken && separator === ',' && !isGrouped && !type);
      return verdict | (isGrouped ? GROUPED : 0) | (isDoubtful && !given ? DOUBTFUL : TELLING);
    },
    typeFor,
    sqlFor(written, verdict) {
      const text = verdict & TYPESET ? `translate(${written}, '\u2212 \u00a0\u202f''\u2019', '-')` : written;
      const bare = verdict & GROUPED ? `replace(${text}, '${other}', '')` : text;
      return `CAST(${separator === ',' ? `replace(${bare}, ',', '.')` : bare} AS ${typeFor(verdict)})`;
    },
  };
}

interface Digits {
  readonly sign: string;
  readonly whole: string;
  readonly fraction: string;
  readonly exponent: string;
}

function inferred(number: Digits): number {
  const { sign, whole, fraction, exponent } = number;
  const isCode = fraction === '' && (sign === '+' || /^[eE]\d/.test(exponent));
  if (isCode || (whole.length > 1 && whole.startsWith('0'))) return 0;
  const fitsDouble = isKeptBy('DOUBLE', number);
  if (fraction !== '' || exponent !== '') return fitsDouble ? FITS | WIDE : 0;
  if (!hasBits(64, number)) return 0;
  return fitsDouble ? FITS : FITS | NARROW;
}

function declared(type: string): (number: Digits) => number {
  if (type === 'FLOAT' || type === 'DOUBLE') return (number) => (isKeptBy(type, number) ? FITS : 0);
  const bits = INTEGER_BITS.get(type);
  const [precision = MOST_DIGITS, scale = 0] = type.match(/\d+/g)?.map(Number) ?? [];
  return (number) => {
    const { digits, point } = significant(number);
    const fits = digits === '' || (digits.length - point <= scale && point <= precision - scale);
    return fits && (bits === undefined || (number.exponent === '' && hasBits(bits, number))) ? FITS : 0;
  };
}

function hasBits(bits: number, { sign, whole }: Digits): boolean {
  if (whole.length < 10) return true;
  const value = whole.length < 40 ? BigInt(sign + whole) : undefined;
  return value !== undefined && BigInt.asIntN(bits, value) === value;
}

/** Whether the nearest value of the type, written with as many digits, is the same number. */
function isKeptBy(type: keyof typeof SAFE_DIGITS, number: Digits): boolean {
  if (number.exponent === '' && number.whole.length + number.fraction.length <= SAFE_DIGITS[type]) return true;
  const { digits, point } = significant(number);
  if (digits === '') return true;
  if (digits.length > 100) return false;
  const double = Number(`0.${digits}e${point}`);
  const nearest = type === 'FLOAT' ? Math.fround(double) : double;
  const written = `${digits.replace(/^(.)(?=.)/, '$1.')}e${point > 0 ? '+' : ''}${point - 1}`;
  return nearest.toExponential(digits.length - 1) === written || nearest.toExponential() === written;
}

/** The number is 0.DIGITS times ten to the power of `point`, with no zero at either end of the digits. */
export function significant({ whole, fraction, exponent }: Omit<Digits, 'sign'>): { digits: string; point: number } {
  const all = whole + fraction;
  const first = all.search(/[1-9]/);
  let end = all.length;
  while (all[end - 1] === '0') end--;
  return { digits: first < 0 ? '' : all.slice(first, end), point: whole.length - first + Number(exponent.slice(1)) };
}
