import { firstIndex } from '../basics/collections.js';
import type { ColumnId, Expression } from '../sql/expression.js';
import type { Bounds, Value } from './bounds.js';

export type Order = '=' | '<>' | '<' | '<=' | '>' | '>=';

/** As much of a condition as bounds can decide. It holds for every row that meets the condition. */
export type Predicate<Column = ColumnId> =
  | { readonly kind: 'and' | 'or'; readonly operands: readonly Predicate<Column>[] }
  | {
      readonly kind: 'compare';
      readonly column: Column;
      readonly order: Order;
      readonly value: Value;
      /** Another test beside it rules out a NaN. */
      readonly excludesNaN?: boolean;
    }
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

/** The values, in order, of which the column must have one, if the test names them. */
export function listedValues<Column>(test: Test<Column>): readonly Value[] | undefined {
  if (test.kind === 'in') return test.sorted;
  return test.kind === 'compare' && test.order === '=' ? [test.value] : undefined;
}

export const ANY_ROW = { kind: 'and', operands: [] } as const;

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
      const { min, nulls, greatestNumber, max = greatestNumber } = boundsOf(predicate.column) ?? {};
      const { sorted } = predicate;
      // A list can have 100,000 values, and is checked for every file and row group.
      const least = sorted[min === undefined ? 0 : firstIndex(sorted.length, (at) => (sorted[at] ?? min) >= min)];
      return nulls !== rows && least !== undefined && (max === undefined || least <= max);
    }
    case 'compare': {
      const bounds = boundsOf(predicate.column);
      if (!bounds) return true;
      if (bounds.nulls === rows) return false;
      const { order, value } = predicate;
      const { min } = bounds;
      const max = bounds.max ?? (order === '=' || predicate.excludesNaN ? bounds.greatestNumber : undefined);
      if (order === '<>') return min !== value || bounds.max !== value;
      const belowMin = min !== undefined && (order === '<' ? value <= min : value < min);
      const aboveMax = max !== undefined && (order === '>' ? value >= max : value > max);
      return order === '=' ? !belowMin && !aboveMax : order === '<' || order === '<=' ? !belowMin : !aboveMax;
    }
  }
}
