/** `CACHE SELECT` and `DROP CACHE SCHEDULE`. */
import { NunatakError } from '../../errors.js';
import type { Engine } from '../engine.js';
import type { Query } from './statement.js';
import { parseQuery, type QuerySyntax, type SelectSyntax, visitSyntax } from './syntax.js';
import { plainTextOf, type Token, unquote } from './tokens.js';
import { pointAt } from '../errors/user-errors.js';

/** What an `EVERY INTERVAL` clause asks for. */
export interface Recurrence {
  /** As DuckDB casts it to an INTERVAL. */
  readonly interval: string;
  /** The statement without the clause. */
  readonly sql: string;
}

const STRING = /^'(?:[^']|'')*'$/;
const FORM = "CACHE SELECT columns FROM table [WHERE ...] [EVERY INTERVAL '1 hour']";

/** Parts a statement from the `EVERY INTERVAL` clause that may end it. */
export function splitEvery(tokens: readonly Token[], sql: string): [readonly Token[], Recurrence?] {
  const from = tokens.findIndex(({ word, depth }) => word === 'FROM' && depth === 0);
  // Straight after the table's name, an unfinished clause would pass for its alias.
  const isUnfinished = (index: number): boolean =>
    index === tokens.length - 1 && index > from + 1 && !tokens.some(({ word }) => word === 'WHERE');
  const at = tokens.findIndex(
    ({ word, depth }, index) =>
      word === 'EVERY' &&
      depth === 0 &&
      index > from &&
      (/^(INTERVAL$|['\d])/.test(tokens[index + 1]?.word ?? '') ||
        (isUnfinished(index) && tokens[index - 1]?.text !== '.')),
  );
  if (at < 0) return [tokens];
  const [every, keyword, amount, unit, extra] = tokens.slice(at);
  const isAmount = amount && (STRING.test(amount.text) || (unit && /^\d+$/.test(amount.text)));
  if (keyword?.word !== 'INTERVAL' || !isAmount || extra || !/^[A-Z]*$/.test(unit?.word ?? '')) {
    const message = `Expected EVERY INTERVAL '1 hour' at the end of the statement${pointAt(sql, every?.start)}`;
    throw new NunatakError('INVALID_QUERY', message);
  }
  const rest = tokens.slice(0, at);
  return [rest, { interval: `${unquote(amount.text)} ${unit?.text ?? ''}`.trim(), sql: plainTextOf(sql, rest) }];
}

/** The tokens of the SELECT in a `CACHE SELECT` that has no `EVERY`. */
export function selectOfCache([cache, ...rest]: readonly Token[], sql: string): readonly Token[] {
  if (rest[0]?.word === 'SELECT') return rest;
  throw new NunatakError('INVALID_QUERY', `Expected ${FORM}${pointAt(sql, (rest[0] ?? cache)?.start)}`);
}

export function scheduleToDrop(tokens: readonly Token[], sql: string): string {
  const [, cache, noun, id, extra] = tokens;
  if (noun?.word === 'SCHEDULE' && id && STRING.test(id.text) && !extra) return unquote(id.text);
  const wrong = noun?.word === 'SCHEDULE' ? (extra ?? id ?? noun) : (noun ?? cache);
  throw new NunatakError('INVALID_QUERY', `Expected DROP CACHE SCHEDULE 'id'${pointAt(sql, wrong?.start)}`);
}

/** A month counts as 30 days. */
export async function millisecondsOf(engine: Engine, interval: string): Promise<number> {
  const sql = "SELECT coalesce(CAST(epoch(TRY_CAST($1::VARCHAR AS INTERVAL)) AS VARCHAR), 'none')";
  const seconds = Number(await engine.text(sql, [interval]));
  if (Number.isFinite(seconds)) return Math.round(seconds * 1000);
  throw new NunatakError(
    'INVALID_QUERY',
    `'${interval.slice(0, 100)}' is not an interval. Write one such as '1 hour'.`,
  );
}

/** Fails unless the query, which parses, only picks columns and rows of one table. */
export async function checkCacheable(engine: Engine, { sql }: Query): Promise<void> {
  const root = await parseQuery(engine, sql);
  let unwanted = root.type === 'SELECT_NODE' ? unwantedIn(root) : 'UNION, INTERSECT or EXCEPT';
  visitSyntax(root, { expression: (node) => void (unwanted ??= node.class === 'SUBQUERY' ? 'subquery' : undefined) });
  if (unwanted) throw new NunatakError('INVALID_QUERY', `CACHE SELECT takes no ${unwanted}. Write ${FORM}.`);
}

const MODIFIERS = { DISTINCT_MODIFIER: 'DISTINCT', ORDER_MODIFIER: 'ORDER BY', LIMIT_MODIFIER: 'LIMIT or OFFSET' };
const SOURCES = {
  JOIN: 'join',
  PIVOT: 'PIVOT',
  EMPTY: 'query without a table',
  SUBQUERY: 'subquery',
  TABLE_FUNCTION: 'table function',
  EXPRESSION_LIST: 'VALUES',
  SHOW_REF: 'subquery',
};

function unwantedIn(select: QuerySyntax & SelectSyntax): string | undefined {
  const { from_table: from, modifiers, select_list: list } = select;
  if (from.type !== 'BASE_TABLE') return SOURCES[from.type];
  if (select.group_sets.length > 0 || select.aggregate_handling === 'FORCE_AGGREGATES') return 'GROUP BY';
  if (select.having) return 'HAVING';
  if (select.qualify) return 'QUALIFY';
  if (select.sample ?? from.sample) return 'sample';
  if (modifiers[0]) return MODIFIERS[modifiers[0].type];
  const computed = list.find((item) => item.class !== 'COLUMN_REF' && item.class !== 'STAR');
  if (!computed) return undefined;
  const isNamed =
    (computed.class === 'FUNCTION' || computed.class === 'WINDOW') && /^\w+$/.test(computed.function_name);
  return `aggregate or other expression${isNamed ? `, such as ${computed.function_name.replace(/_star$/, '')}()` : ''}`;
}
