import { call, type Call, type Expression, type FrameBound, type Literal, textLiteral } from '../expression.js';
import { GROUPING } from './lift-grouping-sets.js';
import type { Operator, Ordering, WindowCall } from '../expression.js';
import { printExpression } from '../print-expression.js';
import { foldName, quoteName } from '../quote.js';
import type { ExpressionSyntax, FunctionSyntax, OrderSyntax, WindowSyntax } from '../parsing/syntax.js';

/** The exported plan has a form that our plan cannot hold. The query then runs whole, in one task. */
export class CannotLift extends Error {}

/** Finds what a name stands for, and how many of its parts that took. The rest are struct fields. */
export type Resolver = (names: readonly string[]) => { expression: Expression; parts: number } | undefined;

const OPERATORS: Readonly<Record<string, Operator>> = {
  COMPARE_EQUAL: '=',
  COMPARE_NOTEQUAL: '<>',
  COMPARE_LESSTHAN: '<',
  COMPARE_LESSTHANOREQUALTO: '<=',
  COMPARE_GREATERTHAN: '>',
  COMPARE_GREATERTHANOREQUALTO: '>=',
  COMPARE_DISTINCT_FROM: 'IS DISTINCT FROM',
  COMPARE_NOT_DISTINCT_FROM: 'IS NOT DISTINCT FROM',
  COMPARE_IN: 'IN',
  COMPARE_NOT_IN: 'NOT IN',
  COMPARE_BETWEEN: 'BETWEEN',
  CONJUNCTION_AND: 'AND',
  CONJUNCTION_OR: 'OR',
  OPERATOR_NOT: 'NOT',
  OPERATOR_IS_NULL: 'IS NULL',
  OPERATOR_IS_NOT_NULL: 'IS NOT NULL',
  OPERATOR_COALESCE: 'COALESCE',
  OPERATOR_TRY: 'TRY',
  ARRAY_EXTRACT: 'ELEMENT',
  ARRAY_SLICE: 'SLICE',
  CASE_EXPR: 'CASE',
};

const LITERAL_FORMS: Readonly<Record<string, Literal['form']>> = {
  STRING: 'string',
  INTEGER: 'number',
  NUMERIC: 'number',
  BOOLEAN: 'boolean',
  NULL_LITERAL: 'null',
  HEX: 'hex',
  BIT: 'bit',
};

const DIRECTIONS: Readonly<Record<string, string>> = { ASCENDING: 'ASC', DESCENDING: 'DESC', ORDER_DEFAULT: 'ASC' };

const EXCLUSIONS: Readonly<Record<string, string>> = {
  NO_OTHER: '',
  CURRENT_ROW: ' EXCLUDE CURRENT ROW',
  GROUP: ' EXCLUDE GROUP',
  TIES: ' EXCLUDE TIES',
};

export function lookUp<T>(table: Readonly<Record<string, T>>, key: string): T {
  const value = table[key];
  if (value === undefined) throw new CannotLift(`its plan holds ${key}`);
  return value;
}

