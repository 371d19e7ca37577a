/** Random views over the shop's tables, and queries that are near enough to one for a rewrite to be tempting. */
import type { Random } from '../random.js';

export interface Shape {
  from: string;
  conditions: string[];
  keys: string[];
  aggregates: string[];
}

const JOINS = ['sales JOIN shops USING (shop)', 'shops JOIN sales USING (shop)', 'sales LEFT JOIN shops USING (shop)'];
const PERIODS = ['day', "date_trunc('month', day)", "date_trunc('month', day)::DATE", 'year(day)', 'paid::DATE'];
const COARSER = [
  'year(day)',
  "date_trunc('quarter', day)",
  'month(day)',
  "date_trunc('week', paid)",
  'shop % 2',
  'length(item)',
];
const AGGREGATES = [
  ...['count(*)', 'count(price)', 'sum(price)', 'sum(units)', 'avg(price)', 'avg(units)', 'min(price)', 'max(paid)'],
  ...['max(item)', 'sum(price * units)', 'count(DISTINCT item)', 'sum(units) FILTER (shop > 2)', 'median(units)'],
  ...['count_if(units > 5)', "sum(CASE WHEN item = 'tea' THEN price ELSE 0 END)", "count_if(item < 'p')", 'sum(shop)'],
];

export class Queries {
  constructor(private readonly random: Random) {}

  view(): Shape {
    const { random } = this;
    const from = random.chance(0.6) ? 'sales' : random.pick(JOINS);
    const others = ['shop', 'item', 'item', ...(from === 'sales' ? ['units'] : ['region'])];
    const period = random.chance(0.15) ? ['year(day)', 'month(day)'] : [random.pick(PERIODS)];
    const keys = [...new Set([...period, ...random.some(others, 1, 3)])];
    const isOfRows = random.chance(0.15);
    return {
      from,
      conditions: random.chance(0.3) ? [this.condition(keys)] : [],
      keys: isOfRows ? [...new Set(['day', ...keys, 'price', 'units'])] : keys,
      aggregates: isOfRows ? [] : random.some(AGGREGATES, 4, 9),
    };
  }

  near(view: Shape): Shape {
    const { random } = this;
    const from = random.chance(0.75) ? view.from : random.pick(['sales', ...JOINS]);
    const usable = (sql: string) => from !== 'sales' || !sql.includes('region');
    const keys = [...random.some(view.keys, 0, 3), ...(random.chance(0.25) ? [random.pick(COARSER)] : [])];
    const kept = view.conditions.filter(() => random.chance(0.8));
    return {
      from,
      conditions: [...kept, ...random.times(0, 1, () => this.condition(view.keys))].filter(usable),
      keys: [...new Set(keys)].filter(usable),
      aggregates: [
        ...random.some(view.aggregates, 1, 3),
        ...(random.chance(0.3) || !view.aggregates[0] ? [random.pick(AGGREGATES)] : []),
      ],
    };
  }

  /** Mostly on one of the keys. */
  condition(keys: readonly string[]): string {
    const { random } = this;
    const about = random.chance(0.85) ? random.pick(keys) : random.pick(['units', 'item', 'day']);
    const date = () => `'2024-0${random.integer(1, 9)}-${random.chance(0.8) ? '01' : '17'}'`;
    const [column, value] = /day|paid/.test(about)
      ? [/paid/.test(about) ? 'paid' : 'day', date]
      : /item|region/.test(about)
        ? [about, () => `'${random.pick(['tea', 'jam', 'north', 'rye', 'south'])}'`]
        : [about, () => `${random.integer(0, 6)}`];
    return random.oneOf(
      () => `${column} ${random.pick(['>=', '<', '>=', '<', '>', '<=', '=', '<>'])} ${value()}`,
      () => `${column} ${random.pick(['>=', '<'])} ${value()}`,
      () => `${column} >= ${value()} AND ${column} < ${value()}`,
      () => `${column} ${random.pick(['IN', 'NOT IN'])} (${value()}, ${value()})`,
      () => `(${column} < ${value()} OR ${column} IS ${random.pick(['', 'NOT '])}NULL)`,
    );
  }
}

/** Its columns are named `c0`, `c1` and so on. */
export function sqlOf({ from, conditions, keys, aggregates }: Shape) {
  const list = [...keys, ...aggregates].map((sql, at) => `${sql} AS c${at}`);
  const where = conditions.length > 0 ? ` WHERE ${conditions.join(' AND ')}` : '';
  const groups = keys.length > 0 && aggregates.length > 0 ? ` GROUP BY ${keys.map((_, at) => at + 1).join(', ')}` : '';
  return `SELECT ${list.join(', ')} FROM ${from}${where}${groups}`;
}
