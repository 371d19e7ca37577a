import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, onTestFinished } from 'vitest';
import type { Options } from '../../../../services/cli/options/options.js';
import { TableWriter } from '../../../support/iceberg/table-writer.js';
import { type CatalogOptions, startFakeCatalog } from '../../../support/rest-catalog.js';
import { startWarehouse, temporaryFolder } from '../../../support/warehouse.js';

/** Makes Iceberg tables with one column, `n`, and one value in it. They last until the end of the test file. */
export function tableMaker() {
  const folder = temporaryFolder();
  afterAll(folder.remove);
  return async (n: number, path = join(folder.path, randomUUID())) => {
    const table = new TableWriter(path, { columns: { n: 'int' } });
    await table.append(`SELECT ${n}`);
    return table;
  };
}

/** A catalog `prod`, and a warehouse that is connected to it, until the end of the running test. */
export async function connect(
  options: CatalogOptions = {},
  properties: Record<string, string> = {},
  stores?: Options['stores'],
) {
  const catalog = await startFakeCatalog(options);
  onTestFinished(catalog.stop);
  const warehouse = await startWarehouse({ catalogs: [{ name: 'prod', url: catalog.url, properties }], stores });
  onTestFinished(warehouse.stop);
  const rows = async (...request: Parameters<typeof warehouse.query>) => (await warehouse.query(...request)).rows;
  return { catalog, warehouse, rows };
}
