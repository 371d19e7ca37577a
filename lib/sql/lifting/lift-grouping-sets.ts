import { type Call, column, type ColumnId, columnsIn, type Expression, NULL } from '../expression.js';
import { type Defined, idsOf, ONE_ROW, type Plan } from '../plan.js';

/** The name under which `GROUPING(...)` is lifted, until its aggregate replaces it by a number. */
export const GROUPING = 'grouping';

/** The value of `GROUPING(...)` in one set: a bit for each argument that the set leaves out, the first highest. */
export function groupingValue(grouping: Call, set: readonly ColumnId[]): Expression {
  const bits = grouping.args.map((key) => (columnsIn(key).some((id) => set.includes(id)) ? '0' : '1'));
  const text = `${BigInt(`0b${bits.join('')}`)}`;
  return { kind: 'cast', input: { kind: 'literal', form: 'number', text }, type: 'BIGINT', orNull: false };
}

/**
 * DuckDB takes grouping sets apart by itself, unless the query has no aggregate function. Each set then groups the distinct
 * keys. The result has a column for each key, and then one for each of `groupings`.
 *
 *   GROUP BY ROLLUP (a)     =>     With(keys = Aggregate(a))
 *                                    Union all
 *                                      Aggregate(a) of keys
 *                                      One row
 */
export function unionOfSets(
  input: Plan,
  keys: readonly ColumnId[],
  sets: readonly (readonly ColumnId[])[],
  groupings: readonly Defined<Call>[],
  newColumn: () => ColumnId,
): { plan: Plan; keys: ColumnId[] } {
  const name = `sets_${newColumn()}`;
  const arms = sets.map((set) => {
    const read = new Map(set.map((key) => [key, { id: newColumn(), expression: column(key) }]));
    const reference: Plan = { kind: 'reference', name, columns: [...read.values()] };
    const values = [
      ...keys.map((key) => read.get(key)?.id).map((id) => (id ? column(id) : NULL)),
      ...groupings.map(({ expression }) => groupingValue(expression, set)),
    ];
    return {
      kind: 'project',
      input:
        set.length > 0 ? { kind: 'aggregate', input: reference, keys: idsOf(reference.columns), calls: [] } : ONE_ROW,
      columns: values.map((expression) => ({ id: newColumn(), expression })),
    } satisfies Plan;
  });
  const outputKeys = keys.map(newColumn);
  const union: Plan = {
    kind: 'setOperation',
    operator: 'UNION',
    all: true,
    inputs: arms,
    inputColumns: arms.map(({ columns }) => idsOf(columns)),
    columns: [...outputKeys, ...idsOf(groupings)],
  };
  const definition: Plan = { kind: 'aggregate', input, keys, calls: [] };
  return { plan: { kind: 'with', name, definition, columns: keys, input: union }, keys: outputKeys };
}
