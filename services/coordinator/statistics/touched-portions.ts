import { groupBy, present, unique } from '../../../lib/basics/collections.js';
import { type ColumnId, columnsIn } from '../../../lib/sql/expression.js';
import { expressionsOf, nodesOf, type Plan } from '../../../lib/sql/plan.js';
import type { Prepared } from '../planning/preparer.js';
import type { TouchedFiles } from '../planning/query-scans.js';
import type { Portion } from './collect.js';

/** For each stored table of a query that has run: the files that it read, and those of its columns that are `wanted`. */
export function touchedPortions(
  { scans, tables }: Pick<Prepared, 'scans' | 'tables'>,
  touched: TouchedFiles,
  isWanted: (id: ColumnId) => boolean,
): Portion[] {
  return [...groupBy(scans, ({ scan }) => present(tables[scan.table], 'a table'))].flatMap(([table, own]) => {
    const files = touched.get(table);
    const positions = unique(
      own.flatMap(({ scan }) => scan.columns.flatMap((it) => (isWanted(it.id) ? it.position : []))),
    );
    const predicate = { kind: 'or', operands: own.map(({ request }) => request.predicate) } as const;
    if (!table.lineage || !files?.size || positions.length === 0) return [];
    return [{ table, positions, only: files.size < table.fileCount ? { files, predicate } : undefined }];
  });
}

/** The columns that something tests, groups, sorts or adds up, and does not merely pass on to the result. */
export function workedOn(plan: Plan): Set<ColumnId> {
  const ids = new Set<ColumnId>();
  for (const node of nodesOf(plan).reverse()) {
    const read =
      node.kind === 'project' || node.kind === 'reference'
        ? node.columns.filter(({ id }) => ids.has(id)).map(({ expression }) => expression)
        : expressionsOf(node);
    for (const expression of read) for (const id of columnsIn(expression)) ids.add(id);
  }
  return ids;
}
