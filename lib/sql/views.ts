/** How a query's tables appear to DuckDB, both where it is planned and where it runs whole. */
import { groupBy, unique } from '../basics/collections.js';
import type { Engine } from './engine.js';
import { foldName, quoteName } from './quote.js';
import type { SchemaName, TableName } from './lifting/stand-in.js';

/** The catalog that every engine has. */
export const LAKE = 'lake';

export interface ViewName extends TableName {
  /**
   * Sets a view apart from another of the same name, as for a second version of a table. It becomes a schema around the
   * view's own, which DuckDB passes over when it binds a qualified column.
   */
  readonly variant?: number;
}

/** DuckDB has these in every catalog, and lets nothing be made in them. */
export function isReservedSchema(schema: string): boolean {
  return ['information_schema', 'pg_catalog'].includes(foldName(schema));
}

export function pathOf({ catalog, variant, schema, name }: ViewName): string[] {
  return variant ? [catalog, `#${variant}`, schema, name] : [catalog, schema, name];
}

/** Runs `work` with views that nothing else sees, and that are gone afterwards. */
export function withViews<T>(
  engine: Engine,
  views: readonly { readonly name: ViewName; readonly sql: string }[],
  current: SchemaName,
  work: () => Promise<T>,
): Promise<T> {
  const inUse = [current.catalog, isReservedSchema(current.schema) ? 'main' : current.schema];
  const made = [
    { catalog: current.catalog, statements: createSchemas(inUse) },
    ...views.map(({ name, sql }) => ({
      catalog: name.catalog,
      statements: [...createSchemas(pathOf(name).slice(0, -1)), `CREATE VIEW ${quoteName(...pathOf(name))} AS ${sql}`],
    })),
  ];
  const byCatalog = groupBy(made, ({ catalog }) => catalog);
  const within = (catalog: string): string[] => unique(byCatalog.get(catalog)?.flatMap((it) => it.statements) ?? []);
  // A transaction can write to only one catalog, so the others are undone by detaching them.
  const others = [...byCatalog.keys()].filter((catalog) => catalog !== LAKE);
  const setUp = [
    ...others.flatMap((catalog) => [`ATTACH ':memory:' AS ${quoteName(catalog)}`, ...within(catalog)]),
    'BEGIN',
    ...within(LAKE),
    ...(inUse.join('.') === `${LAKE}.main` ? [] : [`USE ${quoteName(...inUse)}`]),
  ];
  return engine.between(
    setUp,
    ['ROLLBACK', `USE ${LAKE}.main`, ...others.map((it) => `DETACH ${quoteName(it)}`)],
    work,
  );
}

function createSchemas(path: readonly string[]): string[] {
  if (path.length === 2 && path[1] === 'main') return [];
  return path.slice(1).map((_, index) => `CREATE SCHEMA IF NOT EXISTS ${quoteName(...path.slice(0, index + 2))}`);
}
