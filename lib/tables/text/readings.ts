import type { TableOptions } from '../files/table-options.js';
import { isNumberType, type NumberHabits, numberReadings } from './number-readings.js';
import { type Family, FITS, type Reading } from './reading.js';
import { givenTimeReadings, isTimeType, usualTimeReadings } from './time-readings.js';

/** All the ways to read a column other than as text, the likeliest first. `habits.type` is the one that it must have. */
export function readingsFor(options: TableOptions, habits: NumberHabits): Reading[] {
  const { type } = habits;
  if (type === undefined)
    return [
      ...givenTimeReadings(options),
      ...numberReadings(habits),
      matching('boolean', /^(true|false)$/i),
      ...usualTimeReadings(),
    ];
  if (isNumberType(type)) return numberReadings(habits);
  if (isTimeType(type)) return [...givenTimeReadings(options, type), ...usualTimeReadings(type)];
  if (type === 'BOOLEAN') return [matching('boolean', /^(true|false|yes|no|[tfyn01])$/i)];
  return type === 'UUID' ? [matching('uuid', /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i)] : [];
}

function matching(family: Family & ('boolean' | 'uuid'), pattern: RegExp): Reading {
  const type = family.toUpperCase();
  return {
    id: family,
    family,
    judge: (text) => (pattern.test(text) ? FITS : 0),
    typeFor: () => type,
    sqlFor: (text) => `CAST(${text} AS ${type})`,
  };
}
