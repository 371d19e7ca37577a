/** Plans that were lifted, and must not be run in that form. Each function gives the reason, or nothing. */
import type { DuckDBType } from '@duckdb/node-api';
import { present } from '../../basics/collections.js';
import { LIMITS } from '../../limits.js';
import { hasVariant, isCollated, type PlanTypes } from '../column-type.js';
import { columnsIn } from '../expression.js';
import { isKept, isUnionAll, nodesOf, type Plan } from '../plan.js';

/**
 * A set operation in a correlated subquery compares its own columns by their collation, and the correlated ones without. The
 * exported plan does not say which are which.
 */
export function whyNotPrinted(plan: Plan, types: PlanTypes): string | undefined {
  const collated = (id: string): boolean => isCollated(present(types.get(id), 'a type'));
  const nodes = nodesOf(plan);
  const isCorrelated = nodes.some(
    (node) => node.kind === 'join' && node.keys.some((key) => key.nullsMatch && [key.left, key.right].some(collated)),
  );
  const comparesRows = (node: Plan): boolean =>
    ((node.kind === 'setOperation' && !isUnionAll(node)) || node.kind === 'recursive') && node.columns.some(collated);
  return isCorrelated && nodes.some(comparesRows) ? 'a set operation is correlated on collated text' : undefined;
}

export function whyNotExchanged(plan: Plan, types: PlanTypes): string | undefined {
  if (makesVariant(plan, types)) return 'it makes VARIANT values, which an exchange would change';
  const isDeep = [...types.values()].some(({ storage }) => depthOf(storage) > LIMITS.typeDepth);
  return isDeep ? `it has values that are nested more than ${LIMITS.typeDepth} levels deep` : undefined;
}

export function depthOf(type: DuckDBType): number {
  const around = (inner: readonly DuckDBType[]): number => 1 + Math.max(0, ...inner.map(depthOf));
  if ('keyType' in type) return around([type.keyType, type.valueType]);
  if ('valueType' in type) return around([type.valueType]);
  if ('entryTypes' in type) return around(type.entryTypes);
  return 'memberTypes' in type ? around(type.memberTypes) : 0;
}

/** Parquet keeps a VARIANT that came from Parquet. In any other, it would widen numbers and refuse intervals. */
function makesVariant(plan: Plan, types: PlanTypes): boolean {
  const isVariant = (id: string): boolean => hasVariant(present(types.get(id), 'a type'));
  return nodesOf(plan).some((node) => {
    if (node.kind === 'values') return node.columns.some(isVariant);
    const defined = node.kind === 'project' ? node.columns : 'calls' in node ? node.calls : [];
    return defined.some(
      (it) =>
        !isKept(it) && isVariant(it.id) && (it.expression.kind === 'cast' || !columnsIn(it.expression).some(isVariant)),
    );
  });
}
