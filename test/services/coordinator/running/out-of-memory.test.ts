import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { sum } from '../../../../lib/basics/collections.js';
import { type Comparison, startComparison } from '../../../differential/comparison.js';
import { expectSameAnswer } from '../../../support/duckdb.js';

// Real DuckDB, with 50 MB of text in a file so small that the planner expects no trouble.
let comparison: Comparison;
beforeAll(async () => {
  const rows = "SELECT i % 500 AS k, repeat('x', 4000) || i AS note FROM range(12288) t(i)";
  comparison = await startComparison(
    async (duckdb, lake) => {
      await duckdb.write(join(lake, 'notes', '0.parquet'), rows, 'ROW_GROUP_SIZE 2048');
      await duckdb.attachLake(lake);
    },
    { memory: 64 * 1024 ** 2 },
  );
});
afterAll(() => comparison.stop());

const MEDIANS = 'SELECT k, md5(median(note)) FROM notes GROUP BY k';

/** Checks the answer, and that memory did run out. */
async function stagesOf(settings: Record<string, number>) {
  const answer = await comparison.warehouse.query(MEDIANS, settings);
  expectSameAnswer(answer, await comparison.duckdb.answer(MEDIANS));
  expect(sum(answer.stats.stages, ({ retries }) => retries.outOfMemory ?? 0)).toBeGreaterThan(0);
  return answer.stats.stages;
}

it('a task that runs out of memory is split', async () => {
  const stages = await stagesOf({ target_task_bytes: 1, max_stage_tasks: 2 });
  expect(Math.max(...stages.map(({ tasks }) => tasks))).toBeGreaterThan(2);
});

it('a query that runs out of memory in one task is planned again in stages', async () => {
  expect((await comparison.warehouse.query(`EXPLAIN ${MEDIANS}`)).rows.join()).not.toContain('Stage 2');
  expect((await stagesOf({})).length).toBeGreaterThan(1);
});

it('a value that fits no leaf ends the query with advice, and the next one runs', async () => {
  await expect(comparison.warehouse.query('SELECT list(note) FROM notes')).rejects.toMatchObject({
    code: 'LIMIT_EXCEEDED',
    message: expect.stringMatching(/ran out of memory with 64.0 MiB.*--memory/),
  });
  expect((await comparison.warehouse.query('SELECT max(k) FROM notes')).rows).toEqual([['499']]);
});
