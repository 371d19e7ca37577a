import { expect, it } from 'vitest';
import { usePlanner } from '../planning.js';

const plan = usePlanner();

it('brings the rows of each partition together', async () => {
  const { outline } = await plan('SELECT sum(amount) OVER (PARTITION BY buyer ORDER BY id) FROM sales');
  expect(outline).toEqual([
    'many -> by buyer: Scan sales',
    'many -> result: Window sum_1 = sum(amount) | Read stage 1 (partitioned)',
  ]);
});

it('needs no exchange to partition by the key that the table is stored by', async () => {
  const { outline } = await plan('SELECT sum(amount) OVER (PARTITION BY id ORDER BY shop) FROM sales');
  expect(outline).toEqual(['many -> result: Window sum_1 = sum(amount) | Scan sales (by ranges of id)']);
});

it('runs a window without partitions in one task', async () => {
  const { outline } = await plan('SELECT sum(amount) OVER (ORDER BY id) FROM sales');
  expect(outline).toEqual(['many -> shuffle: Scan sales', 'one -> result: Window sum_1 = sum(amount) | Read stage 1']);
});

it('leaves a small table to one task', async () => {
  const { outline } = await plan('SELECT sum(amount) OVER (PARTITION BY buyer ORDER BY id) FROM shops');
  expect(outline).toEqual(['one -> result: Window sum_1 = sum(amount) | Scan shops']);
});

it('drops the rows that rank too low in each task, before they move', async () => {
  const { outline } = await plan(
    'SELECT id FROM sales QUALIFY rank() OVER (PARTITION BY shop ORDER BY amount) <= 3',
    {},
    2400,
  );
  expect(outline).toEqual([
    'many -> by shop: Filter (rank_1 <= 3) | Window rank_1 = rank() | Scan sales',
    'one -> result: Filter (rank_1 <= 3) | Window rank_1 = rank() | Read stage 1',
  ]);
});

it.each([
  ['partitions of few rows', 'rank() OVER (PARTITION BY buyer ORDER BY amount) <= 3'],
  ['the worst ranks', 'rank() OVER (PARTITION BY shop ORDER BY amount) > 3'],
  ['a share of the rows', 'ntile(9) OVER (PARTITION BY shop ORDER BY amount) <= 3'],
])('moves every row for %s', async (_, condition) => {
  const { outline } = await plan(`SELECT id FROM sales QUALIFY ${condition}`);
  expect(outline[0]).toMatch(/: Scan sales$/);
});
