/** What can be told of a date or time from the period that it lies in. */
import type { ColumnId, Expression } from '../sql/expression.js';
import { DAY_NANOSECONDS, isZoned, parseValue } from '../tables/bounds.js';
import {
  beginsPeriod,
  constantText,
  isDayOrTime,
  isMicroTimestamp,
  isUtc,
  liesWithin,
  type Unit,
  unitOf,
} from '../tables/periods.js';
import { ordered } from './normal-form.js';

/** An expression that gives when the period begins that a column's value lies in. */
export interface Grain {
  readonly column: ColumnId;
  readonly unit: Unit;
}

/** The longest period that settles each function's result. */
const PERIODS = new Map(
  Object.entries<string>({
    year: 'year decade century millennium era',
    quarter: 'quarter',
    month: 'month monthname last_day',
    week: 'week weekofyear isoyear yearweek',
    day: 'day dayofmonth dayofweek weekday isodow dayofyear dayname',
    hour: 'hour',
    minute: 'minute',
  }).flatMap(([unit, names]) => names.split(' ').map((name) => [name, unit as Unit] as const)),
);

const FORMATS: readonly (readonly [RegExp, Unit])[] = [
  [/^([^%]|%-?[Yy])*$/, 'year'],
  [/^([^%]|%-?[YymbB])*$/, 'month'],
  [/^([^%]|%-?[YymbBdaAj])*$/, 'day'],
];

type TypeOf = (id: ColumnId) => string | undefined;

export class Calendar {
  constructor(
    private readonly typeOf: TypeOf,
    private readonly timeZone: string,
  ) {}

  grainOf(node: Expression): Grain | undefined {
    if (node.kind === 'cast' && isMicroTimestamp(node.type))
      return this.isEven(node.type) ? this.grainOf(node.input) : undefined;
    const step = this.stepOf(node);
    const isStart = node.kind === 'cast' || (node.kind === 'call' && node.name === 'date_trunc');
    if (!step || !isStart) return undefined;
    const column = this.columnIn(step.input);
    if (column) return { column, unit: step.unit };
    const inner = this.grainOf(step.input);
    return inner && liesWithin(step.unit, inner.unit) ? inner : undefined;
  }

  /** If the expression tests or reads one column, the column, and whether the start of a period would do in its place. */
  needOf(expression: Expression): { column: ColumnId; isMetBy: (unit: Unit) => boolean } | undefined {
    const step = this.stepOf(expression);
    const read = step && this.columnIn(step.input);
    if (read) return { column: read, isMetBy: (unit) => liesWithin(unit, step.unit) };
    if (expression.kind !== 'operation') return undefined;
    const test = ordered(expression);
    const [subject, ...limits] = test.kind === 'operation' ? test.operands : [];
    const isDay = subject?.kind === 'cast' && subject.type === 'DATE';
    const column = subject && this.columnIn(isDay ? subject.input : subject);
    if (!column || test.kind !== 'operation') return undefined;
    const sides = { '>=': [0], '<': [0], '>': [1], '<=': [1], BETWEEN: [0, 1], 'IS NULL': [], 'IS NOT NULL': [] };
    if (!Object.hasOwn(sides, test.operator)) return undefined;
    const edges = sides[test.operator as keyof typeof sides].map((isAfter, at) =>
      this.edgeOf(isDay || this.typeOf(column) === 'DATE', limits[at], isAfter),
    );
    return { column, isMetBy: (unit) => edges.every((edge) => edge !== undefined && beginsPeriod(unit, edge)) };
  }

  /** The first value of the column that is not below the constant or, with `isAfter`, that is above it. */
  private edgeOf(isInDays: boolean, constant: Expression | undefined, isAfter: number): bigint | undefined {
    const text = constantText(constant);
    if (constant?.kind !== 'cast' || text === undefined || !isDayOrTime(constant.type)) return undefined;
    const value = parseValue(constant.type, text);
    if (typeof value !== 'bigint') return undefined;
    const time = constant.type === 'DATE' ? value * DAY_NANOSECONDS : value;
    const tick = isInDays ? DAY_NANOSECONDS : 1000n;
    return time % tick === 0n ? time + BigInt(isAfter) * tick : undefined;
  }

  /** A function whose result is the same for all of its input's values in one period. */
  private stepOf(node: Expression): { input: Expression; unit: Unit } | undefined {
    if (node.kind === 'cast') return node.type === 'DATE' ? { input: node.input, unit: 'day' } : undefined;
    if (node.kind !== 'call') return undefined;
    const [first, second, third] = node.args;
    const format = node.name === 'strftime' ? constantText(second) : undefined;
    const [input, unit] =
      node.name === 'date_trunc'
        ? [second, unitOf(first)]
        : format !== undefined
          ? [first, FORMATS.find(([letters]) => letters.test(format))?.[1]]
          : [second ? undefined : first, PERIODS.get(node.name)];
    return input && unit && !third ? { input, unit } : undefined;
  }

  /** Through casts that change no instant. Periods in another zone than UTC are uneven, and are not reasoned about. */
  private columnIn(node: Expression): ColumnId | undefined {
    if (node.kind === 'cast')
      return isMicroTimestamp(node.type) && this.isEven(node.type) ? this.columnIn(node.input) : undefined;
    const type = node.kind === 'column' ? (this.typeOf(node.id) ?? '') : '';
    return node.kind === 'column' && isDayOrTime(type) && this.isEven(type) ? node.id : undefined;
  }

  private isEven(type: string): boolean {
    return !isZoned(type) || isUtc(this.timeZone);
  }
}
