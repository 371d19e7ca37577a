/** Finds what bounds can decide of a condition, in the forms that DuckDB's optimiser leaves. */
import { present } from '../basics/collections.js';
import type { ColumnId, Expression, Operator } from '../sql/expression.js';
import type { SourceColumn } from '../sql/plan.js';
import { decimalScale, isInteger, isTimestamp, isZoned, parseValue, type Value } from './bounds.js';
import { mapTests, type Order, type Predicate, type TablePredicate } from './predicate.js';
import { type Scope, type Subject, subjectOf } from './subjects.js';

const MIRRORED = { '=': '=', '<>': '<>', '<': '>', '<=': '>=', '>': '<', '>=': '<=' } as const;
const OPPOSITES: readonly (readonly [Operator, Operator])[] = [
  ['=', '<>'],
  ['<', '>='],
  ['>', '<='],
  ['IN', 'NOT IN'],
  ['IS NULL', 'IS NOT NULL'],
  ['IS DISTINCT FROM', 'IS NOT DISTINCT FROM'],
];
const NEGATED = new Map(OPPOSITES.flatMap(([a, b]) => [[a, b] as const, [b, a] as const]));

/** Each item of these lists is a test of its own, for every file. */
const MOST_TESTS = 100;

/** `typeOf` gives the type of a column whose bounds are known. */
export function toPredicate(expression: Expression, typeOf: Scope['typeOf'], timeZone?: string): Predicate {
  return translate(expression, false, { typeOf, timeZone });
}

/** All of a scan's conditions. `types` are those of the table's columns. */
export function toTablePredicate(
  conditions: readonly Expression[],
  columns: readonly SourceColumn[],
  types: readonly { readonly type: string }[],
  timeZone?: string,
): TablePredicate {
  const positions = new Map(columns.map(({ id, position }) => [id, position]));
  const typeOf = (id: ColumnId): string | undefined => types[positions.get(id) ?? -1]?.type;
  const all = allOf(conditions.map((it) => toPredicate(it, typeOf, timeZone)));
  return mapTests(all, (test) => ({ ...test, column: present(positions.get(test.column), 'a column') }));
}

/** A NaN is above every number, so a lower limit lets it in unless an upper one stands beside it. */
function allOf(parts: readonly Predicate[]): Predicate {
  const operands = parts.flatMap((it) => (it.kind === 'and' ? it.operands : [it]));
  const capped = new Set(
    operands.flatMap((it) => (it.kind === 'compare' && /^<=?$/.test(it.order) ? [it.column] : [])),
  );
  return {
    kind: 'and',
    operands: operands.map((it) =>
      it.kind === 'compare' && typeof it.value === 'number' && capped.has(it.column)
        ? { ...it, excludesNaN: true }
        : it,
    ),
  };
}

function anyOf(operands: readonly Predicate[]): Predicate {
  return { kind: 'or', operands };
}

function translate(node: Expression, isNegated: boolean, scope: Scope): Predicate {
  const expression: Expression = isNegated ? { kind: 'operation', operator: 'NOT', operands: [node] } : node;
  return decidable(node, isNegated, scope) ?? { kind: 'unknown', expression };
}

function decidable(node: Expression, isNegated: boolean, scope: Scope): Predicate | undefined {
  if (node.kind === 'column') {
    const isBoolean = scope.typeOf(node.id) === 'BOOLEAN';
    return isBoolean ? { kind: 'compare', column: node.id, order: '=', value: isNegated ? 0n : 1n } : undefined;
  }
  if (node.kind === 'call') return node.name === 'prefix' ? prefixed(node.args, isNegated, scope) : undefined;
  if (node.kind !== 'operation') return undefined;
  const { operands } = node;
  const [first, second, third] = operands;
  const inner = (operand: Expression): Predicate => translate(operand, isNegated, scope);
  if (node.operator === 'NOT') return first && translate(first, !isNegated, scope);
  if (node.operator === 'AND' || node.operator === 'OR') {
    return ((node.operator === 'AND') === isNegated ? anyOf : allOf)(operands.map(inner));
  }
  if (node.operator === 'BETWEEN' && first && second && third) {
    const [from, to]: [Expression, Expression] = [
      { kind: 'operation', operator: '>=', operands: [first, second] },
      { kind: 'operation', operator: '<=', operands: [first, third] },
    ];
    return (isNegated ? anyOf : allOf)([inner(from), inner(to)]);
  }
  const operator = isNegated ? NEGATED.get(node.operator) : node.operator;
  if (operator === undefined) return undefined;
  const [subject, other] = [subjectOf(first, scope), subjectOf(second, scope)];
  if (subject) return test(subject, operator, operands.slice(1));
  if (!other || !first || operands.length !== 2 || operator === 'IN' || operator === 'NOT IN') return undefined;
  return test(other, operator in MIRRORED ? MIRRORED[operator as Order] : operator, [first]);
}

