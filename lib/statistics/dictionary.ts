/** A dictionary lists the values of a column of text, for all of a table's files. Each query that uses one names them all. */
import { sum, unique } from '../basics/collections.js';

export const DICTIONARY_LIMITS = { values: 1000, valueBytes: 200, bytes: 32 * 1024 };

/** In the order in which DuckDB sorts text, so that codes sort as their values do. Null if the values do not suit one. */
export function dictionaryOf(values: Iterable<string>): string[] | null {
  const all = unique(values).map((value) => Buffer.from(value));
  const fits =
    all.length <= DICTIONARY_LIMITS.values &&
    all.every((it) => it.length <= DICTIONARY_LIMITS.valueBytes && !it.includes(0)) &&
    sum(all, ({ length }) => length) <= DICTIONARY_LIMITS.bytes;
  return fits ? all.sort((a, b) => a.compare(b)).map(String) : null;
}
