import { readdirSync } from 'node:fs';
import { afterAll, expect, it } from 'vitest';
import { EnginePool, NO_FILES } from '../../../../lib/sql/engine-pool.js';
import { StandIns } from '../../../../lib/sql/lifting/stand-in.js';
import { temporaryFolder } from '../../../support/warehouse.js';

const folder = temporaryFolder();
const engines = new EnginePool({ size: 1, scratch: folder.path });
const standIns = new StandIns(folder.path);
afterAll(() => {
  engines.close();
  folder.remove();
});

/** The rows that the optimiser expects of a query over a table `t` with one column `n`. */
function estimate(sql: string, rows: number, distinct?: number) {
  const schema = { catalog: 'lake', schema: 'main' };
  const table = { name: { ...schema, name: 't' }, rows, columns: [{ name: 'n', type: 'BIGINT', distinct }] };
  return engines.use(NO_FILES, undefined, async (engine) => {
    await engine.configure({ disabled_optimizers: 'statistics_propagation' });
    const plan = await standIns.use(engine, [table], schema, () => engine.read(`EXPLAIN (FORMAT json) ${sql}`));
    return Number(/"Estimated Cardinality": "(\d+)"/.exec(String(plan.value(1, 0)))?.[1]);
  });
}

it.each([63, 64, 1_234_567, 5_000_000_000_000])('shows the optimiser a table of %i rows', async (rows) => {
  expect(await estimate('FROM t', rows)).toBe(rows);
});

it("shows the optimiser a column's distinct count", async () => {
  expect(await estimate('FROM t WHERE n = 1', 1_000_000, 1000)).toBe(1000);
  expect(await estimate('FROM t WHERE n = 1', 1_000_000, 10)).toBe(100_000);
});

it('removes its files when the query fails', async () => {
  await expect(estimate('SELECT absent FROM t', 5)).rejects.toThrow(/absent/);
  expect(readdirSync(folder.path).filter((name) => name.endsWith('.parquet'))).toEqual([]);
});
