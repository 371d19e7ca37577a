import { groupBy, present } from '../../basics/collections.js';
import { column, isVolatile } from '../../sql/expression.js';
import { expressionsOf, nodesOf, outputOf, type Plan, rewritePlan, type With } from '../../sql/plan.js';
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
  const shared: Omit<With, 'input'>[] = [];
  const references = new Map<Plan, Plan>();
  const covered = new Set<Plan>();
  // A node comes after those inside it, so the largest are shared first.
  for (const alike of [...groupBy(costly, shapeOf).values()].reverse()) {
    const copies = alike.filter((node) => !covered.has(node));
    const [definition] = copies;
    if (!definition || copies.length < 2) continue;
    const columns = outputOf(definition);
    const name = `shared_${present(columns.at(-1), 'a column')}`;
    shared.push({ kind: 'with', name, definition, columns });
    for (const copy of copies) {
      const renamed = outputOf(copy).map((id, at) => ({ id, expression: column(present(columns[at], 'a column')) }));
      references.set(copy, { kind: 'reference', name, columns: renamed });
      for (const node of nodesOf(copy)) covered.add(node);
    }
  }
  const rest = rewritePlan(root, (node) => references.get(node));
  return shared.reduceRight<Plan>((input, node) => ({ ...node, input }), rest);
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
