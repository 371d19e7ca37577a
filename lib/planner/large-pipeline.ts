/**
 * Plans in which many rows flow to the output through operators that hold next to none of them. One task of several threads
 * keeps such rows in order by buffering all that its writer is behind with, which can be gigabytes.
 */
import { sum } from '../basics/collections.js';
import { inputsOf, isSource, isUnionAll, nodesOf, type Plan } from '../sql/plan.js';
import { type Facts, factsOf } from './facts.js';

type Scans = Pick<Facts, 'scans'>;

/** About two row groups. DuckDB reads less in one thread anyway. */
const FEW_ROWS = 250_000;
const LONG_LIMIT = 1_000_000n;

/** Tasks of one thread each run this without an exchange, and in little memory. */
export function isLargePipeline(plan: Plan, facts: Scans): boolean {
  return flows(plan, facts) && scannedRows(plan, facts) > FEW_ROWS;
}

/** The first so many rows cannot be shared out. With no filter to compute, one thread writes them soonest. */
export function isLongPrefix(plan: Plan, facts: Scans): boolean {
  if (plan.kind === 'project') return isLongPrefix(plan.input, facts);
  if (plan.kind !== 'limit' || plan.order.length > 0 || (plan.count ?? LONG_LIMIT) < LONG_LIMIT) return false;
  return flows(plan.input, facts) && !nodesOf(plan).some(({ kind }) => kind === 'filter');
}

/** The inputs whose rows a node passes on as they come. */
export function flowingInputs(node: Plan): readonly Plan[] {
  if (node.kind === 'join') return /^(INNER|LEFT|SEMI|ANTI|MARK)$/.test(node.type) ? [node.left] : [];
  const passes = node.kind === 'setOperation' ? isUnionAll(node) : /^(filter|project|unnest|generate)$/.test(node.kind);
  return passes ? inputsOf(node) : [];
}

function flows(node: Plan, facts: Scans): boolean {
  if (isSource(node)) return true;
  if (node.kind === 'join' && scannedRows(node.right, facts) > FEW_ROWS) return false;
  const inputs = flowingInputs(node);
  return inputs.length > 0 && inputs.every((input) => flows(input, facts));
}

function scannedRows(plan: Plan, facts: Scans): number {
  return sum(nodesOf(plan), (node) => (node.kind === 'scan' ? factsOf(facts, node).rows : 0));
}
