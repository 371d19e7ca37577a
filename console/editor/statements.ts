/** Finds statements and places in the editor's text. */
import { linesOf, type Token, tokenize } from '../../lib/sql/parsing/tokens.js';

export interface Range {
  readonly from: number;
  readonly to: number;
}

export interface Statement extends Range {
  readonly sql: string;
  readonly tokens: readonly Token[];
}

const QUERY = /^(SELECT|FROM|WITH|VALUES|TABLE|UNPIVOT|SUMMARIZE|\()$/;
/** These may follow a WITH. */
const WRITE = /^(INSERT|UPDATE|DELETE|MERGE)$/;
/** A PIVOT and the advisor run queries before there is a plan. */
const RUNS_QUERIES = /^(PIVOT|PIVOT_WIDER|ZORDER_ADVICE)$/;
const LEAVES_TABLES = /^(SET|RESET|USE|SHOW|DESC|DESCRIBE|EXPLAIN|PIVOT|CANCEL|INSERT|UPDATE|DELETE|MERGE)$/;
const PLACE = /^Line (\d+), column (\d+):$/m;

/** Those in the selection or, where that is empty, the one at the cursor. */
export function statementsAt(text: string, { from, to }: Range): Statement[] {
  if (from < to) return statementsIn(text.slice(from, to), from);
  const all = statementsIn(text, 0);
  const next = all.find((statement) => statement.from > from);
  const last = all.findLast((statement) => statement.from <= from);
  // Between two statements, the cursor belongs to the earlier, unless it has left that one's line for the later's, or its heading.
  const line = text.slice(text.lastIndexOf('\n', from - 1) + 1).split('\n', 1)[0] ?? '';
  const prefersNext = !last || (next && text.slice(last.to, from).includes('\n') && !/^[\s;]*$/.test(line));
  const chosen = prefersNext ? next : last;
  return chosen ? [chosen] : [];
}

/** Whether it is a query whose estimate reads no data. */
export function hasEstimate({ tokens }: Statement): boolean {
  const isCostly = ({ word, depth }: Token): boolean => RUNS_QUERIES.test(word) || (depth === 0 && WRITE.test(word));
  return QUERY.test(tokens[0]?.word ?? '') && !tokens.some(isCostly);
}

export function mayChangeTables({ tokens }: Statement): boolean {
  const first = tokens[0]?.word ?? '';
  return !QUERY.test(first) && !LEAVES_TABLES.test(first);
}

/** The token that an error's message points at, and the message with that place as the editor counts it. */
export function locateError(
  message: string,
  statement: Statement,
  text: string,
): (Range & { message: string }) | undefined {
  const [, line, column] = (PLACE.exec(message) ?? []).map(Number);
  if (!line || !column || text.slice(statement.from, statement.to) !== statement.sql) return undefined;
  const lines = linesOf(statement.sql).slice(0, line);
  // Columns count characters, of which some take two units.
  const before = [...lines.slice(0, -1), [...(lines.at(-1) ?? '')].slice(0, column - 1).join('')].join('\n');
  const from = statement.from + before.length;
  const [token] = tokenize(text.slice(from, statement.to));
  const passed = linesOf(text.slice(0, from));
  const place = `Line ${passed.length}, column ${[...(passed.at(-1) ?? '')].length + 1}:`;
  return { from, to: from + (token?.end ?? 0), message: message.replace(PLACE, place) };
}

/** A message without its excerpt of the statement. */
export function withoutPlace(message: string): string {
  return message.split(PLACE, 1)[0]?.trim() ?? '';
}

function statementsIn(text: string, offset: number): Statement[] {
  const groups: Token[][] = [[]];
  for (const token of tokenize(text)) {
    if (token.text === ';') groups.push([]);
    else groups.at(-1)?.push(token);
  }
  return groups.flatMap((tokens) => {
    const [first, last] = [tokens[0], tokens.at(-1)];
    if (!first || !last) return [];
    return [{ from: offset + first.start, to: offset + last.end, sql: text.slice(first.start, last.end), tokens }];
  });
}
