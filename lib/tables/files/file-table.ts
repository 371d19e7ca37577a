import { createHash } from 'node:crypto';
import { sep } from 'node:path';
import pLimit from 'p-limit';
import { allOrNone } from '../../all-or-none.js';
import type { BudgetedCache, MemoryBudget } from '../../budget/memory-budget.js';
import type { MetadataSupplies } from '../../cache/metadata-supplies.js';
import { groupBy, sum } from '../../collections.js';
import { NunatakError, unreadable } from '../../errors.js';
import { type EnginePool, NO_FILES } from '../../sql/engine-pool.js';
import type { Sandbox } from '../../sql/engine.js';
import type { TableName } from '../../sql/stand-in.js';
import { isRemote } from '../../storage/locations.js';
import type { ObjectStore, StoredObject } from '../../storage/object-store.js';
import type { Supply } from '../../storage/supply.js';
import type { Snapshot, Table } from '../table.js';
import { isDataFile, listFolder, noDataFiles } from './data-files.js';
import { snapshotOfFiles } from './file-snapshot.js';
import { FooterCopies, type ParquetFile } from './footer-copies.js';
import { listGlob } from './glob.js';
import type { Footer } from './parquet-footer.js';

const DISK_READS = 16;
/** For each table, so that a store that has stalled holds up no other. */
const REMOTE_READS = 32;
/** Roughly what the statistics of one column chunk take in memory. */
const CHUNK_BYTES = 200;

interface Listing {
  readonly folder?: string;
  readonly objects: readonly StoredObject[];
}

/** Tables that are just Parquet files. Each query lists them anew, and reads only the footers that it has not seen. */
export class FileTables {
  private readonly diskReads = pLimit(DISK_READS);
  private readonly copies: FooterCopies;
  private readonly footers: BudgetedCache<Footer>;
  private readonly snapshots: BudgetedCache<Snapshot>;

  /**
   * `engines` read files' schemas, and never run a user's SQL. `lake` is the folder that most tables lie in: giving all of
   * them the same access lets one engine serve them in turn.
   */
  constructor(
    private readonly store: ObjectStore,
    private readonly engines: EnginePool,
    private readonly supplies: MetadataSupplies,
    memory: MemoryBudget,
    private readonly lake?: string,
  ) {
    this.copies = new FooterCopies(engines.scratch);
    this.footers = memory.cache('footers');
    this.snapshots = memory.cache('file_tables');
  }

  /** `lister` is the way to the store by which its files are found. */
  open(name: TableName, location: string, lister = this.store): Table {
    return this.tableOf(name, location, (signal) => listFiles(lister, location, signal));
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
      return this.tableOf(name, folder, () => Promise.resolve({ folder, objects }));
    this.snapshots.delete(key);
    return undefined;
  }

  private tableOf(name: TableName, location: string, list: (signal: AbortSignal) => Promise<Listing>): Table {
    return {
      name,
      snapshot: ({ signal }) =>
        list(signal)
          .then((listing) => this.snapshot(name, location, listing, signal))
          .catch(unreadable(`table ${name.name}`)),
    };
  }

  private async snapshot(
    name: TableName,
    location: string,
    { folder, objects }: Listing,
    signal: AbortSignal,
  ): Promise<Snapshot> {
    const hash = createHash('sha256').update(JSON.stringify(name));
    for (const object of objects) hash.update(`${object.location}\0${object.path}\0${object.version}\0`);
    const version = hash.digest('base64');
    const key = JSON.stringify(name);
    const known = this.snapshots.get(key);
    if (known?.version === version) return known;

    const limit = isRemote(location) ? pLimit(REMOTE_READS) : this.diskReads;
    const supply = this.supplies.of(this.store, 'footer', name);
    const read = await allOrNone(objects, signal, (object, stop) => limit(() => this.readFile(supply, object, stop)));
    const files = read.filter((file) => file !== undefined);
    if (files.length === 0) throw noDataFiles(location, objects);
    const access = isRemote(location) ? NO_FILES : await this.accessTo(files, folder);
    const firsts = [...groupBy(files, ({ footer }) => footer.schemaId).values()].flatMap((same) => same.slice(0, 1));
    const snapshot = await this.copies.withSamples(supply, firsts, signal, (samples) =>
      this.engines.use(access, signal, (engine) =>
        snapshotOfFiles(engine, { name, version, access, place: folder ?? location }, files, samples),
      ),
    );
    this.snapshots.set(
      key,
      snapshot,
      sum(files, ({ footer }) => memoryOf(footer)),
    );
    return snapshot;
  }

  private async readFile(supply: Supply, object: StoredObject, signal: AbortSignal): Promise<ParquetFile | undefined> {
    signal.throwIfAborted();
    const key = `${object.location}\0${object.version}`;
    let footer = this.footers.get(key);
    if (!footer) {
      if (!(await isDataFile(this.store, object, signal))) return undefined;
      footer = await this.copies.read(supply, object, signal);
      this.footers.set(key, footer, memoryOf(footer));
    }
    return { object, footer };
  }

  /** Nothing if the lake is not on a local disk. */
  async lakeFolder(): Promise<string | undefined> {
    const lake = this.lake === undefined || isRemote(this.lake) ? undefined : await this.store.stat(this.lake);
    return lake && 'folder' in lake ? lake.folder : undefined;
  }

  private async accessTo(files: readonly ParquetFile[], folder: string | undefined): Promise<Sandbox> {
    const directories: string[] = [];
    let outside = files.map(({ object }) => object.location);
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
  if (found && 'folder' in found) return { ...found, objects: await listFolder(store, found.folder, signal) };
  const listed = found ? { objects: [found] } : await listGlob(store, location, signal);
  if (!listed) throw new NunatakError('BAD_DATA', `${location} does not exist`);
  return listed;
}

function memoryOf(footer: Footer): number {
  return CHUNK_BYTES * (5 + footer.rowGroups.length * footer.columns.length);
}
