/** The fractional knapsack over lower convex hulls. */
import { present } from '../../../lib/basics/collections.js';

export interface Point {
  readonly space: number;
  readonly cost: number;
}

/** A `share` of the way from one point to another. */
export interface Blend<T> {
  readonly from: T;
  readonly to: T;
  readonly share: number;
}

function slopeOf(from: Point, to: Point): number {
  return (to.cost - from.cost) / (to.space - from.space);
}

/** The falling part of the lower convex hull, from the least space on. Of equal points, the first is kept. */
export function lowerHull<T extends Point>(points: readonly T[]): T[] {
  const hull: T[] = [];
  for (const point of points.toSorted((a, b) => a.space - b.space || a.cost - b.cost)) {
    if (point.cost >= (hull.at(-1)?.cost ?? Infinity)) continue;
    while (hull.length > 1 && slopeOf(hull.at(-2) as T, hull.at(-1) as T) >= slopeOf(hull.at(-1) as T, point))
      hull.pop();
    hull.push(point);
  }
  return hull;
}

/**
 * The cheapest blend of each group's points within `space` in all. Every group has a point that takes no space. At most one
 * group ends between two points.
 */
export function pack<T extends Point>(
  groups: readonly (readonly T[])[],
  space: number,
): { readonly cost: number; readonly blends: Blend<T>[] } {
  const segments: { group: number; from: T; to: T; slope: number }[] = [];
  let cost = 0;
  const blends = groups.map((points, group): Blend<T> => {
    const hull = lowerHull(points);
    const first = present(hull[0], 'a point');
    let from = first;
    for (const to of hull.slice(1)) {
      segments.push({ group, from, to, slope: slopeOf(from, to) });
      from = to;
    }
    cost += first.cost;
    return { from: first, to: first, share: 1 };
  });
  let left = space;
  for (const { group, from, to } of segments.sort((a, b) => a.slope - b.slope)) {
    if (left <= 0) break;
    const share = Math.min(1, left / (to.space - from.space));
    blends[group] = { from, to, share };
    cost += share * (to.cost - from.cost);
    left -= to.space - from.space;
  }
  return { cost, blends };
}
