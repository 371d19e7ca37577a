/**
 * Splits SQL into tokens as DuckDB does. Its own `sql_tokenize` takes time that doubles with each nested bracket, and cannot be
 * interrupted. Nothing here guards the sandbox: whatever is run has been through DuckDB's parser.
 */
import { NunatakError } from '../../errors.js';
import { LIMITS } from '../../limits.js';

export interface Token {
  /** Indexes into the text. */
  readonly start: number;
  readonly end: number;
  readonly text: string;
  /** In capitals, unless it is quoted. */
  readonly word: string;
  /** How many brackets and CASE expressions are open around it. A bracket itself counts as outside. */
  readonly depth: number;
}

/** These come with text pasted from a page. */
const WIDE_SPACES = String.raw`\u00a0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff`;
const WIDE_SPACE = new RegExp(`[${WIDE_SPACES}]`, 'g');
const SPACES = String.raw`\t-\r ${WIDE_SPACES}`;
const LETTER = String.raw`[A-Za-z_]|(?![${SPACES}])[^\0-\x7f]`;

/** A quote or a comment that is never closed runs to the end, and DuckDB's parser then says so. */
const LEXEME = new RegExp(
  [
    String.raw`(?<blank>[${SPACES}]+|--[^\r\n]*)`,
    String.raw`(?<opener>/\*|\$(?:(?:${LETTER})(?:${LETTER}|\d)*)?\$)`,
    String.raw`[Ee]'(?:[^'\\]+|\\[^]|'')*'?`,
    `'(?:[^']+|'')*'?`,
    `"(?:[^"]+|"")*"?`,
    '`(?:[^`]+|``)*`?',
    String.raw`(?:${LETTER})(?:${LETTER}|[\d$])*`,
    String.raw`\d[\d_]*(?:\.[\d_]*)?(?:[Ee][+-]?\d*)?`,
    '::|[^]',
  ].join('|'),
  'y',
);

/** The tokens of a text, without its comments. */
export function* tokenize(sql: string): Generator<Token> {
  const open: string[] = [];
  for (let start = 0, end; start < sql.length; start = end) {
    LEXEME.lastIndex = start;
    const { blank, opener } = LEXEME.exec(sql)?.groups ?? {};
    end = LEXEME.lastIndex;
    const closed = opener === undefined ? end : endOf(sql, opener, end);
    end = closed ?? sql.length;
    if (blank !== undefined || (opener === '/*' && closed !== undefined)) continue;

    const text = sql.slice(start, end);
    const word = /^["'`]/.test(text) ? text : text.toUpperCase();
    if (/^[)\]}]$/.test(word)) while (open.pop() === 'CASE');
    else if (word === 'END' && open.at(-1) === 'CASE') open.pop();
    else if (word === ';') open.length = 0;
    yield { start, end, text, word, depth: open.length };
    if (/^([([{]|CASE)$/.test(word)) open.push(word);
  }
}

/** Where a dollar-quoted string or a block comment ends. Comments nest. */
function endOf(sql: string, opener: string, from: number): number | undefined {
  if (opener !== '/*') {
    const at = sql.indexOf(opener, from);
    return at < 0 ? undefined : at + opener.length;
  }
  const marks = /\/\*|\*\//g;
  marks.lastIndex = from;
  for (let depth = 1, mark; (mark = marks.exec(sql));) {
    depth += mark[0] === '/*' ? 1 : -1;
    if (depth === 0) return marks.lastIndex;
  }
  return undefined;
}

/** The tokens of each statement. Empty statements are dropped. */
export function* statementsOf(sql: string): Generator<[Token, ...Token[]]> {
  if (sql.includes('\0')) {
    const advice = 'If it comes from a file, save that as UTF-8. In a string, write chr(0).';
    throw new NunatakError('INVALID_QUERY', `The SQL holds a NUL character. ${advice}`);
  }
  let statement: [Token, ...Token[]] | undefined;
  for (const token of tokenize(sql)) {
    if (token.text === ';') {
      if (statement) yield statement;
      statement = undefined;
    } else if (statement) statement.push(token);
    else statement = [token];
  }
  if (statement) yield statement;
}

/**
 * Cuts a script into statements. Each keeps the line and column at which it stood, by blanks in front, so that an error
 * points into the script.
 */
export function* splitScript(script: string): Generator<string> {
  let [lines, column, done] = [0, 0, 0];
  for (const tokens of statementsOf(script)) {
    const passed = linesOf(script.slice(done, tokens[0].start));
    lines += passed.length - 1;
    column = (passed.length > 1 ? 0 : column) + [...(passed.at(-1) ?? '')].length;
    done = tokens[0].start;
    const sql = textOf(script, tokens);
    const fits = lines + column + Buffer.byteLength(sql) <= LIMITS.sqlBytes;
    yield fits ? '\n'.repeat(lines) + ' '.repeat(column) + sql : sql;
  }
}

export function linesOf(text: string): string[] {
  return text.split(/\r\n?|\n/);
}

/** The text from the first of the tokens to the last. */
export function textOf(sql: string, tokens: readonly Token[]): string {
  return sql.slice(tokens[0]?.start ?? 0, tokens.at(-1)?.end ?? 0);
}

/** Like `textOf`, with plain spaces between the tokens. DuckDB would put those in itself, and so shift its positions. */
export function plainTextOf(sql: string, tokens: readonly Token[]): string {
  const gapBefore = (start: number, index: number): string =>
    sql.slice(tokens[index - 1]?.end ?? start, start).replace(WIDE_SPACE, ' ');
  return tokens.map(({ start, text }, index) => gapBefore(start, index) + text).join('');
}

/** What a quoted name or string stands for. Other text stays as it is. */
export function unquote(text: string): string {
  const [quote = ''] = text;
  return /^(['"`]).*\1$/s.test(text) ? text.slice(1, -1).replaceAll(quote + quote, quote) : text;
}

/** Strings count too, since some functions take a type as text. */
export function namesCollation(sql: string): boolean {
  return /\bCOLLATE\b/i.test(sql);
}
