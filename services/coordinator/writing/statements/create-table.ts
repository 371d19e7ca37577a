import { present } from '../../../../lib/basics/collections.js';
import { NunatakError } from '../../../../lib/errors.js';
import type { ResultColumn } from '../../../../lib/sql/lifting/optimize.js';
import type { ExplainMode } from '../../../../lib/sql/parsing/statement.js';
import { insertQuery, sourceQuery } from '../../../../lib/sql/writing/insert-query.js';
import type { CreateTable } from '../../../../lib/sql/writing/write-statement.js';
import { icebergType } from '../../../../lib/tables/iceberg/writing/iceberg-types.js';
import type { Commit, NewColumn } from '../../../../lib/tables/iceberg/writing/writable-table.js';
import type { Outcome } from '../../statement-runner.js';
import { commitChange, done } from './commit-change.js';
import { declaredTypes } from './declared-types.js';
import { readSetOf } from './read-set.js';
import { changesOf, openTarget, targetOf } from './target.js';
import type { WriteTools } from './write-tools.js';

/** The table comes to be, or takes another's place, with its rows and in one commit. */
export async function createTable(statement: CreateTable, tools: WriteTools, explain?: ExplainMode): Promise<Outcome> {
  const { name, query, hasData, partitionBy, properties, ifExists } = statement;
  const { queries, request, began } = tools;
  const finish = (rows: number | null): Outcome => done(hasData ? rows : null);
  const before = await earlierCommit(statement, tools);
  if (before) return finish(before.rowsAffected);

  const source = query && (await tools.closePivots(sourceQuery(tools.composer, [], query)));
  const columns = await columnsOf(statement, source && (await tools.describe(source)).columns, tools);
  if (explain) return { result: await queries.run(await tools.prepare(present(source, 'a query')), explain, began) };
  const table = await (await changesOf(tools)).stageTable(name.path, { columns, partitionBy, properties }, ifExists);
  if (!table) return done();
  const earlier = table.commitOf(tools.writer.id);
  if (earlier) return finish(earlier.rowsAffected);
  if (!source || !hasData)
    return finish(await commitChange(table, { kind: 'rows', added: [], rowsAffected: 0 }, tools));

  const target = targetOf(table);
  const prepared = await tools.prepare(insertQuery(source, target, target.columns));
  request.onUsage(prepared.usage);
  const { files, rows } = await queries.write(prepared, { table, inserts: true, deletes: false }, began);
  // The scans of a table that is being replaced are of other columns than it will have.
  const read = readSetOf(prepared, table) && 'all';
  return finish(await commitChange(table, { kind: 'rows', added: files, rowsAffected: rows, read }, tools));
}

/** The query of a job that has committed may not bind a second time, so that is asked first. `stageTable` reports any fault. */
async function earlierCommit({ name }: CreateTable, tools: WriteTools): Promise<Commit | undefined> {
  if (tools.request.stats.failovers === 0) return undefined;
  return (await openTarget(name, tools).catch(() => undefined))?.commitOf(tools.writer.id);
}

/** The statement's own list comes before the query's columns, and may name just the first of them. */
async function columnsOf(
  { columns, name: table }: CreateTable,
  given: readonly ResultColumn[] | undefined,
  tools: WriteTools,
): Promise<NewColumn[]> {
  const typed = columns.flatMap(({ name, type }) => (type ? [{ name, type }] : []));
  if (given && (typed.length > 0 ? columns.length !== given.length : columns.length > given.length)) {
    const message = `The table is given ${columns.length} columns, and its query has ${given.length}`;
    throw new NunatakError('INVALID_QUERY', message + table.where());
  }
  const typeOf = await declaredTypes(typed, tools);
  return (given ?? columns).map(({ name: own }, at) => {
    const { name = own, type, isRequired = false, where } = columns[at] ?? {};
    if (type) return { name, isRequired, type: typeOf(type) };
    const storage = given?.[at]?.type.storage;
    if (storage) return { name, isRequired, type: icebergType(name, storage) };
    throw new NunatakError('INVALID_QUERY', `The column ${name} needs a type${where?.()}`);
  });
}
