/** Rewrites that come before any stage is cut. They go by what DuckDB's optimiser is not told: histograms and the order of files. */
import { inputsOf, type Plan, type Relation, withInputs } from '../sql/plan.js';
import { pruneColumns } from './prune-columns.js';
import type { EstimateContext } from './rule.js';
import { aggregateBelowJoin } from './rules/aggregate-below-join.js';
import { joinAlignedTablesFirst } from './rules/join-aligned-tables-first.js';
import { markTopRanks } from './rules/mark-top-ranks.js';
import { shareRepeatedAggregates } from './rules/share-repeated-aggregates.js';

/** Each is given every node, after its inputs. */
const RULES = [joinAlignedTablesFirst, aggregateBelowJoin, markTopRanks];

/** Every column keeps its id and type, and every scan its facts. */
export function reshape({ plan, columns }: Relation, context: EstimateContext): Plan {
  const fromBelow = (node: Plan): Plan => {
    if (node.kind === 'recursive') return node;
    return RULES.reduce<Plan>((latest, rule) => rule(latest, context), withInputs(node, inputsOf(node).map(fromBelow)));
  };
  // Copies are found first, while they are still alike.
  const reshaped = fromBelow(shareRepeatedAggregates(plan, context));
  return reshaped === plan ? plan : pruneColumns({ plan: reshaped, columns }).plan;
}
