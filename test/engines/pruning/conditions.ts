import type { Random } from '../../differential/random.js';
import { literal } from '../../support/duckdb.js';
import { baseName } from '../../support/iceberg/schema.js';
import { type Column, COLUMNS, constant } from './rows.js';

export const TIME_ZONES = ['UTC', 'America/Los_Angeles', 'Asia/Kolkata', 'Pacific/Kiritimati'];

const ORDERS = ['=', '=', '<>', '<', '<=', '>', '>=', 'IS DISTINCT FROM', 'IS NOT DISTINCT FROM'];

/** A condition that no row makes fail. Most of its tests are of the `favoured` columns. */
export function randomCondition(
  random: Random,
  columns: Record<string, Column>,
  favoured: string[],
  depth = 2,
): string {
  const operand = () => randomCondition(random, columns, favoured, depth - 1);
  if (depth > 0 && random.chance(0.35)) {
    return random.oneOf(
      () => `(${operand()}) AND (${operand()})`,
      () => `(${operand()}) OR (${operand()})`,
      () => `NOT (${operand()})`,
      () => `(${operand()}) IS NOT ${random.pick(['TRUE', 'FALSE'])}`,
    );
  }
  const name = random.pick(favoured.length > 0 && random.chance(0.75) ? favoured : Object.keys(columns));
  const column = columns[name]!;
  const value = () => constant(column, random.pick(column.values));
  const not = () => random.pick(['', '', 'NOT ']);
  if (random.chance(0.4)) return typedTest(random, name, column);
  return random.oneOf(
    () => `${name} ${random.pick(ORDERS)} ${value()}`,
    () => `${value()} ${random.pick(ORDERS)} ${name}`,
    () => `${name} ${not()}IN (${random.times(1, 6, () => (random.chance(0.05) ? 'NULL' : value()))})`,
    () => `${name} ${not()}BETWEEN ${value()} AND ${value()}`,
    () => `${name} IS ${not()}NULL`,
    () => `coalesce(${name}, ${value()}) ${random.pick(ORDERS)} ${value()}`,
  );
}

/** Casts, functions and constants of other types, which pruning must not take for a plain comparison. */
function typedTest(random: Random, name: string, column: Column): string {
  const order = random.pick(ORDERS);
  const from = (...names: string[]) => {
    const other = COLUMNS[random.pick(names)]!;
    return constant(other, random.pick(other.values));
  };
  const text = random.pick(column.values);
  const asText = () => `${name}::VARCHAR ${order} ${constant(column, text)}::VARCHAR`;
  switch (baseName(column.type)) {
    case 'int':
    case 'long':
    case 'decimal':
    case 'float':
    case 'double':
      return random.oneOf(
        () => `${name} ${order} ${from('i', 'l', 'd', 'f', 'x')}`,
        () => `${name} ${order} ${random.pick(['0.1', '-0.505', '9.5', '-10.5', '1.275', '0', '-1'])}`,
        () => `${name}::${random.pick(['DOUBLE', 'FLOAT'])} ${order} ${from('f', 'x', 'l')}`,
        () => `TRY_CAST(${name} AS TINYINT) ${random.pick(['IS NULL', `${order} 1`, `${order} -1`])}`,
        () => `abs(${name}) ${order} ${from('i')}`,
        () => `isnan(${name})`,
        asText,
      );
    case 'string': {
      const prefix = [...text].slice(0, random.integer(0, 18)).join('');
      return random.oneOf(
        () => `${name} ${random.pick(['LIKE', 'LIKE', 'NOT LIKE', 'ILIKE'])} ${literal(`${prefix}%`)}`,
        () => `${name} LIKE ${literal(random.pick([`%${prefix}`, `${prefix}_`, `${prefix}%c`]))}`,
        () => `starts_with(${name}, ${literal(prefix)})`,
        () => `${name} ${order} ${literal(prefix)}`,
        () =>
          `${name} COLLATE ${random.pick(['nocase', 'noaccent'])} ${order} ${literal(random.pick(['A', 'AB', 'e']))}`,
        () => `TRY_CAST(${name} AS INTEGER) ${order} 9`,
      );
    }
    case 'date':
    case 'timestamp':
    case 'timestamptz':
    case 'timestamp_ns': {
      // Nanoseconds do not reach the years of the first and last dates.
      const day = () => `DATE '${random.pick(COLUMNS.ts!.values).slice(0, 10)}'`;
      return random.oneOf(
        () => `${name} ${order} ${from('ts')}`,
        () => `${name} ${order} ${day()}`,
        () => `${name}::DATE ${order} ${day()}`,
        () => `${name}::TIMESTAMP ${order} ${from('ts')}`,
        () => `${name}::TIMESTAMPTZ ${order} ${from('tz')}`,
        () => `${name} ${order} ${literal(random.pick(COLUMNS.ts!.values))}`,
        () => `year(${name}) ${order} ${random.pick([1969, 1970, 2023, 2024])}`,
        () => `date_trunc('${random.pick(['hour', 'day', 'month', 'year'])}', ${name}) ${order} ${day()}`,
        // Under a cast, DuckDB leaves it for us to turn into a range.
        () =>
          `date_trunc('${random.pick(['day', 'week', 'month', 'quarter'])}', ${name})::DATE ${random.pick([`${order} ${day()}`, 'IS NULL'])}`,
        () => `${name} + INTERVAL 1 ${random.pick(['HOUR', 'DAY', 'MONTH'])} ${order} ${from('ts')}`,
      );
    }
    case 'boolean':
      return random.oneOf(() => name, asText);
    default:
      return asText();
  }
}
