import { afterAll } from 'vitest';
import { openDuckDb } from '../../../support/duckdb.js';
import { startWarehouse, temporaryFolder } from '../../../support/warehouse.js';

/** An empty lake that lasts as long as the test file, and plain DuckDB beside it. */
export async function openEmptyLake() {
  const folder = temporaryFolder();
  const [warehouse, duckDb] = await Promise.all([startWarehouse({ lake: folder.path }), openDuckDb()]);
  afterAll(async () => {
    await warehouse.stop();
    duckDb.close();
    folder.remove();
  });
  const rows = async (sql: string) => (await warehouse.query(sql)).rows;
  const records = async (sql: string, ...rest: [Parameters<typeof warehouse.query>[1]?, string[]?]) => {
    const answer = await warehouse.query(sql, ...rest);
    return answer.rows.map((row) => Object.fromEntries(answer.columns.map(({ name }, at) => [name, row[at]])));
  };
  return { path: folder.path, warehouse, duckDb, rows, records };
}
