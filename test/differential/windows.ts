import { aggregateCall } from './aggregates.js';
import { expression, predicate } from './expressions.js';
import type { Random } from './random.js';
import { atMost, type Context, list, type Relation, select, totalOrder, type Value } from './relation.js';

const FRAMES = [
  'BETWEEN 2 PRECEDING AND 1 FOLLOWING',
  'UNBOUNDED PRECEDING',
  'BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING',
];

export function window(context: Context): Relation {
  const { random } = context;
  const { sql, columns, rows } = atMost(context, context.input(), 2000);
  // Rows that are alike may swap places. Two calls that tell them apart could then pair their results in either way.
  const calls = [
    windowCall(random, columns, random.chance(0.6)),
    ...random.times(0, 2, () => windowCall(random, columns, false)),
  ];
  const qualify = random.oneOf(
    () => '',
    () => '',
    () => ` QUALIFY ${predicate(random, [calls[0]!])}`,
    () => (calls[0]!.kind === 'integer' ? ` QUALIFY ${calls[0]!.sql} <= ${random.integer(1, 3)}` : ''),
  );
  return select(context, [...random.some(columns, 1, 3), ...calls], `FROM (${sql})${qualify}`, rows);
}

function windowCall(random: Random, columns: readonly Value[], tellsPeersApart: boolean): Value {
  const keys = random.chance(0.2) ? columns.slice(0, 1) : random.times(0, 2, () => expression(random, columns));
  const partition = keys.length > 0 ? `PARTITION BY ${list(keys)} ` : '';
  const order = `ORDER BY ${totalOrder(random, tellsPeersApart ? columns : random.some(columns, 1, 2))}`;
  const over = ({ sql, kind }: Value, rest: string) => ({ sql: `${sql} OVER (${partition}${rest})`, kind });
  const counter = (...calls: string[]) => over({ sql: random.pick(calls), kind: 'integer' }, order);
  const total = () => aggregateCall(random, columns, { inWindow: true });
  const { sql, kind } = random.pick(columns);
  return tellsPeersApart
    ? random.oneOf(
        () => counter('row_number()', 'row_number()', 'ntile(3)'),
        () =>
          over(
            { sql: random.pick([`lag(${sql})`, `lead(${sql}, 2)`, `last_value(${sql} IGNORE NULLS)`]), kind },
            order,
          ),
        () => over(total(), `${order} ROWS ${random.pick(FRAMES)}`),
      )
    : random.oneOf(
        () => counter('rank()', 'dense_rank()'),
        () => over(total(), ''),
        () => over(total(), order),
        () => over(total(), `${order} GROUPS ${random.pick(FRAMES)}${random.pick(['', ' EXCLUDE GROUP'])}`),
      );
}
