/** A query of the catalog as a row of pieces of text, which `translate.ts` rewrites. */
import { foldName } from '../../../../lib/sql/quote.js';
import { tokenize, unquote } from '../../../../lib/sql/parsing/tokens.js';

/** A token, or several that have become one operand. */
export interface Piece {
  readonly text: string;
  /** The blanks before it. Operators of several characters are tokens with none between. */
  readonly gap: string;
}

export const WORD = /^(?![Ee]')[A-Za-z_\u0080-\uffff]/;

/** What may follow the pattern of a LIKE. */
const AFTER_PATTERN =
  /^([,)\]]|and|or|when|then|else|end|as|is|from|where|group|order|having|limit|offset|union|except|intersect|join|left|right|inner|full|cross|escape)$/;

export function join(pieces: readonly Piece[]): string {
  return pieces.map(({ gap, text }) => gap + text).join('');
}

/** With names folded as PostgreSQL folds them, and without `pg_catalog.`, `OPERATOR()` and the usual collations. */
export function piecesOf(sql: string): Piece[] {
  const tokens = [...tokenize(sql)];
  const all = tokens.map(({ text, start }, at) => ({
    text: WORD.test(text) ? foldName(text) : text.replace(/^"(pg_catalog|information_schema)"$/, '$1'),
    gap: tokens[at - 1]?.end === start ? '' : ' ',
  }));
  const pieces: Piece[] = [];
  let isInOperator = false;
  for (let at = 0, piece; (piece = all[at]); at++) {
    const [next, after] = [all[at + 1], all[at + 2]];
    const isQualifier = piece.text === 'pg_catalog' && next?.text === '.';
    if (isQualifier || (piece.text === 'operator' && next?.text === '(')) {
      isInOperator ||= !isQualifier;
      if (after) after.gap = ' ';
      at++;
    } else if (isInOperator && piece.text === ')') {
      isInOperator = false;
      if (next) next.gap = ' ';
    } else if (pieces.at(-1)?.text === 'collate' && /^(default|C|POSIX)$/.test(unquote(piece.text))) pieces.pop();
    else pieces.push(piece);
  }
  return sql.includes('\\') ? withEscapes(pieces) : pieces;
}

/** In PostgreSQL a backslash escapes in every LIKE, and in DuckDB only where that is said. */
function withEscapes(pieces: readonly Piece[]): Piece[] {
  const escape = [
    { text: 'escape', gap: ' ' },
    { text: "'\\'", gap: ' ' },
  ];
  /** For each open bracket or CASE, whether a pattern is being read in it. */
  const isInPattern = [false];
  const escaped = pieces.flatMap((piece, at) => {
    const { text } = piece;
    const ends = isInPattern.at(-1) === true && AFTER_PATTERN.test(text);
    if (ends || /^i?like$/.test(text))
      isInPattern[isInPattern.length - 1] = !ends && !/^(any|all|some)$/.test(pieces[at + 1]?.text ?? '');
    if (/^([([]|case)$/.test(text)) isInPattern.push(false);
    if (/^([)\]]|end)$/.test(text) && isInPattern.length > 1) isInPattern.pop();
    return ends && text !== 'escape' ? [...escape, { ...piece, gap: ' ' }] : [piece];
  });
  return isInPattern[0] ? [...escaped, ...escape] : escaped;
}
