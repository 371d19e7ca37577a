import { memoize } from '../../basics/memoize.js';
import { NunatakError } from '../../errors.js';
import type { TableName } from '../../sql/lifting/stand-in.js';
import type { ObjectStore } from '../../storage/object-store.js';
import type { PaimonSource } from '../paimon/metadata/locate.js';
import type { PaimonTables } from '../paimon/paimon-tables.js';
import type { Relation } from './catalog.js';

/**
 * Every version and look-up table that is opened from it is of one commit. `place` is the table's location as a catalog
 * records it, or where it has been found. Nothing is read before it is needed.
 */
export function paimonRelation(
  tables: PaimonTables,
  name: TableName,
  place: string | PaimonSource,
  signal: AbortSignal,
  lister?: ObjectStore,
): Relation {
  const branch = memoize(async () => {
    const source = typeof place === 'string' ? await tables.locate(name, place, signal) : place;
    return tables.branch(name, source, signal, lister);
  });
  return {
    name,
    whyReadOnly:
      'it is a Paimon table, which Nunatak only reads. For a copy that can be changed, use CREATE TABLE ... AS.',
    columns: async () => tables.columns(await branch()),
    open(choice) {
      if (choice.lookup === 'rows')
        throw new NunatakError('UNSUPPORTED', `${name.name} is a Paimon table, and those have no $rows table`);
      return {
        name: choice.lookup ? { ...name, name: `${name.name}$${choice.lookup}` } : name,
        snapshot: async (request) => tables.snapshot(name, await branch(), choice, request),
      };
    },
  };
}
