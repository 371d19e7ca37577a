import type { Principal } from '../../access/principal.js';
import { may, printTarget, type Target, targetsOf } from '../../access/rights.js';
import { present, unique } from '../../basics/collections.js';
import { memoize } from '../../basics/memoize.js';
import { didYouMean } from '../../basics/suggest.js';
import { NunatakError } from '../../errors.js';
import type { SchemaName } from '../../sql/lifting/stand-in.js';
import { LAKE } from '../../sql/views.js';
import type { Guesses } from '../../storage/recall.js';
import type { Writer } from '../iceberg/writing/writable-table.js';
import type { Snapshot, SnapshotRequest, Table } from '../table.js';
import type { CatalogChanges } from './catalog-changes.js';
import type { CatalogWriter } from './catalog-writer.js';
import type { Catalog, CatalogReader, Entry, Relation } from './catalog.js';
import { Clearance } from './clearance.js';
import { INFORMATION_TABLES } from './information-columns.js';
import { DEFAULT_SCHEMA, INFORMATION_SCHEMA, keyOf, matchName, SYSTEM_SCHEMA } from './names.js';
import type { ViewNote } from './view-notes.js';

/** What makes each table of `system`, by its name. */
export type SystemTables = Readonly<Record<string, (name: string) => Relation>>;

interface Reader extends CatalogReader {
  /** Like `load`, and keeps nothing. The metadata of all of a catalog's tables need not fit in memory. */
  readonly glance: CatalogReader['load'];
}

interface Opened {
  /** With what the user may not read. No name from it may reach an answer or an error. */
  readonly whole: CatalogReader;
  readonly clearance: Clearance;
  readonly reader: Reader;
}

/**
 * All the catalogs, as one statement sees them. Each thing is asked for once, so that it has one answer. This is where rights
 * to read are enforced: what the user may not read is not listed, and not loaded.
 */
export class CatalogSet {
  readonly names: readonly string[];
  readonly systemTable: (name: string) => Relation | undefined;
  /** The tables that the statement has opened for writing. */
  readonly targets: Relation[] = [];
  private readonly snapshots = new WeakMap<Table, Promise<Snapshot>>();
  private readonly open: (catalog: string) => Opened;

  constructor(
    catalogs: readonly Catalog[],
    private readonly principal: Principal,
    private readonly system: SystemTables,
    signal: AbortSignal,
    guesses?: Guesses,
  ) {
    const reached = targetsOf(principal, 'read');
    this.names = catalogs
      .map(({ name }) => name)
      .filter((name) => name === LAKE || reached.some(([first = name]) => keyOf(first) === keyOf(name)));
    this.systemTable = memoize((name: string) => (Object.hasOwn(system, name) ? system[name]?.(name) : undefined));
    this.open = memoize((catalog: string): Opened => {
      const found = catalogs.find(({ name }) => name === catalog);
      if (!found) throw this.missingCatalog(catalog);
      const source = found.read(signal, guesses);
      const whole: CatalogReader = {
        ...source,
        schemas: memoize((wanted?: string) => source.schemas(wanted)),
        entries: memoize((schema: string): Promise<Entry[]> => source.entries(schema)),
      };
      const clearance = new Clearance(principal, 'read', catalog, whole);
      const shown = clearance.restrict();
      const glance: Reader['glance'] = (schema, name) => shown.load(schema, name);
      return { whole, clearance, reader: { ...shown, glance, load: memoize(glance) } };
    });
  }

  get systemNames(): string[] {
    return Object.keys(this.system).sort();
  }

  get user(): string {
    return this.principal.user;
  }

  /** The way for a statement to write. A set that has been written through is out of date, and serves no other statement. */
  async changes(current: SchemaName, writer: Writer): Promise<CatalogChanges> {
    const { CatalogChanges } = await import('./catalog-changes.js');
    return new CatalogChanges(this, current, writer);
  }

  /** It checks no rights, and is for `changes` alone. */
  writer(catalog: string): Promise<CatalogWriter> {
    return present(this.open(catalog).whole.writer?.(), `a writer for the catalog ${catalog}`);
  }

  /** As `mayRead`. Without a name, of all of the schema. */
  mayWrite({ catalog, schema }: SchemaName, name?: string): Promise<boolean> {
    return new Clearance(this.principal, 'write', catalog, this.open(catalog).whole).covers(schema, name);
  }

  /** Those that the user may read. */
  async viewNotes(catalog: string, schemas?: readonly string[]): Promise<ViewNote[]> {
    const notes = (await this.open(catalog).whole.viewNotes?.(schemas)) ?? [];
    const areShown = await Promise.all(notes.map(({ schema, name }) => this.mayRead({ catalog, schema }, name)));
    return notes.filter((_, at) => areShown[at]);
  }

