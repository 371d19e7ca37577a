/** The base tables under `pg_catalog`: what one user may read of one catalog. */
import { createHash } from 'node:crypto';
import type { Principal } from '../../../../lib/access/principal.js';
import { mapInBatches } from '../../../../lib/basics/batches.js';
import { memoize } from '../../../../lib/basics/memoize.js';
import type { Settings } from '../../../../lib/protocol/settings.js';
import type { RelationFilter } from '../../../../lib/sql/parsing/catalog-filters.js';
import { quoteText } from '../../../../lib/sql/quote.js';
import { tokenize, unquote } from '../../../../lib/sql/parsing/tokens.js';
import type { CatalogSet } from '../../../../lib/tables/catalogs/catalog-set.js';
import { noneIfForbidden, type Relation } from '../../../../lib/tables/catalogs/catalog.js';
import { leaveOut, materializedViewsIn } from '../../../../lib/tables/catalogs/information-schema.js';
import { ALL_NAMES, show, spellingOf, type Values } from '../session/settings.js';
import { columnOf } from '../values/column-types.js';
import { arrayOf, TYPES } from '../values/types.js';
import { CATALOG_SCHEMA_OID, TABLES } from './tables.js';

export interface Asker {
  readonly principal: Principal;
  readonly values: Values;
  readonly settings: Settings;
  readonly processId: number;
  readonly catalogsFor: (principal: Principal, signal: AbortSignal) => CatalogSet;
  readonly signal: AbortSignal;
}

interface Listed {
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  /** As `relkind`: a table, a view or a materialized view. */
  readonly kind: 'r' | 'v' | 'm';
}

/** Their columns, by name and type. */
export const BASE_TABLES = {
  _catalogs: '_catalog_oid UINTEGER, _catalog VARCHAR',
  _schemas: '_schema_oid UINTEGER, _schema_name VARCHAR',
  _relations:
    '_oid UINTEGER, _in UINTEGER, _schema VARCHAR, _name VARCHAR, _kind VARCHAR, _is_visible BOOLEAN, _is_own BOOLEAN',
  _columns: '_of UINTEGER, _position INTEGER, _column VARCHAR, _type UINTEGER, _modifier INTEGER, _is_required BOOLEAN',
  _views: '_view UINTEGER, _definition VARCHAR',
  _types:
    '_type_oid UINTEGER, _type_name VARCHAR, _title VARCHAR, _length INTEGER, _category VARCHAR, _element UINTEGER, _array UINTEGER',
  _settings: '_setting VARCHAR, _value VARCHAR',
} as const;

export type BaseTable = keyof typeof BASE_TABLES;
type Row = readonly (string | number | boolean | null)[];

const CONCURRENT_REQUESTS = 8;
/** Oids of users' objects lie between these. Some drivers read one as a signed number. */
const [FIRST_OID, LAST_OID] = [16_384, 2 ** 31 - 1];
const INFORMATION_SCHEMA_OID = 13_000;

export function tableSql(table: BaseTable, rows: readonly Row[]): string {
  const columns = BASE_TABLES[table].split(', ').map((column) => column.split(' '));
  const list = columns.map(([name, type], at) => `CAST(cells[${at + 1}] AS ${type}) AS ${name}`);
  const json = JSON.stringify(rows.map((row) => row.map((cell) => (cell === null ? null : `${cell}`))));
  return `SELECT ${list.join(', ')} FROM (SELECT unnest(from_json(${quoteText(json)}, '[["VARCHAR"]]')) AS cells)`;
}

/** For one statement. It asks the catalog only for what is wanted. */
export class Contents {
  private readonly catalogs: CatalogSet;
  private readonly schemas = memoize(async () => {
    const names = (await this.reader.schemas()).toSorted();
    return withOids(
      names.map((name) => ({ name })),
      ({ name }) => [this.catalog, name],
    );
  });
  private readonly relations = memoize(async (): Promise<Listed[]> => {
    const lists = await mapInBatches(await this.schemas(), CONCURRENT_REQUESTS, async ({ name: schema }) => {
      const entries = await this.reader.entries(schema).catch(noneIfForbidden);
      const materialized = await materializedViewsIn(this.catalogs, this.catalog, schema);
      return entries
        .toSorted((a, b) => (a.name < b.name ? -1 : 1))
        .map(
          ({ name, isView }) => ({ schema, name, kind: isView ? 'v' : materialized.has(name) ? 'm' : 'r' }) as const,
        );
    });
    return withOids(lists.flat(), ({ schema, name }) => [this.catalog, schema, name]);
  });

  constructor(private readonly asker: Asker) {
    this.catalogs = asker.catalogsFor(asker.principal, asker.signal);
  }