/** `depth` counts the lambdas around the expression, whose parameters are renamed so that they cannot hide a column. */
export function liftExpression(node: ExpressionSyntax, resolve: Resolver, depth = 0): Expression {
  const lift = (child: ExpressionSyntax): Expression => liftExpression(child, resolve, depth);
  const operation = (operands: ExpressionSyntax[]): Expression => ({
    kind: 'operation',
    operator: lookUp(OPERATORS, node.type),
    operands: operands.map(lift),
  });
  switch (node.class) {
    case 'COLUMN_REF': {
      const found = resolve(node.column_names);
      if (!found) throw new CannotLift(`its plan refers to ${node.column_names.join('.')} from outside its scope`);
      return node.column_names
        .slice(found.parts)
        .reduce((struct, text) => call('struct_extract', struct, textLiteral(text)), found.expression);
    }
    case 'CONSTANT':
      return { kind: 'literal', form: lookUp(LITERAL_FORMS, node.literal.kind), text: node.literal.text };
    case 'FUNCTION':
      return liftCall(node, lift);
    case 'WINDOW':
      return liftWindow(node, lift);
    case 'CAST':
      return { kind: 'cast', input: lift(node.child), type: printType(node.type_expr), orNull: node.try_cast };
    case 'COLLATE':
      return { kind: 'collate', input: lift(node.child), collation: node.collation };
    case 'COMPARISON':
      return operation([node.left, node.right]);
    case 'CONJUNCTION':
    case 'OPERATOR':
      if (node.type === 'GROUPING_FUNCTION') return call(GROUPING, ...node.children.map(lift));
      if (node.type === 'STRUCT_EXTRACT') return call('struct_extract', ...node.children.map(lift));
      if (node.type === 'ARRAY_CONSTRUCTOR') return { kind: 'call', name: 'list_value', args: node.children.map(lift) };
      return operation(node.children);
    case 'BETWEEN':
      return operation([node.input, node.lower, node.upper]);
    case 'CASE':
      return operation([...node.case_checks.flatMap((check) => [check.when_expr, check.then_expr]), node.else_expr]);
    case 'LAMBDA': {
      const declared = node.lhs.class === 'FUNCTION' ? node.lhs.arguments.map((it) => it.expression) : [node.lhs];
      const names = declared.map((it) => (it.class === 'COLUMN_REF' ? foldName(it.column_names.join('.')) : ''));
      const parameters = names.map((_, index) => `v${depth}_${index}`);
      const inner: Resolver = (path) => {
        const outer = resolve(path);
        const name = parameters[names.indexOf(foldName(path[0] ?? ''))];
        return name && outer?.parts !== 2 ? { expression: { kind: 'variable', name }, parts: 1 } : outer;
      };
      return { kind: 'lambda', parameters, body: liftExpression(node.expr, inner, depth + 1) };
    }
    default:
      throw new CannotLift(`its plan holds a ${node.class} expression`);
  }
}

type Lift = (node: ExpressionSyntax) => Expression;

export function liftOrder(orders: readonly OrderSyntax[], lift: Lift): Ordering[] {
  return orders.map(({ expression, type, null_order: nulls }) => ({
    expression: lift(expression),
    direction: `${lookUp(DIRECTIONS, type)} NULLS ${nulls.endsWith('FIRST') ? 'FIRST' : 'LAST'}`,
  }));
}

export function liftCall(node: FunctionSyntax | WindowSyntax, lift: Lift): Call {
  const [filter, orders] =
    node.class === 'FUNCTION' ? [node.filter, node.order_bys.orders] : [node.filter_expr, node.arg_orders];
  return {
    kind: 'call',
    name: foldName(node.function_name),
    args: node.arguments.map(({ expression }) => lift(expression)),
    argumentNames: node.arguments.some(({ name }) => name) ? node.arguments.map(({ name }) => name) : undefined,
    distinct: node.distinct,
    filter: filter ? lift(filter) : undefined,
    order: liftOrder(orders, lift),
    exportState: node.class === 'FUNCTION' && node.export_state,
  };
}

function liftWindow(node: WindowSyntax, lift: Lift): WindowCall {
  const bound = (name: string, offset: ExpressionSyntax | null): FrameBound => ({
    offset: offset ? lift(offset) : undefined,
    words: name.replace(/^EXPR_|_(ROWS|RANGE|GROUPS)$/g, '').replace('_', ' '),
  });
  // Between two unbounded ends the unit makes no difference, and the tree has none.
  const unit = (['RANGE', 'GROUPS'] as const).find((it) => node.start.endsWith(it) || node.end.endsWith(it)) ?? 'ROWS';
  const nulls = node.ignore_nulls ? 'IGNORE NULLS' : node.has_ignore_nulls ? 'RESPECT NULLS' : undefined;
  return {
    kind: 'window',
    call: { ...liftCall(node, lift), nulls },
    partition: node.partitions.map(lift),
    order: liftOrder(node.orders, lift),
    unit,
    start: bound(node.start, node.start_expr),
    end: bound(node.end, node.end_expr),
    exclude: lookUp(EXCLUSIONS, node.exclude_clause),
  };
}

function printType(node: ExpressionSyntax): string {
  if (node.class !== 'TYPE') return printExpression(liftExpression(node, () => undefined));
  const name = node.type_name.toUpperCase();
  const parts = node.children.map((child) => `${child.alias && `${quoteName(child.alias)} `}${printType(child)}`);
  if (name === 'LIST' || name === 'ARRAY') return `${parts[0]}[${parts[1] ?? ''}]`;
  const head = name === 'NULL' || !/^[\w ]+$/.test(name) ? quoteName(name) : name;
  return parts.length > 0 ? `${head}(${parts.join(', ')})` : head;
}
