import { type Expression, isVolatile } from '../../sql/expression.js';
import { isKept, type Plan } from '../../sql/plan.js';

const RANKING = /^(rank|dense_rank|rank_dense|row_number)$/;

/**
 * Tells a window that only its best ranks are wanted, so that `place-window.ts` can drop the other rows before they move.
 *
 *   Filter(r <= 10)                Filter(r <= 10)
 *     Window(r = rank())      =>     Window(r = rank(), down to rank 10)
 */
export function markTopRanks(node: Plan): Plan {
  if (node.kind !== 'filter') return node;
  const mark = (input: Plan): Plan => {
    if (input.kind === 'project' && input.columns.every(isKept)) {
      const below = mark(input.input);
      return below === input.input ? input : { ...input, input: below };
    }
    const [only, ...others] = input.kind === 'window' ? input.calls : [];
    if (input.kind !== 'window' || !only || others.length > 0) return input;
    const { call } = only.expression;
    // With an order of its own, a call ranks the rows of a frame.
    if (!RANKING.test(call.name) || call.order?.length || isVolatile(only.expression)) return input;
    const lastRank = Math.min(...node.conditions.map((it) => lastRankIn(it, only.id)));
    return lastRank < Infinity ? { ...input, lastRank } : input;
  };
  const input = mark(node.input);
  return input === node.input ? node : { ...node, input };
}

function lastRankIn(condition: Expression, id: string): number {
  if (condition.kind !== 'operation' || !['<=', '<', '='].includes(condition.operator)) return Infinity;
  const [rank, limit] = condition.operands;
  const value = limit?.kind === 'cast' && limit.type === 'BIGINT' ? limit.input : limit;
  const isBound =
    rank?.kind === 'column' && rank.id === id && value?.kind === 'literal' && /^\d{1,9}$/.test(value.text);
  return isBound ? Number(value.text) : Infinity;
}
