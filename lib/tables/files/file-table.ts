import { createHash } from 'node:crypto';
import { sep } from 'node:path';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { allOrNone } from '../../all-or-none.js';
import { groupBy, sum } from '../../collections.js';
import { NunatakError, unreadable } from '../../errors.js';
import { type EnginePool, NO_FILES } from '../../sql/engine-pool.js';
import type { Sandbox } from '../../sql/engine.js';
import type { TableName } from '../../sql/stand-in.js';
import { isRemote } from '../../storage/locations.js';
import type { ObjectStore, StoredObject } from '../../storage/object-store.js';
import type { Snapshot, Table } from '../table.js';
import { isDataFile, listFolder, noDataFiles } from './data-files.js';
import { snapshotOfFiles } from './file-snapshot.js';
import { FooterCopies, type ParquetFile } from './footer-copies.js';
import { listGlob } from './glob.js';
import type { Footer } from './parquet-footer.js';

const DISK_READS = 16;
/** For each table, so that a store that has stalled holds up no other. */
const REMOTE_READS = 32;
/** Each cache holds the statistics of about this many column chunks, at some 200 bytes each. */
const CACHED_CHUNKS = 1_000_000;

/** Tables that are just Parquet files. Each query lists them anew, and reads only the footers that it has not seen. */
export class FileTables {
  private readonly diskReads = pLimit(DISK_READS);
  private readonly copies: FooterCopies;
  private readonly footers = new LRUCache<string, Footer>({ maxSize: CACHED_CHUNKS, sizeCalculation: countChunks });
  private readonly snapshots = new LRUCache<string, Snapshot>({ maxSize: CACHED_CHUNKS });

  /**
   * `engines` read files' schemas, and never run a user's SQL. `lake` is the folder that most tables lie in: giving all of
   * them the same access lets one engine serve them in turn.
   */
  constructor(
    private readonly store: ObjectStore,
    private readonly engines: EnginePool,
    private readonly lake?: string,
  ) {
    this.copies = new FooterCopies(store, engines.scratch);
  }

  open(name: TableName, location: string): Table {
    return {
      name,
      snapshot: ({ signal }) => this.snapshot(name, location, signal).catch(unreadable(`table ${name.name}`)),
    };
  }

  private async snapshot(name: TableName, location: string, signal: AbortSignal): Promise<Snapshot> {
    const { folder, objects } = await this.list(location, signal);
    const hash = createHash('sha256').update(JSON.stringify(name));
    for (const object of objects) hash.update(`${object.location}\0${object.path}\0${object.version}\0`);
    const version = hash.digest('base64');
    const key = JSON.stringify(name);
    const known = this.snapshots.get(key);
    if (known?.version === version) return known;

    const limit = isRemote(location) ? pLimit(REMOTE_READS) : this.diskReads;
    const read = await allOrNone(objects, signal, (object, stop) => limit(() => this.readFile(object, stop)));
    const files = read.filter((file) => file !== undefined);
    if (files.length === 0) throw noDataFiles(location, objects);
    const access = isRemote(location) ? NO_FILES : await this.accessTo(files, folder);
    const firsts = [...groupBy(files, ({ footer }) => footer.schemaId).values()].flatMap((same) => same.slice(0, 1));
    const snapshot = await this.copies.withSamples(firsts, signal, (samples) =>
      this.engines.use(access, signal, (engine) => snapshotOfFiles(engine, { name, version, access }, files, samples)),
    );
    this.snapshots.set(key, snapshot, { size: sum(files, ({ footer }) => countChunks(footer)) });
    return snapshot;
  }

  private async list(location: string, signal: AbortSignal): Promise<{ folder?: string; objects: StoredObject[] }> {
    const found = await this.store.stat(location, signal);
    if (found && 'folder' in found) return { ...found, objects: await listFolder(this.store, found.folder, signal) };
    const listed = found ? { objects: [found] } : await listGlob(this.store, location, signal);
    if (!listed) throw new NunatakError('BAD_DATA', `${location} does not exist`);
    return listed;
  }

  private async readFile(object: StoredObject, signal: AbortSignal): Promise<ParquetFile | undefined> {
    signal.throwIfAborted();
    const key = `${object.location}\0${object.version}`;
    let footer = this.footers.get(key);
    if (!footer) {
      if (!(await isDataFile(this.store, object, signal))) return undefined;
      footer = await this.copies.read(object, signal);
      this.footers.set(key, footer);
    }
    return { object, footer };
  }

  private async accessTo(files: readonly ParquetFile[], folder: string | undefined): Promise<Sandbox> {
    const lake = this.lake === undefined || isRemote(this.lake) ? undefined : await this.store.stat(this.lake);
    const directories: string[] = [];
    let outside = files.map(({ object }) => object.location);
    for (const directory of [lake && 'folder' in lake ? lake.folder : undefined, folder]) {
      const rest = outside.filter((location) => directory === undefined || !location.startsWith(directory + sep));
      if (directory !== undefined && rest.length < outside.length) directories.push(directory);
      outside = rest;
    }
    return { directories, files: outside };
  }
}

function countChunks(footer: Footer): number {
  return 5 + footer.rowGroups.length * footer.columns.length;
}
