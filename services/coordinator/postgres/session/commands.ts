/** Tells what a statement is. Those about the connection itself are read here, and the others are left to jobs. */
import { foldName } from '../../../../lib/sql/quote.js';
import { readStatement } from '../../../../lib/sql/parsing/statement.js';
import { textOf, type Token, unquote } from '../../../../lib/sql/parsing/tokens.js';
import { PgError } from '../errors.js';

export type Change = readonly [name: string, values: readonly string[] | null];

export type Command =
  | { readonly kind: 'empty' | 'resetAll' | 'discardAll' | 'showAll' }
  | { readonly kind: 'nothing'; readonly tag: string }
  | { readonly kind: 'begin'; readonly tag: string; readonly modes: readonly Change[] }
  | { readonly kind: 'commit' | 'rollback'; readonly chains: boolean }
  | { readonly kind: 'savepoint' | 'release' | 'rollbackTo' | 'show'; readonly name: string }
  | { readonly kind: 'set'; readonly tag: string; readonly changes: readonly Change[]; readonly isLocal: boolean }
  /** Without a name, all of them. */
  | { readonly kind: 'deallocate' | 'close'; readonly name?: string }
  | { readonly kind: 'declare'; readonly name: string; readonly isHeld: boolean }
  | { readonly kind: 'fetch' | 'move'; readonly name: string; readonly count: number }
  /** A job that gives rows, one that gives none and changes no table, and one that may. */
  | { readonly kind: 'query' }
  | { readonly kind: 'use' | 'write'; readonly tag: string };

/** `body` is the SQL that a job is to run. */
export interface Read {
  readonly command: Command;
  readonly body: string;
}

const REFUSED: readonly (readonly [RegExp, string])[] = [
  [
    /^COPY\b/,
    'To load a file, use nunatak load or the console. To save rows, use psql --csv or nunatak query -o FILE.',
  ],
  [/^(PREPARE TRANSACTION|(COMMIT|ROLLBACK) PREPARED)\b/, 'Each statement that writes is a transaction of its own.'],
  [/^(PREPARE|EXECUTE)\b/, "Use the driver's own prepared statements."],
  [/^(GRANT|REVOKE|SET (SESSION |LOCAL )?ROLE|SET SESSION AUTHORIZATION)\b/, 'Rights come with the token.'],
  [/^(LISTEN|NOTIFY|LOCK|DO|SET CONSTRAINTS|SET TRANSACTION SNAPSHOT)\b/, ''],
];

