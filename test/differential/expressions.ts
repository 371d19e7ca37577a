import { DOUBLES, WORDS } from './lake.js';
import type { Random } from './random.js';
import type { Kind, Value } from './relation.js';

const NUMBERS: readonly Kind[] = ['integer', 'decimal', 'double', 'huge'];
const COMPARISONS = ['=', '<>', '<', '<=', '>', '>=', 'IS DISTINCT FROM', 'IS NOT DISTINCT FROM'];

export const ofKind = (values: readonly Value[], ...kinds: Kind[]) => values.filter(({ kind }) => kinds.includes(kind));

export function literal(random: Random, kind: Kind): string {
  const small = () => random.integer(-1, 5);
  return {
    integer: () => `(${random.chance(0.6) ? small() : random.integer(0, 130)})`,
    huge: () => `922337203685477580${random.integer(0, 9)}::HUGEINT`,
    decimal: () => `(${(random.integer(-4, 40) / 4).toFixed(2)})`,
    double: () => `'${random.pick(DOUBLES)}'::DOUBLE`,
    text: () => `'${random.pick(WORDS)}'`,
    collated: () => `('${random.pick(WORDS)}' COLLATE NOCASE)`,
    date: () => `DATE '2024-02-${random.integer(19, 29)}'`,
    boolean: () => random.pick(['true', 'false']),
    list: () => random.pick(['[]::INTEGER[]', '[0]', '[1, NULL]', '[2, 0, 5]']),
    struct: () => `{n: ${small()}, s: 'x'}`,
  }[kind]();
}

/** A column, or now and then something computed from one. */
export function expression(random: Random, columns: readonly Value[]): Value {
  const value = random.pick(columns);
  if (random.chance(0.65)) return value;
  const { sql, kind } = value;
  const other = () => valueOfKind(random, columns, kind).sql;
  const general: [string, Kind][] = [
    [`coalesce(${sql}, ${other()})`, kind],
    [`CASE WHEN ${predicate(random, columns)} THEN ${sql} END`, kind],
    [`(${predicate(random, columns)})`, 'boolean'],
  ];
  const special: Record<Kind, [string, Kind][]> = {
    integer: [
      [`(${sql} % ${random.integer(2, 9)})`, 'integer'],
      [`(${sql}::BIGINT + ${other()})`, 'integer'],
      [`${sql}::VARCHAR`, 'text'],
      [`${sql}::DOUBLE`, 'double'],
      [`[${sql} % 3, 1]::INTEGER[]`, 'list'],
    ],
    huge: [[`(${sql}::HUGEINT * 3)`, 'huge']],
    decimal: [[`floor(${sql})::BIGINT`, 'integer']],
    double: [[`(-${sql})`, 'double']],
    text: [
      [`(${sql} COLLATE NOCASE)`, 'collated'],
      [`upper(${sql})`, 'text'],
      [`length(${sql})`, 'integer'],
    ],
    collated: [[`length(${sql})`, 'integer']],
    date: [
      [`day(${sql})`, 'integer'],
      [`date_trunc('week', ${sql})`, 'date'],
    ],
    boolean: [[`${sql}::INTEGER`, 'integer']],
    list: [
      [`${sql}[1]`, 'integer'],
      [`list_transform(${sql}, lambda item: item + 1)`, 'list'],
    ],
    struct: [
      [`(${sql}).n`, 'integer'],
      [`(${sql}).s`, 'text'],
    ],
  };
  const [text, resultKind] = random.pick(random.chance(0.3) ? general : special[kind]);
  return { sql: text, kind: resultKind };
}

export function valueOfKind(random: Random, columns: readonly Value[], kind: Kind): Value {
  const found = ofKind(columns, kind);
  return found.length > 0 ? random.pick(found) : { sql: literal(random, kind), kind };
}

export function predicate(random: Random, columns: readonly Value[]): string {
  const { sql, kind } = random.pick(columns);
  // DuckDB has no BETWEEN for these.
  const isNested = kind === 'list' || kind === 'struct';
  const constant = () => literal(random, kind);
  return random.oneOf(
    () => `${sql} ${random.pick(COMPARISONS)} ${constant()}`,
    () => `${sql} ${random.pick(['<', '>='])} ${constant()}`,
    () => `${sql} ${random.pick(COMPARISONS)} ${valueOfKind(random, columns, kind).sql}`,
    () => `${sql} IS ${random.pick(['', 'NOT ', 'NOT '])}NULL`,
    () => `${sql} ${random.pick(['', 'NOT '])}IN (${random.times(2, 7, constant).join(', ')})`,
    () => `${sql} ${isNested ? '>' : `${random.pick(['', 'NOT '])}BETWEEN ${constant()} AND`} ${constant()}`,
    () => (kind === 'text' ? `${sql} LIKE '${random.pick(['a%', '%b', 'A_'])}'` : `NOT (${sql} = ${constant()})`),
    () => `(${predicate(random, columns)} ${random.pick(['AND', 'OR', 'OR'])} ${predicate(random, columns)})`,
  );
}

/** A value of each side that can be compared, at times across kinds. */
export function comparablePair(random: Random, left: readonly Value[], right: readonly Value[]): [string, string] {
  // A relation's first column is often a table's sorted key.
  if (random.chance(0.35) && left[0]!.kind === right[0]!.kind) return [left[0]!.sql, right[0]!.sql];
  for (let attempt = 0; attempt < 20; attempt++) {
    const [a, b] = [expression(random, left), expression(random, right)];
    const areBoth = (kinds: readonly Kind[]) => kinds.includes(a.kind) && kinds.includes(b.kind);
    if (a.kind === b.kind || areBoth(['text', 'collated']) || (areBoth(NUMBERS) && random.chance(0.3)))
      return [a.sql, b.sql];
  }
  return [`(${left[0]!.sql} IS NULL)`, `(${right[0]!.sql} IS NULL)`];
}

export function joinCondition(random: Random, left: readonly Value[], right: readonly Value[]): string {
  const compare = (...operators: string[]) => comparablePair(random, left, right).join(` ${random.pick(operators)} `);
  const equal = () => compare('=', '=', '=', 'IS NOT DISTINCT FROM');
  const unequal = () => compare('<', '>=', '<>');
  return random.oneOf(
    equal,
    equal,
    equal,
    () => `${equal()} AND ${equal()}`,
    () => `${equal()} AND ${unequal()}`,
    () => `${equal()} AND ${predicate(random, [...left, ...right])}`,
    () => random.oneOf(unequal, () => `(${equal()} OR ${equal()})`),
  );
}
