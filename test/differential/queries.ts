import { aggregate, distinct, inexactAggregate } from './aggregates.js';
import { expression, ofKind, predicate, valueOfKind } from './expressions.js';
import { asofJoin, crossJoin, join, lateralJoin, subquery } from './joins.js';
import type { Table } from './lake.js';
import type { Random } from './random.js';
import { atMost, type Context, list, type Relation, select, totalOrder, type Value } from './relation.js';
import { window } from './windows.js';

export interface GeneratedQuery {
  readonly sql: string;
  readonly ordered: boolean;
}

const MOST_RESULT_ROWS = 3000;

/** A query with exactly one right answer, whose operators nest up to `depth` deep. */
export function generateQuery(random: Random, tables: readonly Table[], depth: number): GeneratedQuery {
  let names = 0;
  const newName = () => `x${names++}`;
  const ctes: (Table & { definition: string })[] = [];
  const contextAt = (level: number): Context => ({ random, newName, input: () => relation(level) });
  const relation = (level: number): Relation => {
    const context = contextAt(level - (random.chance(0.3) ? 2 : 1));
    if (level > 0) return random.pick(OPERATORS)(context);
    if (ctes.length > 0 && random.chance(0.7)) return scan(context, random.pick(ctes));
    if (random.chance(0.05)) return numbers(context);
    return scan(context, random.pick(random.chance(0.9) ? tables.filter(({ rows }) => rows > 0) : tables));
  };

  while (ctes.length < 2 && random.chance(0.25)) {
    const { sql, columns, rows } = relation(1);
    const name = newName();
    ctes.push({ name, columns, rows, definition: `${name} AS ${random.pick(['', 'MATERIALIZED '])}(${sql})` });
  }
  const prefix = ctes.length > 0 ? `WITH ${ctes.map(({ definition }) => definition).join(', ')} ` : '';
  if (random.chance(0.08)) return { sql: prefix + inexactAggregate(contextAt(depth - 1)), ordered: false };

  const { sql, columns } = atMost(contextAt(0), relation(depth), MOST_RESULT_ROWS);
  const shown = columns.map((it) => (it.kind === 'collated' ? { ...it, sql: `lower(${it.sql})` } : it));
  const ordered = random.chance(0.3);
  const order = ordered ? ` ORDER BY ${totalOrder(random, columns)}` : '';
  return { sql: `${prefix}SELECT ${list(shown)} FROM (${sql})${order}`, ordered };
}

function scan(context: Context, { name, columns, rows }: Table): Relation {
  const { random } = context;
  const first = random.chance(0.6) ? columns.slice(0, 1) : [];
  // Only a scan that computes nothing stands bare in the exported plan.
  const isBare = random.chance(0.4);
  const values = [...first, ...random.times(2, 3, () => (isBare ? random.pick(columns) : expression(random, columns)))];
  const prunable = columns.filter(({ sql }) => ['id', 'shard', 'zone'].includes(sql));
  const filtered = prunable.length > 0 && random.chance(0.5) ? prunable : columns;
  return select(
    context,
    values,
    `FROM ${name}${random.chance(0.35) ? ` WHERE ${predicate(random, filtered)}` : ''}`,
    rows,
  );
}

function numbers(context: Context): Relation {
  const source = context.random.pick(['range(9)', '(VALUES (1), (1), (NULL), (40))']);
  return select(context, [{ sql: 'n', kind: 'integer' }], `FROM ${source} numbers(n)`, 9);
}

function filter(context: Context): Relation {
  const { random } = context;
  const { sql, columns, rows } = context.input();
  const values = random.times(2, 4, () => expression(random, columns));
  return select(context, values, `FROM (${sql}) WHERE ${predicate(random, columns)}`, rows);
}

function topN(context: Context): Relation {
  const { random } = context;
  const { sql, columns, rows } = context.input();
  const limit = random.pick(['LIMIT 1', 'LIMIT 7', 'LIMIT 60', 'LIMIT 10 OFFSET 4', 'LIMIT 5 OFFSET 70', 'OFFSET 9']);
  return select(
    context,
    random.some(columns, 2, 4),
    `FROM (${sql}) ORDER BY ${totalOrder(random, columns)} ${limit}`,
    rows,
  );
}

function setOperation(context: Context): Relation {
  const { random } = context;
  const inputs = random.times(2, 3, context.input);
  const kinds = random.some(inputs[0]!.columns, 1, 3).map(({ kind }) => kind);
  const arms = inputs.map(({ sql, columns, rows }) =>
    select(
      context,
      kinds.map((kind) => valueOfKind(random, columns, kind)),
      `FROM (${sql})`,
      rows,
    ),
  );
  const operators = ['UNION ALL', 'UNION ALL', 'UNION', 'INTERSECT', 'INTERSECT ALL', 'EXCEPT', 'EXCEPT ALL'];
  return arms.reduce((a, b) => ({
    ...a,
    sql: `(${a.sql}) ${random.pick(operators)} (${b.sql})`,
    rows: a.rows + b.rows,
  }));
}

function unnest(context: Context): Relation {
  const { random } = context;
  const { sql, columns, rows } = context.input();
  const items =
    random.pick(ofKind(columns, 'list'))?.sql ?? `range(${valueOfKind(random, columns, 'integer').sql}::BIGINT % 3)`;
  const [kept, item] = [random.some(columns, 1, 3), context.newName()];
  const integer = (text: string): Value => ({ sql: text, kind: 'integer' });
  return random.chance(0.5)
    ? select(context, [...kept, integer(`unnest(${items})`)], `FROM (${sql})`, rows * 3)
    : select(context, [...kept, integer(item)], `FROM (${sql}), unnest(${items}) elements(${item})`, rows * 3);
}

/** Some stand more than once, to be chosen more often. */
const OPERATORS = [
  ...[join, join, join, join, join, crossJoin, asofJoin, lateralJoin, subquery, subquery, subquery, subquery],
  ...[aggregate, aggregate, aggregate, aggregate, distinct, window, window, setOperation, setOperation, setOperation],
  ...[filter, topN, unnest],
];