function test(subject: Subject, operator: Operator, constants: readonly Expression[]): Predicate | undefined {
  const { column, toColumn } = subject;
  if (operator === 'IS NOT NULL') return { kind: 'notNull', column };
  const isNull: Predicate = { kind: 'null', column };
  if (operator === 'IS NULL') return subject.makesNulls ? undefined : isNull;
  const values = constants.map((constant) => valueOf(constant, subject.type));
  const [value] = values;
  if (operator === 'IN') return values.includes(undefined) ? undefined : oneOf(subject, values.filter(isValue));
  if (operator === 'NOT IN') {
    const known = values.filter(isValue).slice(0, MOST_TESTS);
    return toColumn || known.length === 0 ? undefined : allOf(known.map((it) => compare(subject, '<>', it)));
  }
  if (!isValue(value)) return undefined;
  if (operator === 'IS NOT DISTINCT FROM') return compare(subject, '=', value);
  if (operator === 'IS DISTINCT FROM') return toColumn ? undefined : anyOf([isNull, compare(subject, '<>', value)]);
  if (operator === '<>' && toColumn) return undefined;
  return operator in MIRRORED ? compare(subject, operator as Order, value) : undefined;
}

function compare({ column, toColumn, orderedFrom }: Subject, order: Order, value: Value): Predicate {
  if (!toColumn) return { kind: 'compare', column, order, value };
  const step = (by: bigint): Value => (typeof value === 'bigint' && /^[<>]$/.test(order) ? value + by : value);
  const { min, max } = toColumn({
    min: order.startsWith('<') ? undefined : step(1n),
    max: order.startsWith('>') ? undefined : step(-1n),
  });
  const limit = (side: Order, end: Value | undefined): Predicate[] =>
    end === undefined ? [] : [{ kind: 'compare', column, order: side, value: end }];
  const range = allOf([...limit('>=', min), ...limit('<=', max)]);
  return orderedFrom === undefined ? range : anyOf([range, ...limit('<', orderedFrom)]);
}

function oneOf(subject: Subject, values: Value[]): Predicate {
  const sorted = values.sort((a, b) => (a < b ? -1 : +(a > b)));
  if (!subject.toColumn) return { kind: 'in', column: subject.column, sorted };
  if (sorted.length <= MOST_TESTS) return anyOf(sorted.map((value) => compare(subject, '=', value)));
  const [least, greatest] = [present(sorted[0], 'a value'), present(sorted.at(-1), 'a value')];
  return allOf([compare(subject, '>=', least), compare(subject, '<=', greatest)]);
}

function prefixed([text, constant]: readonly Expression[], isNegated: boolean, scope: Scope): Predicate | undefined {
  const subject = subjectOf(text, scope);
  const start = subject?.type === 'VARCHAR' && constant ? valueOf(constant, subject.type) : undefined;
  if (!subject || typeof start !== 'string') return undefined;
  // UTF-8 never holds this byte.
  const end = `${start}\xff`;
  return isNegated
    ? anyOf([compare(subject, '<', start), compare(subject, '>', end)])
    : allOf([compare(subject, '>=', start), compare(subject, '<', end)]);
}

function isValue(value: Value | null | undefined): value is Value {
  return value !== null && value !== undefined;
}

/** Gives null for a NULL, and nothing for what is not a constant that compares with that type as it stands. */
function valueOf(constant: Expression, subjectType: string): Value | null | undefined {
  if (constant.kind !== 'cast' || constant.input.kind !== 'literal') return undefined;
  const { type, input } = constant;
  if (input.form === 'null') return null;
  const comparable =
    type === subjectType ||
    (isInteger(type) && isInteger(subjectType)) ||
    (isTimestamp(type) && isTimestamp(subjectType) && isZoned(type) === isZoned(subjectType)) ||
    (decimalScale(type) !== undefined && decimalScale(type) === decimalScale(subjectType));
  if (!comparable) return undefined;
  if (input.form !== 'hex') return parseValue(type, input.text);
  return type === 'BLOB' ? parseValue(type, input.text.replace(/../g, '\\x$&')) : undefined;
}
