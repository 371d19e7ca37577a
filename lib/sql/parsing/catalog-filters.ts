/** Which tables' columns a query of PostgreSQL's catalog can depend on, so that the other tables need not be opened. */
import { type ExpressionSyntax, parseQuery, type SelectSyntax, type TableSyntax, visitSyntax } from './syntax.js';
import type { Engine } from '../engine.js';

export interface RelationFilter {
  /** `path` is a name as `regclass` takes it. */
  readonly on: 'oid' | 'name' | 'pattern' | 'path';
  readonly values: readonly string[];
}

type BaseTable = TableSyntax & { type: 'BASE_TABLE' };

/** Each use of `pg_attribute` or of `columns` gives one filter. Undefined if any use has none. */
export async function relationFilters(engine: Engine, sql: string): Promise<RelationFilter[] | undefined> {
  const filters: RelationFilter[] = [];
  let uses = 0;
  visitSyntax(await parseQuery(engine, sql), {
    table: (node) => void (uses += Number(node.type === 'BASE_TABLE' && /^(pg_attribute|columns)$/.test(nameOf(node)))),
    query: (node) => void (node.type === 'SELECT_NODE' && filters.push(...filtersOf(node))),
  });
  return filters.length === uses ? filters : undefined;
}

function filtersOf({ from_table: from, where_clause: where }: SelectSyntax): RelationFilter[] {
  const [tables, tests] = [[] as BaseTable[], conjunctsOf(where)];
  /** Each with the one table whose rows it rules out, or with none if it does so for all. */
  const joins = tests.map((test): [ExpressionSyntax, TableSyntax?] => [test]);
  const sides = [from];
  for (const side of sides) {
    if (side.type === 'BASE_TABLE' && !side.column_name_alias?.length && !side.sample) tables.push(side);
    if (side.type !== 'JOIN') continue;
    if (!/^(INNER|LEFT)$/.test(side.join_type) || !/^(REGULAR|CROSS)$/.test(side.ref_type)) return [];
    sides.push(side.left, side.right);
    for (const test of conjunctsOf(side.condition))
      joins.push([test, side.join_type === 'LEFT' ? side.right : undefined]);
  }
  const filterOn = (table: BaseTable, column: string, on: 'oid' | 'name'): RelationFilter[] =>
    tests.flatMap((test) => filterOf(test, (node) => isColumn(node, table, column), on) ?? []);
  return tables.flatMap((table) => {
    if (nameOf(table) === 'columns') return filterOn(table, 'table_name', 'name').slice(0, 1);
    if (nameOf(table) !== 'pg_attribute') return [];
    const isJoined = (other: BaseTable): boolean =>
      joins.some(([test, only = table]) => {
        const operands = test.class === 'COMPARISON' && test.type === 'COMPARE_EQUAL' ? [test.left, test.right] : [];
        const has = (of: BaseTable, column: string): boolean => operands.some((node) => isColumn(node, of, column));
        return only === table && has(table, 'attrelid') && has(other, 'oid');
      });
    const classes = tables.filter((other) => nameOf(other) === 'pg_class' && isJoined(other));
    const ofClasses = classes.flatMap((it) => [...filterOn(it, 'oid', 'oid'), ...filterOn(it, 'relname', 'name')]);
    return [...filterOn(table, 'attrelid', 'oid'), ...ofClasses].slice(0, 1);
  });
}

function filterOf(
  test: ExpressionSyntax,
  isWanted: (node: ExpressionSyntax) => boolean,
  on: 'oid' | 'name',
): RelationFilter | undefined {
  const isLike = test.class === 'FUNCTION' && /^(~~|like_escape)$/.test(test.function_name) && on === 'name';
  const [column, ...others] = isLike
    ? test.arguments.map(({ expression }) => expression)
    : test.class === 'COMPARISON' && test.type === 'COMPARE_EQUAL'
      ? [test.left, test.right]
      : test.class === 'OPERATOR' && test.type === 'COMPARE_IN'
        ? test.children
        : [];
  if (!column || !isWanted(column)) return undefined;
  const [first, second] = others;
  const isPath = on === 'oid' && !second && first?.class === 'FUNCTION' && first.function_name.endsWith('regclass');
  const values = (isPath ? first.arguments.map(({ expression }) => expression) : others).map(constantOf);
  if (!values.every((value) => value !== undefined)) return undefined;
  if (isLike) return (values[1] ?? '\\') === '\\' ? { on: 'pattern', values: values.slice(0, 1) } : undefined;
  return on === 'name' || isPath || values.every((value) => /^\d+$/.test(value))
    ? { on: isPath ? 'path' : on, values }
    : undefined;
}

function constantOf(node: ExpressionSyntax): string | undefined {
  if (node.class === 'CONSTANT') return node.literal.text;
  const isHarmless =
    node.class === 'CAST' &&
    node.type_expr.class === 'TYPE' &&
    /^(varchar|text|\w*int\w*)$/i.test(node.type_expr.type_name);
  return isHarmless ? constantOf(node.child) : undefined;
}

/** A bare name is this table's, or else ambiguous and an error. */
function isColumn(node: ExpressionSyntax, table: BaseTable, column: string): boolean {
  if (node.class !== 'COLUMN_REF' || node.column_names.at(-1) !== column) return false;
  return (node.column_names.at(-2) ?? (table.alias || nameOf(table))) === (table.alias || nameOf(table));
}

function conjunctsOf(node: ExpressionSyntax | null): ExpressionSyntax[] {
  if (node?.class === 'CONJUNCTION' && node.type === 'CONJUNCTION_AND') return node.children.flatMap(conjunctsOf);
  return node ? [node] : [];
}

function nameOf({ qualified_name: { path } }: BaseTable): string {
  return path.at(-1)?.toLowerCase() ?? '';
}
