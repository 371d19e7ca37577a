/** The side of a comparison that is not the constant: a column, or a function of one that keeps its order. */
import { clamp } from '../basics/collections.js';
import type { ColumnId, Expression } from '../sql/expression.js';
import { DAY_NANOSECONDS, decimalScale, firstDayOfMonth, floorDivide, fractionDigits } from './bounds.js';
import { isInteger, isTimestamp, isZoned, type Value } from './bounds.js';
import { isUtc, periodAfter, unitOf } from './periods.js';

/** Both ends belong to it. One that is absent is open. */
interface Range<T = Value> {
  readonly min?: T;
  readonly max?: T;
}

/** From a range of a function's results to one that holds every input that gives such a result. */
type Inverse = (range: Range) => Range;

export interface Subject {
  readonly column: ColumnId;
  readonly type: string;
  /** Absent when the subject has the column's own values. */
  readonly toColumn?: Inverse;
  /** It is NULL for some value of the column, as the year of infinity is. */
  readonly makesNulls?: boolean;
  /** Values of the column below this are out of order, and may give any result. */
  readonly orderedFrom?: Value;
}

export interface Scope {
  /** The type of a column whose bounds are known. */
  readonly typeOf: (id: ColumnId) => string | undefined;
  /** Outside UTC, a local time is taken to be that of any zone. */
  readonly timeZone?: string;
}

/** No zone has ever been further from UTC. */
const MOST_OFFSET = 16n * 3_600_000_000_000n;
/** A TIMESTAMP_NS stores infinity as this, and a cast takes it beyond every other time. */
const LAST_NANOSECOND = 2n ** 63n - 1n;

export function subjectOf(node: Expression | undefined, scope: Scope): Subject | undefined {
  if (node?.kind === 'column') return { column: node.id, type: scope.typeOf(node.id) ?? '' };
  if (node?.kind === 'call' && node.name === 'date_trunc') return truncated(node.args, scope);
  const isYear = node?.kind === 'call' && node.name === 'year' && node.args.length === 1;
  const input = isYear ? node.args[0] : node?.kind === 'cast' && !node.orNull ? node.input : undefined;
  const inner = input && subjectOf(input, scope);
  if (!inner) return undefined;
  const type = node?.kind === 'cast' ? node.type : 'BIGINT';
  if (!isYear && keepsValue(inner.type, type)) return { ...inner, type };
  const inverse = isYear ? ofYear(inner.type, scope) : ofCast(inner.type, type, scope);
  // With a zone, DuckDB gives the years before Christ as positive numbers.
  const losesEra = isYear && isZoned(inner.type);
  if (!inverse || (losesEra && inner.toColumn)) return undefined;
  const toColumn: Inverse = (range) => inner.toColumn?.(inverse(range)) ?? inverse(range);
  const makesNulls = isYear || inner.makesNulls;
  return { ...inner, type, toColumn, makesNulls, ...(losesEra && { orderedFrom: newYear(2n) * DAY_NANOSECONDS }) };
}

function truncated([unitName, input]: readonly Expression[], scope: Scope): Subject | undefined {
  const [unit, inner] = [unitOf(unitName), subjectOf(input, scope)];
  if (!unit || !inner || inner.orderedFrom !== undefined || !isCalendar(inner.type)) return undefined;
  // In another zone a period begins at another time, and may be longer.
  if (isZoned(inner.type) && !isUtc(scope.timeZone)) return undefined;
  const type = inner.type === 'DATE' ? 'TIMESTAMP' : inner.type;
  const toInput = ofCalendarCast(inner.type, type, scope);
  const toTimes = atEnds<bigint>(
    (min) => min,
    (max) => periodAfter(unit, max) - 1n,
  );
  const inverse: Inverse = (range) => toInput(toTimes(range));
  return { ...inner, type, toColumn: (range) => inner.toColumn?.(inverse(range)) ?? inverse(range) };
}

const newYear = (year: bigint): bigint => firstDayOfMonth(12n * (year - 1970n));
const scaleOf = (type: string): number | undefined => (isInteger(type) ? 0 : decimalScale(type));
const isCalendar = (type: string): boolean => type === 'DATE' || isTimestamp(type);
const ceilingDivide = (value: bigint, divisor: bigint): bigint => -floorDivide(-value, divisor);

/** Or fails. */
function keepsValue(from: string, to: string): boolean {
  return (from === 'FLOAT' && to === 'DOUBLE') || (scaleOf(from) !== undefined && scaleOf(from) === scaleOf(to));
}

function atEnds<From extends Value>(low: (min: From) => Value, high: (max: From) => Value): Inverse {
  return ({ min, max }) => ({
    min: min === undefined ? undefined : low(min as From),
    max: max === undefined ? undefined : high(max as From),
  });
}

function ofCast(from: string, to: string, scope: Scope): Inverse | undefined {
  if (isCalendar(from) && isCalendar(to)) return ofCalendarCast(from, to, scope);
  const [scale, wider] = [scaleOf(from), scaleOf(to)];
  if (scale === undefined) return undefined;
  if (wider !== undefined && wider > scale) {
    const factor = 10n ** BigInt(wider - scale);
    return atEnds<bigint>(
      (min) => ceilingDivide(min, factor),
      (max) => floorDivide(max, factor),
    );
  }
  if (to !== 'DOUBLE') return undefined;
  // The cast rounds, and so does this. No integer or decimal is as large as the limit.
  const widened = (value: number, way: number): number =>
    clamp(value * 10 ** scale, -1e40, 1e40) * (1 + way * Math.sign(value) * 1e-12);
  return atEnds<number>(
    (min) => BigInt(Math.ceil(widened(min, -1))),
    (max) => BigInt(Math.floor(widened(max, 1))),
  );
}

function ofCalendarCast(from: string, to: string, { timeZone }: Scope): Inverse {
  const shifts = isZoned(from) !== isZoned(to) && !isUtc(timeZone);
  const rounding =
    from !== 'DATE' && fractionDigits(from) > fractionDigits(to) ? 10n ** BigInt(9 - fractionDigits(to)) : 0n;
  const slack = (shifts ? MOST_OFFSET : 0n) + rounding;
  const [inputUnit, resultUnit] = [from === 'DATE' ? DAY_NANOSECONDS : 1n, to === 'DATE' ? DAY_NANOSECONDS : 1n];
  const last = from.endsWith('_NS') ? LAST_NANOSECOND : undefined;
  return atEnds<bigint>(
    (min) => {
      const first = min * resultUnit - slack;
      return ceilingDivide(last && first > last ? last : first, inputUnit);
    },
    (max) => {
      const final = (max + 1n) * resultUnit - 1n + slack;
      return floorDivide(last && final < -last ? -last : final, inputUnit);
    },
  );
}

function ofYear(type: string, scope: Scope): Inverse | undefined {
  if (!isCalendar(type)) return undefined;
  const [toDays, toInput] = [
    atEnds<bigint>(newYear, (max) => newYear(max + 1n) - 1n),
    ofCalendarCast(type, 'DATE', scope),
  ];
  return (range) => toInput(toDays(range));
}
