import { present, sum } from '../collections.js';
import type { ColumnType, PlanTypes } from '../sql/column-type.js';
import type { ColumnId } from '../sql/expression.js';
import type { Scan } from '../sql/plan.js';
import type { RowGroup, Snapshot } from '../tables/table.js';

/** What a scan has left to read after pruning. */
export interface ScanFacts {
  readonly table: Pick<Snapshot, 'name' | 'rows' | 'columns' | 'fileCount'>;
  readonly rowGroups: readonly RowGroup[];
  readonly rows: number;
  readonly bytes: number;
}

/** All that the planner is told about a query, beside its plan. */
export interface Facts {
  readonly types: PlanTypes;
  readonly scans: ReadonlyMap<number, ScanFacts>;
}

export function bytesOf(scan: Scan, rowGroup: RowGroup): number {
  return sum(scan.columns, ({ position }) => rowGroup.columnBytes[position] ?? 0);
}

export function scanFacts(scan: Scan, table: ScanFacts['table'], rowGroups: readonly RowGroup[]): ScanFacts {
  return {
    table,
    rowGroups,
    rows: sum(rowGroups, ({ rows }) => rows),
    bytes: sum(rowGroups, (it) => bytesOf(scan, it)),
  };
}

export function factsOf({ scans }: Pick<Facts, 'scans'>, scan: Scan): ScanFacts {
  return present(scans.get(scan.id), `the facts of scan ${scan.id}`);
}

export function typeOf({ types }: Facts, id: ColumnId): ColumnType {
  return present(types.get(id), `the type of ${id}`);
}
