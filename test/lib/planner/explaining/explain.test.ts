import { expect, it } from 'vitest';
import { usePlanner } from '../planning.js';

const plan = usePlanner();

it('names computed columns by their expressions, and shows no step for a cast', async () => {
  const { outline } = await plan(
    'SELECT shop::INTEGER AS s, sum(amount) + 1 AS total FROM shops GROUP BY s ORDER BY total',
  );
  expect(outline).toEqual([
    'one -> result: Sort by (sum(amount) + 1.0) | Compute (sum(amount) + 1.0) | Aggregate by shop: sum(amount) | Scan shops',
  ]);
});

it('labels a column whose expression is long', async () => {
  const { outline } = await plan(
    'SELECT rank() OVER (PARTITION BY shop ORDER BY amount) AS place FROM shops ORDER BY place',
  );
  expect(outline).toEqual(['one -> result: Sort by rank_1 | Window rank_1 = rank() | Scan shops']);
});

it('gives the columns of a recursion the names of its anchor', async () => {
  const { outline } = await plan(
    'WITH RECURSIVE r(n) AS (SELECT id FROM shops UNION SELECT n + 1 FROM r WHERE n < 9) FROM r',
  );
  expect(outline).toEqual([
    'one -> result: With cte | Recursion cte | Scan shops | Compute (id + 1) | Filter (id < 9) | Read cte | Read cte',
  ]);
});
