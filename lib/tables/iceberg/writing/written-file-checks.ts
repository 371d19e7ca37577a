/** The values that DuckDB's type for a field can hold, and the field cannot. */
import { quoteText } from '../../../sql/quote.js';
import type { Field } from '../../fields/field.js';
import { memberOf } from '../../fields/members.js';

interface Flaw {
  readonly condition: string;
  readonly message: string;
}

/** SQL for `value`, which fails with the column's name where the field cannot hold it. */
export function checkedSql(field: Field, value: string): string {
  const cases = flawsOf(field, value, []).map(
    ({ condition, message }) => `WHEN ${condition} THEN error(${quoteText(message)})`,
  );
  return cases.length > 0 ? `CASE ${cases.join(' ')} ELSE ${value} END` : value;
}

function flawsOf({ name, type, isRequired }: Field, value: string, above: readonly string[]): Flaw[] {
  const path = [...above, name];
  const flaw = (condition: string, fault: string): Flaw => ({
    condition,
    message: `The column ${path.join('.')} ${fault}`,
  });
  const flaws = isRequired ? [flaw(`${value} IS NULL`, 'is NOT NULL, and was given a NULL')] : [];
  if (typeof type === 'string') {
    const length = /^fixed\[(\d+)\]$/.exec(type)?.[1];
    if (length) flaws.push(flaw(`octet_length(${value}) <> ${length}`, `holds values of exactly ${length} bytes`));
    if (type === 'time') flaws.push(flaw(`${value} >= TIME '24:00'`, 'was given 24:00, which Iceberg cannot hold'));
    if (type === 'date' || type.startsWith('timestamp'))
      flaws.push(flaw(`isinf(${value})`, 'was given an infinite date or time, which Iceberg cannot hold'));
    return flaws;
  }

  const within = (inner: Field, given: string, wrap: (condition: string) => string): Flaw[] =>
    flawsOf(inner, given, path).map(({ condition, message }) => ({ condition: wrap(condition), message }));
  const item = `item${path.length}`;
  const inList = (inner: Field, list: string): Flaw[] =>
    within(inner, item, (condition) => `list_contains(list_transform(${list}, lambda ${item}: ${condition}), true)`);
  const inStruct = (inner: Field, at: number): Flaw[] =>
    within(inner, memberOf(value, at), (condition) => `(${value} IS NOT NULL AND ${condition})`);
  if (type.kind === 'struct') return [...flaws, ...type.fields.flatMap(inStruct)];
  if (type.kind === 'list') return [...flaws, ...inList(type.element, value)];
  // DuckDB has no NULL keys.
  const key = { ...type.key, isRequired: false };
  return [...flaws, ...inList(key, `map_keys(${value})`), ...inList(type.value, `map_values(${value})`)];
}
