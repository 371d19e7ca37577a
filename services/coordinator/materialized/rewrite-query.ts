/** Has a query read the materialized views that can answer it. */
import { mapInBatches } from '../../../lib/basics/batches.js';
import { present, unique } from '../../../lib/basics/collections.js';
import { errorBody } from '../../../lib/errors.js';
import { asType } from '../../../lib/sql/column-type.js';
import { type Scan, sourcesOf } from '../../../lib/sql/plan.js';
import { foldName } from '../../../lib/sql/quote.js';
import type { SchemaName, TableName } from '../../../lib/sql/lifting/stand-in.js';
import { isUtc } from '../../../lib/tables/periods.js';
import type { Zone } from '../../../lib/views/calendar.js';
import type { Miss } from '../../../lib/views/cover.js';
import { touchedSql, untouchedSql } from '../../../lib/views/tracked-columns.js';
import { shapeOf, type TypedRelation, useViews, type ViewShape } from '../../../lib/views/use-views.js';
import { Composition, selectOf } from '../planning/composition.js';
import type { Prepared } from '../planning/preparer.js';
import type { StatementTools } from '../statement-runner.js';
import { computedSql, type Defined, type DefinedRows, defineRows, storedName } from './defined-rows.js';
import { type Freshness, freshnessOf } from './freshness.js';
import { type OpenView, openView } from './open-view.js';
import type { Rewrite } from './view-rewriter.js';
import { zoneOfQuery } from './zone-of-query.js';

interface Usable extends OpenView, Pick<Defined, 'bound'> {
  readonly name: string;
  readonly rows: DefinedRows;
  readonly shape: ViewShape;
  readonly freshness: Exclude<Freshness, { kind: 'stale' }>;
}

interface PassedOver {
  readonly name: string;
  readonly why: string;
}

const OPENED_AT_ONCE = 8;

const MISSED: Readonly<Record<Miss, string>> = {
  shape: 'its joins, groups, windows or limit are over other rows than the query needs',
  filter: 'it leaves out rows that the query may need',
  columns: 'it lacks a column that the query filters, groups or selects by',
  aggregates: "the query's aggregates cannot be worked out from its own",
};

export async function rewriteQuery(
  prepared: Prepared,
  names: readonly TableName[],
  explains: boolean,
  tools: StatementTools,
): Promise<Rewrite> {
  const { preparer } = tools.services;
  const { signal } = tools.request;
  const plain = await preparer.plain(prepared, signal);
  const query =
    typeof plain === 'string'
      ? plain
      : { ...plain, zone: await zoneOfQuery(plain.plan, prepared.session.timeZone, tools) };
  const outcomes = await mapInBatches(names, OPENED_AT_ONCE, async (full): Promise<Usable | PassedOver | undefined> => {
    const name = shownName(full, prepared.session);
    const outcome = await examine(full, query, prepared, tools).catch((error: unknown) => whyFailed(error, signal));
    return typeof outcome === 'string' ? { name, why: outcome } : outcome && { ...outcome, name };
  });
  const passed = outcomes.flatMap((it) => (it && 'why' in it ? [it] : []));
  const usable = outcomes.flatMap((it) => (it && !('why' in it) ? [it] : [])).sort(byCost);
  const notesOf = (all: readonly PassedOver[]): string[] =>
    all.map(({ name, why }) => `Passed over the materialized view ${name}, because ${why}.`);
  if (usable.length === 0 || typeof query === 'string')
    return { prepared: { ...prepared, notes: notesOf(passed) }, names: [] };

  const { plan } = useViews(
    query,
    usable.map(({ shape }) => shape),
    query.zone,
  );
  const viewOf = ({ table }: Scan): Usable | undefined => usable[table - prepared.tables.length];
  const used = unique(sourcesOf(plan).flatMap((it) => (it.kind === 'scan' && viewOf(it)) || []));
  const composition = new Composition();
  const list = query.columns.map((id, at) => asType(id, present(prepared.columns[at], 'a column').type));
  const sql = composition.print({ ...query, plan }, list, prepared.tables, (scan) =>
    sourceSql(present(viewOf(scan), 'a view'), scan, composition),
  );
  const bound = composition.bound(sql, prepared.session.timeZone, prepared.inspection.isUnstable);
  const rewritten = await preparer.prepareBound(bound, signal).catch((error: unknown) => whyFailed(error, signal));
  if (typeof rewritten === 'string') {
    const notes = notesOf([...usable.map(({ name }) => ({ name, why: rewritten })), ...passed]);
    return { prepared: { ...prepared, notes }, names: [] };
  }
  const unused = usable.filter((it) => !used.includes(it)).map(({ name }) => ({ name, why: 'another fits better' }));
  const notes = explains ? [...used.map(describeUse), ...notesOf([...unused, ...passed])] : [];
  return { prepared: { ...rewritten, columns: prepared.columns, notes }, names: used.map(({ name }) => name) };
}

