import { NunatakError } from '../../errors.js';
import type { SchemaName } from '../../sql/stand-in.js';
import { LAKE } from '../../sql/views.js';
import { didYouMean } from '../../suggest.js';
import type { Catalog, CatalogReader, Entry, Relation } from './catalog.js';
import { INFORMATION_TABLES } from './information-columns.js';
import { DEFAULT_SCHEMA, INFORMATION_SCHEMA, keyOf, matchName, memoize } from './names.js';

interface Reader extends CatalogReader {
  /** Like `load`, and keeps nothing. The metadata of all of a catalog's tables need not fit in memory. */
  readonly glance: CatalogReader['load'];
}

/** All the catalogs, as one statement sees them. Each thing is asked for once, so that it has one answer. */
export class CatalogSet {
  readonly names: readonly string[];
  /** Takes a catalog's own spelling. */
  readonly reader: (catalog: string) => Reader;

  constructor(catalogs: readonly Catalog[], signal: AbortSignal) {
    this.names = catalogs.map(({ name }) => name);
    this.reader = memoize((catalog: string): Reader => {
      const found = catalogs.find(({ name }) => name === catalog);
      if (!found) throw this.missingCatalog(catalog);
      const reader = found.read(signal);
      return {
        ...reader,
        glance: (schema, name) => reader.load(schema, name),
        schemas: memoize((wanted?: string) => reader.schemas(wanted)),
        entries: memoize((schema: string): Promise<Entry[]> => reader.entries(schema)),
        load: memoize((schema: string, name: string): Promise<Relation | undefined> => reader.load(schema, name)),
      };
    });
  }

  /** This and `findSchema` give the name's own spelling. */
  findCatalog(wanted: string): string | undefined {
    return this.names.find((name) => keyOf(name) === keyOf(wanted));
  }

  async findSchema(catalog: string, wanted: string): Promise<string | undefined> {
    if (keyOf(wanted) === INFORMATION_SCHEMA) return INFORMATION_SCHEMA;
    if (catalog === LAKE && wanted === DEFAULT_SCHEMA) return wanted;
    return matchName(wanted, await this.reader(catalog).schemas(wanted), `the catalog ${catalog}`);
  }

  requireCatalog(wanted: string): string {
    const catalog = this.findCatalog(wanted);
    if (catalog === undefined) throw this.missingCatalog(wanted);
    return catalog;
  }

  async requireSchema({ catalog, schema }: SchemaName): Promise<SchemaName> {
    const found = await this.findSchema(catalog, schema);
    if (found === undefined) throw await this.missingSchema(catalog, schema);
    return { catalog, schema: found };
  }

  /** What the settings name. A remote catalog is not asked, so that it is needed only by queries of its tables. */
  async current(settings: SchemaName): Promise<SchemaName> {
    const catalog = this.requireCatalog(settings.catalog);
    return catalog === LAKE ? this.resolveSchema([settings.schema], catalog) : { catalog, schema: settings.schema };
  }

  /** What `USE` or `SHOW TABLES FROM` names: a schema, a catalog, or both. A catalog need not have its default schema. */
  async resolveSchema(path: readonly string[], setting: string): Promise<SchemaName> {
    const [first = '', ...rest] = path;
    const catalog = this.findCatalog(first);
    if (rest.length > 0 && catalog !== undefined) return this.requireSchema({ catalog, schema: rest.join('.') });
    // A catalog that is down must not keep a session from leaving it.
    const isLeaving = catalog !== undefined && catalog !== this.findCatalog(setting);
    if (isLeaving && (catalog === LAKE || this.findCatalog(setting) !== LAKE))
      return { catalog, schema: DEFAULT_SCHEMA };
    const currentCatalog = this.requireCatalog(setting);
    const schema = await this.findSchema(currentCatalog, path.join('.'));
    if (schema !== undefined) return { catalog: currentCatalog, schema };
    if (catalog !== undefined) return { catalog, schema: DEFAULT_SCHEMA };
    throw rest.length > 0 ? this.missingCatalog(first) : await this.missingSchema(currentCatalog, first);
  }

  async tableNames({ catalog, schema }: SchemaName): Promise<string[]> {
    if (schema === INFORMATION_SCHEMA) return Object.keys(INFORMATION_TABLES).sort();
    return (await this.reader(catalog).entries(schema)).map(({ name }) => name).sort();
  }

  missingCatalog(wanted: string): NunatakError {
    const hint = this.names.length === 1 ? ` The only one is "${LAKE}".` : didYouMean(wanted, this.names);
    return new NunatakError('INVALID_QUERY', `Catalog ${wanted} does not exist.${hint}`);
  }

  async missingSchema(catalog: string, wanted: string): Promise<NunatakError> {
    const others = this.names.filter((name) => name !== catalog);
    const hint = didYouMean(wanted, [...(await this.reader(catalog).schemas()), ...(catalog === LAKE ? others : [])]);
    const within = others.length > 0 ? ` in the catalog ${catalog}` : '';
    return new NunatakError('INVALID_QUERY', `Schema ${wanted} does not exist${within}.${hint}`);
  }
}
