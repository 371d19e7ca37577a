import { groupBy, present, unique } from '../../../lib/basics/collections.js';
import type { TableUsage } from '../../../lib/protocol/usage.js';
import { columnUsage, type ColumnUsage, type TableColumnAt } from '../../../lib/sql/usage/column-usage.js';
import type { Engine } from '../../../lib/sql/engine.js';
import { planWithFiltersInPlace } from '../../../lib/sql/usage/filters-in-place.js';
import type { Plan, Scan } from '../../../lib/sql/plan.js';
import { foldName } from '../../../lib/sql/quote.js';
import type { StandIns, TableShape } from '../../../lib/sql/lifting/stand-in.js';
import { pathOf } from '../../../lib/sql/views.js';
import { type TableFinder, writtenUsage } from '../../../lib/sql/usage/written-usage.js';
import { isPassing } from '../../../lib/tables/lookup-table.js';
import type { TablePredicate } from '../../../lib/tables/predicate.js';
import type { ScanRequest, Snapshot } from '../../../lib/tables/table.js';
import type { BoundTables } from './bind-tables.js';

/** It goes into the job's record, which has to fit in a message. */
const MOST_CHARACTERS = 32 * 1024;

export interface UsageTools {
  readonly engine: Engine;
  readonly standIns: StandIns;
  readonly shapes: readonly TableShape[];
}

/** The tables of the catalogs that a query reads, with the columns that it filters and joins on. */
export async function tableUsage(
  bound: BoundTables,
  plan: Plan | undefined,
  { engine, standIns, shapes }: UsageTools,
): Promise<TableUsage[]> {
  const { tables, query, session } = bound;
  if (tables.every(isPassing)) return [];
  if (!plan) return byTable(tables, await writtenUsage(engine, query.sql, finder(bound)));
  const usage = columnUsage(plan);
  const asWritten = usage.mayBeDerived && (await planWithFiltersInPlace(engine, standIns, query.sql, shapes, session));
  return byTable(tables, asWritten ? { ...usage, filtered: columnUsage(asWritten).filtered } : usage);
}

/** Adds which of the filters could skip files, were a table sorted by their columns. */
export function withSkipping(
  usage: readonly TableUsage[],
  tables: readonly Snapshot[],
  scans: readonly { readonly scan: Scan; readonly request: ScanRequest }[],
): TableUsage[] {
  const tested = scans.flatMap(({ scan, request }) => {
    const { name, columns } = present(tables[scan.table], 'a table');
    return narrowedBy(request.predicate).map((at) => [name.catalog, name.schema, name.name, columns[at]?.name]);
  });
  const keys = new Set(tested.map((path) => JSON.stringify(path)));
  return usage.map((it) => ({
    ...it,
    skipping: it.filtered.filter((column) => keys.has(JSON.stringify([it.catalog, it.schema, it.table, column]))),
  }));
}

/** Nearly every file has a value that differs from a given one, and an OR rules out only what each of its tests does. */
function narrowedBy(predicate: TablePredicate): number[] {
  if ('operands' in predicate) {
    const each = predicate.operands.map(narrowedBy);
    return predicate.kind === 'or' && each.some(({ length }) => length === 0) ? [] : each.flat();
  }
  if (predicate.kind === 'unknown' || predicate.kind === 'notNull') return [];
  return predicate.kind === 'compare' && predicate.order === '<>' ? [] : [predicate.column];
}

/** Binding has written out in full any name that does not simply continue the current catalog and schema. */
function finder({ views, tables, session }: BoundTables): TableFinder {
  const keyOf = (path: readonly string[]): string => foldName(JSON.stringify(path));
  const positions = new Map(views.map((view, index) => [keyOf(pathOf(view)), index]));
  return (path) => {
    const before = [session.catalog, session.schema].slice(0, Math.max(0, 3 - path.length));
    const table = positions.get(keyOf([...before, ...path]));
    if (table === undefined) return undefined;
    return { table, columns: present(tables[table], 'a table').columns.map(({ name }) => name) };
  };
}

/** The versions of one table count as one. */
function byTable(tables: readonly Snapshot[], usage: ColumnUsage): TableUsage[] {
  const [filtered, joined] = [usage.filtered, usage.joined].map((all) => groupBy(all, ({ table }) => tables[table]));
  const namesIn = (versions: readonly Snapshot[], used?: Map<Snapshot | undefined, TableColumnAt[]>): string[] =>
    unique(versions.flatMap((it) => (used?.get(it) ?? []).flatMap(({ position }) => it.columns[position]?.name ?? [])));
  const stored = unique(tables).filter((table) => !isPassing(table));
  let room = MOST_CHARACTERS;
  return [...groupBy(stored, ({ name }) => JSON.stringify([name.catalog, name.schema, name.name])).values()]
    .map((versions) => {
      const { catalog, schema, name: table } = present(versions[0], 'a table').name;
      return {
        catalog,
        schema,
        table,
        filtered: namesIn(versions, filtered).sort(),
        joined: namesIn(versions, joined).sort(),
      };
    })
    .filter((each) => (room -= JSON.stringify(each).length) >= 0);
}
