/** The periods of `date_trunc`, in UTC. Times are in nanoseconds since 1970. */
import { DAY_MS } from '../basics/days.js';
import type { Expression } from '../sql/expression.js';
import { CYCLE, DAY_NANOSECONDS, firstDayOfMonth, floorDivide, isTimestamp } from './bounds.js';

const FIXED = { second: 1n, minute: 60n, hour: 3600n, day: 86_400n, week: 7n * 86_400n } as const;
const MONTHS = { month: 1n, quarter: 3n, year: 12n } as const;
const FIRST_MONDAY = 4n * DAY_NANOSECONDS;

export type Unit = keyof typeof FIXED | keyof typeof MONTHS;

const NESTED: readonly Unit[] = ['second', 'minute', 'hour', 'day', 'month', 'quarter', 'year'];

export function isUtc(timeZone = ''): boolean {
  return /^(Etc\/)?(UTC|GMT)$/i.test(timeZone);
}

/** Those of other precisions are rounded by a cast. */
export function isMicroTimestamp(type: string): boolean {
  return isTimestamp(type) && !/_(NS|MS|S)$/.test(type);
}

export function isDayOrTime(type: string): boolean {
  return type === 'DATE' || isMicroTimestamp(type);
}

/** The text of a constant, as an exported plan writes one. */
export function constantText(node: Expression | undefined): string | undefined {
  return node?.kind === 'cast' && node.input.kind === 'literal' && node.input.form !== 'null'
    ? node.input.text
    : undefined;
}

export function unitOf(name: Expression | undefined): Unit | undefined {
  const unit = constantText(name)?.toLowerCase().replace(/s$/, '') ?? '';
  return Object.hasOwn(FIXED, unit) || Object.hasOwn(MONTHS, unit) ? (unit as Unit) : undefined;
}

/** Whether each period of `fine` lies inside one of `coarse`. */
export function liesWithin(fine: Unit, coarse: Unit): boolean {
  if (fine === 'week') return coarse === 'week';
  return NESTED.indexOf(fine) <= NESTED.indexOf(coarse === 'week' ? 'day' : coarse);
}

/** When the first period begins that begins after this time. */
export function periodAfter(unit: Unit, time: bigint): bigint {
  if (unit in FIXED) {
    const length = FIXED[unit as keyof typeof FIXED] * 1_000_000_000n;
    return (floorDivide(time - FIRST_MONDAY, length) + 1n) * length + FIRST_MONDAY;
  }
  const [length, day] = [MONTHS[unit as keyof typeof MONTHS], floorDivide(time, DAY_NANOSECONDS)];
  const cycles = floorDivide(day, CYCLE.days);
  const date = new Date(Number(day - cycles * CYCLE.days) * DAY_MS);
  const month = cycles * CYCLE.months + BigInt(12 * (date.getUTCFullYear() - 1970) + date.getUTCMonth());
  return firstDayOfMonth((floorDivide(month, length) + 1n) * length) * DAY_NANOSECONDS;
}

export function beginsPeriod(unit: Unit, time: bigint): boolean {
  return periodAfter(unit, time - 1n) === time;
}
