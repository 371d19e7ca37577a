import type { Call, Expression } from '../../sql/expression.js';
import { type Defined, idsOf, type Plan, rewritePlan } from '../../sql/plan.js';
import type { Snapshot } from '../../tables/table.js';

/**
 * Answers a bare `count(*)` or `count(1)` from a table's metadata, where that is exact.
 *
 *   Aggregate(count(*))
 *     Scan t               =>   Values(rows of t)
 */
export function countFromMetadata(root: Plan, tables: readonly Pick<Snapshot, 'rows' | 'isCounted'>[]): Plan {
  return rewritePlan(root, (node) => {
    if (node.kind !== 'aggregate' || node.keys.length > 0) return undefined;
    const defined: Defined[] = [];
    let { input } = node;
    for (; input.kind === 'project'; input = input.input) defined.push(...input.columns);
    const table = input.kind === 'scan' && input.columns.length === 0 ? tables[input.table] : undefined;
    const isBare =
      defined.every(({ expression }) => isNumber(expression)) &&
      node.calls.every(({ expression }) => countsRows(expression));
    if (!table?.isCounted || !isBare) return undefined;
    const count: Expression = {
      kind: 'cast',
      type: 'BIGINT',
      input: { kind: 'literal', form: 'number', text: `${table.rows}` },
    };
    return { kind: 'values', columns: idsOf(node.calls), rows: [node.calls.map(() => count)] };
  });
}

function countsRows({ name, args, distinct, filter, exportState }: Call): boolean {
  return /^count(_star)?$/.test(name) && args.every(isNumber) && !distinct && !filter && !exportState;
}

/** Over a scan of no columns, a column can only stand for another of these numbers. */
function isNumber(expression: Expression): boolean {
  if (expression.kind === 'cast') return !expression.orNull && isNumber(expression.input);
  return expression.kind === 'column' || (expression.kind === 'literal' && expression.form === 'number');
}
