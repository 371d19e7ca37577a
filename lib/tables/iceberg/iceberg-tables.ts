import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import { SharedCache } from '../../cache/budget/shared-cache.js';
import { NunatakError } from '../../errors.js';
import type { TableName } from '../../sql/lifting/stand-in.js';
import type { ObjectStore, StoredObject } from '../../storage/object-store.js';
import { fromOrigin, type Supply } from '../../storage/supply.js';
import type { Vendor } from '../../storage/vendor.js';
import { existingFile, parseWhole } from '../../storage/whole-files.js';
import type { FormatOptions } from '../format-options.js';
import { lookupSnapshot, propertiesTable } from '../lookup-table.js';
import { normalize } from '../path-map.js';
import type { Snapshot, SnapshotRequest, Table, TableChoice } from '../table.js';
import { icebergSnapshot, rowsSnapshot, shownType } from './iceberg-snapshot.js';
import { filesTable, partitionsTable, snapshotsTable } from './lookup-tables.js';
import { type ListEntry, parseManifestList } from './manifests/manifest-list.js';
import { ManifestLoader } from './manifests/manifest-loader.js';
import type { Manifest } from './manifests/manifest.js';
import { shownFields } from './materialized.js';
import { Locator } from './metadata/locate.js';
import { type SnapshotRecord, TableMetadata } from './metadata/table-metadata.js';
import { TablePaths } from './metadata/table-paths.js';
import { chooseSnapshot } from './metadata/time-travel.js';
import { completeList, type TableState } from './planning/table-state.js';
import type { Staging } from './writing/iceberg-writer.js';
import type { MetadataHome } from './writing/metadata-home.js';
import type { TableAccess } from './writing/table-version.js';
import type { WritableTable } from './writing/writable-table.js';

/** One commit of a table. */
export interface IcebergSource {
  /** A catalog may not say. */
  readonly metadataLocation?: string;
  /** The metadata as a catalog gave it, parsed by `lossless-json`. Without it, the file is read. */
  readonly metadata?: unknown;
  /** The metadata file, where `locate` found it. */
  readonly file?: StoredObject;
  readonly vendor?: Vendor;
}

const STATS_AT_ONCE = 16;
const MEMORY_PER_LIST_ENTRY = 1024;

export class IcebergTables {
  private readonly files: SharedCache<TableMetadata>;
  private readonly lists: SharedCache<{ entries: ListEntry[]; memoryBytes: number }>;
  private readonly manifests: SharedCache<Manifest>;
  private readonly given = new WeakMap<object, TableMetadata>();
  private readonly locator: Locator;

  constructor(private readonly options: FormatOptions) {
    const { memory, manifestMemory = memory } = options;
    this.files = new SharedCache(memory, 'table_metadata');
    this.lists = new SharedCache(memory, 'manifest_lists');
    this.manifests = new SharedCache(manifestMemory, 'manifests');
    const supply = fromOrigin(options.stores.for());
    this.locator = new Locator(options.stores.for(), (file, signal) => this.readMetadata(supply, file, signal));
  }

  /** The current commit, if `location` is an Iceberg table's folder or one of its metadata files. It looks anew each time. */
  async locate(location: string, signal: AbortSignal, store?: ObjectStore): Promise<IcebergSource | undefined> {
    const file = await (store ? this.locator.through(store) : this.locator).locate(location, signal);
    return file && { metadataLocation: file.location, file };
  }

  /** The table's columns, from its metadata file alone. */
  async columns(
    name: TableName,
    source: IcebergSource,
    signal: AbortSignal,
  ): Promise<{ name: string; type: string; isRequired: boolean }[]> {
    const metadata = await this.metadataOf(name, source, signal);
    const fields = shownFields(metadata.fields(metadata.currentSchemaId), metadata.json.properties);
    return fields.map((field) => ({ name: field.name, type: shownType(field), isRequired: field.isRequired }));
  }

  /** Tables opened from one source are of one commit, whatever has been committed since. */
  open(name: TableName, source: IcebergSource, choice: TableChoice = {}): Table {
    return { name, snapshot: (request) => this.snapshot(name, source, choice, request) };
  }

  /** Fails with `UNSUPPORTED` for a table that a write could damage. */
  async writable(
    name: TableName,
    source: IcebergSource,
    home: MetadataHome,
    signal: AbortSignal,
  ): Promise<WritableTable> {
    const { openWritable } = await import('./writing/iceberg-writer.js');
    return openWritable(this.access(name, source.vendor), source, home, signal);
  }

  /** A table that comes to be, or takes the place of another, at its first commit. Nothing is written before that. */
  async staged(name: TableName, staging: Staging, home: MetadataHome, signal: AbortSignal): Promise<WritableTable> {
    const { openStaged } = await import('./writing/iceberg-writer.js');
    return openStaged(this.access(name, staging.vendor ?? staging.replaces?.vendor), staging, home, signal);
  }

  /** The locations of the lists, manifests, data, delete and statistics files that any snapshot of a commit needs. */
  async filesOf(name: TableName, source: IcebergSource, signal: AbortSignal): Promise<Set<string>> {
    const { filesOf } = await import('./writing/vacuum/reachable-files.js');
    return filesOf(this.access(name, source.vendor), source, signal);
  }

