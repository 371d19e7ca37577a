/** Aggregates that are done in part, as DuckDB's states, and merged later. */
import { stateOf } from '../sql/column-type.js';
import { call, column, type ColumnId } from '../sql/expression.js';
import { type Aggregate, keeping, type Plan } from '../sql/plan.js';
import { type Facts, typeOf } from './facts.js';

/** A DISTINCT aggregate exports a state too, which merges wrongly. */
export function hasStates({ calls }: Aggregate, facts: Facts): boolean {
  return calls.every(({ id, expression }) => !expression.distinct && facts.types.has(stateFor(id, facts)));
}

/** The same rows as `node`, which must have states. `between` is given the partial aggregate, and returns what is merged. */
export function inTwoSteps(node: Aggregate, facts: Facts, between: (partial: Aggregate) => Plan): Plan {
  const calls = node.calls.map(({ id, expression }) => {
    const state = stateFor(id, facts);
    return { id: state, expression: id === state ? expression : { ...expression, exportState: true } };
  });
  const merged: Plan = {
    ...node,
    input: between({ ...node, calls }),
    calls: calls.map(({ id }) => ({ id, expression: call('combine_aggr', column(id)) })),
  };
  const results = node.calls.map(({ id }) => {
    const state = stateFor(id, facts);
    return { id, expression: id === state ? column(id) : call('finalize', column(state)) };
  });
  return { kind: 'project', input: merged, columns: [...keeping(node.keys), ...results] };
}

function stateFor(id: ColumnId, facts: Facts): ColumnId {
  return typeOf(facts, id).state === undefined ? stateOf(id) : id;
}