/** Nothing for one that is gone. Freshness comes last, since it may take a listing of all of a table's files. */
async function examine(
  name: TableName,
  query: (TypedRelation & { readonly zone: Zone }) | string,
  { session }: Prepared,
  tools: StatementTools,
): Promise<Omit<Usable, 'name'> | string | undefined> {
  const view = await openView(name, tools);
  if (!view) return undefined;
  if (typeof query === 'string') return `the query cannot be compared with it: ${query}`;
  const { bound, rows } = await defineRows(view.definition, tools);
  if (typeof rows === 'string') return rows;
  const { timeZone } = view.definition;
  const isSameZone = foldName(timeZone) === foldName(session.timeZone) || [timeZone, session.timeZone].every(isUtc);
  if (rows.mayUseZone && !isSameZone) return `it was made in the time zone ${timeZone}`;
  const shape = shapeOf(rows);
  const [miss] = useViews(query, [shape], query.zone).misses;
  const other = bound.tables.find(({ version }) => !query.tableKeys.includes(version));
  if (miss) return miss === 'shape' && other ? `it reads ${other.name.name}, and the query does not` : MISSED[miss];
  const freshness = await freshnessOf(view.stored, { bound, rows }, tools);
  if (freshness.kind === 'stale') return freshness.why;
  return { ...view, stored: await tools.services.statistics.inform(view.stored), bound, rows, shape, freshness };
}

/** The name of a table that the user may not read is not for them to see. */
function whyFailed(error: unknown, signal: AbortSignal): string {
  signal.throwIfAborted();
  const { code, message } = errorBody(error);
  return code === 'FORBIDDEN'
    ? 'it reads a table that you may not read'
    : `it cannot be used: ${message.split('\n', 1)[0]}`;
}

/** What has to be worked out from the tables is likely to cost more than any view's own rows. */
function byCost(one: Usable, other: Usable): number {
  const isPartly = ({ freshness }: Usable): number => Number(freshness.kind === 'partly');
  return isPartly(one) - isPartly(other) || one.stored.rows - other.stored.rows;
}

/** The scan's columns, with the types that the view's query gives them. */
function sourceSql(
  { stored, bound, rows, freshness, definition }: Usable,
  scan: Scan,
  composition: Composition,
): string {
  const typeOf = (position: number): Parameters<typeof asType>[1] =>
    present(rows.types.get(rows.columns[position] ?? ''), 'a type');
  const all = rows.columns.map((_, position) => ({ id: storedName(position), position }));
  const typed = all.map(({ id, position }) => `${asType(id, typeOf(position))} AS ${id}`);
  const kept = selectOf(typed, composition.from(stored, all));
  const list = scan.columns.map(({ id, position }) => `${storedName(position)} AS ${id}`);
  if (freshness.kind === 'fresh') return selectOf(list, kept);
  const { tracked, changes } = freshness;
  const touched = touchedSql(storedName(tracked.column), tracked, changes, definition.timeZone);
  const computed = `FROM ${computedSql(composition, bound, rows)} WHERE ${touched}`;
  return selectOf(list, `(FROM ${kept} WHERE ${untouchedSql(touched)} UNION ALL ${computed})`);
}

function describeUse({ name, stored, bound, freshness }: Usable): string {
  if (freshness.kind === 'fresh') return `Uses the materialized view ${name}.`;
  const { column, table } = freshness.tracked;
  const changed = `the values of ${stored.columns[column]?.name} that have changed since its last refresh`;
  return `Uses the materialized view ${name}, and ${bound.tables[table]?.name.name} for ${changed}.`;
}

function shownName({ catalog, schema, name }: TableName, current: SchemaName): string {
  if (catalog !== current.catalog) return `${catalog}.${schema}.${name}`;
  return schema === current.schema ? name : `${schema}.${name}`;
}
