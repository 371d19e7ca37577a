/** SQL that keeps the cells of a CSV file from being taken for formulas. */
import { quoteText } from '../quote.js';
import { isExactNumberType, isFloatType } from '../type-names.js';

/** A spreadsheet may drop the spaces, quotes and NULs, and some read the full-width signs as the plain ones. */
const FORMULA = '[ "\\x00]*[=+@＝＋＠－-]';
const AT_START = quoteText(String.raw`^([\t\r\n]|${FORMULA})`);
/** A spreadsheet that parts cells at semicolons or tabs sees no quotes around the value, and begins a cell within it. */
const WITHIN = quoteText(String.raw`([;\t\r\n])(${FORMULA})`);

/** SQL for the text of `value`, with an apostrophe wherever a formula could begin. */
export function inertText(value: string): string {
  const within = String.raw`regexp_replace(CAST(${value} AS VARCHAR), ${WITHIN}, '\1''\2', 'g')`;
  return String.raw`regexp_replace(${within}, ${AT_START}, '''\1')`;
}

/** Like `inertText`, but a negative number stays a number. */
export function inertCell(value: string, type: string): string {
  const plain = `CAST(${value} AS VARCHAR)`;
  if (isExactNumberType(type)) return plain;
  if (isFloatType(type)) return `CASE WHEN isfinite(${value}) THEN ${plain} ELSE ${inertText(value)} END`;
  return inertText(value);
}
