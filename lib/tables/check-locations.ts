import { basename, dirname } from 'node:path';
import { allOrNone } from '../basics/all-or-none.js';
import { NunatakError } from '../errors.js';
import { absolute, isRemote } from '../storage/locations.js';
import type { ObjectStore } from '../storage/object-store.js';
import type { CatalogConfig } from './catalogs/catalog.js';
import { isHidden, tableNameOf } from './files/data-files.js';
import { rootOfGlob } from './files/glob.js';
import { locatePaimon } from './paimon/metadata/locate.js';

/** Fails when a configured location does not exist, so that a mistyped flag is seen at the start. */
export async function checkLocations(
  { lake, tables }: CatalogConfig,
  store: ObjectStore,
  signal: AbortSignal = new AbortController().signal,
): Promise<void> {
  if (lake !== undefined) await checkLake(lake, store, signal);
  await allOrNone(tables, signal, async ({ name, location }, stop) => {
    if (!(await store.stat(location, stop)) && !(await rootOfGlob(store, location, stop))) {
      throw new NunatakError('NOT_FOUND', `The location of table ${name}, ${absolute(location)}, does not exist`);
    }
  });
}

async function checkLake(lake: string, store: ObjectStore, signal: AbortSignal): Promise<void> {
  const folder = absolute(lake).replace(/(?<=.)\/$/, '');
  const found = await store.stat(lake, signal);
  // A bucket has no empty folders, so this may be a lake that has no tables yet.
  if (!found && isRemote(lake)) return;
  if (!found || !('folder' in found)) {
    const advice = found ? `. For one file, use --table NAME=${lake} or --lake ${dirname(lake)}.` : '';
    throw new NunatakError('NOT_FOUND', `The lake ${folder} is not a folder${advice}`);
  }
  const children = await store.children(lake, signal);
  const candidates = children.filter((child) => !isHidden(child.name) && tableNameOf(child));
  const refuse = (what: string): never => {
    const advice = `Use --table ${basename(folder)}=${folder}, or --lake ${dirname(folder)}.`;
    throw new NunatakError('INVALID_QUERY', `${folder} holds the ${what}, not tables. ${advice}`);
  };
  if (candidates.length > 0 && candidates.every(({ name, isFolder }) => isFolder && name.includes('=')))
    refuse('partitions of one table');
  // Its folder `data` would pass for a table, with the rows that were deleted.
  const metadata = candidates.find(({ name, isFolder }) => isFolder && name === 'metadata');
  if (metadata && (await store.children(metadata.location, signal)).some(({ name }) => name.includes('.metadata.json')))
    refuse('files of one Iceberg table');
  const hasSchemas = candidates.some(({ name, isFolder }) => isFolder && name === 'schema');
  if (hasSchemas && (await locatePaimon(store, lake, signal))) refuse('files of one Paimon table');
}
