/** Rows as DuckDB's client gives them for JSON, but with a struct's field named `__proto__`, which it would lose. */
import {
  type DuckDBResultReader,
  DuckDBStructType,
  DuckDBStructValue,
  DuckDBStructVector,
  type DuckDBValueConverter,
  type Json,
  JsonDuckDBValueConverter,
} from '@duckdb/node-api';

const LOST = '__proto__';

// eslint-disable-next-line @typescript-eslint/unbound-method -- It is called with its own `this`.
const { getItem } = DuckDBStructVector.prototype;
DuckDBStructVector.prototype.getItem = function (this: DuckDBStructVector, row: number): DuckDBStructValue | null {
  const [value, names] = [getItem.call(this, row), this.type.entryNames];
  if (!value || !names.includes(LOST)) return value;
  return new DuckDBStructValue(Object.fromEntries(names.map((name, at) => [name, this.getItemValue(row, at)])));
};

const toJson: DuckDBValueConverter<Json> = (value, type, converter) => {
  if (!(value instanceof DuckDBStructValue && type instanceof DuckDBStructType && type.entryNames.includes(LOST)))
    return JsonDuckDBValueConverter(value, type, converter);
  const fields = type.entryTypes.map((of, at) => [type.entryNames[at] ?? '', of] as const);
  return Object.fromEntries(fields.map(([name, of]) => [name, converter(value.entries[name] ?? null, of, converter)]));
};

export function jsonRows(result: DuckDBResultReader): unknown[][] {
  return result.convertRows(toJson);
}
