/** What each type of join allows to be done with its sides. */
import { unique } from '../../basics/collections.js';
import { isHashable, isNested, sameType } from '../../sql/column-type.js';
import type { Join, JoinKey, JoinType } from '../../sql/plan.js';
import { type Facts, typeOf } from '../facts.js';
import type { Fragment, Partitioning } from '../fragment.js';
import type { NullKeys } from '../stage.js';

export type Side = 'left' | 'right';

export type Sides = Readonly<Record<Side, Fragment>>;

export const SIDES = ['left', 'right'] as const;

export function opposite(side: Side): Side {
  return side === 'left' ? 'right' : 'left';
}

/** The sides whose rows reach the output whether or not they match, or only once however often they match. */
const PRESERVED: Readonly<Record<JoinType, readonly Side[]>> = {
  INNER: [],
  LEFT: ['left'],
  SEMI: ['left'],
  ANTI: ['left'],
  MARK: ['left'],
  SINGLE: ['left'],
  RIGHT: ['right'],
  RIGHT_SEMI: ['right'],
  RIGHT_ANTI: ['right'],
  FULL: ['left', 'right'],
};

/** Every task would decide on its own what becomes of a preserved row. The same goes for the nearest match of an ASOF join. */
export function canReplicate(node: Join, side: Side): boolean {
  return !PRESERVED[node.type].includes(side) && !(node.matching === 'asof' && side === 'left');
}

/** Whether the rows of a side count for nothing unless the other side has rows that they match. */
export function needsMatch({ type }: Join, side: Side): boolean {
  return !PRESERVED[type].includes(side) || type === 'SEMI' || type === 'RIGHT_SEMI';
}

/** What an exchange on these keys may do with a side's rows whose key is NULL. */
export function nullKeysOf(node: Join, side: Side, keys: readonly JoinKey[], facts: Facts): NullKeys | undefined {
  if (dependsOnNulls(node)) return side === 'right' ? 'shared' : undefined;
  if (keys.some((key) => key.nullsMatch || isNested(typeOf(facts, key[side])))) return undefined;
  if (needsMatch(node, side)) return 'dropped';
  // After any other join they are still together, which may save an exchange. If they are many, they are sliced as a hot key is.
  return node.type === 'FULL' ? 'loose' : undefined;
}

/** `x IN (...)` is NULL rather than false when x or any value in the list is NULL, so a row without a match depends on all. */
export function dependsOnNulls(node: Join): boolean {
  return node.type === 'MARK' && !node.keys.some(({ nullsMatch }) => nullsMatch);
}

/** The keys by which both sides can be partitioned. */
export function partitionKeys(node: Join, facts: Facts): JoinKey[] {
  const keys = node.keys.filter(({ left, right }) => {
    const [a, b] = [typeOf(facts, left), typeOf(facts, right)];
    return isHashable(a) && sameType(a, b);
  });
  if (node.type !== 'MARK') return keys;
  if (!dependsOnNulls(node)) return keys.filter(({ nullsMatch }) => nullsMatch);
  const isPlain = node.keys.length === 1 && node.conditions.length === 0;
  return keys.filter(({ left }) => isPlain && !isNested(typeOf(facts, left)));
}

/** The join's keys that stand for those of a side's partitioning, in its order, if there is one for each. */
export function keysFor(
  partitioning: Partitioning | undefined,
  keys: readonly JoinKey[],
  side: Side,
): JoinKey[] | undefined {
  const found = partitioning?.keys.map((columns) => keys.find((key) => columns.includes(key[side])));
  return found?.every((key) => key !== undefined) ? found : undefined;
}

/** The output is partitioned by the columns of each side that the join does not extend with NULLs. */
export function partitioningAfter(node: Join, sides: Partial<Record<Side, Partitioning>>): Partitioning | undefined {
  const intact = SIDES.filter((side) => !PRESERVED[node.type].includes(opposite(side))).flatMap(
    (side) => sides[side] ?? [],
  );
  const [first] = intact;
  if (!first || intact.some(({ nulls }) => nulls === 'loose')) return undefined;
  const keys = first.keys.map((_, index) => {
    const columns = intact.flatMap((partitioning) => partitioning.keys[index] ?? []);
    const equal =
      node.type === 'INNER' ? node.keys.filter((key) => columns.includes(key.left) || columns.includes(key.right)) : [];
    return unique([...columns, ...equal.flatMap(({ left, right }) => [left, right])]);
  });
  return { scheme: first.scheme, keys };
}
