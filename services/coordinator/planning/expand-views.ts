import { present } from '../../../lib/basics/collections.js';
import { NunatakError } from '../../../lib/errors.js';
import { LIMITS } from '../../../lib/limits.js';
import type { Inspection, TableReference } from '../../../lib/sql/parsing/inspect.js';
import { QueryText, type Substitute } from '../../../lib/sql/parsing/query-text.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import { type Query, readStatement } from '../../../lib/sql/parsing/statement.js';
import type { CatalogSet } from '../../../lib/tables/catalogs/catalog-set.js';
import { findTables } from '../../../lib/tables/catalogs/find-tables.js';
import { INFORMATION_SCHEMA, SYSTEM_SCHEMA } from '../../../lib/tables/catalogs/names.js';
import type { Table } from '../../../lib/tables/table.js';

/**
 * Puts each view's query in the place of its name. The tables in that are named in full, so that neither the session's schema
 * nor a CTE around it changes what they mean. They are read with the rights of whoever runs the statement.
 */
export class ViewExpander {
  /** Every view that was met. */
  readonly names: TableName[] = [];
  private readonly texts = new Map<string, string>();

  constructor(
    private readonly catalogs: CatalogSet,
    private readonly inspect: (query: Query) => Promise<Inspection>,
  ) {}

  /** `found` has a table for each of the inspection's references, and `within` are the views that the query is part of. */
  async expand(
    query: Query,
    inspection: Inspection,
    found: readonly Table[],
    within: readonly string[] = [],
  ): Promise<Query> {
    const substitutes = new Map<TableReference, Substitute>();
    let bytes = Buffer.byteLength(query.sql);
    for (const [index, reference] of inspection.tables.entries()) {
      const table = present(found[index], 'a table');
      if (table.view) {
        const subquery = await this.textOf(table, reference, within);
        substitutes.set(reference, { subquery });
        bytes += Buffer.byteLength(subquery);
        if (bytes > LIMITS.sqlBytes)
          throw new NunatakError('LIMIT_EXCEEDED', `With its views, the query is over ${LIMITS.sqlBytes} bytes long`);
      } else if (within.length > 0) substitutes.set(reference, { path: fullPath(table.name, reference) });
    }
    const expanded = new QueryText(query, inspection, undefined).substitute(substitutes);
    // It may now be past the limits on nesting.
    readStatement(expanded.sql);
    return expanded;
  }

  private async textOf({ name, view }: Table, { where }: TableReference, within: readonly string[]): Promise<string> {
    const key = JSON.stringify([name.catalog, name.schema, name.name]);
    if (within.includes(key)) throw new NunatakError('INVALID_QUERY', `The view ${name.name} reads itself`);
    if (within.length >= LIMITS.viewDepth)
      throw new NunatakError('LIMIT_EXCEEDED', `Views can be nested at most ${LIMITS.viewDepth} deep`);
    const known = this.texts.get(key);
    if (known !== undefined) return known;
    const { sql, ...current } = present(view, 'a view');
    try {
      const statement = readStatement(sql);
      if (statement.kind !== 'query' || statement.explain) throw new NunatakError('BAD_DATA', 'Its text is no query');
      const inspection = await this.inspect(statement.query);
      if (inspection.parameters.size > 0) throw new NunatakError('BAD_DATA', 'Its text has a parameter');
      const found = await findTables(this.catalogs, withoutTimes(inspection.tables), current);
      const text = (await this.expand(statement.query, inspection, found, [...within, key])).sql;
      this.texts.set(key, text);
      this.names.push(name);
      return text;
    } catch (cause) {
      if (!(cause instanceof NunatakError) || within.length > 0) throw cause;
      const [reason] = cause.message.split('\n\nLine ');
      throw new NunatakError(cause.code, `Cannot read the view ${name.name}. ${reason}${where()}`, { cause });
    }
  }
}

/** An AT clause stays in the text, and is worked out with the rest of the query. */
function withoutTimes(references: readonly TableReference[]): Pick<TableReference, 'path' | 'where'>[] {
  return references.map(({ path, where }) => ({ path, where }));
}

/** With a catalog before them, the names of `information_schema` and `system` would mean something else. */
function fullPath({ catalog, schema, name }: TableName, { path }: TableReference): readonly string[] {
  const written = path.at(-1) ?? name;
  const isShared = (schema === INFORMATION_SCHEMA || schema === SYSTEM_SCHEMA) && path.length < 3;
  return isShared ? [schema, written] : [catalog, schema, written];
}
