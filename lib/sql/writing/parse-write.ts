import { NunatakError } from '../../errors.js';
import { type Token, tokenize } from '../parsing/tokens.js';
import { pointAt } from '../errors/user-errors.js';
import { Cursor } from './cursor.js';
import { parseAlter } from './parse-alter.js';
import { parseCreate } from './parse-create.js';
import { parseRowStatement } from './parse-rows.js';
import type { Analyze, Drop, Fragment, Optimize, Refresh, Vacuum, WriteStatement } from './write-statement.js';

const CLOSERS: Readonly<Record<string, string>> = { '(': ')', '[': ']', '{': '}' };
const UNIT_MS = { DAY: 86_400_000, HOUR: 3_600_000, MINUTE: 60_000, SECOND: 1000 };
const DROPPED = ['table', 'view', 'materialized view', 'schema'] as const;

/** `tokens` are those of one statement in `sql`, without any EXPLAIN. */
export function parseWrite(sql: string, tokens: Fragment): WriteStatement {
  checkClosed(sql, tokens);
  const cursor = new Cursor(sql, tokens);
  const statement = parseAny(cursor);
  cursor.expectEnd();
  return statement;
}

function parseAny(cursor: Cursor): WriteStatement {
  if (cursor.takes('CREATE')) return parseCreate(cursor);
  if (cursor.takes('ALTER')) return parseAlter(cursor);
  if (cursor.takes('DROP')) return parseDrop(cursor);
  if (cursor.takes('OPTIMIZE')) return parseOptimize(cursor);
  if (cursor.takes('VACUUM')) return parseVacuum(cursor);
  if (cursor.takes('REFRESH')) return parseRefresh(cursor);
  if (cursor.takes('ANALYZE', 'ANALYSE')) return parseAnalyze(cursor);
  if (!cursor.takes('UNDROP')) return parseRowStatement(cursor);
  cursor.expect('TABLE');
  return { kind: 'undrop', table: cursor.path("a table's name") };
}

/** Fragments go into SQL of ours, where a bracket or a quote that is left open would take that in. */
function checkClosed(sql: string, tokens: Fragment): void {
  const refuse = (what: string, { start }: Token): never => {
    throw new NunatakError('INVALID_QUERY', `${what}${pointAt(sql, start)}`);
  };
  const last = tokens.at(-1);
  if (last && [...tokenize(`${last.text} x`)].length === 1) refuse('This quote or comment is never closed', last);
  const open: Token[] = [];
  for (const token of tokens) {
    if (/^[([{]$/.test(token.text)) open.push(token);
    else if (/^[)\]}]$/.test(token.text) && CLOSERS[open.pop()?.text ?? ''] !== token.text)
      refuse('This bracket closes nothing', token);
  }
  if (open[0]) refuse('This bracket is never closed', open[0]);
}

function parseDrop(cursor: Cursor): Drop {
  const what = DROPPED.find((noun) => cursor.takes(noun.toUpperCase()));
  if (!what) return cursor.refuse('DROP takes a TABLE, a VIEW, a MATERIALIZED VIEW, a SCHEMA or a CACHE SCHEDULE');
  const ifExists = cursor.takes('IF EXISTS');
  const name = cursor.path(`a ${what}'s name`);
  if (cursor.sees(',')) cursor.refuse(`DROP takes one ${what} at a time`);
  const cascade = cursor.takes('CASCADE');
  if (!cascade) cursor.takes('RESTRICT');
  return {
    kind: 'drop',
    what,
    name,
    ifExists,
    cascade,
    purge: what !== 'view' && what !== 'schema' && cursor.takes('PURGE'),
  };
}

function parseOptimize(cursor: Cursor): Optimize {
  cursor.takes('TABLE');
  const table = cursor.path("a table's name");
  const condition = cursor.takes('WHERE') ? cursor.until(/^ZORDER$/, 'a condition') : undefined;
  if (!cursor.takes('ZORDER')) {
    cursor.expectEnd('WHERE, ZORDER or the end of the statement');
    return { kind: 'optimize', table, condition };
  }
  if (cursor.takes('AUTO INCREMENTAL')) return { kind: 'optimize', table, condition, zorder: 'incremental' };
  if (cursor.takes('AUTO')) return { kind: 'optimize', table, condition, zorder: 'auto' };
  if (!cursor.takes('BY')) cursor.fail('BY (columns) or AUTO');
  const zorder = cursor.sees('(') ? cursor.each('columns', (item) => item.path("a column's name")) : [];
  while (zorder.length === 0 || cursor.takes(',')) zorder.push(cursor.path("a column's name"));
  return { kind: 'optimize', table, condition, zorder };
}

function parseRefresh(cursor: Cursor): Refresh {
  cursor.expect('MATERIALIZED VIEW');
  return { kind: 'refresh', view: cursor.path("a materialized view's name"), isFull: cursor.takes('FULL') };
}

function parseAnalyze(cursor: Cursor): Analyze {
  cursor.takes('TABLE');
  const table = cursor.path("a table's name");
  const columns = cursor.sees('(') ? cursor.each('columns', (item) => item.name("a column's name")) : undefined;
  if (!cursor.takes('SAMPLE')) return { kind: 'analyze', table, columns, percent: 100 };
  const percent = Number(
    cursor.text(/^(?=.*[1-9])(100(\.0*)?|\d{0,2}\.\d+|\d{1,2})$/, 'a number above 0 and up to 100'),
  );
  if (!cursor.takes('PERCENT', '%')) cursor.fail('PERCENT');
  return { kind: 'analyze', table, columns, percent };
}

function parseVacuum(cursor: Cursor): Vacuum {
  cursor.takes('TABLE');
  const table = cursor.path("a table's name");
  if (!cursor.takes('RETAIN')) return { kind: 'vacuum', table };
  const amount = Number(cursor.text(/^\d{1,6}(\.\d+)?$/, 'a number of up to six digits, as in RETAIN 7 DAYS'));
  const [, unitMs] = Object.entries(UNIT_MS).find(([unit]) => cursor.takes(unit, `${unit}S`)) ?? [];
  return { kind: 'vacuum', table, retainMs: Math.round(amount * (unitMs ?? cursor.fail('DAYS or HOURS'))) };
}
