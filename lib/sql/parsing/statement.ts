import { unique } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { type Recurrence, scheduleToDrop, selectOfCache, splitEvery } from './cache-statement.js';
import { plainTextOf, statementsOf, type Token, tokenize, unquote } from './tokens.js';
import { indexOfByte, type Origin, pointAt } from '../errors/user-errors.js';

/** The text of one statement that should be a SELECT, with nothing before or after it. */
export interface Query {
  readonly sql: string;
  readonly origin: Origin;
}

export type ExplainMode = 'plan' | 'analyze' | 'estimate' | 'casts';

export type Statement =
  | {
      readonly kind: 'query';
      readonly query: Query;
      readonly explain?: ExplainMode;
      readonly mayPivot: boolean;
      /** The names and numbers that follow a `$`. */
      readonly parameterNames: readonly string[];
    }
  | {
      readonly kind: 'cache';
      readonly query: Query;
      readonly every?: Recurrence;
      readonly parameterNames: readonly string[];
    }
  /** It changes something. Its tokens, from the one after any EXPLAIN, are read when it runs. */
  | { readonly kind: 'write'; readonly explain?: ExplainMode; readonly firstToken: number }
  | { readonly kind: 'dropCacheSchedule'; readonly id: string }
  | { readonly kind: 'set'; readonly settings: Readonly<Record<string, string | null>> }
  | { readonly kind: 'use' | 'showTables' | 'showSchemas'; readonly path: readonly string[] }
  | { readonly kind: 'showCatalogs' }
  | { readonly kind: 'cancel'; readonly id: string | { readonly parameter: string } };

/** With the columns that DuckDB gives. A table that cannot be read has no lists. */
const ALL_TABLES = `
  SELECT table_catalog AS database, table_schema AS schema, table_name AS name, column_names, column_types, false AS temporary
  FROM information_schema.tables LEFT JOIN (
    SELECT table_catalog, table_schema, table_name,
      list(column_name ORDER BY ordinal_position) AS column_names, list(data_type ORDER BY ordinal_position) AS column_types
    FROM information_schema.columns GROUP BY ALL
  ) USING (table_catalog, table_schema, table_name)
  ORDER BY 1, 2, 3`;

/** Statements that reach files, extensions or the engine itself. */
const OUTSIDE_SANDBOX = /^(ATTACH|CALL|CHECKPOINT|COPY|DETACH|EXPORT|FORCE|IMPORT|INSTALL|LOAD|PRAGMA)$/;
const TRANSACTION = /^(ABORT|BEGIN|COMMIT|END|ROLLBACK|START)$/;
const NOT_SUPPORTED = /^(COMMENT|DEALLOCATE|EXECUTE|PREPARE)$/;
const WRITES = /^(ALTER|ANALY[SZ]E|CREATE|DELETE|DROP|INSERT|MERGE|OPTIMIZE|REFRESH|TRUNCATE|UNDROP|UPDATE|VACUUM)$/;

const EXPLAIN_MODES: Readonly<Record<string, ExplainMode>> = { '': 'plan', ESTIMATE: 'estimate', CASTS: 'casts' };

/** One that no user wrote, so that an error has nowhere to point. */
export function generatedQuery(sql: string): Query {
  return { sql, origin: { text: '', indexOf: () => undefined } };
}

export function checkSqlSize(sql: string): void {
  const bytes = Buffer.byteLength(sql);
  if (bytes > LIMITS.sqlBytes) {
    throw new NunatakError('LIMIT_EXCEEDED', `The SQL is ${bytes} bytes long, and the limit is ${LIMITS.sqlBytes}`);
  }
}

/** Whether a statement runs no task, and so need not wait for its turn. It may still be wrong. */
export function needsNoSlot(sql: string): boolean {
  let isDrop = false;
  for (const { word } of tokenize(sql)) {
    if (isDrop) return word === 'CACHE';
    isDrop = word === 'DROP';
    if (word !== ';' && !isDrop) return /^(CANCEL|SET|RESET|USE)$/.test(word);
  }
  return false;
}

/** Each may add a level to DuckDB's tree without a bracket. */
const CLAUSE = /^(SELECT|FROM|VALUES|TABLE|WITH|JOIN|UNION|EXCEPT|INTERSECT|(UN)?PIVOT|PIVOT_(WIDER|LONGER)|LAMBDA)$/;
/** What these separate lies side by side in the tree, or is counted as a clause. */
const SEPARATOR = /^(,|AND|OR|WHEN|UNION|EXCEPT|INTERSECT)$/;
/** Each holds the whole query that follows it. */
const WRAPPER = /^(DESC|DESCRIBE|SUMMARIZE|SHOW|EXPLAIN|PREPARE)$/;

