import { sum } from '../collections.js';
import { nodesOf, type Plan } from '../sql/plan.js';
import { type Facts, factsOf } from './facts.js';

/** About two row groups. DuckDB reads less in one thread anyway. */
const FEW_ROWS = 250_000;

/**
 * Whether many rows flow from scans to the result through operators that hold next to none of them. Tasks of one thread run
 * such a plan without an exchange, and in little memory. One task of several threads would keep its rows in order by
 * buffering all that its writer is behind with, which can be gigabytes.
 */
export function isLargePipeline(plan: Plan, facts: Pick<Facts, 'scans'>): boolean {
  const scannedRows = (root: Plan): number =>
    sum(nodesOf(root), (node) => (node.kind === 'scan' ? factsOf(facts, node).rows : 0));
  const flows = (node: Plan): boolean => {
    switch (node.kind) {
      case 'scan':
        return true;
      case 'filter':
      case 'project':
      case 'unnest':
      case 'generate':
        return flows(node.input);
      case 'join':
        return (
          /^(INNER|LEFT|SEMI|ANTI|MARK)$/.test(node.type) && flows(node.left) && scannedRows(node.right) <= FEW_ROWS
        );
      case 'setOperation':
        return node.operator === 'UNION' && node.all && node.inputs.every(flows);
      default:
        return false;
    }
  };
  return flows(plan) && scannedRows(plan) > FEW_ROWS;
}
