import { setTimeout as sleep } from 'node:timers/promises';
import { NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import { absolute, isRemote } from '../../../storage/locations.js';
import type { WritableStore } from '../../../storage/writable-store.js';
import { VersionChain } from '../../iceberg/folder/version-chain.js';
import type { IcebergTables } from '../../iceberg/iceberg-tables.js';
import type { Writer } from '../../iceberg/writing/writable-table.js';
import { normalize } from '../../path-map.js';
import type { LakeListing } from './lake-listing.js';

/** What one statement changes the lake with. */
export interface LakeTools {
  readonly listing: LakeListing;
  readonly store: WritableStore;
  readonly iceberg: IcebergTables;
  readonly signal: AbortSignal;
}

export const NOTHING = new Uint8Array();
export const PLAIN_FILES = 'it is not an Iceberg table. For a copy that can be changed, use CREATE TABLE ... AS.';

const MOST_ATTEMPTS = 100;
const PAUSE_MS = 5;

/** Links are resolved, as they are in the locations that a table's readers open. */
export async function chainAt(
  { store, iceberg, signal }: LakeTools,
  name: TableName,
  folder: string,
): Promise<VersionChain> {
  const found = isRemote(folder) ? undefined : await store.stat(folder, signal);
  const location = found && 'folder' in found ? found.folder : normalize(absolute(folder)).replace(/\/$/, '');
  return new VersionChain(name, location, store, iceberg);
}

export function lakeFolder({ listing }: LakeTools): string {
  if (listing.config.lake !== undefined) return listing.config.lake;
  const advice = 'Start Nunatak with --lake, or name a schema of a REST catalog.';
  throw new NunatakError('INVALID_QUERY', `There is no lake to create it in. ${advice}`);
}

/** Repeats an attempt that gives nothing, because another statement's version came first. */
export async function untilFirst<T>(
  name: TableName,
  { signal }: Writer,
  attempt: () => Promise<T | undefined>,
): Promise<T> {
  for (let count = 1; count <= MOST_ATTEMPTS; count++) {
    const outcome = await attempt();
    if (outcome !== undefined) return outcome;
    await sleep(Math.random() * count * PAUSE_MS, undefined, { signal }).catch(() => signal.throwIfAborted());
  }
  throw new NunatakError('CONFLICT', `Other statements kept changing ${name.name} first. Try again.`);
}
