import { type ColumnId, columnsIn } from '../sql/expression.js';
import {
  expressionsOf,
  inputsOf,
  isUnionAll,
  keeping,
  outputOf,
  type Plan,
  type Relation,
  withInputs,
} from '../sql/plan.js';

/**
 * Leaves every node with only the columns that something above it uses, so that scans read no others and any node's output
 * is fit to cross an exchange. The exported plan lists all of a table's columns.
 */
export function pruneColumns({ plan, columns }: Relation): Relation {
  return { plan: prune(plan, new Set(columns), new Map()), columns };
}

/** `cteUses` collects, for each CTE, the columns that its references read. */
function prune(node: Plan, wanted: ReadonlySet<ColumnId>, cteUses: Map<string, Set<ColumnId>>): Plan {
  const pruned = pruneInputs(dropDefinitions(node, wanted), wanted, cteUses);
  const output = outputOf(pruned);
  const kept = output.filter((id) => wanted.has(id));
  return kept.length === output.length ? pruned : { kind: 'project', input: pruned, columns: keeping(kept) };
}

function dropDefinitions(node: Plan, wanted: ReadonlySet<ColumnId>): Plan {
  const used = <T extends { readonly id: ColumnId }>(items: readonly T[]): T[] =>
    items.filter(({ id }) => wanted.has(id));
  switch (node.kind) {
    case 'scan':
      return { ...node, columns: used(node.columns) };
    case 'project':
    case 'reference':
      return { ...node, columns: used(node.columns) };
    case 'aggregate':
      return { ...node, calls: used(node.calls) };
    case 'window':
      return { ...node, calls: used(node.calls) };
    case 'setOperation': {
      if (!isUnionAll(node)) return node;
      const isUsed = (_: ColumnId, index: number): boolean => wanted.has(node.columns[index] ?? '');
      return {
        ...node,
        columns: node.columns.filter(isUsed),
        inputColumns: node.inputColumns.map((arm) => arm.filter(isUsed)),
      };
    }
    default:
      return node;
  }
}

function pruneInputs(node: Plan, wanted: ReadonlySet<ColumnId>, cteUses: Map<string, Set<ColumnId>>): Plan {
  switch (node.kind) {
    case 'reference':
      for (const id of columnsIn(...node.columns.map(({ expression }) => expression))) cteUses.get(node.name)?.add(id);
      return node;
    case 'with': {
      const uses = new Set<ColumnId>();
      const input = prune(node.input, wanted, cteUses.set(node.name, uses));
      const columns = node.columns.filter((id) => uses.has(id));
      return { ...node, input, columns, definition: prune(node.definition, uses, cteUses) };
    }
    case 'computedLimit': {
      const bounds = [node.count, node.offset].map((bound) => prune(bound, new Set(outputOf(bound)), cteUses));
      return withInputs(node, [prune(node.input, wanted, cteUses), ...bounds]);
    }
    default: {
      const needed = new Set([...wanted, ...expressionsOf(node).flatMap((expression) => columnsIn(expression))]);
      const inputs = inputsOf(node).map((input) => prune(input, needed, cteUses));
      return node.kind === 'window' && node.calls.length === 0 ? (inputs[0] ?? node) : withInputs(node, inputs);
    }
  }
}
