import { expect, it } from 'vitest';
import { usePlanner } from '../planning.js';

const plan = usePlanner();

it('runs a costly CTE once for all its readers', async () => {
  const { outline } = await plan(
    'WITH c AS MATERIALIZED (SELECT buyer, count(*) AS n FROM sales GROUP BY buyer HAVING n > 1) SELECT a.n FROM c a JOIN c b ON a.buyer = b.buyer AND a.n <= b.n',
  );
  expect(outline).toEqual([
    'many -> by buyer: Partial aggregate by buyer: count(*) | Scan sales',
    'many -> by buyer: Filter (count(*) > 1) | Merge aggregate by buyer | Read stage 1 (partitioned)',
    'many -> result: Join inner on buyer = buyer AND (count(*) <= count(*)) | Read stage 2 (partitioned) | Read stage 2 (partitioned)',
  ]);
});

it('copies a CTE that is cheaper to compute than to move', async () => {
  const { outline } = await plan(
    'WITH c AS MATERIALIZED (SELECT id FROM shops) FROM c UNION ALL FROM c UNION ALL SELECT id FROM sales',
  );
  expect(outline).toEqual(['many -> result: UNION ALL | Scan shops | Scan shops | Scan sales']);
});

it('does not copy a volatile CTE', async () => {
  const { outline } = await plan(
    'WITH c AS MATERIALIZED (SELECT random() FROM shops) FROM c UNION ALL FROM c UNION ALL SELECT amount FROM sales',
  );
  expect(outline).toEqual([
    'one -> shuffle: Compute random() | Scan shops',
    'many -> result: UNION ALL | Read stage 1 | Read stage 1 | Scan sales',
  ]);
});

it('does not copy a CTE that picks among rows', async () => {
  const { outline } = await plan(
    'WITH c AS MATERIALIZED (SELECT id FROM shops LIMIT 5) FROM c UNION ALL FROM c UNION ALL SELECT id FROM sales',
  );
  expect(outline).toEqual([
    'one -> shuffle: Limit 5 | Scan shops',
    'many -> result: UNION ALL | Read stage 1 | Read stage 1 | Scan sales',
  ]);
});
