/** The statements that change only which names a catalog has. */
import { NunatakError } from '../../../../lib/errors.js';
import { quoteName } from '../../../../lib/sql/quote.js';
import { plainTextOf } from '../../../../lib/sql/parsing/tokens.js';
import type { CreateView, WriteStatement } from '../../../../lib/sql/writing/write-statement.js';
import type { CatalogChanges } from '../../../../lib/tables/catalogs/catalog-changes.js';
import type { ViewDefinition } from '../../../../lib/tables/catalogs/catalog-writer.js';
import { keyOf } from '../../../../lib/tables/catalogs/names.js';
import { nearestIcebergType } from '../../../../lib/tables/iceberg/writing/iceberg-types.js';
import type { Outcome } from '../../statement-runner.js';
import { done } from './commit-change.js';
import { changesOf } from './target.js';
import type { WriteTools } from './write-tools.js';

type CatalogStatement = WriteStatement & { kind: 'createSchema' | 'createView' | 'drop' | 'undrop' };

export async function changeCatalog(statement: CatalogStatement, tools: WriteTools): Promise<Outcome> {
  const changes = await changesOf(tools);
  if (statement.kind === 'createView') {
    const view = await viewOf(statement, tools);
    await tools.decisively(() => changes.createView(statement.name.path, view, statement.ifExists));
  } else await tools.decisively(() => changeNames(statement, changes, tools));
  return done();
}

async function changeNames(
  statement: Exclude<CatalogStatement, CreateView>,
  changes: CatalogChanges,
  { services }: WriteTools,
): Promise<unknown> {
  if (statement.kind === 'undrop') return changes.undropTable(statement.table.path);
  const { path } = statement.name;
  if (statement.kind === 'createSchema')
    return changes.createSchema(path, { ifNotExists: statement.ifExists === 'keep' });
  const { what, ifExists, purge, cascade } = statement;
  if (what === 'schema') return changes.dropSchema(path, { ifExists, cascade });
  if (what === 'view') return changes.dropView(path, { ifExists });
  const dropped = await changes.dropTable(path, { ifExists, purge });
  // What is left of them is swept away later.
  return dropped && services.statistics.forget(dropped).catch(() => undefined);
}

/** The query is bound here, so that a view that cannot be read is not made. */
export async function viewOf(
  { name, columns: names, query }: Omit<CreateView, 'kind'>,
  tools: WriteTools,
): Promise<ViewDefinition> {
  const { composer, request, schema } = tools;
  const refuse = (message: string): never => {
    throw new NunatakError('INVALID_QUERY', message + name.where());
  };
  if (composer.hasParameters) refuse('A view cannot have parameters');
  const aliases = names.map((column) => quoteName(column.name)).join(', ');
  const [before, after] = ['SELECT * FROM (', aliases ? `) AS v(${aliases})` : ')'];
  const bound = composer.query(before, query, after);
  if (await tools.services.preparer.openPivot(bound.query, request.signal))
    refuse('In a view, a PIVOT needs its values listed: ON column IN (...)');
  const { columns, viewsRead } = await tools.describe(bound);
  const own = [...[schema.catalog, schema.schema].slice(0, Math.max(0, 3 - name.path.length)), ...name.path];
  if (viewsRead.some((it) => keyOf([it.catalog, it.schema, it.name].join('.')) === keyOf(own.join('.'))))
    refuse('A view cannot read itself');
  const text = plainTextOf(request.sql, query);
  return {
    ...schema,
    sql: aliases ? before + text + after : text,
    columns: columns.map((it) => ({ name: it.name, type: nearestIcebergType(it.type.storage), isRequired: false })),
    types: columns.map(({ type }) => type.storage.toString()),
  };
}