  /** `filters` say whose columns are wanted. Without them, all tables' are. */
  async rowsOf(table: BaseTable, filters?: readonly RelationFilter[]): Promise<Row[]> {
    switch (table) {
      case '_catalogs':
        return withOids(
          this.catalogs.names.map((name) => ({ name })),
          ({ name }) => [name],
        ).map(({ oid, name }) => [oid, name]);
      case '_schemas':
        return [
          [CATALOG_SCHEMA_OID, 'pg_catalog'],
          [INFORMATION_SCHEMA_OID, 'information_schema'],
          ...(await this.schemas()).map(({ oid, name }) => [oid, name]),
        ];
      case '_relations':
        return this.relationRows();
      case '_columns':
        return this.opened(matcherOf(filters), async ({ oid }, relation) =>
          (await relation.columns()).map(({ name, type: duckType, isRequired = false }, at) => {
            const { type, modifier } = columnOf(name, duckType);
            return [oid, at + 1, name, type.oid, modifier, isRequired];
          }),
        );
      case '_views':
        return this.opened(
          ({ kind }) => kind === 'v',
          ({ oid }, { definition = null }) => [[oid, definition]],
        );
      case '_types':
        return TYPES.map((it) => [
          it.oid,
          it.name,
          it.title,
          it.length,
          it.category,
          it.element?.oid ?? 0,
          arrayOf(it)?.oid ?? 0,
        ]);
      case '_settings':
        return ALL_NAMES.map((name) => [spellingOf(name), show(this.asker.values, name)]);
    }
  }

  private get catalog(): string {
    return this.catalogs.requireCatalog(this.asker.settings.catalog);
  }

  private get reader(): ReturnType<CatalogSet['reader']> {
    return this.catalogs.reader(this.catalog);
  }

  /** The catalog's own tables are there to be named, as in `'pg_class'::regclass`. */
  private async relationRows(): Promise<Row[]> {
    const schemas = new Map((await this.schemas()).map(({ oid, name }) => [name, oid]));
    const current = this.asker.settings.schema;
    return [
      ...Object.keys(TABLES).map((name, at) => [at + 12_000, CATALOG_SCHEMA_OID, 'pg_catalog', name, 'r', true, true]),
      ...(await this.relations()).map(({ oid, schema, name, kind }) => [
        oid,
        schemas.get(schema) ?? 0,
        schema,
        name,
        kind,
        schema === current,
        false,
      ]),
    ];
  }

  private async opened(
    isWanted: (listed: Listed) => boolean,
    rowsOf: (listed: Listed, relation: Relation) => Row[] | Promise<Row[]>,
  ): Promise<Row[]> {
    const open = async (listed: Listed): Promise<Row[]> => {
      this.asker.signal.throwIfAborted();
      const relation = await this.reader.glance(listed.schema, listed.name);
      return relation ? rowsOf(listed, relation) : [];
    };
    const wanted = (await this.relations()).filter(isWanted);
    // Where one table is asked about, its fault is the answer.
    const rows = await mapInBatches(wanted, CONCURRENT_REQUESTS, (it) =>
      wanted.length > 1 ? open(it).catch(leaveOut) : open(it),
    );
    return rows.flat();
  }
}

/** An oid follows from the name, so that it is the same in every statement and on every coordinator. */
function withOids<T>(items: readonly T[], pathOf: (item: T) => string[]): (T & { oid: number })[] {
  const taken = new Set<number>();
  return items.map((item) => {
    let offset = createHash('sha256')
      .update(JSON.stringify(pathOf(item)))
      .digest()
      .readUInt32BE();
    while (taken.has((offset %= LAST_OID - FIRST_OID))) offset++;
    taken.add(offset);
    return { ...item, oid: FIRST_OID + offset };
  });
}

/** It may say yes too often, but never no. */
function matcherOf(filters: readonly RelationFilter[] | undefined): (listed: Listed) => boolean {
  if (!filters) return () => true;
  const valuesOn = (kind: RelationFilter['on']): string[] =>
    filters.flatMap(({ on, values }) => (on === kind ? values : []));
  const oids = new Set(valuesOn('oid').map(Number));
  const names = new Set(valuesOn('name'));
  const lastNames = valuesOn('path').map((path) => unquote([...tokenize(path)].at(-1)?.text ?? '').toLowerCase());
  // A pattern's plain parts must all be there.
  const patterns = valuesOn('pattern').map((pattern) => pattern.split(/[%_\\]/));
  return ({ oid, name }) =>
    oids.has(oid) ||
    names.has(name) ||
    lastNames.some((last) => name.toLowerCase().endsWith(last) || last === `${oid}`) ||
    patterns.some(
      (parts) =>
        name.startsWith(parts[0] ?? '') &&
        name.endsWith(parts.at(-1) ?? '') &&
        parts.every((part) => name.includes(part)),
    );
}
