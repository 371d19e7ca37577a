import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect } from 'vitest';
import { expectSameAnswer, openDuckDb } from '../../support/duckdb.js';
import { PLAN_SHAPES, startWarehouse, temporaryFolder } from '../../support/warehouse.js';

export const SHAPES = [PLAN_SHAPES.oneTask, PLAN_SHAPES.broadcast];

/** An empty lake with a warehouse over it and plain DuckDB beside it, until the end of the test file. */
export async function openLake() {
  const folder = temporaryFolder();
  const path = join(folder.path, 'lake');
  mkdirSync(path);
  const [duck, warehouse] = [await openDuckDb(), await startWarehouse({ lake: path })];
  afterAll(async () => {
    await warehouse.stop();
    duck.close();
    folder.remove();
  });
  const at = (name: string) => join(path, name);
  return {
    path,
    at,
    duck,
    warehouse,
    query: warehouse.query,
    rows: async (...request: Parameters<typeof warehouse.query>) => (await warehouse.query(...request)).rows,
    write: (name: string, query: string, options?: string) => duck.write(at(name), query, options),
    put(name: string, content: string | Uint8Array = '') {
      mkdirSync(dirname(at(name)), { recursive: true });
      writeFileSync(at(name), content);
    },
    /** Shows plain DuckDB a folder of the lake as a table. */
    attach: (table: string) => duck.attach(path, table),
    async expectAsDuckDb(sql: string, reference = sql) {
      const expected = await duck.answer(reference);
      for (const shape of SHAPES) expectSameAnswer(await warehouse.query(sql, shape), expected);
    },
  };
}

export async function expectFailure(work: Promise<unknown>, code: string, text: string) {
  await expect(work).rejects.toMatchObject({ code, message: expect.stringContaining(text) });
}
