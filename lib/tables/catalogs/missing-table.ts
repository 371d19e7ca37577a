import { didYouMean, isNear } from '../../basics/suggest.js';
import { NunatakError } from '../../errors.js';
import type { SchemaName } from '../../sql/lifting/stand-in.js';
import { LAKE } from '../../sql/views.js';
import { LOOKUP_TABLES } from '../lookup-table.js';
import type { CatalogSet } from './catalog-set.js';
import { DEFAULT_SCHEMA, INFORMATION_SCHEMA, keyOf, SYSTEM_SCHEMA } from './names.js';

/** Each costs a listing, and only for a hint. */
const MOST_SCHEMAS_SEARCHED = 32;
const FILE_NAME = /[/\\]|\.(parquet|csv|tsv|json|jsonl|ndjson|txt|db|duckdb|gz)$/i;

/** Says which part of a name is wrong, and what may have been meant. `places` are where it was looked for. */
export async function missingTable(
  catalogs: CatalogSet,
  path: readonly string[],
  [{ catalog, schema: wanted }]: readonly [SchemaName, ...SchemaName[]],
  where: string,
): Promise<NunatakError> {
  const [first = '', name = ''] = [path[0], path.at(-1)];
  if (FILE_NAME.test(name)) {
    const advice = 'To query a file, start Nunatak with --table NAME=LOCATION.';
    return new NunatakError(
      'FORBIDDEN',
      `A query can read only the catalog's tables, and ${name} is not one. ${advice}`,
    );
  }
  const schema = await catalogs.findSchema(catalog, wanted);
  if (schema === INFORMATION_SCHEMA || (schema === undefined && keyOf(wanted) === 'pg_catalog')) {
    const known = (await catalogs.tableNames({ catalog, schema: INFORMATION_SCHEMA })).join(', ');
    return new NunatakError('UNSUPPORTED', `${path.join('.')} is not supported. ${INFORMATION_SCHEMA} has ${known}.`);
  }
  const namesNoCatalog = path.length > 2 && catalogs.findCatalog(first) === undefined;
  if (schema === undefined && namesNoCatalog) return catalogs.missingCatalog(first);
  const [, base = name, suffix] = /^(.+)\$(\w+)$/s.exec(name) ?? [];
  const isLookup = LOOKUP_TABLES.some((each) => each === keyOf(suffix ?? ''));
  const place = { catalog, schema: schema ?? wanted };
  // A bare name could also have been one of `main`.
  for (const each of path.length === 1 ? [place, { catalog, schema: DEFAULT_SCHEMA }] : [place]) {
    const table = isLookup ? base : name;
    if (await catalogs.mayRead(each, table)) continue;
    const shown = await catalogs.tableNames(place).catch(() => []);
    const hint = isNear(table, shown) ? didYouMean(table, shown) : '';
    return catalogs.forbidden([catalog, each.schema, table], hint + where);
  }
  if (schema === undefined && keyOf(wanted) === SYSTEM_SCHEMA) {
    const known = catalogs.systemNames.join(', ');
    return new NunatakError('UNSUPPORTED', `${path.join('.')} is not supported. ${SYSTEM_SCHEMA} has ${known}.`);
  }
  if (schema === undefined && wanted !== DEFAULT_SCHEMA) {
    // As Spark names them.
    if (path.length > 1 && LOOKUP_TABLES.some((each) => each === keyOf(name))) {
      const advice = `An Iceberg table's look-up table is named "${path.at(-2)}$${name}".`;
      return new NunatakError('INVALID_QUERY', `Schema ${wanted} does not exist. ${advice}${where}`);
    }
    return catalogs.missingSchema(catalog, wanted);
  }
  // As BigQuery names them.
  if (path.length === 1 && name.includes('.')) {
    const advice =
      'A dot in backticks or quotes is part of the name. Leave them out, or put each part in double quotes.';
    return new NunatakError('INVALID_QUERY', `Table "${name}" does not exist. ${advice}${where}`);
  }
  const hint =
    suffix && !isLookup
      ? ` Iceberg and Paimon tables have the look-up tables $${LOOKUP_TABLES.filter((each) => each !== 'rows').join(', $')}.`
      : await hintFor(catalogs, catalog, schema, base).catch(() => '');
  return new NunatakError('INVALID_QUERY', `Table ${path.join('.')} does not exist.${hint}${where}`);
}

async function hintFor(
  catalogs: CatalogSet,
  catalog: string,
  schema: string | undefined,
  name: string,
): Promise<string> {
  const reader = catalogs.reader(catalog);
  const others = (await reader.schemas()).filter((each) => each !== schema).slice(0, MOST_SCHEMAS_SEARCHED);
  const elsewhere = await Promise.all(
    others.map(async (other) => {
      const same = (await reader.entries(other)).filter((entry) => keyOf(entry.name) === keyOf(name));
      return same.map((entry) => `${catalog === LAKE ? '' : `${catalog}.`}${other}.${entry.name}`);
    }),
  );
  const remote = catalogs.names.filter((each) => each !== LAKE);
  const near = schema === undefined ? [] : await catalogs.tableNames({ catalog, schema });
  const inFull = ` A table of the catalog ${catalog === LAKE ? remote.join(' or ') : catalog} is named CATALOG.SCHEMA.TABLE.`;
  return (
    didYouMean(name, elsewhere.flat()) ||
    (near.length === 0 && remote.length > 0 && (catalog === LAKE || schema === undefined) ? inFull : undefined) ||
    (await reader.advice?.(schema ?? DEFAULT_SCHEMA, name)) ||
    didYouMean(name, near)
  );
}
