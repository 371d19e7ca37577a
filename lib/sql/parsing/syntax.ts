/** DuckDB's parse tree, as `json_serialize_sql` gives it. Only the fields that we read are declared. */
import { parse as parseLosslessly, stringify } from 'lossless-json';
import { EngineError, type Engine } from '../engine.js';

/** Where the tree holds a number, it is kept as its text. */
type Numeric = { toString(): string };

export interface OrderSyntax {
  type: string;
  null_order: string;
  expression: ExpressionSyntax;
}

interface CallSyntax {
  function_name: string;
  arguments: { name: string; expression: ExpressionSyntax }[];
  distinct: boolean;
}

export interface FunctionSyntax extends CallSyntax {
  class: 'FUNCTION';
  filter: ExpressionSyntax | null;
  order_bys: { orders: OrderSyntax[] };
  export_state: boolean;
}

export interface WindowSyntax extends CallSyntax {
  class: 'WINDOW';
  partitions: ExpressionSyntax[];
  orders: OrderSyntax[];
  arg_orders: OrderSyntax[];
  start: string;
  end: string;
  start_expr: ExpressionSyntax | null;
  end_expr: ExpressionSyntax | null;
  filter_expr: ExpressionSyntax | null;
  ignore_nulls: boolean;
  has_ignore_nulls: boolean;
  exclude_clause: string;
}

export type ExpressionSyntax = { type: string; alias: string; query_location?: Numeric } & (
  | FunctionSyntax
  | WindowSyntax
  | { class: 'COLUMN_REF'; column_names: string[] }
  | { class: 'CONSTANT'; literal: { kind: string; text: string } }
  | { class: 'CAST'; child: ExpressionSyntax; try_cast: boolean; type_expr: ExpressionSyntax }
  | { class: 'TYPE'; type_name: string; children: ExpressionSyntax[] }
  | { class: 'COLLATE'; child: ExpressionSyntax; collation: string }
  | { class: 'COMPARISON'; left: ExpressionSyntax; right: ExpressionSyntax }
  | { class: 'CONJUNCTION' | 'OPERATOR'; children: ExpressionSyntax[] }
  | { class: 'BETWEEN'; input: ExpressionSyntax; lower: ExpressionSyntax; upper: ExpressionSyntax }
  | {
      class: 'CASE';
      case_checks: { when_expr: ExpressionSyntax; then_expr: ExpressionSyntax }[];
      else_expr: ExpressionSyntax;
    }
  | { class: 'LAMBDA'; lhs: ExpressionSyntax; expr: ExpressionSyntax }
  | { class: 'SUBQUERY'; subquery_type: string; subquery: { node: QuerySyntax } }
  | { class: 'PARAMETER'; identifier: string }
  | { class: 'STAR' }
);

export interface SampleSyntax {
  sample_size: { value: Numeric };
  is_percentage: boolean;
  method: string;
  seed: Numeric;
  repeatable: boolean;
}

export interface JoinSyntax {
  type: 'JOIN';
  left: TableSyntax;
  right: TableSyntax;
  condition: ExpressionSyntax | null;
  join_type: string;
  ref_type: string;
  using_columns: string[];
}

export interface PivotSyntax {
  type: 'PIVOT';
  source: TableSyntax;
  pivots: { pivot_expressions: ExpressionSyntax[]; entries: { alias: string; star_expr: ExpressionSyntax | null }[] }[];
}

export interface AtSyntax {
  unit: string;
  expr: ExpressionSyntax;
}

export type TableSyntax = {
  alias: string;
  sample: SampleSyntax | null;
  column_name_alias?: string[];
  query_location?: Numeric;
} & (
  | JoinSyntax
  | PivotSyntax
  | { type: 'EMPTY' }
  | { type: 'BASE_TABLE'; qualified_name: { path: string[] }; at_clause: AtSyntax | null }
  | { type: 'SUBQUERY'; subquery: { node: QuerySyntax } }
  | { type: 'TABLE_FUNCTION'; function: ExpressionSyntax & FunctionSyntax; with_ordinality: string }
  | { type: 'EXPRESSION_LIST'; values: ExpressionSyntax[][] }
  | { type: 'SHOW_REF'; show_type: string; query: QuerySyntax | null; qualified_name: { path: string[] } }
);

