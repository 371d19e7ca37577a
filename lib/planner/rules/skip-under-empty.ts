import { unique } from '../../basics/collections.js';
import { inputsOf, isNothing, type Join, nodesOf, nothing, outputOf, type Plan } from '../../sql/plan.js';
import { type Source, sourcesOf, withInputs } from '../../sql/plan.js';
import { type Facts, factsOf } from '../facts.js';
import { needsMatch, opposite, SIDES } from './join-sides.js';

/**
 * Replaces whatever can give no rows because an input has none, and with it the work that it would have needed.
 *
 *   Join(inner)
 *     anything         =>   Nothing
 *     Read(no rows)
 *
 * A side that a join preserves stays, as does an aggregate without groups, which makes a row of nothing.
 */
export function skipUnderEmpty(root: Plan, facts: Pick<Facts, 'scans'>, isEmptyStage: (id: number) => boolean): Plan {
  const nameOf = (source: Source): string =>
    source.kind === 'scan' ? factsOf(facts, source).table.name.name : `stage ${source.stage}`;
  const isEmpty = (source: Source): boolean => {
    if (source.kind === 'stageRead') return isEmptyStage(source.stage);
    const { rows, isUpperBound } = factsOf(facts, source);
    return rows === 0 && !isUpperBound;
  };
  const describe = (node: Plan): string | undefined => {
    const sources = sourcesOf(node);
    const [empty, skipped] = [true, false].map((wanted) =>
      unique(sources.filter((it) => isEmpty(it) === wanted).map(nameOf)),
    );
    const earlier = nodesOf(node).flatMap((it) => (isNothing(it) ? (it.change ?? []) : []));
    const because = empty?.length ? `, because the input from ${empty.join(' and ')} is empty` : '';
    return (
      [...earlier, ...(skipped?.length ? [`skipped ${skipped.join(', ')}${because}`] : [])].join('; ') || undefined
    );
  };

  const visit = (node: Plan): Plan => {
    // A recursion has to keep the reference to itself.
    if (isNothing(node) || node.kind === 'recursive') return node;
    if (node.kind === 'scan' || node.kind === 'stageRead') return isEmpty(node) ? nothing(outputOf(node)) : node;
    const next = withInputs(node, inputsOf(node).map(visit));
    if (givesNothing(next)) return { ...nothing(outputOf(node)), change: describe(node) };
    if (next.kind === 'with' && !nodesOf(next.input).some((it) => it.kind === 'reference' && it.name === next.name))
      return next.input;
    return next.kind === 'join' ? withoutEmptyPreserved(next) : next;
  };
  const hasEmpty = nodesOf(root).some((it) => (it.kind === 'scan' || it.kind === 'stageRead') && isEmpty(it));
  return hasEmpty ? visit(root) : root;
}

/** Aggregates without groups. One that still runs when its scans are emptied gives a count of zero, which may be divided by. */
export function countTotals(plan: Plan): number {
  return nodesOf(plan).filter((node) => node.kind === 'aggregate' && node.keys.length === 0).length;
}

function givesNothing(node: Plan): boolean {
  const empty = inputsOf(node).map(isNothing);
  switch (node.kind) {
    case 'values':
    case 'reference':
      return false;
    case 'aggregate':
      return node.keys.length > 0 && isNothing(node.input);
    case 'with':
      return isNothing(node.input);
    case 'setOperation':
      if (node.operator === 'UNION') return !empty.includes(false);
      return node.operator === 'INTERSECT' ? empty.includes(true) : empty[0] === true;
    case 'join':
      if (node.matching === 'position') return !empty.includes(false);
      return !empty.includes(false) || SIDES.some((side) => isNothing(node[side]) && needsMatch(node, opposite(side)));
    default:
      return empty[0] === true;
  }
}

/** A side without rows has none to preserve, and so can be copied to every task. */
function withoutEmptyPreserved(node: Join): Join {
  if (node.type !== 'FULL' || node.matching !== 'condition') return node;
  return isNothing(node.right) ? { ...node, type: 'LEFT' } : isNothing(node.left) ? { ...node, type: 'RIGHT' } : node;
}
