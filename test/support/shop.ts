/** A lake with a table of sales and one of shops, which plain DuckDB has too and changes in step. */
import { expect } from 'vitest';
import type { QueryRequest } from '../../lib/protocol/job.js';
import { expectSameAnswer, openDuckDb } from './duckdb.js';
import { startWarehouse, temporaryFolder } from './warehouse.js';

/** Over ten months, with NULLs in every column but `id`. */
export const salesRows = (from: number, to: number) => `
  SELECT i AS id, nullif(i % 7, 6)::INTEGER AS shop, ['tea', 'jam', 'rye', 'oil', NULL][1 + i % 5] AS item,
    CASE WHEN i % 11 > 0 THEN (i * 37 % 1000 / 7)::DECIMAL(9, 2) END AS price, nullif(i % 13, 0)::INTEGER AS units,
    ['0.0', '-0.0', '1.5', NULL][1 + i % 4]::DOUBLE AS weight,
    CASE WHEN i % 97 > 0 THEN DATE '2024-01-01' + (i * 7 % 300)::INTEGER END AS day,
    TIMESTAMP '2024-01-01' + INTERVAL (i * 211 % 400000) MINUTE AS paid
  FROM range(${from}, ${to}) t(i)`;

export const SHOP_ROWS = `SELECT i::INTEGER AS shop, ['north', 'south'][1 + i % 2] AS region, 'shop ' || i AS name FROM range(5) t(i)`;

type Settings = QueryRequest['settings'];

export async function startShop(options: Parameters<typeof startWarehouse>[0] = {}) {
  const folder = temporaryFolder();
  const [warehouse, duckDb] = await Promise.all([startWarehouse({ lake: folder.path, ...options }), openDuckDb()]);
  /** Runs a statement in both. */
  const both = async (sql: string) => {
    await duckDb.answer(sql.replace(/PARTITIONED BY \(.*?\) AS/, 'AS'));
    return warehouse.query(sql);
  };
  await both(`CREATE TABLE sales PARTITIONED BY (month(day)) AS ${salesRows(0, 3000)}`);
  await both(`CREATE TABLE shops AS ${SHOP_ROWS}`);
  return {
    ...warehouse,
    lake: folder.path,
    duckDb,
    both,
    /** Fails unless the answer is plain DuckDB's. Returns the stats. */
    async check(sql: string, settings: Settings = {}) {
      await duckDb.answer(`SET TimeZone = '${settings?.time_zone ?? 'UTC'}'`);
      const actual = await warehouse.query(sql, settings);
      expectSameAnswer(actual, await duckDb.answer(sql), { ordered: /ORDER BY [^()]*$/.test(sql) });
      expect(actual.stats.fallback).toBeNull();
      return actual.stats;
    },
    explain: async (sql: string, settings?: Settings) =>
      (await warehouse.query(`EXPLAIN ${sql}`, settings)).rows.flat().join('\n'),
    async stop() {
      await warehouse.stop();
      duckDb.close();
      folder.remove();
    },
  };
}

export type Shop = Awaited<ReturnType<typeof startShop>>;
