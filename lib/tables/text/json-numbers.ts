/** Keeps the digits of JSON numbers, which `JSON.parse` and DuckDB's reader would both hold as doubles. */
import { randomUUID } from 'node:crypto';
import { significant } from './number-readings.js';

/** `JSON.parse` rounds long numbers, takes 1.0 for an integer, and refuses what Python writes for floats that are not finite. */
const HAS_DELICATE_NUMBER = /[:,[]\s*-?(?:[\d.]{16}|\d+\.0+(?!\d)|[\d.]+[eE]|NaN|Infinity)/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|NaN|-?Infinity/gs;
const PARTS = /^-?(\d+)(?:\.(\d+))?([eE].+)?$/;
/** The key of an object that stands for a number. No file has it. */
const NUMBER_KEY = randomUUID().slice(-12);

/** `numberText` reads the numbers of the value. `isRounded` says that DuckDB needs the text `withExactNumbers`. */
export function parseJson(text: string): { value: unknown; isRounded: boolean } {
  let isRounded = false;
  const marked = replaceNumbers(text, (number) => {
    if (`${Number(number)}` === number && !/[NI]/.test(number)) return number;
    isRounded ||= wouldBeRounded(number);
    return `{"${NUMBER_KEY}":"${number}"}`;
  });
  try {
    return { value: JSON.parse(marked), isRounded };
  } catch (error) {
    // Its message then quotes the text as it was written.
    JSON.parse(text);
    throw error;
  }
}

/** Nothing for a value that is no number. An exponent gets its sign, without which it would be taken for a code. */
export function numberText(value: unknown): string | undefined {
  if (typeof value === 'number') return `${value}`;
  if (typeof value !== 'object' || value === null) return undefined;
  return (value as Record<string, string | undefined>)[NUMBER_KEY]?.replace(/[eE](?=\d)/, 'e+');
}

/** The text with quotes around each number that DuckDB would round. */
export function withExactNumbers(text: string): string {
  return replaceNumbers(text, (number) => (wouldBeRounded(number) ? `"${number}"` : number));
}

function replaceNumbers(text: string, replace: (number: string) => string): string {
  if (!HAS_DELICATE_NUMBER.test(text)) return text;
  return text.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : replace(token)));
}

/** DuckDB keeps an integer of any length. Another number it writes as the shortest that gives the same double. */
function wouldBeRounded(number: string): boolean {
  return /[.eE]/.test(number) && digitsOf(number) !== digitsOf(`${Number(number)}`);
}

function digitsOf(number: string): string {
  const [, whole = '', fraction = '', exponent = ''] = PARTS.exec(number) ?? [];
  return significant({ whole, fraction, exponent }).digits;
}
