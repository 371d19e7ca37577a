/** Turns a query of PostgreSQL's catalog into DuckDB's dialect. */
import { foldName } from '../../../../lib/sql/quote.js';
import { tokenize, unquote } from '../../../../lib/sql/tokens.js';
import { PgError } from '../errors.js';
import { readBoolean } from '../values/strings.js';
import { FUNCTIONS, KEYWORDS, PREFIX } from './functions.js';
import { TABLES } from './tables.js';

/** DuckDB lets nothing be made in its own `information_schema`. */
export const INFORMATION_SCHEMA = 'pg_information';

export interface SettingChange {
  readonly name: string;
  readonly value: string;
  readonly isLocal: boolean;
}

export interface Translated {
  readonly sql: string;
  /** Every name and word in it. */
  readonly words: ReadonlySet<string>;
  /** Whether it names anything of the catalog's. */
  readonly asksCatalog: boolean;
  /** What it does with `set_config`. It throws for calls that could not be carried out. */
  readonly changes: () => SettingChange[];
}

/** A token, or several that have become one operand. */
interface Piece {
  readonly text: string;
  /** The blanks before it. Operators of several characters are tokens with none between. */
  readonly gap: string;
  /** For a cast to `regclass` or its like: the same value as an oid, and as a name. */
  readonly oid?: string;
  readonly name?: string;
}

