/** What can be told of a date or time from the period that it lies in. */
import { call, type ColumnId, type Expression } from '../sql/expression.js';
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
import { isConstant, ordered } from './normal-form.js';

/** The period that a column's value lies in. */
interface Grain {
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

export interface Zone {
  readonly name: string;
  /** By the text of a TIMESTAMPTZ: how many nanoseconds local clocks are ahead of UTC, if they do not change near that time. */
  readonly offsets: ReadonlyMap<string, bigint>;
}

/** A column of a view that holds `expression`. */
interface Stored {
  readonly expression: Expression;
  readonly read: () => Expression;
}

/** A way to tell from a view's row when the period begins that a column's values lie in. */
export type Start = Grain & Pick<Stored, 'read'>;

const ONE: Expression = { kind: 'literal', form: 'number', text: '1' };
const isInfinite = (constant: Expression | undefined): boolean => /^-?infinity$/.test(constantText(constant) ?? '');

export class Calendar {
  constructor(
    private readonly typeOf: TypeOf,
    private readonly zone: Zone,
  ) {}

  /** The rows that count meet the `conditions`. All are in normal form. */
  startsIn(stored: readonly Stored[], conditions: readonly Expression[]): Start[] {
    const whole = stored.flatMap(({ expression, read }) => {
      const grain = this.grainOf(expression);
      // Where clocks change, an hour may come twice.
      const isSound = grain && (this.isEven(this.typeOf(grain.column) ?? '') || liesWithin('day', grain.unit));
      return isSound ? [{ ...grain, read }] : [];
    });
    return [...whole, ...stored.flatMap((it) => this.startFromParts(it, stored, conditions) ?? [])];
  }

  /** If the expression tests or reads one column, the column, and whether the start of a period would do in its place. */
  needOf(expression: Expression): { column: ColumnId; isMetBy: (unit: Unit) => boolean } | undefined {
    const step = this.stepOf(expression);
    const read = step && (this.columnIn(step.input) ?? this.grainOfDays(step.input));
    if (read) return { column: read, isMetBy: (unit) => liesWithin(unit, step.unit) };
    if (expression.kind !== 'operation') return undefined;
    const test = ordered(expression);
    const [subject, ...limits] = test.kind === 'operation' ? test.operands : [];
    const isDay = subject?.kind === 'cast' && subject.type === 'DATE';
    const column = subject && this.columnIn(isDay ? subject.input : subject);
    if (!column || test.kind !== 'operation') return undefined;
    const sides = { '>=': [0], '<': [0], '>': [1], '<=': [1], BETWEEN: [0, 1], 'IS NULL': [], 'IS NOT NULL': [] };
    if (!Object.hasOwn(sides, test.operator)) return undefined;
    const edges = sides[test.operator as keyof typeof sides].flatMap((isAfter, at) =>
      isInfinite(limits[at]) ? [] : [this.edgeOf(isDay || this.typeOf(column) === 'DATE', limits[at], isAfter)],
    );
    return { column, isMetBy: (unit) => edges.every((edge) => edge !== undefined && beginsPeriod(unit, edge)) };
  }

  private grainOf(node: Expression): Grain | undefined {
    if (node.kind === 'cast' && isMicroTimestamp(node.type))
      return this.isEven(node.type) ? this.grainOf(node.input) : undefined;
    const step = this.stepOf(node);
    const isStart = node.kind === 'cast' || (node.kind === 'call' && node.name === 'date_trunc');
    if (!step || !isStart) return undefined;
    const column = this.columnIn(step.input);
    if (column) return { column, unit: step.unit };
    const inner = this.grainOf(step.input);
    if (inner && liesWithin(inner.unit, step.unit)) return { ...inner, unit: step.unit };
    return inner && liesWithin(step.unit, inner.unit) ? inner : undefined;
  }

  /** The column, if the expression is its day. */
  private grainOfDays(node: Expression): ColumnId | undefined {
    const grain = this.grainOf(node);
    return grain?.unit === 'day' ? grain.column : undefined;
  }

  /** From a stored `year`, and the finer parts beside it. Those of an infinite date are NULL, so such dates must not count. */
  private startFromParts(year: Stored, all: readonly Stored[], conditions: readonly Expression[]): Start | undefined {
    const partOf = ({ expression: it }: Stored, names: RegExp): ColumnId | undefined =>
      it.kind === 'call' && names.test(it.name) && it.args.length === 1 ? this.columnIn(it.args[0]) : undefined;
    const column = partOf(year, /^year$/);
    if (!column || isZoned(this.typeOf(column) ?? '')) return undefined;
    const isBounded = (strict: string): boolean =>
      conditions.some((test) => {
        const [subject, limit] = test.kind === 'operation' && test.operator.startsWith(strict) ? test.operands : [];
        if (test.kind !== 'operation' || this.columnIn(subject) !== column || !isConstant(limit)) return false;
        return test.operator === strict || (test.operator === `${strict}=` && !isInfinite(limit));
      });
    if (!isBounded('<') || !isBounded('>')) return undefined;
    const month = all.find((it) => partOf(it, /^month$/) === column);
    const day = month && all.find((it) => partOf(it, /^day(ofmonth)?$/) === column);
    const read = (): Expression => call('make_date', year.read(), month?.read() ?? ONE, day?.read() ?? ONE);
    return { column, unit: day ? 'day' : month ? 'month' : 'year', read };
  }

  /** By local clocks: the first value of the column that is not below the constant or, with `isAfter`, that is above it. */
  private edgeOf(isInDays: boolean, constant: Expression | undefined, isAfter: number): bigint | undefined {
    const text = constantText(constant);
    if (constant?.kind !== 'cast' || text === undefined || !isDayOrTime(constant.type)) return undefined;
    const value = parseValue(constant.type, text);
    const offset = this.isEven(constant.type) ? 0n : this.zone.offsets.get(text);
    if (typeof value !== 'bigint' || offset === undefined) return undefined;
    const time = constant.type === 'DATE' ? value * DAY_NANOSECONDS : value + offset;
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

  /** Through casts that change no time on a local clock. */
  private columnIn(node: Expression | undefined): ColumnId | undefined {
    if (node?.kind === 'cast')
      return isMicroTimestamp(node.type) && this.isEven(node.type) ? this.columnIn(node.input) : undefined;
    return node?.kind === 'column' && isDayOrTime(this.typeOf(node.id) ?? '') ? node.id : undefined;
  }

  private isEven(type: string): boolean {
    return !isZoned(type) || isUtc(this.zone.name);
  }
}
