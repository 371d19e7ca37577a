/** Writes a materialized view's rows, and commits them together with what they were made from. */
import { groupBy, present, unique } from '../../../lib/basics/collections.js';
import { entire } from '../../../lib/planner/tasks/pieces.js';
import { foldName } from '../../../lib/sql/quote.js';
import { insertQuery } from '../../../lib/sql/writing/insert-query.js';
import type { IcebergFile } from '../../../lib/tables/iceberg/planning/scan.js';
import type { WritableTable } from '../../../lib/tables/iceberg/writing/writable-table.js';
import { splitsOf, tableOfPieces } from '../../../lib/tables/parts-of-table.js';
import type { Snapshot, Split } from '../../../lib/tables/table.js';
import { type Basis, type ViewDefinition, viewProperties } from '../../../lib/views/records.js';
import { touchedSql, type TrackedColumn, untouchedSql } from '../../../lib/views/tracked-columns.js';
import { Composition } from '../planning/composition.js';
import type { Prepared } from '../planning/preparer.js';
import { commitChange } from '../writing/statements/commit-change.js';
import { targetOf } from '../writing/statements/target.js';
import type { WriteTools } from '../writing/statements/write-tools.js';
import { computedSql, type Defined, storedName } from './defined-rows.js';
import { cellsOf, type Freshness } from './freshness.js';

export interface Refreshing extends Defined {
  readonly table: WritableTable;
  readonly definition: ViewDefinition;
  /** Without it, all of the rows are worked out. */
  readonly partly?: Extract<Freshness, { kind: 'partly' }> & { readonly stored: Snapshot };
}

/** Each costs a pass over the bounds of all of a table's files. */
const MOST_CANDIDATES = 8;

/** Returns the number of rows that it wrote. */
export async function refresh(view: Refreshing, tools: WriteTools): Promise<number | null> {
  const { table, definition, bound, rows } = view;
  const { prepared, removed } = await rowsToWrite(view, tools);
  const basis: Basis = {
    job: tools.writer.id,
    refreshedAt: Date.now(),
    signature: typeof rows === 'string' ? '' : rows.signature,
    contents: bound.tables.map(({ lineage }) => lineage?.contents ?? ''),
    tracked: await track(view, tools),
  };
  const wrote = await tools.queries.write(prepared, { table, inserts: true, deletes: false }, tools.began);
  const change = { added: wrote.files, rowsAffected: wrote.rows, properties: viewProperties(definition, basis) };
  return commitChange(table, { kind: 'rows', ...change, ...(removed ? { removed } : { removesAll: true }) }, tools);
}

/** The view's files that hold any touched row are written anew, so that it never has deletes. */
async function rowsToWrite(view: Refreshing, tools: WriteTools): Promise<{ prepared: Prepared; removed?: string[] }> {
  const { bound, rows, partly, definition } = view;
  const { preparer } = tools.services;
  const { signal } = tools.request;
  const target = targetOf(view.table);
  if (typeof rows === 'string') {
    const { query } = insertQuery({ query: bound.query }, target, target.columns);
    return { prepared: await preparer.prepareBound({ ...bound, query }, signal) };
  }
  const composition = new Composition();
  const columns = target.columns.map((_, position) => ({ id: storedName(position), position }));
  const select = `SELECT ${target.columns.map(({ type }, at) => `CAST(${storedName(at)} AS ${type})`).join(', ')}`;
  const prepare = (sql: string): Promise<Prepared> =>
    preparer.prepareBound(composition.bound(sql, definition.timeZone, true), signal);
  const computed = `${select} FROM ${computedSql(composition, bound, rows)}`;
  if (!partly) return { prepared: await prepare(computed) };

  const touched = touchedSql(storedName(partly.tracked.column), partly.tracked, partly.changes, definition.timeZone);
  const splits = await splitsWhere(touched, partly.stored, definition.timeZone, tools);
  const kept = composition.from(tableOfPieces(partly.stored, splits.map(entire)), columns);
  return {
    prepared: await prepare(
      `${computed} WHERE ${touched} UNION ALL ${select} FROM ${kept} WHERE ${untouchedSql(touched)}`,
    ),
    removed: splits.map(({ file }) => (file as IcebergFile).recordedPath),
  };
}

/** The files of a view that may have such rows. */
async function splitsWhere(condition: string, stored: Snapshot, timeZone: string, tools: WriteTools): Promise<Split[]> {
  const { preparer } = tools.services;
  const { signal } = tools.request;
  const composition = new Composition();
  const columns = stored.columns.map((_, position) => ({ id: storedName(position), position }));
  const sql = `FROM ${composition.from(stored, columns)} WHERE ${condition}`;
  const { scans } = await preparer.prepareBound(composition.bound(sql, timeZone, true), signal);
  const found: (readonly Split[])[] = [];
  for (const { request } of scans)
    for await (const batch of splitsOf(stored, request, { signal, useEngine: preparer.lender(signal, timeZone) }))
      found.push(batch);
  return [...new Map(found.flat().map((split) => [split.file.position, split])).values()];
}

/** A column that the view is partitioned by, or else the one by which the files of its largest table lie furthest apart. */
async function track({ bound, rows, table, definition }: Refreshing, tools: WriteTools): Promise<Basis['tracked']> {
  if (typeof rows === 'string') return undefined;
  const tableOf = (it: TrackedColumn): Snapshot => present(bound.tables[it.table], 'a table');
  const sources = new Set(definition.partitionBy.map(({ column }) => foldName(column.join('.'))));
  const isPartitionedBy = (it: TrackedColumn): number =>
    Number(sources.has(foldName(table.layout.fields[it.column]?.name ?? '')));
  const likelihood = (it: TrackedColumn): number =>
    2 * Number(tableOf(it).columns[it.position]?.isPartitionSource ?? false) +
    Number(/^(DATE|TIMESTAMP)/.test(it.type));
  const ranked = rows.tracked.toSorted(
    (a, b) =>
      isPartitionedBy(b) - isPartitionedBy(a) || tableOf(b).rows - tableOf(a).rows || likelihood(b) - likelihood(a),
  );
  const [[base, all] = []] = groupBy(ranked, tableOf);
  if (!base || !all) return undefined;
  const candidates = unique(all).slice(0, MOST_CANDIDATES);
  const scored = (await cellsOf(base, candidates, tools)).map((cells, at) => {
    const candidate = present(candidates[at], 'a column');
    const { separateRanges } = cells;
    return {
      cells,
      column: candidate.column,
      score: isPartitionedBy(candidate) && separateRanges > 1 ? Infinity : separateRanges,
    };
  });
  const best = scored.reduce((one, other) => (other.score > one.score ? other : one));
  return { column: best.column, cells: best.cells.toCells() };
}
