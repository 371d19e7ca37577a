/** `information_schema`. A scan asks only those catalogs, schemas and tables whose names its predicate allows. */
import { inBatches, mapInBatches } from '../../basics/batches.js';
import { memoize } from '../../basics/memoize.js';
import { NunatakError } from '../../errors.js';
import type { TableName } from '../../sql/lifting/stand-in.js';
import { LAKE } from '../../sql/views.js';
import { parseValue } from '../bounds.js';
import { isMaterializedView } from '../iceberg/materialized.js';
import type { Cell, NumberedPage } from '../lookup-table.js';
import { mayMatch, type TablePredicate } from '../predicate.js';
import type { CatalogSet } from './catalog-set.js';
import { type Entry, noneIfForbidden, type Relation } from './catalog.js';
import { INFORMATION_TABLES, numericFacts } from './information-columns.js';
import { lookupRelation } from './lookup-relation.js';
import { INFORMATION_SCHEMA } from './names.js';

type Kind = keyof typeof INFORMATION_TABLES;
/** What follows the names, by column. */
type Facts = Readonly<Record<string, Cell>>;

const CONCURRENT_REQUESTS = 8;
/** A page's number is made of the places of its catalog, schema and table in their lists, none of which is this long. */
const PLACES = 2 ** 21;

/** Over one catalog, or over all. */
export function informationRelation(catalogs: CatalogSet, table: string, only?: string): Relation | undefined {
  if (!Object.hasOwn(INFORMATION_TABLES, table)) return undefined;
  const kind = table as Kind;
  const name = { catalog: only ?? LAKE, schema: INFORMATION_SCHEMA, name: kind };
  const columns = INFORMATION_TABLES[kind];
  const factsOf = memoize((table: TableName) => describe(catalogs, kind, table).catch(leaveOut));
  return lookupRelation({
    name,
    columns,
    pages: ({ predicate }) =>
      new Walk(catalogs, kind, factsOf, predicate).pages(only === undefined ? catalogs.names : [only]),
  });
}

class Walk {
  constructor(
    private readonly catalogs: CatalogSet,
    private readonly kind: Kind,
    private readonly factsOf: (table: TableName) => Promise<Facts[]>,
    private readonly predicate: TablePredicate,
  ) {}

  async *pages(catalogs: readonly string[]): AsyncGenerator<NumberedPage> {
    for (const [catalog, place] of this.allowed([], catalogs)) {
      const reader = this.catalogs.reader(catalog);
      const schemas = (await reader.schemas()).toSorted();
      if (this.kind === 'schemata') {
        // Like the list of a schema's tables, this is one page, which is the same for every scan.
        yield { position: place, rows: schemas.map((schema) => this.row([catalog, schema], {})) };
        continue;
      }
      const listed = inBatches(this.allowed([catalog], schemas), CONCURRENT_REQUESTS, async ([schema, at]) => ({
        schema,
        at,
        entries: await reader.entries(schema).catch(noneIfForbidden),
      }));
      for await (const { schema, at, entries } of listed) {
        yield* this.pagesOfSchema([catalog, schema], entries, (place * PLACES + at) * PLACES);
      }
    }
  }

  private async *pagesOfSchema(
    path: readonly [string, string],
    entries: readonly Entry[],
    first: number,
  ): AsyncGenerator<NumberedPage> {
    const sorted = entries.toSorted((a, b) => (a.name < b.name ? -1 : 1));
    if (this.kind === 'tables') {
      const materialized = await materializedViewsIn(this.catalogs, ...path);
      const rows = sorted.map(({ name, isView }) => {
        const type = isView ? 'VIEW' : materialized.has(name) ? 'MATERIALIZED VIEW' : 'BASE TABLE';
        // Whether a table can be written is not known until it is opened.
        const isInsertable = type === 'BASE TABLE' ? null : 'NO';
        return this.row([...path, name], { table_type: type, is_insertable_into: isInsertable, is_typed: 'NO' });
      });
      yield { position: first, rows };
      return;
    }
    const names = sorted.filter(({ isView }) => isView || this.kind === 'columns').map(({ name }) => name);
    yield* inBatches(this.allowed(path, names), CONCURRENT_REQUESTS, async ([name, at]) => {
      const facts = await this.factsOf({ catalog: path[0], schema: path[1], name });
      return { position: first + at, rows: facts.map((each) => this.row([...path, name], each)) };
    });
  }

  /** Those of the names that a wanted row may have after `path`, each with its place among them all. */
  private allowed(path: readonly string[], names: readonly string[]): (readonly [string, number])[] {
    const mayHave = (known: readonly string[]): boolean =>
      mayMatch(this.predicate, 1, (column) => {
        const name = known[column];
        const value = name === undefined ? undefined : parseValue('VARCHAR', name);
        return value === undefined ? undefined : { min: value, max: value, nulls: 0 };
      });
    return names.flatMap((name, place) => (mayHave([...path, name]) ? [[name, place] as const] : []));
  }

  private row(path: readonly string[], facts: Facts): Cell[] {
    return INFORMATION_TABLES[this.kind].map(({ name }, position) => path[position] ?? facts[name] ?? null);
  }
}

async function describe(catalogs: CatalogSet, kind: Kind, { catalog, schema, name }: TableName): Promise<Facts[]> {
  const relation = await catalogs.reader(catalog).glance(schema, name);
  if (!relation) return [];
  if (kind === 'views') {
    const flags = INFORMATION_TABLES.views.filter((column) => column.name.startsWith('is_'));
    const facts = Object.fromEntries(flags.map((column) => [column.name, 'NO']));
    return [{ ...facts, view_definition: relation.definition ?? null, check_option: 'NONE' }];
  }
  return (await relation.columns()).map((column, index) => ({
    column_name: column.name,
    ordinal_position: index + 1,
    is_nullable: column.isRequired ? 'NO' : 'YES',
    data_type: column.type,
    is_generated: 'NEVER',
    ...numericFacts(column.type),
  }));
}

/** Only the tables that have a note are opened, since a note may outlast its view. */
export async function materializedViewsIn(catalogs: CatalogSet, catalog: string, schema: string): Promise<Set<string>> {
  const notes = (await catalogs.viewNotes(catalog, [schema]).catch(leaveOut)).filter((it) => it.schema === schema);
  const confirm = async (name: string): Promise<string[]> => {
    const properties = await (await catalogs.reader(catalog).glance(schema, name))?.properties?.();
    return properties && isMaterializedView(properties) ? [name] : [];
  };
  return new Set((await mapInBatches(notes, CONCURRENT_REQUESTS, ({ name }) => confirm(name).catch(leaveOut))).flat());
}

/** A table that cannot be read does not hide the others. A catalog or store that is down would hide many, and so fails. */
export function leaveOut(error: unknown): never[] {
  if (error instanceof NunatakError && !['UNAVAILABLE', 'INTERNAL'].includes(error.code)) return [];
  throw error;
}
