/** Which columns a query filters and joins on, as far as its text alone tells. It serves a query that has no plan. */
import type { ColumnUsage, TableColumnAt } from './column-usage.js';
import type { Engine } from '../engine.js';
import { foldName } from '../quote.js';
import { type ExpressionSyntax, parseQuery, type TableSyntax, visitSyntax } from '../parsing/syntax.js';

/** The position among the query's tables, and the columns, of the table that a path names. */
export type TableFinder = (path: readonly string[]) => { table: number; columns: readonly string[] } | undefined;

type Found = NonNullable<ReturnType<TableFinder>> & { readonly alias: string };

/** It knows the conditions on tables of their own FROM clause, and leaves out those that involve anything else. */
export async function writtenUsage(engine: Engine, sql: string, find: TableFinder): Promise<ColumnUsage> {
  const [filtered, joined]: [TableColumnAt[], TableColumnAt[]] = [[], []];
  const tables = new Map<TableSyntax, Found>();
  const conditions: [ExpressionSyntax, TableSyntax][] = [];
  const usings: [string, TableSyntax][] = [];
  visitSyntax(await parseQuery(engine, sql), {
    query(node) {
      if (node.type === 'SELECT_NODE' && node.where_clause) conditions.push([node.where_clause, node.from_table]);
    },
    table(node, scope) {
      if (node.type === 'JOIN' && node.condition) conditions.push([node.condition, node]);
      if (node.type === 'JOIN') for (const name of node.using_columns) usings.push([name, node]);
      if (node.type !== 'BASE_TABLE' || node.column_name_alias?.length) return;
      const { path } = node.qualified_name;
      const name = foldName(path.at(-1) ?? '');
      const found = path.length === 1 && scope.some(({ key }) => foldName(key) === name) ? undefined : find(path);
      if (found) tables.set(node, { ...found, alias: foldName(node.alias) || name });
    },
  });
  const within = (node: TableSyntax): Found[] =>
    node.type === 'JOIN' ? [...within(node.left), ...within(node.right)] : [tables.get(node) ?? []].flat();

  for (const [name, join] of usings) joined.push(...within(join).flatMap((source) => columnOf(source, name)));
  for (const [condition, from] of conditions) {
    const sources = within(from);
    for (const test of testsOf(condition)) {
      const used = namesIn(test).map((names) => resolve(names, sources));
      if (!used.every((each) => each !== undefined)) continue;
      const isJoin = new Set(used.map(({ source }) => source)).size > 1;
      for (const { column } of used) (isJoin ? joined : filtered).push(column);
    }
  }
  return { filtered, joined };
}

function resolve(
  [first = '', second]: readonly string[],
  sources: readonly Found[],
): { source: Found; column: TableColumnAt } | undefined {
  const named = second === undefined ? [] : sources.filter(({ alias }) => alias === foldName(first));
  const name = named.length > 0 ? (second ?? '') : first;
  return (named.length > 0 ? named : sources)
    .flatMap((source) => columnOf(source, name).map((column) => ({ source, column })))
    .at(0);
}

function columnOf({ table, columns }: Found, name: string): TableColumnAt[] {
  const position = columns.findIndex((each) => foldName(each) === foldName(name));
  return position < 0 ? [] : [{ table, position }];
}

function testsOf(node: ExpressionSyntax): ExpressionSyntax[] {
  const isLogic = node.class === 'CONJUNCTION' || (node.class === 'OPERATOR' && node.type === 'OPERATOR_NOT');
  return isLogic ? node.children.flatMap(testsOf) : [node];
}

/** None for a test with a subquery, whose names are of another scope. */
function namesIn(test: ExpressionSyntax): string[][] {
  const found: ExpressionSyntax[] = [];
  visitSyntax(test, { expression: (node) => found.push(node) });
  if (found.some((node) => node.class === 'SUBQUERY')) return [];
  return found.flatMap((node) => (node.class === 'COLUMN_REF' ? [node.column_names] : []));
}
