import { basename, dirname, resolve } from 'node:path';
import { NunatakError, unreadable } from '../errors.js';
import type { ObjectStore } from '../storage/object-store.js';
import type { CatalogConfig } from './catalog.js';
import { isHidden, tableNameOf } from './files/data-files.js';
import { rootOfGlob } from './files/glob.js';

/** Fails when a configured location does not exist, so that a mistyped flag is seen at the start. */
export async function checkLocations({ lake, tables }: CatalogConfig, store: ObjectStore): Promise<void> {
  for (const location of [lake ?? '', ...tables.map((table) => table.location)]) {
    if (/^\w+:\/\//.test(location)) throw new NunatakError('UNSUPPORTED', `${location} is not on a local disk`);
  }
  if (lake !== undefined) await checkLake(lake, store);
  for (const { name, location } of tables) {
    if (!(await store.stat(location)) && !(await rootOfGlob(store, location))) {
      throw new NunatakError('NOT_FOUND', `The location of table ${name}, ${resolve(location)}, does not exist`);
    }
  }
}

async function checkLake(lake: string, store: ObjectStore): Promise<void> {
  const folder = resolve(lake);
  const found = await store.stat(lake);
  if (!found || !('folder' in found)) {
    const advice = found ? `. For one file, use --table NAME=${lake} or --lake ${dirname(lake)}.` : '';
    throw new NunatakError('NOT_FOUND', `The lake ${folder} is not a folder${advice}`);
  }
  const children = await store.children(lake).catch(unreadable('the lake'));
  const candidates = children.filter((child) => !isHidden(child.name) && tableNameOf(child));
  if (candidates.length > 0 && candidates.every(({ name, isFolder }) => isFolder && name.includes('='))) {
    const advice = `Use --table ${basename(folder)}=${folder}, or --lake ${dirname(folder)}.`;
    throw new NunatakError('INVALID_QUERY', `${folder} holds the partitions of one table, not tables. ${advice}`);
  }
}