/** DuckDB checks the depth of a tree only in places, and elsewhere overflows its stack or works on it for minutes. */
function checkDepth(tokens: readonly Token[]): void {
  const refuse = (why: string): never => {
    throw new NunatakError('LIMIT_EXCEEDED', `The query ${why}. Break it up, or move its values to a list or a table.`);
  };
  const clauses = new Map<string, number>();
  /** For each open bracket: the tokens in a row and the wrappers up to here, with those of the brackets around it. */
  const levels: { chain: number; wrappers: number }[] = [];
  for (const [index, { word, depth }] of tokens.entries()) {
    levels.length = depth + 1;
    const outer = levels[depth - 1] ?? { chain: 0, wrappers: 0 };
    const level = (levels[depth] ??= { ...outer });
    level.chain = SEPARATOR.test(word) ? outer.chain : level.chain + 1;
    const next = tokens[index + 1]?.word ?? '';
    if (WRAPPER.test(word) && (word !== 'DESC' || WRAPPER.test(next) || next === 'WITH')) level.wrappers++;
    if (depth + level.wrappers > LIMITS.nestingDepth) refuse(`is nested more than ${LIMITS.nestingDepth} levels deep`);
    if (level.chain > LIMITS.chainTokens) refuse(`chains more than ${LIMITS.chainTokens} words and operators`);
    if (!CLAUSE.test(word)) continue;
    const count = (clauses.get(word) ?? 0) + 1;
    clauses.set(word, count);
    if (count > LIMITS.clauses) refuse(`has ${word} more than ${LIMITS.clauses} times`);
  }
}

/** Reads the outer shape of a statement. DuckDB's parser, which takes only SELECT, reads the rest. */
export function readStatement(sql: string): Statement {
  checkSqlSize(sql);
  const [tokens, second] = statementsOf(sql);
  if (!tokens) throw new NunatakError('INVALID_QUERY', 'The SQL holds no statement');
  if (second) throw new NunatakError('INVALID_QUERY', `A job runs one statement${pointAt(sql, second[0].start)}`);
  checkDepth(tokens);

  const words = tokens.map(({ word }) => word);
  const rest = words.slice(0, 12).join(' ');
  if (words[0] === 'SET' || words[0] === 'RESET') return readSet(tokens, sql);
  if (words[0] === 'CANCEL') return readCancel(tokens, sql);
  if (words[0] === 'CACHE') return readCache(tokens, sql);
  if (words[0] === 'DROP' && words[1] === 'CACHE')
    return { kind: 'dropCacheSchedule', id: scheduleToDrop(tokens, sql) };
  if (words[0] === 'USE') return { kind: 'use', path: readPath(tokens.slice(1), sql) };
  if (/^SHOW (TABLES|SCHEMAS|CATALOGS|DATABASES) /.test(rest) && words.some((word) => /^I?LIKE$/.test(word))) {
    throw new NunatakError('UNSUPPORTED', 'SHOW takes no LIKE. Query information_schema.tables or schemata instead.');
  }
  const [, shown, from] = /^SHOW (TABLES|SCHEMAS)(?:$|( FROM| IN)(?: |$))/.exec(rest) ?? [];
  if (shown) {
    const path = from ? readPath(tokens.slice(3), sql) : [];
    return { kind: shown === 'TABLES' ? 'showTables' : 'showSchemas', path };
  }
  if (/^SHOW (CATALOGS|DATABASES)$/.test(rest)) return { kind: 'showCatalogs' };
  if (/^(SHOW ALL( TABLES)?|DESCRIBE)$/.test(rest)) return readStatement(ALL_TABLES);

  const explain = /^EXPLAIN( ESTIMATE| CASTS| ANALY[SZ]E| \( ANALY[SZ]E \))?(?= |$)/.exec(rest);
  if (
    explain &&
    /^EXPLAIN (ANALY[SZ]E )?((?<!N )ESTIMATE\b|VERBOSE\b|\( (FORMAT\b|SQL\b|VERBOSE\b|ANALY[SZ]E [^)]))/.test(rest)
  ) {
    throw new NunatakError('UNSUPPORTED', 'EXPLAIN takes no option other than ANALYZE, ESTIMATE or CASTS');
  }
  const inner = tokens.slice(explain?.[0].split(' ').length ?? 0);
  const [first] = inner;
  if (!first) throw new NunatakError('INVALID_QUERY', `EXPLAIN needs a query${pointAt(sql, tokens[0].start)}`);
  if (first.word === 'CANCEL' || first.word === 'CACHE')
    throw new NunatakError('UNSUPPORTED', `EXPLAIN takes a query, and ${first.word} is not one`);
  if (OUTSIDE_SANDBOX.test(first.word)) {
    throw new NunatakError('FORBIDDEN', `${first.word} is not allowed: a query can reach only the catalog's tables`);
  }
  if (TRANSACTION.test(first.word)) {
    throw new NunatakError('UNSUPPORTED', `${first.word} is not supported: each statement is a transaction of its own`);
  }
  if (NOT_SUPPORTED.test(first.word)) throw new NunatakError('UNSUPPORTED', `${first.word} is not supported`);
  const mode = explain ? (EXPLAIN_MODES[explain[1]?.trim() ?? ''] ?? 'analyze') : undefined;
  if (isWrite(inner)) {
    if (mode !== 'analyze') return { kind: 'write', explain: mode, firstToken: tokens.length - inner.length };
    throw new NunatakError('UNSUPPORTED', 'EXPLAIN ANALYZE would make the change. Run it, and see its stats.');
  }
  return {
    kind: 'query',
    query: queryOf(inner, sql),
    explain: mode,
    mayPivot: words.some((word) => word === 'PIVOT' || word === 'PIVOT_WIDER'),
    parameterNames: parameterNamesIn(tokens),
  };
}

