import { expect, it } from 'vitest';
import { usePlanner } from '../planning.js';

const plan = usePlanner();

it('lets every task read a small table itself', async () => {
  const { outline } = await plan('SELECT s.amount FROM sales s JOIN shops p ON s.shop = p.id');
  expect(outline).toEqual(['many -> result: Join inner on shop = id | Scan sales | Scan shops (broadcast)']);
});

it('partitions two large sides', async () => {
  const { outline } = await plan('SELECT s.amount FROM sales s JOIN returns r USING (buyer)');
  expect(outline).toEqual([
    'many -> by buyer: Scan returns',
    'many -> by buyer: Scan sales',
    'many -> result: Join inner on buyer = buyer | Read stage 2 (partitioned) | Read stage 1 (partitioned)',
  ]);
});

it('joins tables that are stored by the key in place', async () => {
  const { outline } = await plan('SELECT s.amount FROM sales s JOIN returns r USING (id)');
  expect(outline).toEqual([
    'many -> result: Join inner on id = id | Scan sales (by ranges of id) | Scan returns (by ranges of id)',
  ]);
});

it('broadcasts a side that turns out small, and leaves the other where it is', async () => {
  const { outline } = await plan('SELECT s.amount FROM sales s JOIN returns r USING (buyer)', {}, 10);
  expect(outline).toEqual([
    'many -> by buyer: Scan returns',
    'many -> result: Join inner on buyer = buyer | Scan sales | Read stage 1 (broadcast)',
  ]);
});

it('broadcasts nothing when the limit is zero', async () => {
  const { outline } = await plan('SELECT s.amount FROM sales s JOIN shops p ON s.shop = p.id', {
    broadcast_limit_bytes: 0,
  });
  expect(outline).toEqual([
    'one -> by id: Scan shops',
    'many -> by shop: Scan sales',
    'many -> result: Join inner on shop = id | Read stage 2 (partitioned) | Read stage 1 (partitioned)',
  ]);
});

it('broadcasts over the limit when there is no key to partition by', async () => {
  const { outline } = await plan('SELECT s.amount FROM sales s JOIN shops p ON s.shop < p.id', {
    broadcast_limit_bytes: 0,
  });
  expect(outline).toEqual(['many -> result: Join inner on (shop < id) | Scan sales | Scan shops (broadcast)']);
});

it('computes a volatile side once, however small', async () => {
  const { outline } = await plan(
    'SELECT s.amount, r FROM sales s JOIN (SELECT id, random() AS r FROM shops) p ON s.shop = p.id',
  );
  expect(outline).toEqual([
    'one -> shuffle: Compute random() | Scan shops',
    'many -> result: Join inner on shop = id | Scan sales | Read stage 1 (broadcast)',
  ]);
});

it('runs a positional join in one task', async () => {
  const { outline } = await plan('SELECT s.id, r.id FROM sales s POSITIONAL JOIN returns r');
  expect(outline).toEqual([
    'many -> shuffle: Scan sales',
    'many -> shuffle: Scan returns',
    'one -> result: Join position inner | Read stage 1 | Read stage 2',
  ]);
});

it('runs an ASOF join that keeps its right rows in one task', async () => {
  const { outline } = await plan(
    'SELECT s.id, r.id FROM sales s ASOF RIGHT JOIN returns r ON s.buyer = r.buyer AND s.id >= r.id',
  );
  expect(outline).toEqual([
    'many -> shuffle: Scan sales',
    'many -> shuffle: Scan returns',
    'one -> result: Join asof right on buyer = buyer AND (id >= id) | Read stage 1 | Read stage 2',
  ]);
});

it('moves only the rows that match a small side which it cannot broadcast', async () => {
  const { outline } = await plan('SELECT s.id FROM (FROM returns WHERE shop = 1) r LEFT JOIN sales s USING (buyer)');
  expect(outline[1]).toBe('many -> by buyer: Join semi on buyer = buyer | Scan sales | Read stage 1 (broadcast)');
});

it('moves all the rows of a side that the join preserves', async () => {
  const { outline } = await plan('SELECT s.id FROM (FROM returns WHERE shop = 1) r FULL JOIN sales s USING (buyer)');
  expect(outline).toContain('many -> by buyer: Scan sales');
});
