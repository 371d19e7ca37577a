import { sum } from '../../basics/collections.js';
import { formatCount, formatSize } from '../../basics/sizes.js';
import { isNothing, type Join, type JoinKey, nodesOf, type Plan, sourcesOf } from '../../sql/plan.js';
import { countTasks } from '../count-tasks.js';
import { COST } from '../estimate.js';
import { type Fragment, isRepeatable, plainRead, single, spread, whole } from '../fragment.js';
import { splitByRange } from '../key-ranges.js';
import { isBetterInOneTask, placeInOneTask, type Placement, type RuleContext, stageCost } from '../rule.js';
import { hasStreamedScan } from '../streamed-scans.js';
import { canMirror } from './build-on-smaller-side.js';
import { canReplicate, dependsOnNulls, keysFor, opposite, partitioningAfter, partitionKeys } from './join-sides.js';
import { needsMatch, nullKeysOf, type Side, SIDES, type Sides } from './join-sides.js';
import { relieveSkew } from './relieve-skew.js';

interface Strategy {
  /** An estimate of the time until the join is done. */
  readonly cost: number;
  apply(): Placement;
}

/** Dropping rows before they move pays when at most this share of them is left. */
const WORTH_REDUCING = 0.4;

/**
 * Brings rows that may match to the same task, in the cheapest of three ways.
 *
 *   in place       both sides are already partitioned on the keys, or are stored in their order
 *   broadcast      every task gets all of one side, which it reads from a stage or computes itself
 *   partitioned    both sides are hashed on the keys
 */
export function placeJoin(node: Join, left: Fragment, right: Fragment, context: RuleContext): Placement {
  const placed = choose(node.rightHasRows ? { ...node, rightHasRows: false } : node, left, right, context);
  return placed.kind === 'fragment' ? relieveSkew(placed, { left, right }, context) : placed;
}

function choose(node: Join, left: Fragment, right: Fragment, context: RuleContext): Placement {
  if (left.single && right.single) return single(node);
  if (node.matching === 'position' || hangsOnAPart(node)) return placeInOneTask(node, [left, right], context);

  const sides = { left, right };
  const keys = partitionKeys(node, context.facts);
  const inPlace = joinInPlace(node, sides, keys, context);
  if (inPlace) return inPlace;

  const strategies = SIDES.flatMap((side) => broadcast(node, sides, side, keys.length === 0, context) ?? []);
  if (keys.length > 0 && !SIDES.some((side) => isNothing(node[side])))
    strategies.push(partitioned(node, sides, keys, context));
  const [best] = strategies.sort((a, b) => a.cost - b.cost);
  return best ? best.apply() : placeInOneTask(node, [left, right], context);
}

/** DuckDB never finishes such a join when its left side has no keys, as one task's part of that side may well not. */
function hangsOnAPart({ matching, type }: Join): boolean {
  return matching === 'asof' && (type === 'RIGHT' || type === 'FULL');
}

function joinInPlace(node: Join, sides: Sides, keys: readonly JoinKey[], context: RuleContext): Fragment | undefined {
  const [left, right] = [sides.left.partitioning, sides.right.partitioning];
  if (left?.scheme === 'hash' && right?.scheme === 'hash' && left.keys.length === right.keys.length) {
    const agree = left.keys.every((columns, at) =>
      keys.some((key) => columns.includes(key.left) && right.keys[at]?.includes(key.right)),
    );
    if (!agree || dependsOnNulls(node) !== (right.nulls === 'shared')) return undefined;
    // Only a stage's output shares its NULLs, so the estimate of its rows is their number.
    const rightHasRows = dependsOnNulls(node) && context.estimate.of(sides.right.plan).rows > 0;
    return spread({ ...node, rightHasRows }, partitioningAfter(node, { left, right }));
  }
  for (const key of keys) {
    const [a, b] = SIDES.map((side) => splitByRange(sides[side], [key[side]], context));
    if (a && b) {
      return spread(
        { ...node, left: a.plan, right: b.plan },
        partitioningAfter(node, { left: a.partitioning, right: b.partitioning }),
      );
    }
  }
  return undefined;
}

/** The time that a fragment's tasks take. */
function elapsed({ plan, single: isSingle }: Fragment, context: RuleContext): number {
  return context.estimate.of(plan).work / (isSingle ? 1 : context.policy.parallelism);
}

function broadcast(
  node: Join,
  sides: Sides,
  side: Side,
  isOnlyWay: boolean,
  context: RuleContext,
): Strategy | undefined {
  const { estimate, policy, facts } = context;
  const [copied, other] = [sides[side], sides[opposite(side)]];
  const { work, bytes, rows } = estimate.of(copied.plan);
  if (!canReplicate(node, side) || (bytes > policy.broadcastLimitBytes && !isOnlyWay)) return undefined;

  // What a task computes for itself is never measured, so its sources must be within the limit whatever the filters do.
  const sourceBytes = sum(sourcesOf(copied.plan), (source) => estimate.of(source).bytes);
  const isBounded = isOnlyWay || sourceBytes <= policy.broadcastLimitBytes;
  const canCompute =
    isBounded && !hasStreamedScan(copied.plan, facts) && (other.single || isRepeatable(copied.plan, facts));
  const moving = bytes * (COST.writeByte / policy.parallelism + COST.readByte);
  const staged = elapsed(copied, context) + stageCost(context) + moving;
  const waves = policy.forcedTaskBytes ? 1 : Math.ceil(countTasks(other, context) / policy.parallelism);
  const computes = plainRead(copied.plan) !== undefined || (canCompute && waves * work <= staged);

  const ownWork = estimate.of(node).work - work - estimate.of(other.plan).work;
  const otherRows = estimate.of(other.plan).rows;
  const rowCost = (isBuilt: boolean): number => (isBuilt ? COST.buildRow : COST.probeRow);
  const costOf = (isBuilt: boolean): number =>
    rows * rowCost(isBuilt) + (otherRows * rowCost(!isBuilt)) / policy.parallelism;
  const isBuilt = side === 'right';
  const hashing = Math.min(costOf(isBuilt), canMirror(node) ? costOf(!isBuilt) : Infinity);
  const matching = ownWork - rows * rowCost(isBuilt) - otherRows * rowCost(!isBuilt);
  const joining = other.single ? ownWork : hashing + matching / policy.parallelism;
  return {
    cost: (computes ? work : staged) + elapsed(other, context) + joining,
    apply() {
      if (!computes) return { ...node, [side]: context.cut(copied, { kind: 'any' }) };
      const plan = { ...node, [side]: whole(copied.plan), change: whyBroadcast(copied, other, context) ?? node.change };
      return { ...other, plan, partitioning: partitioningAfter(node, { [opposite(side)]: other.partitioning }) };
    },
  };
}

