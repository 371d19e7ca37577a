import { createHash } from 'node:crypto';
import { sep } from 'node:path';
import type { BudgetedCache, MemoryBudget } from '../../cache/budget/memory-budget.js';
import type { MetadataSupplies } from '../../cache/metadata-supplies.js';
import { NunatakError, unreadable } from '../../errors.js';
import { type EnginePool, NO_FILES } from '../../sql/engine-pool.js';
import type { Sandbox } from '../../sql/engine.js';
import type { TableName } from '../../sql/lifting/stand-in.js';
import { isRemote } from '../../storage/locations.js';
import type { ObjectStore, StoredObject } from '../../storage/object-store.js';
import { fromOrigin } from '../../storage/supply.js';
import type { UploadStore } from '../../storage/upload.js';
import { DEFAULT_SCHEMA } from '../catalogs/names.js';
import type { Snapshot, Table } from '../table.js';
import { chooseFiles, type Listed } from './choose-files.js';
import { type FormatName, isBinary, listFolder } from './data-files.js';
import type { Examination, ExaminedFile, FileFormat } from './file-format.js';
import { snapshotOfFiles } from './file-snapshot.js';
import { listGlob } from './glob.js';
import { ParquetFiles } from './parquet-files.js';
import { type TableOptions, withOptionHint } from './table-options.js';

interface Listing extends Listed {
  readonly folder?: string;
}

/** A table's files, and the way to their bytes. */
interface Source extends Omit<Examination, 'useEngine'> {
  readonly store: Pick<ObjectStore, 'read'>;
  readonly listing: Listing;
}

interface FileTablesOptions {
  readonly store: ObjectStore;
  /** They read files' schemas, and never run a user's SQL. */
  readonly engines: EnginePool;
  readonly supplies: MetadataSupplies;
  readonly memory: MemoryBudget;
  /** The folder that most tables lie in. Giving all of them the same access lets one engine serve them in turn. */
  readonly lake?: string;
  /** As `optionsByTable` gives them. */
  readonly tableOptions: ReadonlyMap<string, TableOptions>;
}

/** Tables that are just files. Each query lists them anew, and examines only the files that it has not seen. */
export class FileTables {
  private readonly parquet: ParquetFiles;
  private readonly textFormats: Partial<Record<FormatName, FileFormat>> = {};
  private readonly snapshots: BudgetedCache<Snapshot>;

  constructor(private readonly options: FileTablesOptions) {
    this.parquet = new ParquetFiles(options.engines.scratch, options.memory);
    this.snapshots = options.memory.cache('file_tables');
  }

  /** All of the uploaded files, as one table that no catalog has. */
  async uploaded(
    name: TableName,
    store: UploadStore,
    examination: Omit<Examination, 'useEngine' | 'supplyOf'>,
  ): Promise<Snapshot> {
    const listing = { location: 'the upload', objects: store.objects, isNamed: true };
    const source = { ...examination, store, listing, supplyOf: () => fromOrigin(store) };
    return { ...(await this.examine(name, versionOf(name, listing), source)).snapshot, lineage: undefined };
  }

  /** `lister` is the way to the store by which its files are found. */
  open(name: TableName, location: string, lister = this.options.store): Table {
    return this.tableOf(name, (signal) => listFiles(lister, location, signal));
  }

  /**
   * The table in a remote folder that held plain files when it was last read, unless it may now be something else. One
   * listing tells that and gives the files, where finding out what a location is takes three requests more.
   */
  async reopen(name: TableName, folder: string, lister: ObjectStore, signal: AbortSignal): Promise<Table | undefined> {
    const key = JSON.stringify(name);
    if (!isRemote(folder) || !this.snapshots.get(key)) return undefined;
    const objects = await listFolder(lister, folder, signal).catch((error: unknown) => {
      if (error instanceof NunatakError && error.code === 'UNSUPPORTED') return [];
      return unreadable(`table ${name.name}`)(error);
    });
    if (objects.length > 0 && !objects.some(({ path }) => path.startsWith('metadata/')))
      return this.tableOf(name, () => Promise.resolve({ location: folder, folder, objects, isNamed: false }));
    this.snapshots.delete(key);
    return undefined;
  }

  get engines(): EnginePool {
    return this.options.engines;
  }

  /** The Parquet and ORC files of a table that something else describes, in the order given. Most lie in `folder`. */
  async examineColumnar(
    name: TableName,
    objects: readonly StoredObject[],
    folder: string | undefined,
    signal: AbortSignal,
  ): Promise<readonly ExaminedFile[]> {
    if (objects.length === 0) return [];
    const { store, supplies, engines } = this.options;
    const local = objects.filter(({ location }) => !isRemote(location));
    const access = await this.accessTo(local, folder);
    const { files } = await this.parquet.examine(objects, {
      options: {},
      isDeclared: true,
      signal,
      supplyOf: (kind) => supplies.of(store, kind, name),
      useEngine: (work) => engines.use(access, signal, work),
    });
    return files;
  }

