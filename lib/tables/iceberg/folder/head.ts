/** What a folder holds now. Tables, views and the tombstones of both follow one another in its chain of `vN.metadata.json`. */
import { present } from '../../../basics/collections.js';
import { unlessUnusable } from '../../../errors.js';
import { LIMITS } from '../../../limits.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import type { ObjectStore, StoredObject } from '../../../storage/object-store.js';
import type { IcebergSource, IcebergTables } from '../iceberg-tables.js';
import { NotCommitted } from '../metadata/locate.js';
import { metadataText, type TableMetadata } from '../metadata/table-metadata.js';

/** The property that makes a version a tombstone. */
export const DROPPED_AT = 'nunatak.dropped-at';

export interface Version {
  readonly kind: 'table' | 'view' | 'dropped';
  readonly file: StoredObject;
  readonly source: IcebergSource;
  /** Missing for a table whose metadata cannot be read. */
  readonly metadata?: TableMetadata;
}

/** `other` is anything that is not Iceberg's, or nothing. `uncommitted` is a table whose first commit has not come. */
export type Head = Version | { readonly kind: 'other' } | { readonly kind: 'uncommitted' };

export interface Folder {
  readonly name: TableName;
  readonly location: string;
  readonly store: ObjectStore;
  readonly iceberg: IcebergTables;
}

export async function readHead(folder: Folder, signal: AbortSignal): Promise<Head> {
  try {
    const source = await folder.iceberg.locate(folder.location, signal, folder.store);
    return source ? await readVersion(folder, present(source.file, 'a metadata file'), signal) : { kind: 'other' };
  } catch (error) {
    if (error instanceof NotCommitted) return { kind: 'uncommitted' };
    throw error;
  }
}

export async function readVersion(
  { name, iceberg }: Folder,
  file: StoredObject,
  signal: AbortSignal,
): Promise<Version> {
  const source = { metadataLocation: file.location, file };
  // A damaged table is still a table: it can be listed and dropped, and a query of it says what is wrong.
  const metadata = await iceberg.metadataOf(name, source, signal).catch(unlessUnusable);
  return { kind: metadata ? kindOf(metadata) : 'table', file, source, metadata };
}

/** The others lack what every table's metadata has, so that no engine takes them for an empty table. */
function kindOf({ json }: TableMetadata): Version['kind'] {
  if (json['table-uuid'] ?? json['last-updated-ms'] ?? json.schema ?? json.snapshots[0]) return 'table';
  return DROPPED_AT in json.properties ? 'dropped' : 'view';
}

export async function readText(store: ObjectStore, file: StoredObject, signal?: AbortSignal): Promise<string> {
  const stored = await store.read(file.location, 0, Math.min(file.size, LIMITS.metadataBytes), { signal });
  return metadataText(file.location, stored);
}
