/** How the partitions that a plan reads may be dealt out to tasks. */
import { sum } from '../../basics/collections.js';
import { inputsOf, isUnionAll, type Plan, type StageRead } from '../../sql/plan.js';
import type { Facts } from '../facts.js';
import { isRepeatable, isSplit } from '../fragment.js';
import { canReplicate, opposite, SIDES } from '../rules/join-sides.js';

/** Reads whose partitions of one number have to meet in one task. */
export type Lane = readonly StageRead[];

/** A partition is worth splitting when it is this many times a task's fair share. */
const SKEW = 1.4;
/** Fewer rows are uneven by chance. */
const FEW_ROWS = 32;

/** The arms of a UNION ALL have nothing to do with each other. */
export function lanesOf(node: Plan): Lane[] {
  if (node.kind === 'stageRead') return node.share.kind === 'partition' ? [[node]] : [];
  const below = inputsOf(node)
    .map(lanesOf)
    .filter((lanes) => lanes.length > 0);
  return below.length <= 1 || (node.kind === 'setOperation' && isUnionAll(node)) ? below.flat() : [below.flat(2)];
}

/**
 * The reads of which a partition may be cut anywhere, if each slice meets a copy of the rest of its lane's partition. Each
 * row of the plan's output then comes of exactly one slice.
 */
export function sliceableReads(node: Plan, facts: Facts): StageRead[] {
  const below = (input: Plan): StageRead[] => sliceableReads(input, facts);
  switch (node.kind) {
    case 'stageRead':
      return node.share.kind === 'partition' ? [node] : [];
    case 'filter':
    case 'project':
    case 'unnest':
    case 'generate':
      return below(node.input);
    case 'setOperation':
      return isUnionAll(node) ? node.inputs.flatMap(below) : [];
    case 'join':
      return SIDES.flatMap((side) => {
        const copied = node[opposite(side)];
        const canCopy = canReplicate(node, opposite(side)) && (!isSplit(copied) || isRepeatable(copied, facts));
        return canCopy ? below(node[side]) : [];
      });
    default:
      return [];
  }
}

/** Whether one task should not have `rows`, of a `total` that so many tasks share. */
export function isSkewed(rows: number, total: number, tasks: number): boolean {
  return rows > FEW_ROWS && rows > (SKEW * total) / tasks;
}

/** The rows in each partition, without the one for NULL keys. */
export function partitionRows(parts: readonly { partition: number; rows: number }[], partitions: number): number[] {
  const rows = Array<number>(partitions + 1).fill(0);
  for (const part of parts) rows[part.partition] = (rows[part.partition] ?? 0) + part.rows;
  return rows.slice(0, partitions);
}

export function total(rows: readonly number[]): number {
  return sum(rows, (each) => each);
}
