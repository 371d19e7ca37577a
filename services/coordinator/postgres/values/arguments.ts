/** From the bytes of a parameter to a value of the job API's, with the cast that gives it its type. */
import type { Parameter } from '../../../../lib/sql/parameters.js';
import { PgError } from '../errors.js';
import { textOf } from '../wire/requests.js';
import { isArrayText, readArray, unpackArray } from './arrays.js';
import { exactType, isNumber, isWhole, MOST_DIGITS, NUMERIC } from './numbers.js';
import { hasZoneOrEra } from './times.js';
import type { PgType } from './types.js';

export interface Argument {
  readonly value: Parameter;
  /** SQL for the typed value, given SQL for `value`. */
  readonly typed: (sql: string) => string;
}

/** DuckDB gives it a type by where it stands, as it does a literal. */
export function untyped(value: Parameter): Argument {
  return { value, typed: (sql) => sql };
}

export function isText(type: PgType): boolean {
  return !type.element && type.duckType === 'VARCHAR';
}

export function readArgument(type: PgType, bytes: Buffer | null, isBinary: boolean): Argument {
  const { codec, element } = type;
  if (bytes === null) return argumentOf(type, null);
  if (!element) return argumentOf(type, isBinary ? codec.unpack(bytes) : codec.read(textOf(bytes)));
  return argumentOf(
    type,
    isBinary
      ? unpackArray(bytes, element.oid).map((item) => item && codec.unpack(item))
      : readArray(textOf(bytes)).map((item) => (item === null ? null : codec.read(item))),
  );
}

function argumentOf(type: PgType, value: string | null | (string | null)[]): Argument {
  if (isText(type)) return untyped(value);
  const texts = [value].flat().filter((text) => text !== null);
  const name = (type.duckType === 'DECIMAL' ? exactType(texts) : type.duckType) + (type.element ? '[]' : '');
  if (type.duckType !== 'BLOB') return { value, typed: (sql) => `CAST(${sql} AS ${name})` };
  return {
    value,
    typed: (sql) =>
      type.element
        ? `list_transform(CAST(${sql} AS VARCHAR[]), lambda x: from_hex(x))`
        : `from_hex(CAST(${sql} AS VARCHAR))`,
  };
}

/**
 * Whether DuckDB might take this text for another value than PostgreSQL would, by the type that it needs there. It rounds
 * '1.6' to compare it with an integer, and knows neither `{1,2}` nor `\x01ff`.
 */
export function needsItsType(text: string): boolean {
  if (isNumber(text)) return !isWhole(text);
  return isArrayText(text) || hasZoneOrEra(text) || /^(on|off)$|\\|\s\+\d/i.test(text);
}

/** For an operand of arithmetic, to which DuckDB gives no type. A number has the type that it would have as a literal. */
export function operandOf(text: string | null, isDecimal = false): Argument {
  const as = (type: string, value = text): Argument => ({ value, typed: (sql) => `CAST(${sql} AS ${type})` });
  if (text === null || !isNumber(text)) {
    if (/^(nan|[+-]?inf(inity)?)$/i.test(text ?? '')) return as('DOUBLE');
    return /^\s*[+-]?[\d.]+\s*[a-z]{3}/i.test(text ?? '') ? as('INTERVAL') : untyped(text);
  }
  const digits = text.replace(/\D/g, '').length;
  if (digits > MOST_DIGITS || /e[+-]?\d\d/i.test(text)) return as('DOUBLE');
  if (isWhole(text) && digits <= 18 && !isDecimal) return as(digits > 9 ? 'BIGINT' : 'INTEGER');
  const value = NUMERIC.read(text);
  return as(exactType([value]), value);
}

const SAMPLES: Readonly<Record<string, string>> = { N: '1', B: 'true', T: '1 day' };

/** Stands in while a statement is described. A NULL would make DuckDB forget the type of some expressions. */
export function sampleOf(type: PgType): Argument {
  const moment = type.name.startsWith('timestamp') || type.name === 'date' ? '2000-01-01' : '00:00:00';
  return argumentOf(type, type.element ? [] : type.category === 'D' ? moment : (SAMPLES[type.category] ?? null));
}

/** Names the parameter in the errors of `read`. */
export function inParameter<T>(number: number, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof PgError)) throw error;
    throw new PgError(error.state, `Cannot take the parameter $${number}: ${error.message}`);
  }
}
