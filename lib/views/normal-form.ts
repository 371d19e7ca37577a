/** Expressions in a form in which those that are merely written differently have the same text. */
import { compare } from '../basics/collections.js';
import type { ColumnType } from '../sql/column-type.js';
import { hasFloatingPoint, hasVariant, isCollated } from '../sql/column-type.js';
import {
  call,
  type ColumnId,
  column,
  conjunctsOf,
  type Expression,
  type Operator,
  rewrite,
} from '../sql/expression.js';
import { printExpression } from '../sql/print-expression.js';
import { constantText } from '../tables/periods.js';

const SYMMETRIC = new Set<Operator>(['=', '<>', 'AND', 'OR', 'IS DISTINCT FROM', 'IS NOT DISTINCT FROM']);
const MIRRORED = new Map<Operator, Operator>([
  ['<', '>'],
  ['<=', '>='],
  ['>', '<'],
  ['>=', '<='],
]);

export function operation(operator: Operator, ...operands: Expression[]): Expression {
  return { kind: 'operation', operator, operands };
}

export function inTypeOf(value: Expression, { prototype }: Pick<ColumnType, 'prototype'>): Expression {
  return call('cast_to_type', value, { kind: 'variable', name: prototype });
}

export function isConstant(node: Expression | undefined): boolean {
  return constantText(node) !== undefined;
}

/** Whether values that compare as equal are the same in every other way too, as 0.0 and -0.0 are not. */
export function isExact(type: ColumnType | undefined): boolean {
  if (!type || type.state !== undefined) return false;
  const isLoose = /\b(INTERVAL|TIME WITH TIME ZONE|GEOMETRY)\b/.test(type.storage.toString());
  return !isLoose && !hasFloatingPoint(type) && !hasVariant(type) && !isCollated(type);
}

/** What must all hold for these to hold, with each BETWEEN as two tests. */
export function testsOf(conditions: readonly Expression[]): Expression[] {
  return conditions.flatMap(conjunctsOf).flatMap((test) => {
    if (test.kind === 'literal' && /^true$/i.test(test.text)) return [];
    if (test.kind !== 'operation' || test.operator !== 'BETWEEN') return [test];
    const [value, low, high] = test.operands as [Expression, Expression, Expression];
    return [operation('>=', value, low), operation('<=', value, high)];
  });
}

export function renamed(expression: Expression, nameOf: (id: ColumnId) => ColumnId): Expression {
  return rewrite(expression, (node) => (node.kind === 'column' ? column(nameOf(node.id)) : undefined));
}

/** Constants come last, and other operands that may be swapped come in the order of their text. */
export function ordered(expression: Expression): Expression {
  return rewrite(expression, (node) => {
    if (node.kind === 'call' && node.name === 'count' && !node.distinct && isConstant(node.args[0]))
      return ordered({ ...node, name: 'count_star', args: [] });
    // Not so `+`, which also joins lists.
    if (node.kind === 'call' && node.name === '*') return { ...node, args: byText(node.args.map(ordered)) };
    if (node.kind !== 'operation') return undefined;
    const mirrored = MIRRORED.get(node.operator);
    const operands = node.operands.map(ordered);
    if (!mirrored && !SYMMETRIC.has(node.operator)) return { ...node, operands };
    const sorted = byText(operands);
    return operation(mirrored && sorted[0] !== operands[0] ? mirrored : node.operator, ...sorted);
  });
}

function byText(operands: readonly Expression[]): Expression[] {
  return operands
    .map((operand) => ({ operand, key: `${Number(isConstant(operand))}${printExpression(operand)}` }))
    .sort((a, b) => compare(a.key, b.key))
    .map(({ operand }) => operand);
}

/** The columns that are equal, and not NULL, in every row that meets some conditions. */
export class Equalities {
  /** A constant is a member too, by its text, so that two columns that equal it are seen to equal each other. */
  private readonly classes = new Map<string, { readonly columns: ColumnId[]; readonly constants: string[] }>();

  /** Only columns that have an `exactType` count. */
  constructor(
    conditions: readonly Expression[],
    private readonly exactType: (id: ColumnId) => string | undefined,
  ) {
    for (const test of conditions.map(ordered)) {
      const [pinned, pair] = [this.constantIn(test), this.pairIn(test)];
      if (pinned) this.unite(pinned[0], printExpression(pinned[1]), true);
      if (pair) this.unite(...pair, false);
    }
  }

  /** Each class of two or more, sorted. */
  get groups(): ColumnId[][] {
    const all = [...new Set(this.classes.values())].map(({ columns }) => columns);
    return all.filter(({ length }) => length > 1).sort();
  }

  /** The columns, if the condition is one of those that make a class. */
  pairIn(test: Expression): [ColumnId, ColumnId] | undefined {
    const [left, right] = test.kind === 'operation' && test.operator === '=' ? test.operands : [];
    if (left?.kind !== 'column' || right?.kind !== 'column' || left.id === right.id) return undefined;
    const type = this.exactType(left.id);
    return type !== undefined && type === this.exactType(right.id) ? [left.id, right.id] : undefined;
  }

  /** The column and its value, if a condition in normal form says that it equals a constant. */
  constantIn(test: Expression): [ColumnId, Expression] | undefined {
    const [left, right] = test.kind === 'operation' && test.operator === '=' ? test.operands : [];
    const prototype = left?.kind === 'column' ? this.exactType(left.id) : undefined;
    if (left?.kind !== 'column' || !prototype || !right || !isConstant(right)) return undefined;
    return [left.id, inTypeOf(right, { prototype })];
  }

  /** Has the same value in those rows, and the same text as any other that differs only by such columns. */
  normal(expression: Expression): Expression {
    return ordered(renamed(expression, (id) => this.classes.get(id)?.columns[0] ?? id));
  }

  text(expression: Expression): string {
    return printExpression(this.normal(expression));
  }

  private unite(id: ColumnId, other: string, isOtherConstant: boolean): void {
    const one = this.classes.get(id) ?? { columns: [id], constants: [] };
    const alone = isOtherConstant ? { columns: [], constants: [other] } : { columns: [other], constants: [] };
    const two = this.classes.get(other) ?? alone;
    if (one === two) return;
    const both = { columns: [...one.columns, ...two.columns].sort(), constants: [...one.constants, ...two.constants] };
    for (const member of [...both.columns, ...both.constants]) this.classes.set(member, both);
  }
}
