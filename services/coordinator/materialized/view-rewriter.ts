/** Finds the materialized views that may bear on a query. The code that compares them is loaded only if there are any. */
import { groupBy, unique } from '../../../lib/basics/collections.js';
import { LIMITS } from '../../../lib/limits.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import { LAKE } from '../../../lib/sql/views.js';
import { tableDigest } from '../../../lib/tables/catalogs/view-notes.js';
import type { Prepared } from '../planning/preparer.js';
import type { StatementTools } from '../statement-runner.js';

export interface Rewrite {
  /** With a note for each view that was used or passed over. */
  readonly prepared: Prepared;
  /** The views that it reads. */
  readonly names: string[];
}

/** With `explains`, views that read other tables too are looked at, so that it can be said why they do not fit. */
export async function withViews(prepared: Prepared, explains: boolean, tools: StatementTools): Promise<Rewrite> {
  const views = tools.request.settings.use_materialized_views ? await candidatesFor(prepared, explains, tools) : [];
  if (views.length === 0) return { prepared, names: [] };
  return (await import('./rewrite-query.js')).rewriteQuery(prepared, views, explains, tools);
}

async function candidatesFor(
  { tables, session }: Prepared,
  explains: boolean,
  { catalogs, request }: StatementTools,
): Promise<TableName[]> {
  const names = tables.flatMap(({ name, lineage }) => (lineage ? [name] : []));
  const read = new Set(names.map(tableDigest));
  if (read.size === 0) return [];
  // A remote catalog is needed only by queries of its own tables.
  const places = new Map([[LAKE, []], ...groupBy(names, ({ catalog }) => catalog)]);
  const found = await Promise.all(
    [...places].map(async ([catalog, own]) => {
      const schemas = unique([...own, ...(session.catalog === catalog ? [session] : [])].map(({ schema }) => schema));
      const notes = await catalogs.viewNotes(catalog, schemas).catch(() => (request.signal.throwIfAborted(), []));
      return notes.map((note) => ({ ...note, catalog }));
    }),
  );
  const lacking = ({ tables: own }: { readonly tables: readonly string[] }): number =>
    own.filter((it) => !read.has(it)).length;
  return found
    .flat()
    .filter((note) => lacking(note) < note.tables.length && (explains || lacking(note) === 0))
    .sort((a, b) => lacking(a) - lacking(b) || b.tables.length - a.tables.length)
    .slice(0, LIMITS.comparedViews);
}
