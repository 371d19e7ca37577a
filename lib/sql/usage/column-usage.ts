/** Traces the conditions of a plan back to the columns of its tables. */
import { present } from '../../basics/collections.js';
import { type ColumnId, columnsIn, type Expression } from '../expression.js';
import { nodesOf, type Plan } from '../plan.js';

/** A table by its position among those of the query, and a column by its position in that. */
export interface TableColumnAt {
  readonly table: number;
  readonly position: number;
}

export interface ColumnUsage {
  readonly filtered: readonly TableColumnAt[];
  readonly joined: readonly TableColumnAt[];
}

/** What a value is computed from, row by row. That of an aggregate or a window function comes from no column. */
interface Lineage {
  readonly columns: ReadonlySet<TableColumnAt>;
  /** The scans and uses of CTEs whose rows hold it. */
  readonly sources: ReadonlySet<Plan>;
}

const NONE: Lineage = { columns: new Set(), sources: new Set() };

/**
 * A test that relates columns of two sources joins on them, and any other filters on its columns, wherever it stands.
 * `mayBeDerived` says that a join's keys are filtered on both sides, so that the optimiser may have copied one filter across.
 */
export function columnUsage(root: Plan): ColumnUsage & { readonly mayBeDerived: boolean } {
  const nodes = nodesOf(root);
  const lineageOf = trace(nodes);
  const [filtered, notNull, joined] = [new Set<TableColumnAt>(), new Set<TableColumnAt>(), new Set<TableColumnAt>()];
  const pairs: Lineage[][] = [];
  const count = (ids: readonly ColumnId[], isNullTest = false): void => {
    const sides = ids.map(lineageOf).filter(({ columns }) => columns.size > 0);
    const isJoin = sides.some(({ sources }) => ![...sources].some((source) => sides[0]?.sources.has(source)));
    if (isJoin) pairs.push(sides);
    for (const column of merge(sides).columns) (isJoin ? joined : isNullTest ? notNull : filtered).add(column);
  };
  for (const node of nodes) {
    if (node.kind !== 'filter' && node.kind !== 'join') continue;
    for (const test of node.conditions.flatMap(testsOf)) {
      count(columnsIn(test), test.kind === 'operation' && test.operator === 'IS NOT NULL');
    }
    for (const { left, right, nullsMatch } of node.kind === 'join' ? node.keys : []) {
      // DuckDB joins a correlated subquery's answers back to the very columns that they were worked out for.
      const isJoinedBack = nullsMatch && isSame(lineageOf(left), lineageOf(right));
      if (!isJoinedBack) count([left, right]);
    }
  }
  const isFiltered = ({ columns }: Lineage): boolean => [...columns].some((column) => filtered.has(column));
  return {
    // The optimiser keeps NULL keys away from a join.
    filtered: [...new Set([...filtered, ...[...notNull].filter((column) => !joined.has(column))])],
    joined: [...joined],
    mayBeDerived: pairs.some((sides) => sides.filter(isFiltered).length > 1),
  };
}

/** `nodes` has inputs before their consumers. */
function trace(nodes: readonly Plan[]): (id: ColumnId) => Lineage {
  const known = new Map<ColumnId, Lineage>();
  const tableColumns = new Map<string, TableColumnAt>();
  // A recursion's step reads its columns before they are known, and takes them for those of the anchor.
  const anchors = new Map(
    nodes.flatMap((node) =>
      node.kind === 'recursive' ? node.columns.map((id, at) => [id, node.inputColumns[0]?.[at]] as const) : [],
    ),
  );
  const lineageOf = (id: ColumnId): Lineage => known.get(id) ?? known.get(anchors.get(id) ?? id) ?? NONE;
  const from = (expression: Expression): Lineage => merge(columnsIn(expression).map(lineageOf));
  for (const node of nodes) {
    switch (node.kind) {
      case 'scan':
        for (const { id, position } of node.columns) {
          const key = `${node.table} ${position}`;
          const column = tableColumns.get(key) ?? { table: node.table, position };
          tableColumns.set(key, column);
          known.set(id, { columns: new Set([column]), sources: new Set([node]) });
        }
        break;
      case 'project':
      case 'unnest':
        for (const { id, expression } of node.kind === 'project' ? node.columns : node.calls) {
          known.set(id, from(expression));
        }
        break;
      case 'generate':
        for (const id of node.columns) known.set(id, from(node.call));
        break;
      case 'reference':
        for (const { id, expression } of node.columns) {
          known.set(id, { columns: from(expression).columns, sources: new Set([node]) });
        }
        break;
      case 'setOperation':
      case 'recursive':
        for (const [at, id] of node.columns.entries()) {
          known.set(id, merge(node.inputColumns.map((ids) => lineageOf(present(ids[at], 'a column')))));
        }
        break;
      default:
    }
  }
  return lineageOf;
}

function merge(all: readonly Lineage[]): Lineage {
  if (all.length < 2) return all[0] ?? NONE;
  const traced = all.filter(({ columns }) => columns.size > 0);
  return {
    columns: new Set(traced.flatMap(({ columns }) => [...columns])),
    sources: new Set(traced.flatMap(({ sources }) => [...sources])),
  };
}

function isSame(one: Lineage, other: Lineage): boolean {
  return one.columns.size === other.columns.size && [...one.columns].every((column) => other.columns.has(column));
}

function testsOf(condition: Expression): Expression[] {
  return condition.kind === 'operation' && ['AND', 'OR', 'NOT'].includes(condition.operator)
    ? condition.operands.flatMap(testsOf)
    : [condition];
}
