import { expression, ofKind, predicate } from './expressions.js';
import type { Random } from './random.js';
import { type Context, type Kind, list, type Relation, select, totalOrder, type Value } from './relation.js';

/** A call whose result depends on no order but its own. */
export function aggregateCall(random: Random, columns: readonly Value[], { inWindow = false } = {}): Value {
  const { sql, kind } = expression(random, columns);
  const distinct = random.chance(0.2) ? 'DISTINCT ' : '';
  const calls: [string, Kind][] = [
    ['count(*)', 'integer'],
    [`count(${distinct}${sql})`, 'integer'],
    [`${random.pick(['min', 'max'])}(${sql})`, kind],
  ];
  if (['integer', 'huge', 'decimal', 'double'].includes(kind)) {
    const total: [string, Kind] = [`sum(${distinct}${sql})`, kind];
    calls.push(total, total, [`quantile_disc(${sql}, 0.5)`, kind]);
  }
  if (kind === 'integer') calls.push([`bit_xor(${distinct}${sql})`, kind]);
  if (kind === 'boolean') calls.push([`${random.pick(['bool_and', 'bool_or'])}(${sql})`, kind]);
  if (!inWindow) {
    calls.push([
      `${random.pick(['first', 'last', 'any_value'])}(${sql} ORDER BY ${totalOrder(random, [...columns, { sql, kind }])})`,
      kind,
    ]);
    if (kind === 'text') calls.push([`string_agg(${distinct}left(${sql}, 2), '|' ORDER BY left(${sql}, 2))`, kind]);
    if (kind === 'integer') calls.push([`list((${sql} % 9)::INTEGER ORDER BY ${sql} DESC)`, 'list']);
  }
  const [call, resultKind] = random.pick(calls);
  return { sql: random.chance(0.15) ? `${call} FILTER (${predicate(random, columns)})` : call, kind: resultKind };
}

export function aggregate(context: Context): Relation {
  const { random } = context;
  const input = context.input();
  const keys = random.chance(0.2) ? input.columns.slice(0, 1) : random.some(input.columns, 0, 3);
  const values = [...keys, ...random.times(1, 3, () => aggregateCall(random, input.columns))];
  if (keys.length === 0) return select(context, values, `FROM (${input.sql})`, 1);

  let grouping = list(keys);
  if (random.chance(0.25)) {
    const sets = [keys, ...random.times(1, 2, () => random.some(keys, 0, 2))].map((set) => `(${list(set)})`);
    grouping = random.pick([`ROLLUP (${grouping})`, `CUBE (${grouping})`, `GROUPING SETS (${sets.join(', ')})`]);
    if (random.chance(0.5)) values.push({ sql: `grouping(${list(keys)})`, kind: 'integer' });
  }
  const having = random.chance(0.2) ? ` HAVING ${predicate(random, [aggregateCall(random, input.columns)])}` : '';
  return select(context, values, `FROM (${input.sql}) GROUP BY ${grouping}${having}`, input.rows);
}

export function distinct(context: Context): Relation {
  const { random } = context;
  const { sql, columns, rows } = context.input();
  const keys = random.some(columns, 1, 3);
  if (random.chance(0.5)) return select(context, keys, `FROM (${sql})`, rows, 'SELECT DISTINCT');
  const rest = `FROM (${sql}) ORDER BY ${totalOrder(random, columns)}`;
  return select(context, columns, rest, rows, `SELECT DISTINCT ON (${list(keys)})`);
}

/** Rounding makes these depend on the order of their rows, so nothing may be computed from them. */
export function inexactAggregate(context: Context): string {
  const { random } = context;
  const { sql, columns } = context.input();
  const numbers = ofKind(columns, 'integer', 'decimal');
  const number = () => (numbers.length > 0 ? random.pick(numbers).sql : '1');
  const keys = random.some(ofKind(columns, 'integer', 'text', 'date', 'boolean'), 0, 2).map((key) => key.sql);
  const calls = random.times(1, 3, () => `${random.pick(['avg', 'var_pop', 'median', 'fsum'])}(${number()})`);
  return `SELECT ${[...keys, ...calls].join(', ')} FROM (${sql}) GROUP BY ALL`;
}
