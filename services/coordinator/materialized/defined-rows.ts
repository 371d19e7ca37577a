/** What a materialized view's query means now, on the snapshots that one statement sees. */
import { present } from '../../../lib/basics/collections.js';
import { NunatakError } from '../../../lib/errors.js';
import { asType } from '../../../lib/sql/column-type.js';
import type { Plan } from '../../../lib/sql/plan.js';
import { type Query, readStatement } from '../../../lib/sql/parsing/statement.js';
import type { ViewDefinition } from '../../../lib/views/records.js';
import { mayUseZone, signatureOf } from '../../../lib/views/signature.js';
import { withExactAverages, withHelpers } from '../../../lib/views/stored-rows.js';
import { type TrackedColumn, trackedColumns } from '../../../lib/views/tracked-columns.js';
import type { TypedRelation } from '../../../lib/views/use-views.js';
import type { BoundTables } from '../planning/bind-tables.js';
import type { Composition } from '../planning/composition.js';
import { whyNotRepeatable } from '../shortcuts/repeatable.js';
import type { StatementTools } from '../statement-runner.js';

export interface Defined {
  /** As its user wrote it. */
  readonly query: Query;
  readonly bound: BoundTables;
  /** Or why the view can neither stand for a query nor be refreshed in part. */
  readonly rows: DefinedRows | string;
}

/** The columns of the view's query, and after them its helpers. */
export interface DefinedRows extends TypedRelation {
  readonly signature: string;
  readonly mayUseZone: boolean;
  readonly tracked: readonly TrackedColumn[];
}

/** By the plain plan, which is cached, so that its types are too. */
const withTheirHelpers = new WeakMap<Plan, Pick<TypedRelation, 'plan' | 'columns'>>();

/** Its tables are read with the rights of the statement's user. */
export async function defineRows(
  definition: ViewDefinition,
  { services, catalogs, request }: StatementTools,
): Promise<Defined> {
  const { preparer } = services;
  const { catalog, schema, timeZone } = definition;
  const statement = readStatement(definition.sql);
  if (statement.kind !== 'query' || statement.explain)
    throw new NunatakError('BAD_DATA', "A materialized view's text is no query");
  const { query } = statement;
  const bound = await preparer.bind(query, { catalog, schema, timeZone }, catalogs, request.signal);
  const plain = whyNotRepeatable(bound) ?? (await preparer.plain(bound, request.signal));
  if (typeof plain === 'string') return { query, bound, rows: plain };
  const relation = withTheirHelpers.get(plain.plan) ?? withHelpers(plain, plain.types, plain.tableKeys);
  withTheirHelpers.set(plain.plan, relation);
  const types =
    whyNotRepeatable(bound, plain) ?? (await preparer.typesOf({ relation, tables: bound.tables }, request.signal));
  if (typeof types === 'string') return { query, bound, rows: types };
  const typed = { plan: relation.plan, columns: relation.columns, tableKeys: plain.tableKeys, types };
  const facts = { signature: signatureOf(typed, bound.tables), mayUseZone: mayUseZone(typed) };
  return { query, bound, rows: { ...typed, ...facts, tracked: trackedColumns(plain, bound.tables) } };
}

/** The name of a stored column, by its position, in the SQL of this folder. */
export function storedName(position: number): string {
  return `s${position}`;
}

/** For a FROM clause: the rows that the view would store if it were refreshed now. */
export function computedSql(composition: Composition, bound: BoundTables, rows: DefinedRows): string {
  const { columns, types } = rows;
  const list = columns.map((id, at) => `${asType(id, present(types.get(id), 'a type'))} AS ${storedName(at)}`);
  return `(${composition.print({ plan: withExactAverages(rows.plan, types), types }, list, bound.tables)})`;
}