  private async snapshot(
    name: TableName,
    source: IcebergSource,
    { at, lookup, hasHelpers }: TableChoice,
    request: SnapshotRequest,
  ): Promise<Snapshot> {
    const { signal } = request;
    const metadata = await this.metadataOf(name, source, signal);
    const baseName = lookup ? name.name.replace(/\$\w+$/, '') : name.name;
    const { record, schemaId } = chooseSnapshot(baseName, metadata, at);
    const paths = new TablePaths(metadata, this.options.pathMap, source.file?.location);
    const identity = [name, lookup, hasHelpers, paths.root, metadata.fingerprint, record?.['snapshot-id'], schemaId];
    const version = createHash('sha256').update(JSON.stringify(identity)).digest('hex');
    if (lookup === 'snapshots') return lookupSnapshot({ name, version, ...snapshotsTable(metadata) });
    if (lookup === 'properties')
      return lookupSnapshot({ name, version, ...propertiesTable(Object.entries(metadata.json.properties)) });

    const access = this.access({ ...name, name: baseName }, source.vendor);
    const { loader } = access;
    const refs = record ? await access.manifests({ metadata, paths }, record, signal) : [];
    const manifests = await completeList(refs, { metadata, schemaId, loader }, signal);
    const stored = metadata.fields(schemaId);
    const fields = hasHelpers ? stored : shownFields(stored, metadata.json.properties);
    const { lake } = this.options;
    const own = paths.root.startsWith('/') ? paths.root.slice(0, -1) : undefined;
    const folder = lake !== undefined && own?.startsWith(`${lake}/`) ? lake : own;
    const table: TableState = { name, version, metadata, record, schemaId, fields, paths, folder, loader, manifests };
    if (!lookup) return icebergSnapshot(table, source.vendor, request);
    if (lookup === 'rows') return rowsSnapshot(table, source.vendor, request);
    const contents = lookup === 'files' ? filesTable(table) : partitionsTable(table);
    return { ...lookupSnapshot({ name, version, ...contents }), vendor: source.vendor };
  }

  private access(name: TableName, vendor: Vendor | undefined): TableAccess {
    const { stores, supplies, mirror, pathMap } = this.options;
    const store = stores.for(vendor);
    const supply = supplies.of(store, 'metadata', name, vendor);
    return {
      ...{ name, store, pathMap },
      loader: new ManifestLoader(this.manifests, mirror, store, supply, vendor),
      metadata: (source, signal) => this.metadataOf(name, { vendor, ...source }, signal),
      manifests: async ({ metadata, paths }, record, signal) => {
        const { tableId } = metadata;
        const entries = await this.listOf(tableId, record, { metadata, paths }, { store, supply }, signal);
        return entries.map((entry, index) => {
          const location = paths.resolve(entry.path);
          return { ...entry, index, location, tableId, key: [tableId, entry.addedBy, entry.length, location].join() };
        });
      },
    };
  }

  async metadataOf(name: TableName, source: IcebergSource, signal: AbortSignal): Promise<TableMetadata> {
    const { metadata: json, metadataLocation } = source;
    if (typeof json === 'object' && json !== null) {
      const metadata =
        this.given.get(json) ?? new TableMetadata(metadataLocation ?? `The metadata of ${name.name}`, json);
      this.given.set(json, metadata);
      return metadata;
    }
    if (!metadataLocation) throw new NunatakError('BAD_DATA', `The catalog gave no metadata for ${name.name}`);
    const store = this.options.stores.for(source.vendor);
    const file =
      source.file ?? (await existingFile(store, 'Iceberg metadata file', normalize(metadataLocation), signal));
    return this.readMetadata(fromOrigin(store, source.vendor?.id), file, signal);
  }

  private readMetadata(supply: Supply, file: StoredObject, signal: AbortSignal): Promise<TableMetadata> {
    return this.files.get(`${file.version} ${file.location}`, signal, () =>
      parseWhole(this.options.mirror, supply, file, signal, (location, bytes) => TableMetadata.parse(location, bytes)),
    );
  }

  private async listOf(
    tableId: string,
    record: SnapshotRecord,
    { metadata, paths }: Pick<TableState, 'metadata' | 'paths'>,
    { store, supply }: { readonly store: ObjectStore; readonly supply: Supply },
    signal: AbortSignal,
  ): Promise<ListEntry[]> {
    const { 'snapshot-id': id, 'manifest-list': list, manifests, summary } = record;
    if (record['key-id'])
      throw new NunatakError('UNSUPPORTED', `${metadata.name} is of an encrypted table, which is not supported`);
    const read = async (): Promise<ListEntry[]> => {
      if (list) {
        const file = await existingFile(store, 'Iceberg manifest list', paths.resolve(list), signal);
        const claimed = Number(summary['total-data-files'] ?? 0) + Number(summary['total-delete-files'] ?? 0);
        return parseWhole(this.options.mirror, supply, file, signal, (location, bytes) =>
          parseManifestList(location, bytes, claimed, signal),
        );
      }
      const direct = manifests ?? metadata.fail(`its snapshot ${id} has no manifest list`);
      const limit = pLimit(STATS_AT_ONCE);
      return Promise.all(
        direct.map(async (path) => {
          const { size } = await limit(() => existingFile(store, 'Iceberg manifest', paths.resolve(path), signal));
          return { path, length: size, holdsDeletes: false, sequence: 0, leastSequence: 0 };
        }),
      );
    };
    const { entries } = await this.lists.get(
      [tableId, id, record['timestamp-ms'], paths.root, list].join(),
      signal,
      async () => {
        const entries = await read();
        return { entries, memoryBytes: MEMORY_PER_LIST_ENTRY * (1 + entries.length) };
      },
    );
    return entries;
  }
}
