import { columnsIn, type Expression } from '../sql/expression.js';
import { idsOf, inputsOf, type Plan, type Scan } from '../sql/plan.js';

/** Each scan, with the conditions on its own columns that the filters right above it apply. */
export function scanConditions(root: Plan): { scan: Scan; conditions: Expression[] }[] {
  const visit = (node: Plan, above: readonly Expression[]): { scan: Scan; conditions: Expression[] }[] => {
    if (node.kind === 'filter') return visit(node.input, [...above, ...node.conditions]);
    if (node.kind === 'project') return visit(node.input, above);
    if (node.kind !== 'scan') return inputsOf(node).flatMap((input) => visit(input, []));
    const own = new Set(idsOf(node.columns));
    return [{ scan: node, conditions: above.filter((condition) => columnsIn(condition).every((id) => own.has(id))) }];
  };
  return visit(root, []);
}
