/**
 * The columns of a PIVOT without a list of values depend on the data. DuckDB would run several statements for it, so we find
 * such a PIVOT, run a query for its values, and write them into the text as an IN list.
 */
import { unique } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { type Edit, editQuery } from './edit-query.js';
import type { Engine } from '../engine.js';
import { quoteText } from '../quote.js';
import type { Query } from './statement.js';
import { type CteSyntax, type ExpressionSyntax, parseQuery, printQuery } from './syntax.js';
import { type TableSyntax, visitSyntax } from './syntax.js';
import { textOf, type Token, tokenize } from './tokens.js';
import { locatedError } from '../errors/user-errors.js';

export interface OpenPivot {
  /** Gives the values, in the order of their columns, as one column of text. */
  readonly valuesQuery: string;
  /** The query with those values listed. */
  close(values: readonly string[]): Query;
}

/** What a PIVOT is on: an expression, or an `IN (subquery)` that follows one. */
interface Gap {
  readonly start: number;
  readonly end: number;
  readonly subquery?: string;
  /** The text of its PIVOT, where that is a query of its own. */
  readonly pivot?: { readonly start: number; readonly end: number };
}

const ENDS_ON_CLAUSE = /^(USING|GROUP|ORDER|LIMIT|OFFSET|UNION|INTERSECT|EXCEPT)$/;
const NO_VALUE = '<the pivot found no value>';
const STARTS_QUERY = /^(SELECT|FROM|WITH|VALUES|TABLE)$/;

/** One PIVOT that still needs its values, and that depends on no other such. */
export async function findOpenPivot(engine: Engine, query: Query): Promise<OpenPivot | undefined> {
  const gaps = findGaps(query.sql, [...tokenize(query.sql)]);
  // An inner PIVOT's ON clause comes before an outer one's, and a CTE's before its readers'.
  const [gap] = gaps;
  if (!gap) return undefined;

  const marker = `open pivot ${gap.start}`;
  const marked = fill(query, gaps, (each) => quoteText(each === gap ? marker : 'later'));
  let found: { source: TableSyntax; value?: ExpressionSyntax; scope: readonly CteSyntax[] } | undefined;
  const tree = await parseQuery(engine, marked.sql, true).catch((error: unknown) => {
    throw locatedError(error, marked.origin);
  });
  visitSyntax(tree, {
    table(node, scope) {
      if (node.type !== 'PIVOT') return;
      const pivot = node.pivots.find(({ entries }) => JSON.stringify(entries).includes(JSON.stringify(marker)));
      if (pivot) found = { source: node.source, value: pivot.pivot_expressions[0], scope };
    },
  });
  if (!found?.value) throw new NunatakError('UNSUPPORTED', 'This PIVOT needs its values listed, as ON column IN (...)');

  const limit = `LIMIT ${LIMITS.pivotValues + 1}`;
  const values = await parseQuery(
    engine,
    gap.subquery === undefined
      ? `SELECT DISTINCT CAST(v AS VARCHAR) FROM (SELECT 1 FROM t) t(v) WHERE v IS NOT NULL ORDER BY 1 ${limit}`
      : `SELECT CAST(v AS VARCHAR) FROM (${gap.subquery}\n) t(v) WHERE v IS NOT NULL ${limit}`,
    true,
  );
  if (gap.subquery === undefined && values.type === 'SELECT_NODE' && values.from_table.type === 'SUBQUERY') {
    Object.assign(values.from_table.subquery.node, { select_list: [found.value], from_table: found.source });
  }
  values.cte_map.map = [...found.scope];
  return {
    valuesQuery: await printQuery(engine, values),
    close(list) {
      if (list.length > LIMITS.pivotValues) {
        throw new NunatakError('LIMIT_EXCEEDED', `A PIVOT can make columns of at most ${LIMITS.pivotValues} values`);
      }
      if (list.length === 0) return withoutValues(query, gap);
      return fill(query, [gap], () => unique(list).map(quoteText).join(', '));
    },
  };
}

function fill(query: Query, gaps: readonly Gap[], list: (gap: Gap) => string): Query {
  return editQuery(
    query,
    gaps.flatMap((gap) => editsFor(gap, list(gap))),
  );
}

