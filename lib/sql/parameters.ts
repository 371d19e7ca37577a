import { BIGINT, BOOLEAN, DOUBLE, type DuckDBType, type DuckDBValue, INTEGER, LIST } from '@duckdb/node-api';
import { listValue, SQLNULL, VARCHAR } from '@duckdb/node-api';
import { didYouMean } from '../basics/suggest.js';
import { NunatakError } from '../errors.js';
import { foldName } from './quote.js';

type Scalar = string | number | boolean | null;
export type Parameter = Scalar | readonly Scalar[];

/** By position, for `?` and `$1`, or by name, for `$name`. */
export type Parameters = readonly Parameter[] | Readonly<Record<string, Parameter>>;

type Bound = [DuckDBValue[] | Record<string, DuckDBValue>, DuckDBType[] | Record<string, DuckDBType>];

/** DuckDB's client does not say which name it could not bind. `known` are the names in the query. */
export function checkParameterNames(parameters: Parameters | undefined, known: readonly string[]): void {
  if (!parameters || Array.isArray(parameters)) return;
  const folded = new Set(known.map(foldName));
  // Each `?` has its position for a name.
  const unknown = Object.keys(parameters).find((name) => !/^\d+$/.test(name) && !folded.has(foldName(name)));
  if (unknown !== undefined) {
    throw new NunatakError(
      'INVALID_QUERY',
      `The query has no parameter named "${unknown}".${didYouMean(unknown, known)}`,
    );
  }
}

/** The values and types for DuckDB's client, which would otherwise cut a large whole number down to 32 bits. */
export function bindParameters(parameters: Parameters): Bound {
  const bound = Object.entries<Parameter>(parameters as Record<string, Parameter>).map(([name, parameter]) => {
    const scalars = typeof parameter === 'object' && parameter !== null ? parameter : [parameter];
    const type = commonType(name, scalars);
    const values = scalars.map((scalar) => (type === BIGINT && typeof scalar === 'number' ? BigInt(scalar) : scalar));
    return scalars === parameter
      ? { name, value: listValue(values), type: LIST(type) }
      : { name, value: values[0] ?? null, type };
  });
  if (Array.isArray(parameters)) return [bound.map(({ value }) => value), bound.map(({ type }) => type)];
  return [
    Object.fromEntries(bound.map(({ name, value }) => [name, value])),
    Object.fromEntries(bound.map(({ name, type }) => [name, type])),
  ];
}

function commonType(name: string, scalars: readonly Scalar[]): DuckDBType {
  const values = scalars.filter((scalar) => scalar !== null);
  if (values.length === 0) return SQLNULL;
  if (values.every((value) => typeof value === 'string')) return VARCHAR;
  if (values.every((value) => typeof value === 'boolean')) return BOOLEAN;
  if (!values.every((value) => typeof value === 'number')) {
    throw new NunatakError('INVALID_QUERY', `The list in parameter ${name} mixes values of different types`);
  }
  if (values.every((value) => value === (value | 0))) return INTEGER;
  // Past 2^53, JSON has already rounded a whole number, and a comparison with it would find the wrong row.
  if (values.some((value) => Number.isInteger(value) && !Number.isSafeInteger(value) && Math.abs(value) < 2 ** 64)) {
    throw new NunatakError('INVALID_QUERY', `Parameter ${name} is too large for a JSON number. Send it as a string.`);
  }
  return values.every(Number.isSafeInteger) ? BIGINT : DOUBLE;
}
