import { columnsIn, type Expression, rewrite } from '../sql/expression.js';
import { idsOf, inputsOf, type Plan, type Project, type Scan } from '../sql/plan.js';

/** Each scan, with the conditions on its own columns that the filters right above it apply. */
export function scanConditions(root: Plan): { scan: Scan; conditions: Expression[] }[] {
  const visit = (node: Plan, above: readonly Expression[]): { scan: Scan; conditions: Expression[] }[] => {
    if (node.kind === 'filter') return visit(node.input, [...above, ...node.conditions]);
    if (node.kind === 'project') return visit(node.input, withFieldsOf(node, above));
    if (node.kind !== 'scan') return inputsOf(node).flatMap((input) => visit(input, []));
    const own = new Set(idsOf(node.columns));
    return [{ scan: node, conditions: above.filter((condition) => columnsIn(condition).every((id) => own.has(id))) }];
  };
  return visit(root, []);
}

/** DuckDB takes a struct's field out in a projection, and filters above that. */
function withFieldsOf({ columns }: Project, conditions: readonly Expression[]): Expression[] {
  const fields = new Map(
    columns.flatMap(({ id, expression: it }) => (it.kind === 'call' && it.name === 'struct_extract' ? [[id, it]] : [])),
  );
  return conditions.map((it) => rewrite(it, (node) => (node.kind === 'column' ? fields.get(node.id) : undefined)));
}
