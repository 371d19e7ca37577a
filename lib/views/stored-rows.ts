/** What a view stores: the columns of its query, and after them those aggregates that roll-ups need and the query lacks. */
import { present } from '../basics/collections.js';
import { type PlanTypes, stateOf } from '../sql/column-type.js';
import { call, type Call, column, type ColumnId } from '../sql/expression.js';
import { type Aggregate, type Defined, idsOf, keeping, type Plan, type Relation } from '../sql/plan.js';
import { printExpression } from '../sql/print-expression.js';
import { Describer } from './describe.js';
import { ordered } from './normal-form.js';
import { averageOf, isMergeable, partsOfAverage } from './roll-up.js';

/** Iceberg has these, or wider ones from which a cast brings them back. */
const STORABLE =
  /^(U?\w*INT(EGER)?|DECIMAL\([\d,]+\)|DOUBLE|FLOAT|BOOLEAN|VARCHAR|DATE|TIME|TIMESTAMP( WITH TIME ZONE)?)$/;

const textOf = (aggregate: Call): string => printExpression(ordered(aggregate));

/** Has `change` replace the aggregate that gives the plan's rows, and passes `added` columns up from it. */
function withAggregate(node: Plan, added: readonly ColumnId[], change: (node: Aggregate) => Plan): Plan | undefined {
  if (node.kind === 'aggregate') return change(node);
  const input = node.kind === 'project' || node.kind === 'sort' ? withAggregate(node.input, added, change) : undefined;
  if (!input || (node.kind !== 'project' && node.kind !== 'sort')) return undefined;
  if (node.kind === 'sort') return { ...node, input };
  const own = idsOf(node.columns);
  return { ...node, input, columns: [...node.columns, ...keeping(added.filter((id) => !own.includes(id)))] };
}

function topAggregate(node: Plan): Aggregate | undefined {
  if (node.kind === 'project' || node.kind === 'sort') return topAggregate(node.input);
  return node.kind === 'aggregate' ? node : undefined;
}

/** A table's rows have no order. */
export function withoutFinalSort(node: Plan): Plan {
  if (node.kind === 'sort') return withoutFinalSort(node.input);
  return node.kind === 'project' ? { ...node, input: withoutFinalSort(node.input) } : node;
}

export function withHelpers(relation: Relation, types: PlanTypes, tableKeys: readonly string[]): Relation {
  const aggregate = topAggregate(relation.plan);
  if (!aggregate) return relation;
  const calls = new Map(aggregate.calls.map((it) => [textOf(it.expression), it]));
  const helper = (id: ColumnId, part: Call): Defined<Call> => {
    const known = calls.get(textOf(part)) ?? { id: `${id}_${part.name}`, expression: part };
    calls.set(textOf(part), known);
    return known;
  };
  const wanted = aggregate.calls.flatMap((defined): Defined<Call>[] => {
    const [{ id, expression }, type] = [defined, types.get(defined.id)];
    if (!isMergeable(expression)) return (partsOfAverage(expression, type) ?? []).map((part) => helper(id, part));
    if (!STORABLE.test(`${type?.storage.toString()}`)) return [];
    // With its count, a sum gives an average too.
    return expression.name === 'sum' ? [defined, helper(id, { ...expression, name: 'count' })] : [defined];
  });
  wanted.push(helper('all', call('count_star')));
  const all = [...new Set([...aggregate.calls, ...calls.values()])];
  const ids = [...new Set(idsOf(wanted))];
  const plan = present(
    withAggregate(relation.plan, ids, (node) => ({ ...node, calls: all })),
    'an aggregate',
  );
  const { columns } = new Describer(plan, tableKeys, types).of(withoutFinalSort(plan));
  const meaningOf = (id: ColumnId): string => printExpression(present(columns.get(id), 'a column'));
  const shown = new Set(relation.columns.map(meaningOf));
  return { plan, columns: [...relation.columns, ...ids.filter((id) => !shown.has(meaningOf(id)))] };
}

/** Beside a sum, DuckDB would work an average out another way, and its last digit could differ from that of the query alone. */
export function withExactAverages(plan: Plan, types: PlanTypes): Plan {
  const change = (node: Aggregate): Plan => {
    const ids = new Map(node.calls.map(({ id, expression }) => [textOf(expression), column(id)]));
    const averages = node.calls.flatMap(({ id, expression }) => {
      const [sum, count] = partsOfAverage(expression, types.get(id))?.map((part) => ids.get(textOf(part))) ?? [];
      const average = sum && count && averageOf(sum, count, types.get(stateOf(id)));
      return average ? [{ id, expression: average }] : [];
    });
    const calls = node.calls.filter(({ id }) => !idsOf(averages).includes(id));
    const columns = [...keeping([...node.keys, ...idsOf(calls)]), ...averages];
    return { kind: 'project', input: { ...node, calls }, columns };
  };
  return withAggregate(plan, [], change) ?? plan;
}