const SPELLED_OUT: readonly (readonly [RegExp, string])[] = [
  [/^TIME ZONE\b/, 'timezone'],
  [/^TRANSACTION ISOLATION LEVEL\b/, 'transaction_isolation'],
  [/^SESSION AUTHORIZATION\b/, 'session_authorization'],
  [/^NAMES\b/, 'client_encoding'],
  [/^SCHEMA(?= ')/, 'search_path'],
];

const MODE =
  /^(?:, )?(?:ISOLATION LEVEL (SERIALIZABLE|REPEATABLE READ|READ (?:UN)?COMMITTED)|READ (ONLY|WRITE)|(?:NOT )?DEFERRABLE)(?: |$)/;

/** `isSetting` tells `SHOW setting` from DuckDB's `SHOW table`. */
export function readCommand(sql: string, tokens: readonly Token[], isSetting: (name: string) => boolean): Read {
  const words = tokens
    .slice(0, 24)
    .map(({ word }) => word)
    .join(' ');
  for (const [pattern, advice] of REFUSED) {
    const [what] = pattern.exec(words) ?? [];
    if (what) throw new PgError('unsupported', `${what} is not supported. ${advice}`.trim());
  }
  if (tokens[0]?.word === 'DECLARE') return readDeclare(sql, tokens, words);
  const body = textOf(sql, tokens);
  const command = readTransaction(tokens, words) ?? readSetting(tokens, words, isSetting) ?? readCleanUp(tokens, words);
  return { body, command: command ?? readJob(body, tokens, words) };
}

function readTransaction(tokens: readonly Token[], words: string): Command | undefined {
  const [, begin, modes = ''] = /^(BEGIN(?: WORK| TRANSACTION)?|START TRANSACTION)(?: (.*))?$/.exec(words) ?? [];
  if (begin) return { kind: 'begin', tag: begin.startsWith('B') ? 'BEGIN' : begin, modes: readModes(modes, '') };
  const [, end, chain] = /^(COMMIT|END|ROLLBACK|ABORT)(?: WORK| TRANSACTION)?(?: AND (NO )?CHAIN)?$/.exec(words) ?? [];
  if (end)
    return { kind: /^(COMMIT|END)$/.test(end) ? 'commit' : 'rollback', chains: words.endsWith('CHAIN') && !chain };
  const before = tokens
    .slice(0, -1)
    .slice(0, 8)
    .map(({ word }) => word)
    .join(' ');
  const name = nameOf(tokens.at(-1));
  if (before === 'SAVEPOINT') return { kind: 'savepoint', name };
  if (/^RELEASE( SAVEPOINT)?$/.test(before)) return { kind: 'release', name };
  return /^ROLLBACK( WORK| TRANSACTION)? TO( SAVEPOINT)?$/.test(before) ? { kind: 'rollbackTo', name } : undefined;
}

function readModes(words: string, prefix: string): Change[] {
  if (words === '') return [];
  const [all, level, access] = MODE.exec(words) ?? badSyntax('a mode of a transaction, such as READ ONLY');
  const rest = readModes(words.slice(all.length), prefix);
  if (level) return [[`${prefix}transaction_isolation`, [level]], ...rest];
  return access ? [[`${prefix}transaction_read_only`, [`${access === 'ONLY'}`]], ...rest] : rest;
}

function readSetting(
  tokens: readonly Token[],
  words: string,
  isSetting: (name: string) => boolean,
): Command | undefined {
  const [, of, modes = ''] = /^SET (SESSION CHARACTERISTICS AS )?TRANSACTION (.*)$/.exec(words) ?? [];
  if (modes) return { kind: 'set', tag: 'SET', changes: readModes(modes, of ? 'default_' : ''), isLocal: !of };
  if (words === 'RESET ALL' || words === 'SHOW ALL') return { kind: words === 'SHOW ALL' ? 'showAll' : 'resetAll' };
  const [start, verb, scope] = /^(SET(?: (SESSION|LOCAL)(?! [=.]))?|RESET|SHOW) /.exec(words) ?? [];
  if (!start || !verb) return undefined;
  const rest = tokens.slice(scope ? 2 : 1);
  const spelled = SPELLED_OUT.flatMap(([pattern, name]) => {
    const [found] = pattern.exec(words.slice(start.length)) ?? [];
    return found ? [{ name, length: found.split(' ').length }] : [];
  })[0];
  const length = spelled?.length ?? (rest[1]?.text === '.' ? 3 : 1);
  const name =
    spelled?.name ??
    rest
      .slice(0, length)
      .map(({ text }) => foldName(unquote(text)))
      .join('');
  if (verb === 'SHOW') return rest.length === length && isSetting(name) ? { kind: 'show', name } : undefined;
  if (verb === 'RESET' && rest.length === length)
    return { kind: 'set', tag: verb, changes: [[name, null]], isLocal: false };
  const hasSign = /^(=|TO)$/.test(rest[length]?.word ?? '');
  const value = rest.slice(length + Number(hasSign));
  if (verb === 'RESET' || !(spelled || hasSign) || value.length === 0) badSyntax('SET name = value, or RESET name');
  const values = [''];
  for (const token of value) values.push(token.text === ',' ? '' : values.pop() + unquote(token.text));
  const isDefault = value.length === 1 && /^(DEFAULT|LOCAL)$/.test(value[0]?.word ?? '');
  // A bare number or an interval is hours east of UTC, where a zone's name has hours west.
  const hours =
    name === 'timezone' ? /^(?:([+-]?)(\d+)|INTERVAL([+-]?)(\d+:\d+)(?:HOURTOMINUTE)?)$/i.exec(values.join()) : null;
  const given = hours ? [`UTC${(hours[1] ?? hours[3]) === '-' ? '+' : '-'}${hours[2] ?? hours[4]}`] : values;
  return { kind: 'set', tag: 'SET', changes: [[name, isDefault ? null : given]], isLocal: scope === 'LOCAL' };
}

function readCleanUp(tokens: readonly Token[], words: string): Command | undefined {
  const [first, last] = [tokens[0]?.word, tokens.at(-1)];
  if (!first) return { kind: 'empty' };
  if (words === 'DISCARD ALL') return { kind: 'discardAll' };
  // There is none of these to discard.
  if (/^(DISCARD (PLANS|SEQUENCES|TEMP|TEMPORARY)|UNLISTEN \S+)$/.test(words)) return { kind: 'nothing', tag: first };
  if (first === 'FETCH' || first === 'MOVE') return readFetch(tokens);
  if (first !== 'DEALLOCATE' && first !== 'CLOSE') return undefined;
  if (tokens.length !== (tokens[1]?.word === 'PREPARE' ? 3 : 2)) badSyntax(`${first} name, or ${first} ALL`);
  return { kind: first === 'CLOSE' ? 'close' : 'deallocate', name: last?.word === 'ALL' ? undefined : nameOf(last) };
}

function readDeclare(sql: string, tokens: readonly Token[], words: string): Read {
  const end = tokens.findIndex(({ word }, at) => at > 1 && word === 'FOR');
  const options = words.slice(`DECLARE ${tokens[1]?.word} `.length).replace(/ FOR\b.*/s, '');
  if (end < 0 || !/^((BINARY|A?(IN)?SENSITIVE|(NO )?SCROLL) )*CURSOR( WITH(OUT)? HOLD)?$/.test(options))
    badSyntax('DECLARE name CURSOR FOR query');
  if (/BINARY|(?<!NO )SCROLL/.test(options)) throw new PgError('unsupported', 'A cursor cannot be BINARY or SCROLL');
  const body = textOf(sql, tokens.slice(end + 1));
  if (readJob(body, tokens.slice(end + 1), '').kind !== 'query') badSyntax('a query after FOR');
  return { body, command: { kind: 'declare', name: nameOf(tokens[1]), isHeld: options.endsWith('WITH HOLD') } };
}

function readFetch(tokens: readonly Token[]): Command {
  const direction = tokens
    .slice(1, -1)
    .map(({ word }) => ` ${word}`)
    .join('');
  const [isForward, count = '1'] = /^(?: NEXT|(?: FORWARD)?(?: (\d+|ALL))?)(?: FROM| IN)?$/.exec(direction) ?? [];
  if (isForward === undefined || Number(count) === 0) throw new PgError('unsupported', 'A cursor can only go forward');
  const kind = tokens[0]?.word === 'FETCH' ? 'fetch' : 'move';
  return { kind, name: nameOf(tokens.at(-1)), count: count === 'ALL' ? Infinity : Number(count) };
}

function readJob(body: string, tokens: readonly Token[], words: string): Command {
  const statement = readStatement(body);
  if (statement.kind === 'use') return { kind: 'use', tag: 'SET' };
  if (statement.kind === 'cancel') return { kind: 'use', tag: 'CANCEL QUERY' };
  const isWrite = statement.kind === 'write' && !statement.explain;
  if (!isWrite && statement.kind !== 'cache' && statement.kind !== 'dropCacheSchedule') return { kind: 'query' };
  const [, verb, noun] =
    /^(CREATE|DROP|ALTER|UNDROP|REFRESH) (?:OR REPLACE )?(MATERIALIZED VIEW|CACHE SCHEDULE|\w+)/.exec(words) ?? [];
  if (verb) return { kind: 'write', tag: `${verb} ${noun}` };
  const isVerb = ({ word, depth }: Token): boolean => depth === 0 && /^(INSERT|UPDATE|DELETE|MERGE)$/.test(word);
  const tag = (tokens[0]?.word === 'WITH' ? tokens.find(isVerb) : tokens[0])?.word ?? '';
  return { kind: 'write', tag: tag === 'TRUNCATE' ? 'TRUNCATE TABLE' : tag };
}

function nameOf(token: Token | undefined): string {
  const text = token?.text ?? '';
  return text.startsWith('"') ? unquote(text) : foldName(text);
}

function badSyntax(expected: string): never {
  throw new PgError('syntax', `Expected ${expected}`);
}
