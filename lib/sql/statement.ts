import { NunatakError } from '../errors.js';
import { LIMITS } from '../limits.js';
import type { Engine } from './engine.js';
import { splitStatements, textOf, type Token, tokenize } from './tokens.js';
import { locatedError, type Origin, pointAt } from './user-errors.js';

/** The text of one statement that should be a SELECT, with nothing before or after it. */
export interface Query {
  readonly sql: string;
  readonly origin: Origin;
}

export type Statement =
  | { readonly kind: 'query'; readonly query: Query; readonly explain?: 'plan' | 'analyze'; readonly mayPivot: boolean }
  | { readonly kind: 'set'; readonly settings: Readonly<Record<string, string | null>> }
  | { readonly kind: 'showTables'; readonly schema: readonly string[] }
  | { readonly kind: 'showSchemas' };

/** Statements that reach files, extensions or the engine itself. */
const OUTSIDE_SANDBOX = /^(ATTACH|CALL|CHECKPOINT|COPY|DETACH|EXPORT|FORCE|IMPORT|INSTALL|LOAD|PRAGMA)$/;
const NOT_A_QUERY =
  /^(ABORT|ALTER|ANALYZE|BEGIN|CACHE|CANCEL|COMMENT|COMMIT|CREATE|DEALLOCATE|DELETE|DROP|END|EXECUTE|INSERT|MERGE|OPTIMIZE|PREPARE|REFRESH|ROLLBACK|START|TRUNCATE|UNDROP|UPDATE|VACUUM)$/;

export function checkSqlSize(sql: string): void {
  const bytes = Buffer.byteLength(sql);
  if (bytes > LIMITS.sqlBytes) {
    throw new NunatakError('LIMIT_EXCEEDED', `The SQL is ${bytes} bytes long, and the limit is ${LIMITS.sqlBytes}`);
  }
}

/**
 * Cuts a script into statements. Each keeps the line and column at which it stood, by blanks in front, so that an error
 * points into the script.
 */
export async function splitScript(engine: Engine, script: string): Promise<string[]> {
  const bytes = Buffer.from(script);
  let [lines, column, done] = [0, 0, 0];
  return splitStatements(await tokenize(engine, script)).map((tokens) => {
    const passed = bytes.toString('utf8', done, tokens[0].start).split('\n');
    lines += passed.length - 1;
    column = (passed.length > 1 ? 0 : column) + [...(passed.at(-1) ?? '')].length;
    done = tokens[0].start;
    return '\n'.repeat(lines) + ' '.repeat(column) + textOf(bytes, tokens);
  });
}

/** Reads the outer shape of a statement. DuckDB's parser, which takes only SELECT, reads the rest. */
export async function readStatement(engine: Engine, sql: string): Promise<Statement> {
  checkSqlSize(sql);
  const origin = { text: sql, offset: 0 };
  const all = await tokenize(engine, sql).catch((error: unknown) => {
    throw locatedError(error, origin);
  });
  const [tokens, second] = splitStatements(all);
  if (!tokens) throw new NunatakError('INVALID_QUERY', 'The SQL holds no statement');
  if (second) throw new NunatakError('INVALID_QUERY', `A job runs one statement${pointAt(origin, second[0].start)}`);

  const words = tokens.map(({ word }) => word);
  const rest = words.slice(0, 12).join(' ');
  if (words[0] === 'SET' || words[0] === 'RESET') return readSet(tokens, origin);
  if (words[0] === 'USE') {
    const [schema, catalog] = readPath(tokens.slice(1), origin).reverse();
    const isCatalog = !catalog && schema?.toLowerCase() === 'lake';
    return { kind: 'set', settings: { catalog: catalog ?? 'lake', schema: isCatalog ? 'main' : (schema ?? null) } };
  }
  if (/^SHOW TABLES($| FROM )/.test(rest)) {
    return { kind: 'showTables', schema: tokens.length > 2 ? readPath(tokens.slice(3), origin) : [] };
  }
  if (rest === 'SHOW SCHEMAS') return { kind: 'showSchemas' };

  const explain = /^EXPLAIN( ANALY[SZ]E| \( ANALY[SZ]E \))?(?= |$)/.exec(rest);
  if (explain && /^EXPLAIN (ESTIMATE|\( (FORMAT|SQL|VERBOSE))\b/.test(rest)) {
    throw new NunatakError('UNSUPPORTED', 'EXPLAIN takes no option other than ANALYZE');
  }
  const inner = tokens.slice(explain?.[0].split(' ').length ?? 0);
  const [first] = inner;
  if (!first) throw new NunatakError('INVALID_QUERY', `EXPLAIN needs a query${pointAt(origin, tokens[0].start)}`);
  if (OUTSIDE_SANDBOX.test(first.word)) {
    throw new NunatakError('FORBIDDEN', `${first.word} is not allowed: a query can reach only the catalog's tables`);
  }
  if (NOT_A_QUERY.test(first.word)) {
    throw new NunatakError('UNSUPPORTED', `${first.word} is not supported: Nunatak runs queries, and changes no data`);
  }
  return {
    kind: 'query',
    query: { sql: textOf(Buffer.from(sql), inner), origin: { text: sql, offset: first.start } },
    explain: explain ? (explain[1] ? 'analyze' : 'plan') : undefined,
    mayPivot: words.some((word) => word === 'PIVOT' || word === 'PIVOT_WIDER'),
  };
}

function readSet(tokens: readonly Token[], origin: Origin): Statement {
  const [verb, ...others] = tokens;
  const rest = /^(SESSION|GLOBAL|LOCAL)$/.test(others[0]?.word ?? '') ? others.slice(1) : others;
  const isTimeZone = rest[0]?.word === 'TIME' && rest[1]?.word === 'ZONE';
  const name = isTimeZone || rest[0]?.word === 'TIMEZONE' ? 'time_zone' : unquote(rest[0]?.text ?? '').toLowerCase();
  if (verb?.word === 'RESET' && rest.length === (isTimeZone ? 2 : 1))
    return { kind: 'set', settings: { [name]: null } };
  if (name === 'variable') throw new NunatakError('UNSUPPORTED', 'SET VARIABLE is not supported. Use parameters.');
  const value = rest.slice(2);
  if (!(isTimeZone || /^(=|TO)$/.test(rest[1]?.word ?? '')) || value.length === 0) {
    throw new NunatakError('INVALID_QUERY', `Expected SET name = value${pointAt(origin, rest[1]?.start ?? 0)}`);
  }
  const text = value.map((token) => unquote(token.text)).join('');
  return { kind: 'set', settings: { [name]: value[0]?.word === 'DEFAULT' ? null : text } };
}

function readPath(tokens: readonly Token[], origin: Origin): string[] {
  const names = tokens.filter((_, index) => index % 2 === 0);
  if (!(tokens.length === 1 || (tokens.length === 3 && tokens[1]?.text === '.'))) {
    throw new NunatakError('INVALID_QUERY', `Expected the name of a schema${pointAt(origin, tokens[0]?.start ?? 0)}`);
  }
  return names.map(({ text }) => unquote(text));
}

function unquote(text: string): string {
  const [quote = ''] = text;
  return /^(['"]).*\1$/s.test(text) ? text.slice(1, -1).replaceAll(quote + quote, quote) : text;
}