export type ModifierSyntax =
  | { type: 'DISTINCT_MODIFIER'; distinct_on_targets: ExpressionSyntax[] }
  | { type: 'ORDER_MODIFIER'; orders: OrderSyntax[] }
  | { type: 'LIMIT_MODIFIER'; limit: ExpressionSyntax | null; offset: ExpressionSyntax | null; limit_type: string };

export interface CteSyntax {
  key: string;
  value: { aliases: string[]; query_node: QuerySyntax };
}

export interface SelectSyntax {
  type: 'SELECT_NODE';
  select_list: ExpressionSyntax[];
  from_table: TableSyntax;
  where_clause: ExpressionSyntax | null;
  group_expressions: ExpressionSyntax[];
  group_sets: Numeric[][];
  /** `FORCE_AGGREGATES` for GROUP BY ALL. */
  aggregate_handling: string;
  having: ExpressionSyntax | null;
  qualify: ExpressionSyntax | null;
  sample: SampleSyntax | null;
}

export interface RecursiveSyntax {
  type: 'RECURSIVE_CTE_NODE';
  cte_name: string;
  union_all: boolean;
  left: QuerySyntax;
  right: QuerySyntax;
  aliases: string[];
  key_targets: ExpressionSyntax[];
}

export type QuerySyntax = { modifiers: ModifierSyntax[]; cte_map: { map: CteSyntax[] } } & (
  | SelectSyntax
  | RecursiveSyntax
  | { type: 'SET_OPERATION_NODE'; setop_type: string; setop_all: boolean; children: QuerySyntax[] }
);

type Serialized =
  | { error: false; statements: { node: QuerySyntax }[] }
  | { error: true; error_type: string; error_message: string; position?: string };

/**
 * Parses one SELECT. A tree that will be printed again must be `lossless`: it holds 64-bit integers, and DuckDB tells
 * `-1.0` from `-1`. That parser is many times slower, so otherwise it is used only for a sample's seed.
 */
export async function parseQuery(engine: Engine, sql: string, lossless = false): Promise<QuerySyntax> {
  const json = await engine.text('SELECT json_serialize_sql($1::VARCHAR)', [sql]);
  const parse = lossless || json.includes('"sample_size"') ? parseLosslessly : JSON.parse;
  const parsed = parse(json) as Serialized;
  if (parsed.error) {
    const type = parsed.error_type === 'parser' ? 'Parser' : 'Not implemented';
    throw new EngineError(type, parsed.error_message, parsed.position === undefined ? undefined : +parsed.position);
  }
  const [statement, ...others] = parsed.statements;
  if (!statement || others.length > 0) throw new EngineError('Parser', 'Expected exactly one statement');
  return statement.node;
}

export function printQuery(engine: Engine, node: QuerySyntax): Promise<string> {
  const json = stringify({ error: false, statements: [{ node, named_param_map: [] }] }) ?? '';
  return engine.text('SELECT json_deserialize_sql($1::JSON)', [json]);
}

/**
 * Visits every query, table and expression in a tree, with the CTEs that are in scope there, outermost first. It follows every
 * field, so that no clause can hide a table from it.
 */
export function visitSyntax(
  root: QuerySyntax | ExpressionSyntax,
  visitor: {
    query?(node: QuerySyntax): void;
    table?(node: TableSyntax, scope: readonly CteSyntax[]): void;
    expression?(node: ExpressionSyntax): void;
  },
): void {
  const visit = (value: unknown, outer: readonly CteSyntax[]): void => {
    if (typeof value !== 'object' || value === null) return;
    let scope = outer;
    if ('cte_map' in value) {
      visitor.query?.(value as QuerySyntax);
      for (const cte of (value as QuerySyntax).cte_map.map) {
        const query = cte.value.query_node;
        const inner = [...scope, cte];
        if (query?.type === 'RECURSIVE_CTE_NODE') {
          // Only the step sees the recursion. In the anchor, the same name is a table.
          visit({ ...query, right: null }, scope);
          visit(query.right, [...inner, ...query.cte_map.map]);
        } else visit(cte.value, scope);
        scope = inner;
      }
    } else if ('class' in value) visitor.expression?.(value as ExpressionSyntax);
    else if ('alias' in value && 'sample' in value) visitor.table?.(value as TableSyntax, scope);
    for (const [key, child] of Object.entries(value)) if (key !== 'cte_map') visit(child, scope);
  };
  visit(root, []);
}
