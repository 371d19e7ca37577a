import { groupBy, present } from '../../basics/collections.js';
import { column, isVolatile } from '../../sql/expression.js';
import { expressionsOf, nodesOf, outputOf, type Plan, rewritePlan } from '../../sql/plan.js';
import { type EstimateContext, stageCost } from '../rule.js';

/** Nodes whose rows follow from their inputs' alone. */
const STEADY = /^(scan|filter|project|aggregate|join)$/;

/**
 * Computes an aggregate once where a query spells it out twice, as it does with a view that it reads twice.
 *
 *   Join                           With(shared = Aggregate(t))
 *     Aggregate(t)            =>     Join
 *     max(Aggregate(t))                shared
 *                                      max(shared)
 */
export function shareRepeatedAggregates(root: Plan, context: EstimateContext): Plan {
  const aggregates = nodesOf(root).filter((node) => node.kind === 'aggregate');
  if (aggregates.length < 2) return root;
  const costly = aggregates.filter((node) => context.estimate.of(node).work > 4 * stageCost(context) && isSteady(node));
  // A node comes after those inside it, so the last that is repeated lies in no other that is.
  const copies = [...groupBy(costly, shapeOf).values()].findLast(({ length }) => length > 1);
  if (!copies) return root;

  const definition = present(copies[0], 'an aggregate');
  const columns = outputOf(definition);
  const name = `shared_${present(columns.at(-1), 'a column')}`;
  const input = rewritePlan(root, (node) => {
    if (node.kind !== 'aggregate' || !copies.includes(node)) return undefined;
    const renamed = outputOf(node).map((id, at) => ({ id, expression: column(present(columns[at], 'a column')) }));
    return { kind: 'reference', name, columns: renamed };
  });
  return { kind: 'with', name, definition, columns, input: shareRepeatedAggregates(input, context) };
}

function isSteady(plan: Plan): boolean {
  return (
    outputOf(plan).length > 0 &&
    nodesOf(plan).every((it) => STEADY.test(it.kind) && !expressionsOf(it).some(isVolatile))
  );
}

/** The same for plans that differ only in what their columns and scans are called. */
function shapeOf(plan: Plan): string {
  const numbers = new Map<string, number>();
  const numberOf = (id: string): number => numbers.get(id) ?? numbers.set(id, numbers.size).size - 1;
  return JSON.stringify(plan, (field, value: unknown) => {
    if (field === 'id' && typeof value === 'number') return undefined;
    if (/^(id|left|right|mark)$/.test(field) && typeof value === 'string') return numberOf(value);
    const isList = field === 'keys' && Array.isArray(value);
    return isList ? value.map((key: unknown) => (typeof key === 'string' ? numberOf(key) : key)) : value;
  });
}
