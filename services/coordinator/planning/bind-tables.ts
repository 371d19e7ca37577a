import { present } from '../../../lib/basics/collections.js';
import type { Engine } from '../../../lib/sql/engine.js';
import type { Inspection, TableReference } from '../../../lib/sql/parsing/inspect.js';
import type { Session } from '../../../lib/sql/lifting/optimize.js';
import { QueryText } from '../../../lib/sql/parsing/query-text.js';
import { foldName } from '../../../lib/sql/quote.js';
import type { SchemaName, TableName } from '../../../lib/sql/lifting/stand-in.js';
import type { Query } from '../../../lib/sql/parsing/statement.js';
import { evaluateAt } from '../../../lib/sql/parsing/time-travel.js';
import { isReservedSchema, pathOf, type ViewName } from '../../../lib/sql/views.js';
import type { CatalogSet } from '../../../lib/tables/catalogs/catalog-set.js';
import { findTables } from '../../../lib/tables/catalogs/find-tables.js';
import type { Snapshot, Table, TimeTravel } from '../../../lib/tables/table.js';
import { ViewExpander } from './expand-views.js';

/** A query in which every table is named as its view is, and that has no AT clause. */
export interface BoundTables {
  readonly query: Query;
  readonly session: Session;
  readonly tables: readonly Snapshot[];
  /** What DuckDB knows each of the tables as. */
  readonly views: readonly ViewName[];
  /** The catalogs' views whose queries have been put in it. */
  readonly viewsRead: readonly TableName[];
  /** Of the query with those in it. */
  readonly inspection: Inspection;
}

export interface BindingTools {
  readonly catalogs: CatalogSet;
  readonly signal: AbortSignal;
  readonly inspect: (query: Query) => Promise<Inspection>;
  /** Adds the statistics that have been collected. */
  readonly inform: (table: Snapshot) => Promise<Snapshot>;
  /** Lends an engine that is set to the session's time zone. */
  useEngine<T>(work: (engine: Engine) => Promise<T>): Promise<T>;
}

/** Pins a snapshot of each version of each table, and rewrites those references that DuckDB would not bind to its view. */
export async function bindTables(query: Query, session: Session, tools: BindingTools): Promise<BoundTables> {
  const { catalogs, signal, inspect, inform } = tools;
  const inspection = await inspect(query);
  const references = inspection.tables;
  let text: QueryText | undefined;
  const textOfQuery = (): QueryText => (text ??= new QueryText(query, inspection, session.parameters));

  const travels = new Map<TableReference, TimeTravel>();
  for (const reference of references.filter(({ at }) => at)) {
    travels.set(reference, await tools.useEngine((engine) => evaluateAt(engine, textOfQuery(), reference)));
  }
  const wanted = references.map((reference) => ({ ...reference, at: travels.get(reference) }));
  const found = await findTables(catalogs, wanted, session);
  if (found.some(({ view }) => view)) {
    const expander = new ViewExpander(catalogs, inspect);
    const expanded = await expander.expand(query, inspection, found);
    return { ...(await bindTables(expanded, session, tools)), viewsRead: expander.names };
  }

  const namesakes = new Map<string, Map<Table, ViewName>>();
  const paths = new Map<TableReference, string[]>();
  for (const [index, reference] of references.entries()) {
    const view = viewOf(present(found[index], 'a table'), reference, namesakes);
    if (!bindsAsWritten(reference, view, session, catalogs)) paths.set(reference, pathOf(view));
  }
  const views = [...namesakes.values()].flatMap((each) => [...each]);
  const wantsStatistics = references.length > 1;
  const snapshots = new Map(
    [...new Set(found)].map((table) => [table, catalogs.snapshotOf(table, { signal, wantsStatistics }).then(inform)]),
  );
  const tables = await Promise.all(views.map(([table]) => present(snapshots.get(table), 'a snapshot')));
  const renamed = paths.size > 0 ? textOfQuery().rename(paths) : { query, parameters: session.parameters };
  return {
    query: renamed.query,
    session: { ...session, parameters: renamed.parameters },
    tables,
    views: views.map(([, view]) => view),
    viewsRead: [],
    inspection,
  };
}

/** `namesakes` holds the views so far, by the name that DuckDB would know them by. */
function viewOf(table: Table, { path }: TableReference, namesakes: Map<string, Map<Table, ViewName>>): ViewName {
  const written = path.at(-1) ?? '';
  // The name is the alias of its columns too, and DuckDB knows it only by the query's own way of writing an accent.
  const name = foldName(table.name.name) === foldName(written) ? table.name : { ...table.name, name: written };
  const key = foldName(JSON.stringify(pathOf(name)));
  const views = namesakes.get(key) ?? new Map<Table, ViewName>();
  const variant = views.size + Number(isReservedSchema(name.schema));
  const view = views.get(table) ?? (variant > 0 ? { ...name, variant } : name);
  namesakes.set(key, views.set(table, view));
  return view;
}

function bindsAsWritten(
  { path, at }: TableReference,
  view: ViewName,
  current: SchemaName,
  catalogs: CatalogSet,
): boolean {
  const [first = ''] = path;
  const mayBeCatalog = catalogs.findCatalog(first) !== undefined || /^(system|temp)$/i.test(first);
  if (at || (path.length === 2 && mayBeCatalog)) return false;
  const full = [...[current.catalog, current.schema].slice(0, Math.max(0, 3 - path.length)), ...path];
  return !view.variant && foldName(JSON.stringify(full)) === foldName(JSON.stringify(pathOf(view)));
}
