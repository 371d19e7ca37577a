import { expect, it } from 'vitest';
import { usePlanner } from '../planning.js';

const plan = usePlanner();

it('keeps the best rows of each task, and enough for the offset', async () => {
  const { outline } = await plan('SELECT id FROM sales ORDER BY amount LIMIT 10 OFFSET 5');
  expect(outline).toEqual([
    'many -> shuffle: Top 15 by amount | Scan sales',
    'one -> result: Top 10 offset 5 by amount | Read stage 1',
  ]);
});

it('reads the first rows of a table in one task', async () => {
  const { outline } = await plan('SELECT id FROM sales LIMIT 10');
  expect(outline).toEqual(['one -> result: Limit 10 | Scan sales']);
});

it('searches for the first rows that pass a filter in every task', async () => {
  const { outline } = await plan('SELECT id FROM sales WHERE amount > 5 LIMIT 10');
  expect(outline).toEqual([
    'many -> shuffle: Limit 10 | Filter (amount > 5.0) | Scan sales',
    'one -> result: Limit 10 | Read stage 1',
  ]);
});

it('drops no rows early for an offset without a limit', async () => {
  const { outline } = await plan('SELECT id FROM sales OFFSET 10');
  expect(outline).toEqual(['many -> shuffle: Scan sales', 'one -> result: Limit all offset 10 | Read stage 1']);
});
