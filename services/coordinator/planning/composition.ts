import { present } from '../../../lib/basics/collections.js';
import type { PlanTypes } from '../../../lib/sql/column-type.js';
import type { Plan, Scan, SourceColumn } from '../../../lib/sql/plan.js';
import { FILLER, printPlan } from '../../../lib/sql/print-plan.js';
import { generatedQuery } from '../../../lib/sql/parsing/statement.js';
import { LAKE } from '../../../lib/sql/views.js';
import { DEFAULT_SCHEMA } from '../../../lib/tables/catalogs/names.js';
import type { Snapshot } from '../../../lib/tables/table.js';
import type { BoundTables } from './bind-tables.js';

const PLACE = { catalog: LAKE, schema: DEFAULT_SCHEMA };

/** A query of our own over snapshots that are already pinned. No name of a user's is in it, and no catalog is asked again. */
export class Composition {
  private readonly tables: Snapshot[] = [];

  /** For a FROM clause: these columns of the table, under their ids. */
  from(table: Snapshot, columns: readonly SourceColumn[]): string {
    const known = this.tables.findIndex(({ version }) => version === table.version);
    const index = known >= 0 ? known : this.tables.push(table) - 1;
    const places = Array.from({ length: 1 + Math.max(0, ...columns.map((it) => it.position)) }, (_, at) => `k${at}`);
    return selectOf(
      columns.map(({ id, position }) => `k${position} AS ${id}`),
      `t${index} AS t(${places.join(', ')})`,
    );
  }

  /** `other` gives the source of a scan of a table that comes after `tables`. */
  print(
    { plan, types }: { readonly plan: Plan; readonly types: PlanTypes },
    list: readonly string[],
    tables: readonly Snapshot[],
    other?: (scan: Scan) => string,
  ): string {
    return printPlan(plan, types, list, (source) => {
      if (source.kind !== 'scan') throw new Error('A plan that has been cut cannot be composed');
      const table = tables[source.table];
      return table ? this.from(table, source.columns) : present(other, 'a source')(source);
    });
  }

  /** A plan that `isUnstable` is not cached. */
  bound(sql: string, timeZone: string, isUnstable: boolean): BoundTables {
    return {
      query: generatedQuery(sql),
      session: { ...PLACE, timeZone },
      tables: this.tables,
      views: this.tables.map((_, index) => ({ ...PLACE, name: `t${index}` })),
      viewsRead: [],
      inspection: { tables: [], unplacedCtes: new Set(), parameters: new Map(), isUnstable, makesLargeConstant: false },
    };
  }
}

/** In brackets, for a FROM clause. */
export function selectOf(list: readonly string[], from: string): string {
  return `(SELECT ${list.join(', ') || `true AS ${FILLER}`} FROM ${from})`;
}