/** An IN list cannot be empty, so it gets one value, whose columns are then left out. */
function withoutValues(query: Query, gap: Gap): Query {
  if (!gap.pivot) {
    const message = 'The PIVOT found no values to make columns of. List them, as ON column IN (...).';
    throw new NunatakError('UNSUPPORTED', message);
  }
  const { start, end } = gap.pivot;
  return editQuery(query, [
    { start, end: start, text: `SELECT COLUMNS(lambda name: NOT contains(name, '${NO_VALUE}')) FROM (` },
    ...editsFor(gap, `NULL AS "${NO_VALUE}"`),
    { start: end, end, text: ')' },
  ]);
}

function editsFor(gap: Gap, list: string): Edit[] {
  if (gap.subquery !== undefined) return [{ ...gap, text: `IN (${list})` }];
  // Without brackets, `a + b IN (...)` would be read as one expression.
  return [
    { start: gap.start, end: gap.start, text: '(' },
    { start: gap.end, end: gap.end, text: `) IN (${list})` },
  ];
}

function findGaps(sql: string, tokens: readonly Token[]): Gap[] {
  const gaps = tokens.flatMap(({ word, depth, start }, index) => {
    if (word !== 'PIVOT' && word !== 'PIVOT_WIDER') return [];
    const end = tokens.findIndex((token, at) => at > index && token.depth < depth);
    const rest = tokens.slice(index + 1, end < 0 ? undefined : end);
    const words = rest.flatMap((token) => (token.depth === depth ? [token.word] : []));
    const follows = tokens[index - 1]?.word ?? '(';
    const isQuery =
      /^([()]|DESCRIBE|SUMMARIZE)$/.test(follows) &&
      words.includes('ON') &&
      !words.some((it) => /^(UNION|INTERSECT|EXCEPT)$/.test(it));
    const pivot = isQuery ? { start, end: rest.at(-1)?.end ?? start } : undefined;
    return pivotItems(rest, depth).flatMap((item) => gapIn(sql, item).map((gap) => ({ ...gap, pivot })));
  });
  const sorted = gaps.sort((a, b) => a.start - b.start);
  return sorted.filter((gap) => !sorted.some((outer) => outer.start < gap.start && gap.end <= outer.end));
}

/** Each `expression [IN (...)]` of `PIVOT source ON a, b` or of `source PIVOT (aggregates FOR a IN (...) b IN (...))`. */
function pivotItems(tokens: readonly Token[], depth: number): Token[][] {
  const close = tokens.findIndex((token, index) => index > 0 && token.depth === depth);
  const inside = tokens[0]?.text === '(' ? tokens.slice(1, close) : [];
  const standard = inside.findIndex((token) => token.depth === depth + 1 && token.word === 'FOR');
  const items: Token[][] = [[]];
  if (standard >= 0 && !STARTS_QUERY.test(inside[0]?.word ?? '')) {
    for (const token of inside.slice(standard + 1)) {
      items.at(-1)?.push(token);
      if (token.depth === depth + 1 && token.text === ')') items.push([]);
    }
    return items.filter((item) => item.some(({ word }) => word === 'IN'));
  }

  // Each JOIN in the source has an ON or a USING of its own.
  let joins = 0;
  const on = tokens.findIndex((token, index) => {
    if (token.depth !== depth) return false;
    const before = tokens.slice(Math.max(0, index - 3), index).map(({ word }) => word);
    if (token.word === 'JOIN' && !before.some((word) => /^(CROSS|NATURAL|POSITIONAL)$/.test(word))) joins++;
    return (token.word === 'ON' || token.word === 'USING') && joins-- === 0;
  });
  if (tokens[on]?.word !== 'ON') return [];
  for (const token of tokens.slice(on + 1)) {
    if (token.depth === depth && ENDS_ON_CLAUSE.test(token.word)) break;
    if (token.depth === depth && token.text === ',') items.push([]);
    else items.at(-1)?.push(token);
  }
  return items;
}

function gapIn(sql: string, item: readonly Token[]): Gap[] {
  const [first, last] = [item[0], item.at(-1)];
  if (!first || !last) return [];
  const at = item.findIndex((token) => token.depth === first.depth && token.word === 'IN');
  const keyword = item[at];
  if (!keyword) return [{ start: first.start, end: last.end }];
  if (!STARTS_QUERY.test(item[at + 2]?.word ?? '')) return [];
  return [{ start: keyword.start, end: last.end, subquery: textOf(sql, item.slice(at + 2, -1)) }];
}
