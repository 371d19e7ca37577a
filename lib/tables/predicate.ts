import { present } from '../collections.js';
import type { ColumnId, Expression, Operator } from '../sql/expression.js';
import type { SourceColumn } from '../sql/plan.js';
import { type Bounds, decimalScale, isInteger, isTimestamp, parseValue, type Value } from './bounds.js';

export type Order = '=' | '<>' | '<' | '<=' | '>' | '>=';

/** As much of a condition as bounds can decide. It holds for every row that meets the condition. */
export type Predicate<Column = ColumnId> =
  | { readonly kind: 'and' | 'or'; readonly operands: readonly Predicate<Column>[] }
  | { readonly kind: 'compare'; readonly column: Column; readonly order: Order; readonly value: Value }
  | { readonly kind: 'in'; readonly column: Column; readonly sorted: readonly Value[] }
  | { readonly kind: 'null' | 'notNull'; readonly column: Column }
  | { readonly kind: 'unknown'; readonly expression?: Expression };

/** Its columns are positions in a table. */
export type TablePredicate = Predicate<number>;

/** A part of a predicate that tests one column. */
export type Test<Column> = Extract<Predicate<Column>, { column: Column }>;

export function mapTests<From, To>(
  predicate: Predicate<From>,
  map: (test: Test<From>) => Predicate<To>,
): Predicate<To> {
  if ('operands' in predicate)
    return { kind: predicate.kind, operands: predicate.operands.map((it) => mapTests(it, map)) };
  return predicate.kind === 'unknown' ? { kind: 'unknown' } : map(predicate);
}

export const ANY_ROW = { kind: 'and', operands: [] } as const;

const MIRRORED: Partial<Record<Operator, Order>> = { '=': '=', '<>': '<>', '<': '>', '<=': '>=', '>': '<', '>=': '<=' };

/** `typeOf` gives the type of a column whose bounds are known. */
export function toPredicate(expression: Expression, typeOf: (id: ColumnId) => string | undefined): Predicate {
  const unknown: Predicate = { kind: 'unknown', expression };
  if (expression.kind !== 'operation') return unknown;
  const { operator, operands } = expression;
  const [first, second, third] = operands;

  const compare = (subject: Expression | undefined, order: Order, constant: Expression | undefined): Predicate => {
    const column = subject && columnOf(subject, typeOf);
    const value = column && constant && valueOf(constant, typeOf(column) ?? '');
    return column && value !== undefined ? { kind: 'compare', column, order, value } : unknown;
  };
  switch (operator) {
    case 'AND':
    case 'OR':
      return { kind: operator === 'AND' ? 'and' : 'or', operands: operands.map((it) => toPredicate(it, typeOf)) };
    case 'IN': {
      const items = operands.slice(1).map((item) => compare(first, '=', item));
      const column = first && columnOf(first, typeOf);
      if (!column || !items.every((item) => item.kind === 'compare')) return { kind: 'or', operands: items };
      return { kind: 'in', column, sorted: items.map(({ value }) => value).sort((a, b) => (a < b ? -1 : +(a > b))) };
    }
    case 'BETWEEN':
      return { kind: 'and', operands: [compare(first, '>=', second), compare(first, '<=', third)] };
    case 'IS NULL':
    case 'IS NOT NULL':
      return first?.kind === 'column'
        ? { kind: operator === 'IS NULL' ? 'null' : 'notNull', column: first.id }
        : unknown;
    default: {
      const mirrored = MIRRORED[operator];
      if (!mirrored) return unknown;
      const direct = compare(first, operator as Order, second);
      return direct.kind === 'unknown' ? compare(second, mirrored, first) : direct;
    }
  }
}

/** All of a scan's conditions. `types` are those of the table's columns. */
export function toTablePredicate(
  conditions: readonly Expression[],
  columns: readonly SourceColumn[],
  types: readonly { readonly type: string }[],
): TablePredicate {
  const positions = new Map(columns.map(({ id, position }) => [id, position]));
  const place = (predicate: Predicate): TablePredicate => {
    if ('operands' in predicate) return { kind: predicate.kind, operands: predicate.operands.map(place) };
    if (predicate.kind === 'unknown') return { kind: 'unknown' };
    return { ...predicate, column: present(positions.get(predicate.column), 'a column') };
  };
  const typeOf = (id: ColumnId): string | undefined => types[positions.get(id) ?? -1]?.type;
  return place({ kind: 'and', operands: conditions.map((it) => toPredicate(it, typeOf)) });
}

