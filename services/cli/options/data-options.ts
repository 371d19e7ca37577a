/** Turns the options that say where tables are into what the services take. Secrets are read only by a role that needs them. */
import { fileURLToPath } from 'node:url';
import { absolute } from '../../../lib/storage/locations.js';
import type { StoreConfig } from '../../../lib/storage/store-config.js';
import { optionsByTable } from '../../../lib/tables/files/table-options.js';
import type { CoordinatorOptions } from '../../coordinator/coordinator.js';
import type { CatalogEntry } from './long-forms.js';
import type { Options } from './options.js';
import { reveal } from './secrets.js';

export type DataOptions = Pick<
  Options,
  'lake' | 'table' | 'tableOption' | 'catalog' | 'catalogs' | 'pathMap' | 'stores'
>;

export function catalogOf({
  lake,
  table,
  tableOption = [],
  catalog = [],
  catalogs = [],
}: DataOptions): CoordinatorOptions['catalog'] {
  const entries = new Map<string, CatalogEntry>(catalogs.map((entry) => [entry.name, entry]));
  for (const [name, url] of catalog) entries.set(name, { ...entries.get(name), name, url });
  const tableOptions = Object.fromEntries(tableOption);
  // So that a wrong one is seen before any process starts.
  optionsByTable(tableOptions);
  return {
    ...(tableOption.length > 0 && { tableOptions }),
    lake: lake && fromUrl(lake),
    tables: table.map(([name, location]) => ({ name, location: fromUrl(location) })),
    catalogs: [...entries.values()].map(({ name, url, properties = {} }) => ({
      name,
      url,
      properties: Object.fromEntries(
        Object.entries(properties).map(([key, value]) => [key, reveal(value, `${key} of the catalog ${name}`)]),
      ),
    })),
  };
}

export function storesOf({ stores = [] }: DataOptions): StoreConfig[] {
  return stores.map(({ keys, ...store }) => {
    const of = `of the store ${store.prefix}`;
    return {
      ...store,
      keys: keys && {
        accessKeyId: reveal(keys.accessKeyId, `accessKeyId ${of}`),
        secretAccessKey: reveal(keys.secretAccessKey, `secretAccessKey ${of}`),
        sessionToken: keys.sessionToken && reveal(keys.sessionToken, `sessionToken ${of}`),
      },
    };
  });
}

export function pathMapOf({ pathMap = [] }: DataOptions): CoordinatorOptions['pathMap'] {
  return pathMap.map(([from, to]) => ({ from, to: absolute(fromUrl(to)) }));
}

function fromUrl(location: string): string {
  return /^file:\/\/\//i.test(location) ? fileURLToPath(location) : location;
}
