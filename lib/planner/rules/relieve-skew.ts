import { sum } from '../../basics/collections.js';
import { formatCount } from '../../basics/sizes.js';
import { distinctOf, type Join, type JoinKey, nothing, outputOf, type Plan, type StageRead } from '../../sql/plan.js';
import { countTasks } from '../count-tasks.js';
import { type Fragment, isRepeatable, spread } from '../fragment.js';
import { isSkewed, lanesOf, partitionRows, sliceableReads, total } from '../tasks/lanes.js';
import type { Placement, RuleContext } from '../rule.js';
import { canReplicate, keysFor, opposite, type Side, SIDES, type Sides } from './join-sides.js';

/** Unless the user forces small tasks, a partition of fewer rows is done before it could be shared out. */
const FEW_ROWS = 10_000;

/**
 * Prepares a join for having a skewed partition sliced (see `pack-partitions.ts`). Rows with one key then come out in several
 * tasks, so the join's output is no longer partitioned.
 *
 * Slices need a copy of the other side, which a preserved side cannot give. What that side needs to know of the heavy one is
 * only which keys it has, and those are few:
 *
 *   Join(semi, anti or mark)        Join(semi, anti or mark)
 *     light                    =>     light
 *     heavy                           Exchange(Distinct(keys of heavy))
 *
 *   Join(left)                      Union all
 *     light                    =>     Join(inner) light, heavy
 *     heavy                           Join(anti) light, Exchange(Distinct(keys of heavy)), with NULLs for heavy
 */
export function relieveSkew(joined: Fragment, sides: Sides, context: RuleContext): Placement {
  const node = joined.plan;
  if (node.kind !== 'join' || joined.single) return joined;
  const heavy = heavyReads(joined, context);
  if (heavy.length === 0) return joined;

  const sliceable = sliceableReads(node, context.facts);
  for (const { read, rows } of heavy.filter((it) => !sliceable.includes(it.read))) {
    const side = SIDES.find((it) => sliceableReads(node[it], context.facts).includes(read));
    const because = `because a skewed partition of stage ${read.stage} has ${formatCount(rows, 'row')}`;
    const rewritten = side && !node.isRelieved && freeSide(node, side, sides, because, context);
    if (rewritten) return rewritten;
  }
  return heavy.some(({ read }) => sliceable.includes(read)) ? spread(node) : joined;
}

/** The reads that make some partition too large for one task, with their rows in it. */
function heavyReads(joined: Fragment, context: RuleContext): { read: StageRead; rows: number }[] {
  const { policy } = context;
  return lanesOf(joined.plan).flatMap((lane) => {
    // The stage may yet get more work, and so more tasks.
    const tasks = Math.min(policy.partitions, Math.max(policy.parallelism, countTasks(joined, context)));
    const sizes = lane.map((read) => {
      const { parts, stage } = context.sealed(read.stage);
      const own = partitionRows(parts, policy.partitions);
      const shared = stage.hash?.nulls === 'shared' ? sum(parts, ({ rows }) => rows) - total(own) : 0;
      return { read, own, shared };
    });
    const all = sum(sizes, ({ own, shared }) => total(own) + shared);
    return sizes.flatMap(({ read, own, shared }) => {
      const rows = Math.max(...own) + shared;
      const at = own.indexOf(rows - shared);
      const together = shared + sum(sizes, (it) => it.own[at] ?? 0);
      const isHeavy = isSkewed(rows, total(own) + shared, tasks) && isSkewed(together, all, tasks);
      return isHeavy && (rows > FEW_ROWS || policy.forcedTaskBytes !== undefined) ? [{ read, rows }] : [];
    });
  });
}

/** A plan for the same rows in which the heavy side can be sliced, or is small. */
function freeSide(node: Join, heavy: Side, sides: Sides, because: string, context: RuleContext): Plan | undefined {
  const light = opposite(heavy);
  const exchange = (side: Side, fragment: Fragment, isPartial = false): Plan | undefined => {
    const { partitioning } = sides[side];
    const keys = keysFor(partitioning, node.keys, side)?.map((key) => key[side]);
    return keys && context.cut(fragment, { kind: 'hash', keys, nulls: partitioning?.nulls, isPartial });
  };
  const isOuter = ['LEFT', 'RIGHT', 'FULL'].includes(node.type);
  const canCopy = canReplicate(node, light);
  if (!canCopy && (node.matching !== 'condition' || node.conditions.length > 0 || node.type === 'SINGLE'))
    return undefined;

  // Rows that are to be read more than once have to be the same each time.
  const fickle = (canCopy ? [light] : isOuter ? SIDES : []).find((side) => !isRepeatable(node[side], context.facts));
  if (fickle) {
    const stored = exchange(fickle, sides[fickle]);
    return stored && { ...node, [fickle]: stored };
  }
  if (canCopy) return undefined;

  const keys = exchange(
    heavy,
    spread(
      distinctOf(
        node[heavy],
        node.keys.map((key) => key[heavy]),
      ),
    ),
    true,
  );
  if (!keys) return undefined;
  if (!isOuter)
    return {
      ...node,
      [heavy]: keys,
      isRelieved: true,
      change: `joined only the distinct keys of one side, ${because}`,
    };

  const matched: Join = { ...node, type: node.type !== 'FULL' ? 'INNER' : heavy === 'left' ? 'LEFT' : 'RIGHT' };
  const oriented = node.keys.map((key) => ({ ...key, left: key[light], right: key[heavy] }));
  const unmatched: Join = {
    ...join('ANTI', node[light], keys, oriented),
    isRelieved: true,
    change: `found the outer join's unmatched rows apart from its matches, ${because}`,
  };
  const columns = outputOf(node);
  return {
    kind: 'setOperation',
    operator: 'UNION',
    all: true,
    inputs: [matched, join('LEFT', unmatched, nothing(outputOf(node[heavy])), [])],
    inputColumns: [columns, columns],
    columns,
  };
}

function join(type: Join['type'], left: Plan, right: Plan, keys: readonly JoinKey[]): Join {
  return { kind: 'join', type, matching: 'condition', left, right, keys, conditions: [] };
}