  private tableOf(name: TableName, list: (signal: AbortSignal) => Promise<Listing>): Table {
    return {
      name,
      snapshot: ({ signal }) =>
        list(signal)
          .then((listing) => this.snapshot(name, listing, signal))
          .catch(unreadable(`table ${name.name}`)),
    };
  }

  private async snapshot(name: TableName, listing: Listing, signal: AbortSignal): Promise<Snapshot> {
    const { store, supplies, tableOptions } = this.options;
    const path = name.schema === DEFAULT_SCHEMA ? name.name : `${name.schema}.${name.name}`;
    const options = {
      ...tableOptions.get(`${name.schema}.${name.name}`.toLowerCase()),
      ...tableOptions.get(path.toLowerCase()),
    };
    const [key, version] = [JSON.stringify(name), versionOf(name, listing, options)];
    const known = this.snapshots.get(key);
    if (known?.version === version) return known;

    const source: Source = { store, listing, options, signal, supplyOf: (kind) => supplies.of(store, kind, name) };
    const { snapshot, memoryBytes } = await this.examine(name, version, source).catch(
      withOptionHint(`--table-option ${path}.OPTION=VALUE`),
    );
    this.snapshots.set(key, snapshot, memoryBytes);
    return snapshot;
  }

  private async examine(
    name: TableName,
    version: string,
    { store, listing, ...examination }: Source,
  ): Promise<{ snapshot: Snapshot; memoryBytes: number }> {
    const { options, signal } = examination;
    const knownFormatOf = (object: StoredObject): FormatName | undefined => this.parquet.knownFormatOf(object);
    const { format, objects } = await chooseFiles(listing, options, { store, signal, knownFormatOf });
    const access = objects.some(({ location }) => isRemote(location))
      ? NO_FILES
      : await this.accessTo(objects, listing.folder);
    const useEngine: Examination['useEngine'] = (work) => this.options.engines.use(access, signal, work);
    const reader = await this.formatNamed(format);
    const stray = Object.keys(options).find((it) => !['format', ...reader.optionNames].includes(it));
    if (stray !== undefined)
      throw new NunatakError(
        'INVALID_QUERY',
        `The table option ${stray} does not apply to a file such as ${objects[0]?.location}`,
      );
    const examined = await reader.examine(objects, { ...examination, useEngine });
    const identity = { name, version, access, place: listing.folder ?? listing.location };
    const snapshot = await useEngine((engine) => snapshotOfFiles(engine, identity, examined));
    return { snapshot, memoryBytes: examined.memoryBytes };
  }

  /** Code is loaded when it is first needed. */
  private async formatNamed(name: FormatName): Promise<FileFormat> {
    if (isBinary(name)) return this.parquet;
    const { TextFiles } = await import('../text/text-files.js');
    return (this.textFormats[name] ??= new TextFiles(name, this.options.memory));
  }

  /** Nothing if the lake is not on a local disk. */
  async lakeFolder(): Promise<string | undefined> {
    const { lake, store } = this.options;
    const found = lake === undefined || isRemote(lake) ? undefined : await store.stat(lake);
    return found && 'folder' in found ? found.folder : undefined;
  }

  private async accessTo(files: readonly StoredObject[], folder: string | undefined): Promise<Sandbox> {
    const directories: string[] = [];
    let outside = files.map(({ location }) => location);
    for (const directory of [await this.lakeFolder(), folder]) {
      const rest = outside.filter((location) => directory === undefined || !location.startsWith(directory + sep));
      if (directory !== undefined && rest.length < outside.length) directories.push(directory);
      outside = rest;
    }
    return { directories, files: outside };
  }
}

async function listFiles(store: ObjectStore, location: string, signal: AbortSignal): Promise<Listing> {
  const found = await store.stat(location, signal);
  if (found && 'folder' in found)
    return { ...found, location, objects: await listFolder(store, found.folder, signal), isNamed: false };
  const listed = found ? { objects: [found] } : await listGlob(store, location, signal);
  if (!listed) throw new NunatakError('BAD_DATA', `${location} does not exist`);
  return { ...listed, location, isNamed: found !== undefined };
}

function versionOf(name: TableName, { objects }: Listed, options: TableOptions = {}): string {
  const hash = createHash('sha256').update(JSON.stringify(name));
  if (Object.keys(options).length > 0) hash.update(JSON.stringify(options));
  for (const object of objects) hash.update(`${object.location}\0${object.path}\0${object.version}\0`);
  return hash.digest('base64');
}