/** Every task of a scan carries its predicate, so a longer list goes as its least and greatest values. */
const MOST_SENT_VALUES = 1000;

export function encodePredicate(predicate: TablePredicate): string {
  return JSON.stringify(predicate, (_, value: unknown) => {
    if (typeof value === 'bigint') return { integer: `${value}` };
    const node = value as TablePredicate;
    if (node.kind !== 'in' || node.sorted.length <= MOST_SENT_VALUES) return value;
    const bound = (order: Order, at: number): object => ({
      kind: 'compare',
      column: node.column,
      order,
      value: node.sorted.at(at),
    });
    return { kind: 'and', operands: [bound('>=', 0), bound('<=', -1)] };
  });
}

export function decodePredicate(json: string): TablePredicate {
  return JSON.parse(json, (_, value: { integer?: string }) =>
    value.integer === undefined ? value : BigInt(value.integer),
  ) as TablePredicate;
}

/** A cast from one integer type to another keeps the value, or fails. */
function columnOf(subject: Expression, typeOf: (id: ColumnId) => string | undefined): ColumnId | undefined {
  if (subject.kind === 'column') return subject.id;
  if (subject.kind !== 'cast' || subject.orNull || subject.input.kind !== 'column') return undefined;
  return isInteger(subject.type) && isInteger(typeOf(subject.input.id) ?? '') ? subject.input.id : undefined;
}

function valueOf(constant: Expression, columnType: string): Value | undefined {
  if (constant.kind !== 'cast' || constant.input.kind !== 'literal' || constant.input.form === 'null') return undefined;
  const { type } = constant;
  const comparable =
    type === columnType ||
    (isInteger(type) && isInteger(columnType)) ||
    (isTimestamp(type) && isTimestamp(columnType) && /TZ|ZONE/.test(type) === /TZ|ZONE/.test(columnType)) ||
    (decimalScale(type) !== undefined && decimalScale(type) === decimalScale(columnType));
  return comparable ? parseValue(type, constant.input.text) : undefined;
}

/** False only when none of the rows can meet the predicate. */
export function mayMatch<Column>(
  predicate: Predicate<Column>,
  rows: number,
  boundsOf: (column: Column) => Bounds | undefined,
): boolean {
  switch (predicate.kind) {
    case 'and':
      return predicate.operands.every((operand) => mayMatch(operand, rows, boundsOf));
    case 'or':
      return predicate.operands.some((operand) => mayMatch(operand, rows, boundsOf));
    case 'unknown':
      return true;
    case 'null':
      return boundsOf(predicate.column)?.nulls !== 0;
    case 'notNull':
      return boundsOf(predicate.column)?.nulls !== rows;
    case 'in': {
      const { min, max, nulls } = boundsOf(predicate.column) ?? {};
      const least = min === undefined ? predicate.sorted[0] : leastFrom(predicate.sorted, min);
      return nulls !== rows && least !== undefined && (max === undefined || least <= max);
    }
    case 'compare': {
      const { min, max, nulls } = boundsOf(predicate.column) ?? {};
      if (nulls === rows) return false;
      const { order, value } = predicate;
      if (order === '<>') return min !== value || max !== value;
      const belowMin = min !== undefined && (order === '<' ? value <= min : value < min);
      const aboveMax = max !== undefined && (order === '>' ? value >= max : value > max);
      return order === '=' ? !belowMin && !aboveMax : order.startsWith('<') ? !belowMin : !aboveMax;
    }
  }
}

/** The first value that is not below `min`. A list can have 100,000 values, and is checked for every row group. */
function leastFrom(sorted: readonly Value[], min: Value): Value | undefined {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] ?? min) < min) low = middle + 1;
    else high = middle;
  }
  return sorted[low];
}
