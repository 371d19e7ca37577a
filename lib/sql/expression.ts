import { READS_CLOCK, VOLATILE } from './functions.js';

/** Names one value everywhere in a plan, and is itself a plain SQL identifier. */
export type ColumnId = string;

export type Comparison = '=' | '<>' | '<' | '<=' | '>' | '>=' | 'IS DISTINCT FROM' | 'IS NOT DISTINCT FROM';

/** `CASE` has its operands as when, then, when, then, ..., else. */
export type Operator =
  | Comparison
  | 'AND'
  | 'OR'
  | 'NOT'
  | 'IS NULL'
  | 'IS NOT NULL'
  | 'IN'
  | 'NOT IN'
  | 'BETWEEN'
  | 'CASE'
  | 'COALESCE'
  | 'TRY'
  | 'ELEMENT'
  | 'SLICE';

export interface Ordering {
  readonly expression: Expression;
  /** Such as `DESC NULLS FIRST`. */
  readonly direction: string;
}

export interface Literal {
  readonly kind: 'literal';
  readonly form: 'string' | 'number' | 'boolean' | 'null' | 'hex' | 'bit';
  readonly text: string;
}

export interface Call {
  readonly kind: 'call';
  readonly name: string;
  readonly args: readonly Expression[];
  /** For `name := value`; empty where an argument is positional. */
  readonly argumentNames?: readonly string[];
  readonly distinct?: boolean;
  readonly filter?: Expression;
  readonly order?: readonly Ordering[];
  readonly exportState?: boolean;
  readonly nulls?: 'IGNORE NULLS' | 'RESPECT NULLS';
}

export interface FrameBound {
  readonly offset?: Expression;
  /** Such as `PRECEDING` or `CURRENT ROW`. */
  readonly words: string;
}

export interface WindowCall {
  readonly kind: 'window';
  readonly call: Call;
  readonly partition: readonly Expression[];
  readonly order: readonly Ordering[];
  readonly unit: 'ROWS' | 'RANGE' | 'GROUPS';
  readonly start: FrameBound;
  readonly end: FrameBound;
  readonly exclude: string;
}

export type Expression =
  | { readonly kind: 'column'; readonly id: ColumnId }
  | { readonly kind: 'variable'; readonly name: string }
  | Literal
  | Call
  | WindowCall
  | { readonly kind: 'operation'; readonly operator: Operator; readonly operands: readonly Expression[] }
  | { readonly kind: 'cast'; readonly input: Expression; readonly type: string; readonly orNull?: boolean }
  | { readonly kind: 'collate'; readonly input: Expression; readonly collation: string }
  | { readonly kind: 'lambda'; readonly parameters: readonly string[]; readonly body: Expression };

export const NULL: Literal = { kind: 'literal', form: 'null', text: '' };

export function column(id: ColumnId): Expression {
  return { kind: 'column', id };
}

export function call(name: string, ...args: Expression[]): Call {
  return { kind: 'call', name, args };
}

export function textLiteral(text: string): Literal {
  return { kind: 'literal', form: 'string', text };
}

export function typedNull(type: string): Expression {
  return { kind: 'cast', input: NULL, type };
}

type Mapper = (expression: Expression) => Expression;

export function mapOrder(order: readonly Ordering[], map: Mapper): Ordering[] {
  return order.map((ordering) => ({ ...ordering, expression: map(ordering.expression) }));
}

function mapArguments(node: Call, map: Mapper): Call {
  return {
    ...node,
    args: node.args.map((argument) => map(argument)),
    filter: node.filter && map(node.filter),
    order: node.order && mapOrder(node.order, map),
  };
}

function mapOperands(node: Expression, map: Mapper): Expression {
  switch (node.kind) {
    case 'column':
    case 'variable':
    case 'literal':
      return node;
    case 'call':
      return mapArguments(node, map);
    case 'window':
      return {
        ...node,
        call: mapArguments(node.call, map),
        partition: node.partition.map((key) => map(key)),
        order: mapOrder(node.order, map),
        start: { ...node.start, offset: node.start.offset && map(node.start.offset) },
        end: { ...node.end, offset: node.end.offset && map(node.end.offset) },
      };
    case 'operation':
      return { ...node, operands: node.operands.map((operand) => map(operand)) };
    case 'cast':
    case 'collate':
      return { ...node, input: map(node.input) };
    case 'lambda':
      return { ...node, body: map(node.body) };
  }
}

/** Rewrites from the top down. What `replace` returns is not entered. */
export function rewrite(node: Expression, replace: (node: Expression) => Expression | undefined): Expression {
  return replace(node) ?? mapOperands(node, (operand) => rewrite(operand, replace));
}

function findAll(root: Expression, matches: (node: Expression) => boolean): Expression[] {
  const found: Expression[] = [];
  rewrite(root, (node) => void (matches(node) && found.push(node)));
  return found;
}

export function columnsIn(...expressions: Expression[]): ColumnId[] {
  const ids = new Set<ColumnId>();
  for (const root of expressions) rewrite(root, (node) => void (node.kind === 'column' && ids.add(node.id)));
  return [...ids];
}

export function isVolatile(expression: Expression): boolean {
  return findAll(expression, (node) => node.kind === 'call' && VOLATILE.has(node.name)).length > 0;
}

/** The optimiser folds nearly all such calls. One that is left, as `age(x)`, reads the clock of the task that runs it. */
export function readsClock(expression: Expression): boolean {
  return findAll(expression, (node) => node.kind === 'call' && READS_CLOCK.has(node.name)).length > 0;
}

export function conjunctsOf(expression: Expression): Expression[] {
  return expression.kind === 'operation' && expression.operator === 'AND'
    ? expression.operands.flatMap(conjunctsOf)
    : [expression];
}
