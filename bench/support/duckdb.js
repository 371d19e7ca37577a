import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';

/** Plain DuckDB on every core, with a view of each folder in a lake. Returns a function from SQL to rows. */
export async function openDuckDb(lake) {
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
  const connection = await instance.connect();
  await connection.run("SET TimeZone = 'UTC'");
  for (const name of await readdir(lake)) {
    const files = join(lake, name, '**', '*.parquet').replaceAll("'", "''");
    await connection.run(`CREATE VIEW "${name.replaceAll('"', '""')}" AS FROM read_parquet('${files}')`);
  }
  return async (sql) => (await connection.runAndReadAll(sql)).getRowsJson();
}

/** In any order. Sums of floating-point numbers depend on the order of their terms, so their last digits may differ. */
export function haveSameRows(actual, expected) {
  const exactPart = (row) =>
    JSON.stringify(row.map((value) => (typeof value === 'number' ? value.toPrecision(5) : value)));
  const sorted = (rows) => rows.toSorted((a, b) => exactPart(a).localeCompare(exactPart(b))).flat();
  const [values, wanted] = [sorted(actual), sorted(expected)];
  const isSame = (a, b) =>
    typeof a === 'number' && typeof b === 'number'
      ? Math.abs(a - b) <= 1e-9 * Math.abs(b)
      : JSON.stringify(a) === JSON.stringify(b);
  return values.length === wanted.length && values.every((value, index) => isSame(value, wanted[index]));
}
