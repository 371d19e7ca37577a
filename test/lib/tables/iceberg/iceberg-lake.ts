import { type TableOptions, TableWriter } from '../../../support/iceberg/table-writer.js';
import { openLake } from '../lake.js';

/** A lake in which tests write Iceberg tables. */
export async function openIcebergLake() {
  const lake = await openLake();
  return {
    ...lake,
    create: (name: string, options: TableOptions) => new TableWriter(lake.at(name), options),
    /** The first column, sorted. */
    values: async (sql: string) => (await lake.rows(`FROM (${sql}) ORDER BY 1`)).map(([value]) => value),
  };
}
