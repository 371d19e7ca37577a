import { aggregateCall } from './aggregates.js';
import { comparablePair, joinCondition, ofKind, predicate } from './expressions.js';
import { atMost, type Context, list, type Relation, select, totalOrder, type Value } from './relation.js';

const MOST_PAIRS = 100_000;

function sides(context: Context, mostPairs = MOST_PAIRS): [Relation, Relation] {
  const left = atMost(context, context.input(), 2000);
  return [left, atMost(context, context.input(), Math.ceil(mostPairs / Math.max(1, left.rows)))];
}

function columnsOf({ random }: Context, ...inputs: Relation[]): Value[] {
  return inputs.flatMap(({ columns }) => [columns[0]!, ...random.some(columns.slice(1), 0, 2)]);
}

export function join(context: Context): Relation {
  const { random } = context;
  const type = random.pick(['INNER', 'INNER', 'LEFT', 'LEFT', 'RIGHT', 'FULL', 'SEMI', 'ANTI']);
  const [left, right] = sides(context);
  const from = `FROM (${left.sql}) ${type} JOIN (${right.sql}) ON ${joinCondition(random, left.columns, right.columns)}`;
  if (type === 'SEMI' || type === 'ANTI') return select(context, left.columns, from, left.rows);
  return select(context, columnsOf(context, left, right), from, left.rows + right.rows + (left.rows * right.rows) / 30);
}

export function crossJoin(context: Context): Relation {
  const [left, right] = sides(context, 1000);
  return select(
    context,
    columnsOf(context, left, right),
    `FROM (${left.sql}) CROSS JOIN (${right.sql})`,
    left.rows * right.rows,
  );
}

export function asofJoin(context: Context): Relation {
  const { random } = context;
  const [left, right] = sides(context);
  const [time, rightTime] = [left, right].map(({ columns }) => random.pick(ofKind(columns, 'integer', 'decimal')));
  if (!time || !rightTime) return left;
  const key = random.chance(0.7) ? `${comparablePair(random, left.columns, right.columns).join(' = ')} AND ` : '';
  const on = `${key}${time.sql} ${random.pick(['>=', '>', '<=', '<'])} ${rightTime.sql}`;
  // Rows may tie for nearest, so only what they agree on is selected.
  const from = `FROM (${left.sql}) ASOF ${random.pick(['', 'LEFT '])}JOIN (${right.sql}) ON ${on}`;
  return select(context, [...columnsOf(context, left), rightTime], from, left.rows);
}

export function lateralJoin(context: Context): Relation {
  const { random } = context;
  const [left, right] = sides(context);
  const matches = `FROM (${right.sql}) WHERE ${joinCondition(random, left.columns, right.columns)}`;
  const inner = random.oneOf(
    () => select(context, right.columns, `${matches} ORDER BY ${totalOrder(random, right.columns)} LIMIT 2`, 2),
    () =>
      select(
        context,
        random.times(1, 2, () => aggregateCall(random, right.columns)),
        matches,
        1,
      ),
  );
  const from = `FROM (${left.sql}) ${random.pick(['', 'LEFT '])}JOIN LATERAL (${inner.sql}) ON true`;
  return select(context, columnsOf(context, left, inner), from, left.rows * inner.rows);
}

/** A subquery in an expression, which is selected or filtered on. */
export function subquery(context: Context): Relation {
  const { random } = context;
  const [outer, inner] = sides(context);
  const correlated = `FROM (${inner.sql}) WHERE ${joinCondition(random, outer.columns, inner.columns)}`;
  const from = random.chance(0.35) ? correlated : `FROM (${inner.sql})`;
  const not = random.pick(['', 'NOT ']);
  const pair = () => comparablePair(random, outer.columns, inner.columns);
  const [[a, b], [c, d]] = [pair(), pair()];
  const test = (sql: string): Value => ({ sql: `(${sql})`, kind: 'boolean' });
  const scalar = ({ sql, kind }: Value, rest: string): Value => ({ sql: `(SELECT ${sql} ${rest})`, kind });
  const value = random.oneOf(
    () => test(`${a} ${not}IN (SELECT ${b} ${from})`),
    () => test(`${a} ${not}IN (SELECT ${b} ${from})`),
    () => test(`(${a}, ${c}) ${not}IN (SELECT ${b}, ${d} FROM (${inner.sql}))`),
    () => test(`${a} ${random.pick(['<', '>=', '<>'])} ${random.pick(['ANY', 'ALL'])} (SELECT ${b} ${from})`),
    () => test(`${not}EXISTS (${correlated})`),
    () => scalar(aggregateCall(random, inner.columns), random.pick([from, correlated])),
    () => scalar(random.pick(inner.columns), `${from} ORDER BY ${totalOrder(random, inner.columns)} LIMIT 1`),
  );
  if (random.chance(0.5))
    return select(context, [...columnsOf(context, outer), value], `FROM (${outer.sql})`, outer.rows);
  const condition = value.kind === 'boolean' ? value.sql : `${value.sql} IS NOT NULL`;
  const alternative = random.chance(0.25) ? ` OR ${predicate(random, outer.columns)}` : '';
  return { ...outer, sql: `SELECT ${list(outer.columns)} FROM (${outer.sql}) WHERE ${condition}${alternative}` };
}
