import { expect, it } from 'vitest';
import { usePlanner } from '../planning.js';

const plan = usePlanner();

it('aggregates in each task, and merges few groups in one', async () => {
  const { outline } = await plan('SELECT shop, sum(amount) FROM sales GROUP BY shop');
  expect(outline).toEqual([
    'many -> shuffle: Partial aggregate by shop: sum(amount) | Scan sales',
    'one -> result: Merge aggregate by shop | Read stage 1',
  ]);
});

it('merges many groups in partitions', async () => {
  const { outline } = await plan('SELECT buyer, count(*) FROM sales GROUP BY buyer');
  expect(outline).toEqual([
    'many -> by buyer: Partial aggregate by buyer: count(*) | Scan sales',
    'many -> result: Merge aggregate by buyer | Read stage 1 (partitioned)',
  ]);
});

it('partitions groups that turn out to be more than it guessed', async () => {
  const { outline } = await plan('SELECT shop, count(*) FROM sales GROUP BY shop', {}, 5e7);
  expect(outline).toEqual([
    'many -> shuffle: Partial aggregate by shop: count(*) | Scan sales',
    'many -> by shop: Merge aggregate by shop | Read stage 1',
    'many -> result: Merge aggregate by shop | Read stage 2 (partitioned)',
  ]);
});

it('exchanges the rows of an aggregate that has no state to merge', async () => {
  const { outline } = await plan('SELECT buyer, min(amount, 3) FROM sales GROUP BY buyer');
  expect(outline).toEqual([
    'many -> by buyer: Scan sales',
    'many -> result: Aggregate by buyer: min(amount, 3) | Read stage 1 (partitioned)',
  ]);
});

it('needs no exchange to group by the key that the table is stored by', async () => {
  const { outline } = await plan('SELECT id, count(*) FROM sales GROUP BY id');
  expect(outline).toEqual(['many -> result: Aggregate by id: count(*) | Scan sales (by ranges of id)']);
});

it('needs no second exchange for rows that are already partitioned by one of its keys', async () => {
  const { outline } = await plan(
    'SELECT buyer, n, count(*) FROM (SELECT buyer, rank() OVER (PARTITION BY buyer ORDER BY id) AS n FROM sales) GROUP BY ALL',
  );
  expect(outline).toEqual([
    'many -> by buyer: Scan sales',
    'many -> result: Aggregate by buyer, rank_1: count(*) | Window rank_1 = rank() | Read stage 1 (partitioned)',
  ]);
});

it('drops duplicates before they are exchanged', async () => {
  const { outline } = await plan('SELECT DISTINCT buyer FROM sales');
  expect(outline).toEqual([
    'many -> by buyer: Distinct by buyer | Scan sales',
    'many -> result: Distinct by buyer | Read stage 1 (partitioned)',
  ]);
});

it('leaves a small table to one task', async () => {
  const { outline } = await plan('SELECT shop, count(*) FROM shops GROUP BY shop');
  expect(outline).toEqual(['one -> result: Aggregate by shop: count(*) | Scan shops']);
});

it('adds no stage to an input that fits one task of the forced size', async () => {
  const { outline } = await plan('SELECT shop, count(*) FROM shops GROUP BY shop ORDER BY 2', {
    target_task_bytes: 1e6,
  });
  expect(outline).toEqual(['one -> result: Sort by count(*) | Aggregate by shop: count(*) | Scan shops']);
});
