import { NunatakError } from '../../../../lib/errors.js';
import type { BoundQuery } from '../../../../lib/sql/parsing/query-text.js';
import { quoteName } from '../../../../lib/sql/quote.js';
import type { ExplainMode } from '../../../../lib/sql/parsing/statement.js';
import { deleteQuery, updateQuery } from '../../../../lib/sql/writing/change-queries.js';
import type { Piece } from '../../../../lib/sql/writing/composer.js';
import { insertQuery, sourceQuery, valuesQuery } from '../../../../lib/sql/writing/insert-query.js';
import { type Effects, mergeEffects, mergeQuery, readMergeSource } from '../../../../lib/sql/writing/merge-query.js';
import { RowScope } from '../../../../lib/sql/writing/row-scope.js';
import { columnsFor, type Target } from '../../../../lib/sql/writing/target-columns.js';
import type { Insert, Merge, RowStatement } from '../../../../lib/sql/writing/write-statement.js';
import type { WritableTable } from '../../../../lib/tables/iceberg/writing/writable-table.js';
import type { Outcome } from '../../statement-runner.js';
import { commitChange, done } from './commit-change.js';
import { readSetOf } from './read-set.js';
import { openTarget, targetOf } from './target.js';
import type { WriteTools } from './write-tools.js';

/** INSERT, DELETE, UPDATE and MERGE: one query whose rows leaves write, and then one commit. */
export async function changeRows(statement: RowStatement, tools: WriteTools, explain?: ExplainMode): Promise<Outcome> {
  const { queries, request, began } = tools;
  const table = await openTarget(statement.table, tools);
  const earlier = table.commitOf(tools.writer.id);
  if (earlier) return done(earlier.rowsAffected);
  const isWhole = statement.kind === 'delete' && !statement.using && !statement.condition;
  if (isWhole && statement.ctes.length === 0 && !explain) return emptyTable(table, tools);

  const prepared = await tools.prepare(await queryOf(statement, targetOf(table), tools)).catch(adviseAliases);
  if (explain) return { result: await queries.run(prepared, explain, began) };
  // The query of a MERGE or an UPDATE has tests of its own, on whole rows.
  const isGenerated = statement.kind === 'merge' || statement.kind === 'update';
  request.onUsage(prepared.usage.map((it) => (isGenerated ? { ...it, filtered: it.skipping ?? [] } : it)));
  const { files, rows } = await queries.write(prepared, { table, ...effectsOf(statement) }, began);
  if (rows === 0) return done(0);
  const read = readSetOf(prepared, table);
  return done(await commitChange(table, { kind: 'rows', added: files, rowsAffected: rows, read }, tools));
}

/** In the query, the changed table and a MERGE's source go by the last parts of their names. */
function adviseAliases(error: unknown): never {
  const clash = /^.*(duplicate alias|Ambiguous reference to table|Referenced table "\S+\.).*/;
  if (!(error instanceof NunatakError) || !clash.test(error.message)) throw error;
  const advice = 'Where two tables of a statement have one name, give each an alias, and use those for their columns.';
  throw new NunatakError(error.code, error.message.replace(clash, `$&\n${advice}`));
}

/** Drops all the files, and writes none. */
async function emptyTable(table: WritableTable, tools: WriteTools): Promise<Outcome> {
  const { catalog, schema, name } = table.name;
  const prepared = await tools.prepare(
    tools.composer.query(`SELECT count(*) FROM ${quoteName(catalog, schema, name)}`),
  );
  const counted = await tools.queries.run(prepared, undefined, tools.began);
  const rowsAffected = Number((await tools.services.results.rows(counted, 0, tools.request.signal))[0]?.[0]);
  if (rowsAffected === 0) return done(0);
  return done(
    await commitChange(table, { kind: 'rows', added: [], removesAll: true, read: 'all', rowsAffected }, tools),
  );
}

function effectsOf(statement: RowStatement): Effects {
  if (statement.kind === 'merge') return mergeEffects(statement);
  return { inserts: statement.kind !== 'delete', deletes: statement.kind !== 'insert' };
}

async function queryOf(statement: RowStatement, target: Target, tools: WriteTools): Promise<BoundQuery> {
  if (statement.kind === 'insert') return insertedRows(statement, target, tools);
  const { composer, services, request } = tools;
  const scope = new RowScope(target, statement);
  const pieces =
    statement.kind === 'merge'
      ? await mergedRows(statement, scope, tools)
      : statement.kind === 'delete'
        ? deleteQuery(statement, scope)
        : updateQuery(statement, scope);
  await services.preparer.use(request.signal, (engine) => scope.check(engine, composer));
  return tools.closePivots(composer.queryOf(pieces));
}

async function insertedRows(insert: Insert, target: Target, tools: WriteTools): Promise<BoundQuery> {
  const { ctes, source, table } = insert;
  if ('rows' in source) {
    const columns = columnsFor(target, insert.columns, source.rows[0]?.length ?? 0, table.where);
    return insertQuery(valuesQuery(tools.composer, ctes, source.rows, columns), target, columns);
  }
  const query = await tools.closePivots(sourceQuery(tools.composer, ctes, source.query));
  const given = (await tools.describe(query)).columns;
  const names = insert.isByName ? given.map(({ name }) => ({ name, where: table.where })) : insert.columns;
  return insertQuery(query, target, columnsFor(target, names, given.length, table.where));
}

async function mergedRows(merge: Merge, scope: RowScope, tools: WriteTools): Promise<Piece[]> {
  const { composer, services, request } = tools;
  const source = await services.preparer.use(request.signal, (engine) => readMergeSource(engine, composer, merge));
  if (!merge.clauses.some(({ action }) => action.kind === 'copy')) return mergeQuery(merge, scope, source);
  const { columns } = await tools.describe(composer.query(merge.ctes, ' SELECT * FROM ', merge.source));
  return mergeQuery(merge, scope, { ...source, columns: columns.map(({ name }) => name) });
}
