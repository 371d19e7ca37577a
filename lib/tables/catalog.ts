import { basename, resolve } from 'node:path';
import { groupBy, unique } from '../collections.js';
import { NunatakError, unreadable } from '../errors.js';
import type { TableReference } from '../sql/inspect.js';
import { foldName } from '../sql/quote.js';
import type { TableName } from '../sql/stand-in.js';
import type { Child, ObjectStore } from '../storage/object-store.js';
import { didYouMean } from '../suggest.js';
import { isHidden, tableNameOf } from './files/data-files.js';
import type { FileTables } from './files/file-table.js';
import type { Table } from './table.js';

export interface CatalogConfig {
  readonly lake?: string;
  readonly tables: readonly { readonly name: string; readonly location: string }[];
  readonly catalogs?: readonly {
    readonly name: string;
    readonly url: string;
    readonly properties?: Readonly<Record<string, string>>;
  }[];
}

const CATALOG = 'lake';
const SCHEMA_FOLDER = /\.db$/;

interface Entry {
  readonly name: TableName;
  readonly location: string;
}

/** macOS writes an accent in a file's name as a character of its own, and keyboards do not. */
function keyOf(name: string): string {
  return foldName(name.normalize());
}

/** The catalog `lake`: the children of one folder, and tables that were named one by one. Nothing is remembered. */
export class Catalog {
  constructor(
    private readonly config: CatalogConfig,
    private readonly store: ObjectStore,
    private readonly files: FileTables,
  ) {}

  async schemas(): Promise<string[]> {
    const names = ['main', ...schemaFolders(await this.children(this.config.lake)).map(({ name }) => name)];
    return [...groupBy(names, foldName).values()].flatMap((spellings) => spellings.slice(0, 1)).sort();
  }

  /** The schema's own spelling. `path` is `[schema]` or `[catalog, schema]`. */
  async findSchema(path: readonly string[]): Promise<string> {
    const [wanted = 'main', catalog = CATALOG] = path.toReversed();
    if (foldName(catalog) !== CATALOG) {
      throw new NunatakError('INVALID_QUERY', `Catalog ${catalog} does not exist. The only one is "${CATALOG}".`);
    }
    if (wanted === 'main') return wanted;
    const schemas = await this.schemas();
    const found = schemas.find((schema) => foldName(schema) === foldName(wanted));
    if (found) return found;
    if (path.length === 1 && foldName(wanted) === CATALOG) return 'main';
    throw new NunatakError('INVALID_QUERY', `Schema ${wanted} does not exist.${didYouMean(wanted, schemas)}`);
  }

  async tableNames(schema: string): Promise<string[]> {
    return unique((await this.entries(schema)).map(({ name }) => name.name)).sort();
  }

  /** Each table once, however often and by whatever path it is named. */
  async findTables(references: readonly TableReference[], currentSchema: string): Promise<Table[]> {
    const listings = new Map<string, Map<string, Entry[]>>();
    const named = async (schema: string, name: string): Promise<Entry[]> => {
      const listing = listings.get(schema) ?? groupBy(await this.entries(schema), (entry) => keyOf(entry.name.name));
      listings.set(schema, listing);
      return listing.get(keyOf(name)) ?? [];
    };
    const found = new Map<string, Entry>();
    for (const reference of references) {
      const { path } = reference;
      const name = path.at(-1) ?? '';
      if (/^(information_schema|pg_catalog|system)$/i.test(path.at(-2) ?? '')) {
        throw new NunatakError('UNSUPPORTED', `${path.join('.')} is not supported. Use SHOW TABLES and DESCRIBE.`);
      }
      const schema = path.length === 1 ? currentSchema : await this.findSchema(path.slice(0, -1));
      let matches = await named(schema, name);
      // Like DuckDB, look in `main` after the current schema.
      if (matches.length === 0 && path.length === 1) matches = await named('main', name);
      const [entry, other] = matches;
      if (!entry) throw await this.missing(reference, schema);
      if (other) {
        const message = `Both ${entry.location} and ${other.location} would be the table ${name}. Rename one of them.`;
        throw new NunatakError('BAD_DATA', message);
      }
      // DuckDB knows the table only by the query's own way of writing an accent.
      const known = foldName(entry.name.name) === foldName(name) ? entry.name : { ...entry.name, name };
      found.set(`${known.schema}/${known.name}`, { ...entry, name: known });
    }
    return [...found.values()].map(({ name, location }) => this.files.open(name, location));
  }

  private async missing({ path, where }: TableReference, schema: string): Promise<NunatakError> {
    const name = path.at(-1) ?? '';
    if (/[/\\]|\.(parquet|csv|tsv|json|jsonl|ndjson|txt|db|duckdb|gz)$/i.test(name)) {
      const advice = 'To query a file, start Nunatak with --table NAME=LOCATION.';
      return new NunatakError(
        'FORBIDDEN',
        `A query can read only the catalog's tables, and ${name} is not one. ${advice}`,
      );
    }
    const elsewhere: string[] = [];
    for (const other of (await this.schemas()).filter((each) => each !== schema)) {
      const same = (await this.tableNames(other)).filter((each) => foldName(each) === foldName(name));
      elsewhere.push(...same.map((each) => `${other}.${each}`));
    }
    const lake = this.config.lake === undefined ? undefined : resolve(this.config.lake);
    const hint =
      (lake &&
        keyOf(basename(lake)) === keyOf(name) &&
        ` To read the whole lake as one table, use --table ${name}=${lake}.`) ||
      didYouMean(name, elsewhere.length > 0 ? elsewhere : await this.tableNames(schema)) ||
      (lake === undefined
        ? ' There are no tables: start Nunatak with --lake or --table.'
        : ` The schema ${schema} of the lake ${lake} has no tables.`);
    return new NunatakError('INVALID_QUERY', `Table ${path.join('.')} does not exist.${hint}${where()}`);
  }

  private async entries(schema: string): Promise<Entry[]> {
    const { lake, tables } = this.config;
    const explicit = schema === 'main' ? tables : [];
    const top = await this.children(lake);
    const folders = schemaFolders(top).filter(({ name }) => foldName(name) === foldName(schema));
    const below = await Promise.all(folders.map(({ location }) => this.children(location)));
    const children = [schema === 'main' ? top : [], ...below].flat().flatMap((child) => {
      const name =
        isHidden(child.name) || (child.isFolder && SCHEMA_FOLDER.test(child.name)) ? undefined : tableNameOf(child);
      const taken = explicit.some((table) => keyOf(table.name) === keyOf(name ?? ''));
      return name && !taken ? [{ name, location: child.location }] : [];
    });
    return [...explicit, ...children].map(({ name, location }) => ({
      name: { catalog: CATALOG, schema, name },
      location,
    }));
  }

  private async children(folder: string | undefined): Promise<Child[]> {
    return folder === undefined ? [] : this.store.children(folder).catch(unreadable('the lake'));
  }
}

/** Those of the lake's children that are schemas, each named as its schema. */
function schemaFolders(children: readonly Child[]): Child[] {
  return children
    .filter(({ name, isFolder }) => isFolder && SCHEMA_FOLDER.test(name) && !isHidden(name))
    .map((child) => ({ ...child, name: child.name.replace(SCHEMA_FOLDER, '') }));
}