const SIGNS = new RegExp(
  String.raw`\b(pg_\w+|information_schema|reg(class|type)|${Object.keys(FUNCTIONS).join('|')})\b`,
  'i',
);
const WORD = /^(?![Ee]')[A-Za-z_\u0080-\uffff]/;
/** A bracket after one of these opens an operand, and not the arguments of a call. */
const NO_FUNCTION =
  /^(select|distinct|where|and|or|not|on|when|then|else|case|by|in|as|from|having|like|ilike|between|is)$/;
const TYPES: Readonly<Record<string, string>> = {
  oid: 'uinteger',
  name: 'varchar',
  jsonb: 'json',
  int2vector: 'smallint[]',
  oidvector: 'uinteger[]',
};
const RENAMED: Readonly<Record<string, string>> = {
  json_build_object: 'json_object',
  jsonb_build_object: 'json_object',
  btrim: 'trim',
};

/** A quick test, which says yes too often. */
export function mayAskCatalog(sql: string): boolean {
  return SIGNS.test(sql);
}

export function translate(sql: string): Translated {
  const input = plainPieces(sql);
  const output: Piece[] = [];
  const textAt = (at: number): string => input[at]?.text ?? '';
  /** Where each open bracket is in the output, and where the last operand that ended with one began. */
  const open: number[] = [];
  const openers = new Map<Piece, number>();
  /** The clause that each depth of brackets is in. */
  const clauses: string[] = [];
  let asksCatalog = false;

  /** Where the operand begins that the output ends with. */
  const operandStart = (): number => {
    for (let at = output.length - 1; ; at--) {
      const opener = openers.get(output[at] as Piece);
      if (opener !== undefined) {
        const before = output[opener - 1]?.text ?? '';
        at = opener;
        if (output[opener]?.text === '[' || (WORD.test(before) && !NO_FUNCTION.test(before))) continue;
      }
      if (at < 2 || !/^(\.|::)$/.test(output[at - 1]?.text ?? '')) return Math.max(at, 0);
      at--;
    }
  };
  const cast = (operand: readonly Piece[], type: string): Piece | undefined => {
    const [{ gap = '', oid, name } = {} as Partial<Piece>, text] = [
      operand.length === 1 ? operand[0] : undefined,
      join(operand),
    ];
    if (type === 'regproc') return { text: `${PREFIX}regproc(${text})`, gap: ' ' };
    if (/^reg(class|type|namespace)$/.test(type)) {
      const isName = /^\s*('|\(|_pg_(quote_ident|pg_get_serial))/.test(text);
      const asOid = oid ?? (isName ? `${PREFIX}${type}(${text})` : `try_cast(${text} AS uinteger)`);
      const asName = `${PREFIX}${type}_name(${asOid})`;
      // A name is cast to be compared with an oid, and an oid to be shown.
      return { text: isName ? asOid : asName, gap: ' ', oid: asOid, name: asName };
    }
    const form = /^(oid|\w*int\w*)$/.test(type) ? oid : name;
    return form === undefined ? undefined : { text: form, gap };
  };

  for (let at = 0; at < input.length; at++) {
    const piece = input[at] as Piece;
    const [{ text, gap }, next, last] = [piece, textAt(at + 1), output.at(-1)?.text];
    const isCall = next === '(';
    const opener = open.at(-1) ?? 0;
    const endsCast = text === 'as' && output[opener - 1]?.text === 'cast';
    if (/^(select|from|\()$/.test(text)) clauses[open.length + Number(text === '(')] = text;
    if (text === '::' || endsCast) {
      const [start, type] = [endsCast ? opener + 1 : operandStart(), unquote(next)];
      const made = textAt(at + 2) === '[' ? undefined : cast(output.slice(start), type);
      asksCatalog ||= made !== undefined;
      if (made && (!endsCast || textAt(at + 2) === ')')) {
        output.splice(endsCast ? (open.pop() ?? 0) - 1 : start, Infinity, { ...made, gap: ' ' });
        at += endsCast ? 2 : 1;
      } else if (Object.hasOwn(TYPES, type)) {
        output.push(piece, { text: TYPES[type] ?? type, gap: ' ' });
        at++;
      } else output.push(piece);
    } else if (text === 'information_schema' && next === '.') {
      asksCatalog = true;
      if (textAt(at + 3) === '(') at++;
      else output.push({ text: INFORMATION_SCHEMA, gap });
    } else if (text === 'generate_series' && isCall && clauses[open.length] === 'select') {
      output.push({ text: `${PREFIX}series_rows`, gap });
    } else if (text === 'pg_get_keywords' && isCall) {
      asksCatalog = true;
      output.push(piece);
      at += 2;
    } else if (Object.hasOwn(FUNCTIONS, text) && last !== '.' && (isCall || (KEYWORDS.test(text) && last !== 'as'))) {
      asksCatalog = true;
      output.push({ text: `${PREFIX}${text}${isCall ? '' : '()'}`, gap: ' ' });
    } else if (/^i?like$/.test(last ?? '') && /^'.*\\/s.test(text) && !/^(escape|\||::)$/.test(next)) {
      output.push({ text: `${text} ESCAPE '\\'`, gap });
    } else {
      asksCatalog ||= Object.hasOwn(TABLES, unquote(text));
      if (/^[([]$/.test(text)) open.push(output.length);
      if (/^[)\]]$/.test(text)) openers.set(piece, open.pop() ?? 0);
      output.push(isCall && Object.hasOwn(RENAMED, text) ? { text: RENAMED[text] ?? text, gap } : piece);
    }
  }
  const translated = join(output).trim();
  const words = new Set([...tokenize(translated)].map(({ text }) => (text.startsWith('"') ? unquote(text) : text)));
  return { sql: translated, words, asksCatalog, changes: () => changesIn(input.map(({ text }) => text)) };
}

/** With names folded as PostgreSQL folds them, and without `pg_catalog.`, `OPERATOR()` and the usual collations. */
function plainPieces(sql: string): Piece[] {
  const tokens = [...tokenize(sql)];
  const all = tokens.map(({ text, start }, at) => ({
    text: WORD.test(text) ? foldName(text) : text.replace(/^"(pg_catalog|information_schema)"$/, '$1'),
    gap: tokens[at - 1]?.end === start ? '' : ' ',
  }));
  const pieces: Piece[] = [];
  let isInOperator = false;
  for (let at = 0; at < all.length; at++) {
    const [piece, next] = [all[at] as Piece, all[at + 1]];
    if (piece.text === 'pg_catalog' && next?.text === '.') {
      at++;
      if (all[at + 1]) all[at + 1] = { ...(all[at + 1] as Piece), gap: ' ' };
    } else if (piece.text === 'operator' && next?.text === '(') {
      isInOperator = true;
      pieces.push({ text: '', gap: ' ' });
      at++;
    } else if (isInOperator && piece.text === ')') {
      isInOperator = false;
      if (next) next.gap = ' ';
    } else if (pieces.at(-1)?.text === 'collate' && /^(default|C|POSIX)$/.test(unquote(piece.text))) pieces.pop();
    else pieces.push(piece);
  }
  return pieces;
}

function changesIn(texts: readonly string[]): SettingChange[] {
  const calls = texts.flatMap((text, at) =>
    text === 'set_config' && texts[at + 1] === '(' ? [texts.slice(at + 2, at + 8)] : [],
  );
  const isAlwaysRun =
    calls.length > 0 && !texts.some((text) => /^(from|where|case|limit|if|coalesce|and|or)$/.test(text));
  return calls.map(([name = '', , value = '', , local = '', end]) => {
    const isLocal = readBoolean(unquote(local));
    if (!isAlwaysRun || end !== ')' || isLocal === undefined || !name.startsWith("'") || !value.startsWith("'"))
      throw new PgError('unsupported', 'set_config takes only constants, in a SELECT without conditions. Use SET.');
    return { name: foldName(unquote(name)), value: unquote(value), isLocal };
  });
}

function join(pieces: readonly Piece[]): string {
  return pieces.map(({ gap, text }) => gap + text).join('');
}