/** A side is hashed only in the expectation that the other will be too. */
function whyBroadcast(copied: Fragment, other: Fragment, context: RuleContext): string | undefined {
  const read = plainRead(copied.plan);
  if (!read || other.single || !context.sealed(read.stage).stage.hash) return undefined;
  const { rows, bytes } = context.estimate.of(read);
  return (
    `switched from a partitioned to a broadcast join, because stage ${read.stage} made ${formatCount(rows, 'row')}, ` +
    `${formatSize(bytes)}, where about ${formatCount(context.sealed(read.stage).stage.estimatedRows, 'row')} were expected`
  );
}

function partitioned(node: Join, sides: Sides, allKeys: readonly JoinKey[], context: RuleContext): Strategy {
  const { estimate, policy } = context;
  const bytesOf = (side: Side): number => estimate.of(sides[side].plan).bytes;
  const [smaller, larger] =
    bytesOf('left') < bytesOf('right') ? (['left', 'right'] as const) : (['right', 'left'] as const);
  const hashedBy = (side: Side): JoinKey[] | undefined => {
    const { partitioning } = sides[side];
    const needsNulls = side === 'right' && dependsOnNulls(node);
    return partitioning?.scheme === 'hash' && needsNulls === (partitioning.nulls === 'shared')
      ? keysFor(partitioning, allKeys, side)
      : undefined;
  };
  const staying = [larger, smaller].find(hashedBy);
  const keys = (staying && hashedBy(staying)) ?? allKeys;
  const moving = [smaller, larger].filter((side) => side !== staying);

  // The keys of a small side that cannot be broadcast still tell which rows of the other side are worth moving.
  const [fewRows, manyRows] = [smaller, larger].map((side) => estimate.of(sides[side].plan).rows) as [number, number];
  const matching = fewRows / estimate.keySpace(keys, fewRows, manyRows);
  const mayBeSmall = bytesOf(smaller) <= policy.broadcastLimitBytes;
  const reduces = mayBeSmall && matching <= WORTH_REDUCING && canReplicate(node, larger) && !dependsOnNulls(node);
  const reducing = reduces && moving.includes(larger) ? bytesOf(smaller) * COST.readByte + fewRows * COST.buildRow : 0;
  const moved = sum(moving, (side) => bytesOf(side) * (side === larger && reduces ? matching : 1));

  if (policy.broadcastLimitBytes > 0 && isBetterInOneTask(node, moved, context)) {
    return { cost: estimate.of(node).work, apply: () => single(whole(node)) };
  }
  const ownWork = estimate.of(node).work - sum(SIDES, (side) => estimate.of(sides[side].plan).work);
  // All the rows of one key go to one task, and the others wait for it.
  const longestShare = Math.max(1 / policy.parallelism, estimate.commonestShare(keys.map((key) => key[larger])));
  const exchanging =
    (moved * (COST.writeByte + COST.partitionByte)) / policy.parallelism +
    (moved * COST.readByte + ownWork) * longestShare;
  const hash = (side: Side, fragment: Fragment): Plan =>
    context.cut(fragment, {
      kind: 'hash',
      keys: keys.map((key) => key[side]),
      nulls: nullKeysOf(node, side, keys, context.facts),
    });
  return {
    cost:
      sum(SIDES, (side) => elapsed(sides[side], context)) + moving.length * stageCost(context) + reducing + exchanging,
    apply() {
      // The smaller side goes first. Its real size may show that the larger need not move, or that little of it must.
      const mayShrink = policy.broadcastLimitBytes > 0 && canReplicate(node, reduces ? larger : smaller);
      const mayBeEmpty = needsMatch(node, larger) && nodesOf(node[smaller]).some(({ kind }) => kind === 'filter');
      const waits = moving.length === 2 && (mayShrink || mayBeEmpty);
      const next = (waits ? [smaller] : moving).map((side) => {
        const canReduce = side === larger && reduces && plainRead(sides[smaller].plan);
        return [side, hash(side, canReduce ? semiJoin(sides[side], sides[smaller].plan, keys, side) : sides[side])];
      });
      return { ...node, ...Object.fromEntries(next) } as Join;
    },
  };
}

function semiJoin(many: Fragment, few: Plan, keys: readonly JoinKey[], side: Side): Fragment {
  const oriented = keys.map((key) => ({ ...key, left: key[side], right: key[opposite(side)] }));
  const plan: Join = {
    kind: 'join',
    type: 'SEMI',
    matching: 'condition',
    left: many.plan,
    right: whole(few),
    keys: oriented,
    conditions: [],
  };
  return { ...many, plan };
}
