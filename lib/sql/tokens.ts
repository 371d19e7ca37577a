import { NunatakError } from '../errors.js';
import { LIMITS } from '../limits.js';
import type { Engine } from './engine.js';

export interface Token {
  /** Byte offsets into the text. */
  readonly start: number;
  readonly end: number;
  readonly text: string;
  /** In capitals, unless it is quoted. */
  readonly word: string;
  /** How many brackets and CASE expressions are open around it. A bracket itself counts as outside. */
  readonly depth: number;
}

/** DuckDB's parser takes these for spaces, and its tokenizer does not. They come with text pasted from a page. */
const UNICODE_SPACES = /[\u00a0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]/g;

/** Splits SQL into tokens, without comments, and refuses text that is too deep to parse safely. */
export async function tokenize(engine: Engine, sql: string): Promise<Token[]> {
  if (sql.includes('\0')) throw new NunatakError('INVALID_QUERY', 'The SQL holds a NUL character. Write it as chr(0).');
  const result = await engine.read(
    `SELECT start, (start + strlen(word))::INTEGER FROM sql_tokenize($1::VARCHAR)
     WHERE word <> '' AND (token_type <> 'COMMENT' OR (word LIKE '/*%' AND word NOT LIKE '%*/'))`,
    [sql.replace(UNICODE_SPACES, (space) => ' '.repeat(Buffer.byteLength(space)))],
  );
  const [starts = [], ends = []] = result.getColumns() as [number[]?, number[]?];
  const bytes = Buffer.from(sql);
  const open: string[] = [];
  return starts.map((start, index) => {
    const end = ends[index] ?? start;
    const text = bytes.toString('utf8', start, end);
    const word = /^["']/.test(text) ? text : text.toUpperCase();
    if (/^[)\]}]$/.test(word))
      open.length = Math.max(
        0,
        open.findLastIndex((opener) => opener !== 'CASE'),
      );
    else if (word === 'END' && open.at(-1) === 'CASE') open.pop();
    const depth = open.length;
    if (/^([([{]|CASE)$/.test(word) && open.push(word) > LIMITS.nestingDepth) {
      const message = `The query is nested more than ${LIMITS.nestingDepth} levels deep. Break it up with CTEs.`;
      throw new NunatakError('LIMIT_EXCEEDED', message);
    }
    return { start, end, text, word, depth };
  });
}

/** The tokens of each statement. Empty statements are dropped. */
export function splitStatements(tokens: readonly Token[]): [Token, ...Token[]][] {
  const statements: Token[][] = [[]];
  for (const token of tokens) {
    if (token.text === ';') statements.push([]);
    else statements.at(-1)?.push(token);
  }
  return statements.filter((statement): statement is [Token, ...Token[]] => statement.length > 0);
}

/** The text from the first of the tokens to the last. */
export function textOf(sql: Buffer, tokens: readonly Token[]): string {
  return sql.toString('utf8', tokens[0]?.start ?? 0, tokens.at(-1)?.end ?? 0);
}
