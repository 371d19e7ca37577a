import { shortestFloat } from '../../../../lib/basics/floats.js';
import { PgError } from '../errors.js';
import { type Codec, notA, packed, sized, type Value } from './codec.js';

const NUMBER = /^\s*([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?\s*$/i;
const NOT_FINITE = /^\s*(nan|[+-]?inf(inity)?)\s*$/i;
export const MOST_DIGITS = 38;
/** That an exponent or a weight may add, since a few bytes could otherwise stand for a great many. */
const MOST_ZEROS = 100;
/** The signs of `numeric` in its binary form. */
const [NEGATIVE, NOT_A_NUMBER, INFINITE, NEGATIVE_INFINITE] = [0x4000, 0xc000, 0xd000, 0xf000];

export function isNumber(text: string): boolean {
  return NUMBER.test(text);
}

export function isWhole(text: string): boolean {
  return /^\s*[+-]?\d+\s*$/.test(text);
}

export function integerCodec(length: 2 | 4 | 8, isSigned = true): Codec {
  return {
    print: String,
    pack: (value) =>
      packed(length, (bytes) =>
        length === 8 ? bytes.writeBigInt64BE(BigInt(value as bigint)) : bytes.writeIntBE(Number(value) | 0, 0, length),
      ),
    read: (text) => (isWhole(text) ? text.trim() : notA('a whole number', text)),
    unpack(given) {
      const bytes = sized(given, length);
      return String(
        length === 8 ? bytes.readBigInt64BE() : isSigned ? bytes.readIntBE(0, length) : bytes.readUInt32BE(),
      );
    },
  };
}

export function floatCodec(length: 4 | 8): Codec {
  const print = (value: Value): string =>
    Object.is(value, -0) ? '-0' : String(length === 4 ? shortestFloat(value as number) : Number(value));
  return {
    print,
    pack: (value) => packed(length, (bytes) => bytes[length === 4 ? 'writeFloatBE' : 'writeDoubleBE'](value as number)),
    read: (text) => (isNumber(text) || NOT_FINITE.test(text) ? text.trim() : notA('a number', text)),
    unpack: (bytes) => print(sized(bytes, length)[length === 4 ? 'readFloatBE' : 'readDoubleBE']()),
  };
}

export const NUMERIC: Codec = {
  print: String,
  pack(value) {
    const [, sign, whole = '', fraction = ''] = NUMBER.exec(NUMERIC.print(value)) ?? [];
    const before = Math.ceil(whole.length / 4);
    const digits = whole.padStart(4 * before, '0') + fraction.padEnd(4 * Math.ceil(fraction.length / 4), '0');
    const all = (digits.match(/\d{4}/g) ?? []).map(Number);
    const first = Math.max(0, all.findIndex(Boolean));
    const groups = all.slice(first, all.findLastIndex(Boolean) + 1);
    if (before > 0x7fff) throw new PgError('outOfRange', 'A number has more digits than numeric can hold');
    const weight = groups.length > 0 ? before - 1 - first : 0;
    const words = [groups.length, weight, sign === '-' ? NEGATIVE : 0, fraction.length, ...groups];
    return packed(2 * words.length, (bytes) => words.forEach((word, at) => bytes.writeUInt16BE(word & 0xffff, 2 * at)));
  },
  read(text) {
    if (NOT_FINITE.test(text)) return text.trim();
    const [, sign, whole = '', fraction = '', exponent = '0'] = NUMBER.exec(text) ?? notA('a number', text);
    return plain(sign === '-', whole + fraction, whole.length + Number(exponent));
  },
  unpack(bytes) {
    const count = sized(bytes.subarray(0, 8), 8).readUInt16BE();
    const [weight, sign, scale] = [
      sized(bytes, 8 + 2 * count).readInt16BE(2),
      bytes.readUInt16BE(4),
      bytes.readUInt16BE(6),
    ];
    if (sign === NOT_A_NUMBER) return 'NaN';
    if (sign === INFINITE || sign === NEGATIVE_INFINITE) return sign === INFINITE ? 'Infinity' : '-Infinity';
    const groups = Array.from({ length: count }, (_, at) => bytes.readUInt16BE(8 + 2 * at));
    if ((sign !== 0 && sign !== NEGATIVE) || groups.some((group) => group > 9999))
      throw new PgError('badBinary', 'it is not a numeric');
    const point = 4 * (weight + 1);
    const digits = groups.map((group) => `${group}`.padStart(4, '0')).join('');
    checkZeros(point + scale - digits.length);
    return plain(sign === NEGATIVE, digits.padEnd(point + scale, '0').slice(0, Math.max(0, point + scale)), point);
  },
};

/** Without an exponent. `point` is how many of the digits stand before the point. */
function plain(isNegative: boolean, digits: string, point: number): string {
  checkZeros(Math.max(-point, point - digits.length));
  const padded = '0'.repeat(Math.max(0, -point)) + digits.padEnd(point, '0');
  const [whole, fraction] = [padded.slice(0, Math.max(0, point)), padded.slice(Math.max(0, point))];
  return `${isNegative ? '-' : ''}${whole.replace(/^0+/, '') || 0}${fraction && `.${fraction}`}`;
}

function checkZeros(count: number): void {
  if (count > MOST_ZEROS) throw new PgError('outOfRange', 'it is too large or too small for a DECIMAL. Send a float');
}

/** The type that holds all of these numbers, as `NUMERIC` reads them, with every digit. */
export function exactType(numbers: readonly string[]): string {
  if (numbers.some((text) => NOT_FINITE.test(text))) return 'DOUBLE';
  let [before, scale] = [1, 0];
  for (const text of numbers) {
    const [whole = '', fraction = ''] = text.replace(/^-?0*/, '').split('.');
    [before, scale] = [Math.max(before, whole.length), Math.max(scale, fraction.length)];
  }
  if (before + scale <= MOST_DIGITS) return `DECIMAL(${before + scale},${scale})`;
  if (scale === 0) return 'BIGNUM';
  if (scale === MOST_DIGITS && numbers.every((text) => /^-?0\./.test(text))) return `DECIMAL(${scale},${scale})`;
  throw new PgError('outOfRange', `it has more than the ${MOST_DIGITS} digits that a DECIMAL holds`);
}
