/** CREATE, REFRESH and DROP MATERIALIZED VIEW. */
import { present, unique } from '../../../lib/basics/collections.js';
import { hasErrorCode, NunatakError } from '../../../lib/errors.js';
import { millisecondsOf } from '../../../lib/sql/parsing/cache-statement.js';
import { foldName, quoteName } from '../../../lib/sql/quote.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import type { CreateMaterializedView, Drop, Refresh } from '../../../lib/sql/writing/write-statement.js';
import { wrongKind } from '../../../lib/tables/catalogs/catalog-writer.js';
import { tableDigest } from '../../../lib/tables/catalogs/view-notes.js';
import { duckDbType } from '../../../lib/tables/fields/field.js';
import { HELPER_PREFIX } from '../../../lib/tables/iceberg/materialized.js';
import { icebergType } from '../../../lib/tables/iceberg/writing/iceberg-types.js';
import type { NewColumn, WritableTable } from '../../../lib/tables/iceberg/writing/writable-table.js';
import type { ViewDefinition } from '../../../lib/views/records.js';
import { REFRESH } from '../schedules/schedule.js';
import type { NewSchedule } from '../schedules/schedules.js';
import type { Outcome } from '../statement-runner.js';
import { viewOf } from '../writing/statements/change-catalog.js';
import { done } from '../writing/statements/commit-change.js';
import { changesOf } from '../writing/statements/target.js';
import type { WriteTools } from '../writing/statements/write-tools.js';
import { type Defined, defineRows } from './defined-rows.js';
import { freshnessOf } from './freshness.js';
import { type OpenView, openView } from './open-view.js';
import { refresh } from './refresh.js';

const KIND = 'materialized view';

export function changeView(statement: CreateMaterializedView | Refresh | Drop, tools: WriteTools): Promise<Outcome> {
  if (statement.kind === 'drop') return dropView(statement, tools);
  return statement.kind === 'refresh' ? refreshView(statement, tools) : createView(statement, tools);
}

/** What a view's schedule runs. */
export function refreshSql({ catalog, schema, name }: TableName): string {
  return `REFRESH MATERIALIZED VIEW ${quoteName(catalog, schema, name)}`;
}

async function createView(statement: CreateMaterializedView, tools: WriteTools): Promise<Outcome> {
  const { name, partitionBy, interval, ifExists } = statement;
  const { services, request } = tools;
  const { sql, catalog, schema } = await viewOf(statement, tools);
  const everyMs =
    interval === undefined
      ? undefined
      : await services.preparer.use(request.signal, (engine) => millisecondsOf(engine, interval));
  const definition = { sql, catalog, schema, timeZone: request.settings.time_zone, partitionBy, everyMs };
  const defined = await defineRows(definition, tools);
  const columns = await columnsOf(defined, tools);
  const table = await (
    await changesOf(tools)
  ).stageTable(name.path, { columns, partitionBy, properties: {} }, ifExists, KIND);
  if (!table) return done();
  if (defined.bound.tables.some((it) => tableDigest(it.name) === tableDigest(table.name)))
    throw new NunatakError('INVALID_QUERY', `A materialized view cannot read itself${name.where()}`);
  const schedule = scheduleOf(table.name, definition, tools);
  // A refusal should not come after an hour of work.
  if (schedule) await services.schedules.check(schedule);
  // No view that has been committed lacks a note, and one that is being replaced keeps its own until then.
  if (!(await notedTables(table.name, tools))) await note(table.name, defined, tools);
  const earlier = table.commitOf(tools.writer.id);
  const rows = earlier ? earlier.rowsAffected : await refresh({ ...defined, table, definition }, tools);
  await note(table.name, defined, tools);
  await services.schedules.dropAll(REFRESH, refreshSql(table.name));
  if (schedule) await services.schedules.add(schedule, Date.now());
  return done(rows);
}