  /** A table of plain files is listed anew for each snapshot, and two listings may differ. */
  snapshotOf(table: Table, request: SnapshotRequest): Promise<Snapshot> {
    const snapshot = this.snapshots.get(table) ?? table.snapshot(request);
    this.snapshots.set(table, snapshot);
    return snapshot;
  }

  /** Takes a catalog's own spelling. */
  reader(catalog: string): Reader {
    return this.open(catalog).reader;
  }

  /** Whether the user could read a table of this spelling, if there were one. */
  mayRead({ catalog, schema }: SchemaName, name: string): Promise<boolean> {
    return this.open(catalog).clearance.covers(schema, name);
  }

  /** This, `findSchema` and `findTable` give the name's own spelling. */
  findCatalog(wanted: string): string | undefined {
    return this.names.find((name) => keyOf(name) === keyOf(wanted));
  }

  async findSchema(catalog: string, wanted: string): Promise<string | undefined> {
    if (keyOf(wanted) === INFORMATION_SCHEMA) return INFORMATION_SCHEMA;
    if (catalog === LAKE && wanted === DEFAULT_SCHEMA) return wanted;
    const { whole, reader } = this.open(catalog);
    const shown = await reader.schemas(wanted);
    const all = shown.length > 0 ? await whole.schemas(wanted) : [];
    return matchName(wanted, { all, shown }, `the catalog ${catalog}`);
  }

  async findTable({ catalog, schema }: SchemaName, wanted: string): Promise<string | undefined> {
    const { whole, reader } = this.open(catalog);
    const shown = namesOf(await reader.entries(schema));
    const all = shown.length > 0 ? namesOf(await whole.entries(schema)) : [];
    return matchName(wanted, { all, shown }, `${catalog}.${schema}`);
  }

  requireCatalog(wanted: string): string {
    const catalog = this.findCatalog(wanted);
    if (catalog === undefined) throw this.missingCatalog(wanted);
    return catalog;
  }

  async requireSchema({ catalog, schema }: SchemaName): Promise<SchemaName> {
    const found = await this.findUsableSchema(catalog, schema);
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
    const schema = await this.findUsableSchema(currentCatalog, path.join('.'));
    if (schema !== undefined) return { catalog: currentCatalog, schema };
    if (catalog !== undefined) return { catalog, schema: DEFAULT_SCHEMA };
    throw rest.length > 0 ? this.missingCatalog(first) : await this.missingSchema(currentCatalog, first);
  }

  async tableNames({ catalog, schema }: SchemaName): Promise<string[]> {
    if (schema === INFORMATION_SCHEMA) return Object.keys(INFORMATION_TABLES).sort();
    const isSystem = keyOf(schema) === SYSTEM_SCHEMA;
    if (isSystem && !(await this.findSchema(catalog, schema))) return this.systemNames;
    return unique([
      ...namesOf(await this.reader(catalog).entries(schema)),
      ...(isSystem ? this.systemNames : []),
    ]).sort();
  }

  /** The same words, whether or not there is such a thing. */
  forbidden(name: Target, ending = ''): NunatakError {
    const what = name.length === 3 ? printTarget(name) : `any of ${printTarget(name)}`;
    return new NunatakError('FORBIDDEN', `The user ${this.principal.user} has no right to read ${what}.${ending}`);
  }

  missingCatalog(wanted: string): NunatakError {
    if (!may(this.principal, 'read', [wanted])) return this.forbidden([wanted]);
    const isAlone = this.names.length === 1 && may(this.principal, 'read', []);
    const hint = isAlone ? ` The only one is "${LAKE}".` : didYouMean(wanted, this.names);
    return new NunatakError('INVALID_QUERY', `Catalog ${wanted} does not exist.${hint}`);
  }

  async missingSchema(catalog: string, wanted: string): Promise<NunatakError> {
    if (!(await this.open(catalog).clearance.covers(wanted))) return this.forbidden([catalog, wanted]);
    const others = this.names.filter((name) => name !== catalog);
    const hint = didYouMean(wanted, [...(await this.reader(catalog).schemas()), ...(catalog === LAKE ? others : [])]);
    const within = others.length > 0 ? ` in the catalog ${catalog}` : '';
    return new NunatakError('INVALID_QUERY', `Schema ${wanted} does not exist${within}.${hint}`);
  }

  /** `system` can be used and listed in any catalog, whether or not that has a schema of the name. */
  async findUsableSchema(catalog: string, wanted: string): Promise<string | undefined> {
    return (await this.findSchema(catalog, wanted)) ?? (keyOf(wanted) === SYSTEM_SCHEMA ? SYSTEM_SCHEMA : undefined);
  }
}

function namesOf(entries: readonly Entry[]): string[] {
  return entries.map(({ name }) => name);
}
