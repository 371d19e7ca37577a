import type { TableName } from '../../sql/lifting/stand-in.js';
import type { IcebergSource, IcebergTables } from '../iceberg/iceberg-tables.js';
import type { Relation } from './catalog.js';

/** Every version and look-up table that is opened from it is of one commit. */
export function icebergRelation(
  tables: IcebergTables,
  name: TableName,
  source: IcebergSource,
  signal: AbortSignal,
): Relation {
  return {
    name,
    source,
    properties: async () => (await tables.metadataOf(name, source, signal)).json.properties,
    columns: () => tables.columns(name, source, signal),
    open: (choice) =>
      tables.open(choice.lookup ? { ...name, name: `${name.name}$${choice.lookup}` } : name, source, choice),
  };
}
