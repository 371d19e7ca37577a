/**
 * Tells from a query's text which columns of its tables it could mean. Binding takes time for each column of each view, and most
 * queries name few of them, so the others are left out.
 */
import { foldName } from '../quote.js';
import { type QuerySyntax, type TableSyntax, visitSyntax } from './syntax.js';

/** All are folded. */
export interface NamedColumns {
  /** Every name in the query, and more. */
  readonly names: ReadonlySet<string>;
  /** The tables whose columns can be reached only by name, by the last part of their own. */
  readonly tables: ReadonlySet<string>;
}

type BaseTable = TableSyntax & { type: 'BASE_TABLE' };

export function namedColumns(root: QuerySyntax): NamedColumns {
  const { names, unqualifying } = wordsIn(root);
  const plain = new Set<TableSyntax>();
  const isNamedOnly = new Map<string, boolean>();
  visitSyntax(root, {
    query(node) {
      if (node.type !== 'SELECT_NODE' || Object.values(node).some(takesUnnamed)) return;
      for (const table of joinedByName(node.from_table)) plain.add(table);
    },
    table(node) {
      if (node.type !== 'BASE_TABLE' && node.type !== 'SHOW_REF') return;
      const name = foldName(node.qualified_name.path.at(-1) ?? '');
      // A table's name alone is a struct of all its columns, or the argument of a function that reads them.
      const isValue = [name, foldName(node.alias || name)].some((it) => unqualifying.has(it));
      isNamedOnly.set(name, (isNamedOnly.get(name) ?? true) && plain.has(node) && !isValue);
    },
  });
  return { names, tables: new Set([...isNamedOnly].flatMap(([name, is]) => (is ? [name] : []))) };
}

/** For each of a table's columns. A view needs one, and DuckDB renames those whose names clash. */
export function areUnnamed(named: NamedColumns | undefined, table: string, columns: readonly string[]): boolean[] {
  const names = columns.map(foldName);
  if (!named?.tables.has(foldName(table)) || new Set(names).size < names.length) return names.map(() => false);
  const hasAny = names.some((name) => named.names.has(name));
  return names.map((name, at) => (hasAny ? !named.names.has(name) : at > 0));
}

/** Every string in the tree but the tables' own names, and those that stand anywhere but before a dot. */
function wordsIn(root: QuerySyntax): { names: Set<string>; unqualifying: Set<string> } {
  const [names, unqualifying] = [new Set<string>(), new Set<string>()];
  const visit = (value: unknown): void => {
    // A function may be given a table's path as one string.
    if (typeof value === 'string') for (const word of [value, ...value.split('.')]) unqualifying.add(foldName(word));
    if (typeof value !== 'object' || value === null) return;
    if ('column_names' in value && Array.isArray(value.column_names)) {
      for (const name of value.column_names as string[]) names.add(foldName(name));
      visit(value.column_names.at(-1));
    } else if (!('type' in value && value.type === 'BASE_TABLE')) Object.values(value).forEach(visit);
  };
  visit(root);
  return { names: new Set([...names, ...unqualifying]), unqualifying };
}

/** Whether a clause has a star, `COLUMNS` or `#1`. Those of a subquery take the columns of its own FROM. */
function takesUnnamed(clause: unknown): boolean {
  if (typeof clause !== 'object' || clause === null || 'cte_map' in clause) return false;
  const isUnnamed = 'class' in clause && (clause.class === 'STAR' || clause.class === 'POSITIONAL_REFERENCE');
  return isUnnamed || Object.values(clause).some(takesUnnamed);
}

function joinedByName(node: TableSyntax): BaseTable[] {
  if (node.type === 'BASE_TABLE') return node.column_name_alias?.length ? [] : [node];
  const isByName = node.type === 'JOIN' && node.ref_type !== 'NATURAL' && !node.alias;
  return isByName ? [...joinedByName(node.left), ...joinedByName(node.right)] : [];
}