async function refreshView({ view: path, isFull }: Refresh, tools: WriteTools): Promise<Outcome> {
  const { schedules } = tools.services;
  const { table, definition, stored } = await openToRefresh(path, tools).catch(async (error: unknown) => {
    // The view has gone some other way, such as with its schema.
    if (hasErrorCode(error, 'INVALID_QUERY') && (await mayWriteNamed(path, tools)))
      await schedules.dropAll(REFRESH, tools.request.sql);
    throw error;
  });
  const earlier = table.commitOf(tools.writer.id);
  if (earlier) return done(earlier.rowsAffected);
  const defined = await defineRows(definition, tools);
  await note(table.name, defined, tools);
  // The view is in the lake, and outlives the state that its schedule was in.
  const schedule = scheduleOf(table.name, definition, tools);
  if (schedule && !(await schedules.find(REFRESH, schedule.sql))) await schedules.add(schedule, Date.now());

  const columns = await columnsOf(defined, tools);
  if (!hasColumns(table, columns)) {
    const wanted = { columns, partitionBy: definition.partitionBy, properties: {} };
    const staged = await (await changesOf(tools)).stageTable(path.path, wanted, 'replace', KIND);
    return done(await refresh({ ...defined, table: present(staged, 'a table'), definition }, tools));
  }
  const freshness = isFull ? undefined : await freshnessOf(stored, defined, tools);
  if (freshness?.kind === 'fresh') return done(0);
  const partly = freshness?.kind === 'partly' ? { ...freshness, stored } : undefined;
  return done(await refresh({ ...defined, table, definition, partly }, tools));
}

async function openToRefresh(
  { path }: Refresh['view'],
  tools: WriteTools,
): Promise<OpenView & { table: WritableTable }> {
  const table = await (await changesOf(tools)).openStored(path);
  const view = await openView(table.name, tools);
  if (!view) throw wrongKind(table.name, 'table', 'refresh', KIND);
  return { ...view, table };
}

async function mayWriteNamed({ path }: Refresh['view'], { catalogs }: WriteTools): Promise<boolean> {
  const [catalog = '', schema = '', name] = path;
  return path.length === 3 && catalogs.names.includes(catalog) && catalogs.mayWrite({ catalog, schema }, name);
}

async function dropView({ name: { path }, ifExists, purge }: Drop, tools: WriteTools): Promise<Outcome> {
  const changes = await changesOf(tools);
  const name = await tools.decisively(() => changes.dropTable(path, { ifExists, purge }, KIND));
  if (!name) return done();
  // What is left of these does no harm.
  const writer = await tools.catalogs.writer(name.catalog);
  await Promise.allSettled([
    writer.noteView(name, undefined),
    tools.services.statistics.forget(name),
    tools.services.schedules.dropAll(REFRESH, refreshSql(name)),
  ]);
  return done();
}

async function columnsOf({ query, bound, rows }: Defined, { services, request }: WriteTools): Promise<NewColumn[]> {
  const own = await services.preparer.columnsOf(bound, request.signal, query);
  const reserved = own.find(({ name }) => foldName(name).startsWith(HELPER_PREFIX));
  if (reserved)
    throw new NunatakError('INVALID_QUERY', `A materialized view cannot have a column named ${reserved.name}`);
  const helpers =
    typeof rows === 'string'
      ? []
      : rows.columns.slice(own.length).map((id, at) => ({
          name: `${HELPER_PREFIX}${at}`,
          type: present(rows.types.get(id), 'a type'),
        }));
  return [...own, ...helpers].map(({ name, type }) => ({
    name,
    isRequired: false,
    type: icebergType(name, type.storage),
  }));
}

function hasColumns({ layout }: WritableTable, columns: readonly NewColumn[]): boolean {
  const textOf = (all: readonly Pick<NewColumn, 'name' | 'type'>[]): string =>
    JSON.stringify(all.map((it) => [it.name, duckDbType(it)]));
  return textOf(layout.fields) === textOf(columns);
}

async function note(name: TableName, { bound }: Defined, tools: WriteTools): Promise<void> {
  const tables = unique(bound.tables.map((table) => tableDigest(table.name)));
  if ((await notedTables(name, tools))?.join() !== tables.join())
    await (await tools.catalogs.writer(name.catalog)).noteView(name, tables);
}

async function notedTables(
  { catalog, schema, name }: TableName,
  { catalogs }: WriteTools,
): Promise<string[] | undefined> {
  return (await catalogs.viewNotes(catalog, [schema])).find((it) => it.schema === schema && it.name === name)?.tables;
}

function scheduleOf(name: TableName, { everyMs }: ViewDefinition, { request }: WriteTools): NewSchedule | undefined {
  const { principal, jobId, settings } = request;
  return everyMs === undefined
    ? undefined
    : { kind: REFRESH, principal, jobId, sql: refreshSql(name), settings, everyMs };
}
