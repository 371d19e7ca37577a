import type { Expression } from '../../sql/expression.js';
import { idsOf, type Plan, rewritePlan } from '../../sql/plan.js';
import type { Snapshot } from '../../tables/table.js';

/**
 * Answers a bare `count(*)` from a table's metadata, where that is exact.
 *
 *   Aggregate(count(*))
 *     Scan t               =>   Values(rows of t)
 */
export function countFromMetadata(root: Plan, tables: readonly Pick<Snapshot, 'rows' | 'isCounted'>[]): Plan {
  const rowsOf = (node: Plan): number | undefined => {
    if (node.kind === 'project' && node.columns.length === 0) return rowsOf(node.input);
    const table = node.kind === 'scan' ? tables[node.table] : undefined;
    return table?.isCounted ? table.rows : undefined;
  };
  return rewritePlan(root, (node) => {
    if (node.kind !== 'aggregate' || node.keys.length > 0) return undefined;
    const isBare = node.calls.every(
      ({ expression: { name, filter, exportState } }) => name === 'count_star' && !filter && !exportState,
    );
    const rows = isBare ? rowsOf(node.input) : undefined;
    if (rows === undefined) return undefined;
    const count: Expression = {
      kind: 'cast',
      type: 'BIGINT',
      input: { kind: 'literal', form: 'number', text: `${rows}` },
    };
    return { kind: 'values', columns: idsOf(node.calls), rows: [node.calls.map(() => count)] };
  });
}