/** After WITH, the statement's own first word follows the bracket that closes the last CTE. */
function isWrite(tokens: readonly Token[]): boolean {
  const endsCtes = ({ word, depth }: Token, at: number): boolean =>
    depth === 0 && tokens[at - 1]?.text === ')' && !/^([,)]|AS|USING)$/.test(word);
  const verb = tokens[0]?.word === 'WITH' ? tokens.find(endsCtes) : tokens[0];
  return verb === tokens[0] ? WRITES.test(verb?.word ?? '') : /^(INSERT|DELETE|UPDATE|MERGE)$/.test(verb?.word ?? '');
}

function queryOf(tokens: readonly Token[], sql: string): Query {
  const text = plainTextOf(sql, tokens);
  return { sql: text, origin: { text: sql, indexOf: originOf(text, tokens[0]?.start ?? 0) } };
}

function parameterNamesIn(tokens: readonly Token[]): string[] {
  return unique(tokens.flatMap(({ text }, at) => (tokens[at - 1]?.word === '$' ? [unquote(text)] : [])));
}

/** Statements are cached, and a closure made in `readStatement` would keep all their tokens alive. */
function originOf(sql: string, start: number): Origin['indexOf'] {
  return (byte) => {
    const index = indexOfByte(sql, byte);
    return index === undefined ? undefined : start + index;
  };
}

function readSet(tokens: readonly Token[], sql: string): Statement {
  const [verb, ...others] = tokens;
  const rest = /^(SESSION|GLOBAL|LOCAL)$/.test(others[0]?.word ?? '') ? others.slice(1) : others;
  const isTimeZone = rest[0]?.word === 'TIME' && rest[1]?.word === 'ZONE';
  const name = isTimeZone || rest[0]?.word === 'TIMEZONE' ? 'time_zone' : unquote(rest[0]?.text ?? '').toLowerCase();
  if (verb?.word === 'RESET' && rest.length === (isTimeZone ? 2 : 1))
    return { kind: 'set', settings: { [name]: null } };
  if (name === 'variable') throw new NunatakError('UNSUPPORTED', 'SET VARIABLE is not supported. Use parameters.');
  const value = rest.slice(2);
  if (!(isTimeZone || /^(=|TO)$/.test(rest[1]?.word ?? '')) || value.length === 0) {
    throw new NunatakError(
      'INVALID_QUERY',
      `Expected SET name = value${pointAt(sql, (rest[1] ?? tokens.at(-1))?.start)}`,
    );
  }
  const text = value.map((token) => unquote(token.text)).join('');
  return { kind: 'set', settings: { [name]: value[0]?.word === 'DEFAULT' ? null : text } };
}

function readCache(tokens: readonly Token[], sql: string): Statement {
  const [once, every] = splitEvery(tokens, sql);
  const select = selectOfCache(once, sql);
  return { kind: 'cache', query: queryOf(select, sql), every, parameterNames: parameterNamesIn(select) };
}

function readCancel(tokens: readonly Token[], sql: string): Statement {
  const [, noun, first, ...rest] = tokens;
  if (noun?.word === 'QUERY' && first) {
    if (rest.length === 0 && /^'(?:[^']|'')*'$/.test(first.text)) return { kind: 'cancel', id: unquote(first.text) };
    if (rest.length === 0 && first.text === '?') return { kind: 'cancel', id: { parameter: '1' } };
    if (rest.length === 1 && first.text === '$')
      return { kind: 'cancel', id: { parameter: unquote(rest[0]?.text ?? '') } };
  }
  const wrong = noun?.word === 'QUERY' ? (first ?? noun) : (noun ?? tokens[0]);
  throw new NunatakError(
    'INVALID_QUERY',
    `Expected CANCEL QUERY 'id', or a parameter for the id${pointAt(sql, wrong?.start)}`,
  );
}

function readPath(tokens: readonly Token[], sql: string): string[] {
  const names = tokens.filter((_, index) => index % 2 === 0);
  if (tokens.length % 2 === 0 || tokens.some(({ text }, index) => (text === '.') !== (index % 2 === 1))) {
    throw new NunatakError(
      'INVALID_QUERY',
      `Expected the name of a schema or catalog${pointAt(sql, tokens[0]?.start)}`,
    );
  }
  return names.map(({ text }) => unquote(text));
}
