import { expect, test } from 'vitest';
import { isLongPrefix } from '../../../lib/planner/large-pipeline.js';
import { openLake } from '../tables/lake.js';
import { usePlanner } from './planning.js';

const plan = usePlanner();
const { warehouse, write } = await openLake();
await write('large.parquet', 'SELECT i, hash(i) AS h FROM range(1500000) t(i)');
await write('small.parquet', 'SELECT i FROM range(100) t(i)');

test.each([
  ['FROM large', 'Stage 1: 2 tasks -> result'],
  ['FROM large JOIN small ON h % 100 = small.i', 'Stage 1: 2 tasks -> result'],
  ['FROM large UNION ALL FROM large', 'Stage 1: 2 tasks -> result'],
  ['FROM small', 'Stage 1: 1 task -> result'],
  ['FROM large WHERE i = 5', 'Stage 1: 1 task -> result'],
  ['FROM large a JOIN large b USING (h)', 'Stage 1: 1 task -> result'],
  ['SELECT h % 10, count(*) FROM large GROUP BY 1', 'Stage 1: 1 task -> result'],
])('on one leaf, %s is planned as %s', async (sql, stage) => {
  expect((await warehouse.query(`EXPLAIN ${sql}`)).rows[0]).toEqual([stage]);
});

test("the tasks' rows come in the table's order", async () => {
  const { rows, stats } = await warehouse.query('SELECT i, h FROM large WHERE h % 1000 = 0');
  const numbers = rows.map(([i]) => Number(i));
  expect(stats.stages).toMatchObject([{ tasks: 2 }]);
  expect(numbers).toEqual(numbers.toSorted((a, b) => a - b));
  expect(numbers.at(-1)).toBeGreaterThan(1_400_000);
});

test.each([
  ['FROM sales LIMIT 5000000', true],
  ['FROM sales OFFSET 5', true],
  ['FROM sales LIMIT 5', false],
  ['FROM sales WHERE amount > 1 LIMIT 5000000', false],
  ['FROM sales ORDER BY amount LIMIT 5000000', false],
])('whether one thread writes the result of %s is %s', async (sql, expected) => {
  const { stages, facts } = await plan(sql, { max_stage_tasks: 1 });
  expect(isLongPrefix(stages.at(-1)!.plan, facts)).toBe(expected);
});
