import type { Random } from './random.js';

/**
 * Values of one kind can be compared and unioned, though their SQL types may differ. Two kinds keep queries deterministic:
 * `collated` values are equal without being alike, so they reach the result only in lower case, and `double` values are
 * multiples of a quarter, so that their sums do not depend on order.
 */
export type Kind =
  'integer' | 'huge' | 'decimal' | 'double' | 'text' | 'collated' | 'date' | 'boolean' | 'list' | 'struct';

/** A column's name, or any other expression. */
export interface Value {
  readonly sql: string;
  readonly kind: Kind;
}

export interface Relation {
  /** A whole SELECT. */
  readonly sql: string;
  /** No two relations of a query share a column name, so none is ever qualified. */
  readonly columns: readonly Value[];
  /** Roughly the most that it can have. */
  readonly rows: number;
}

export interface Context {
  readonly random: Random;
  readonly newName: () => string;
  /** Another relation, less deeply nested than the one that is being made. */
  readonly input: () => Relation;
}

export const list = (values: readonly Value[]) => values.map(({ sql }) => sql).join(', ');

export function select(
  { newName }: Context,
  values: readonly Value[],
  rest: string,
  rows: number,
  head = 'SELECT',
): Relation {
  const columns = values.map(({ kind }) => ({ sql: newName(), kind }));
  const items = values.map(({ sql }, index) => `${sql} AS ${columns[index]!.sql}`);
  return { sql: `${head} ${items.join(', ')} ${rest}`, columns, rows };
}

/** An order in which only rows that are alike tie. */
export function totalOrder(random: Random, columns: readonly Value[]) {
  const directions = ['', '', ' DESC', ' NULLS FIRST', ' DESC NULLS FIRST'];
  return random
    .shuffle(columns)
    .map(({ sql }) => sql + random.pick(directions))
    .join(', ');
}

export function atMost({ random }: Context, input: Relation, rows: number): Relation {
  if (input.rows <= rows) return input;
  return { ...input, sql: `FROM (${input.sql}) ORDER BY ${totalOrder(random, input.columns)} LIMIT ${rows}`, rows };
}
