import { expect, it } from 'vitest';
import { usePlanner } from '../planning.js';

const plan = usePlanner();

it('needs no exchange for UNION ALL', async () => {
  const { outline } = await plan('SELECT buyer FROM sales UNION ALL SELECT buyer FROM returns');
  expect(outline).toEqual(['many -> result: UNION ALL | Scan sales | Scan returns']);
});

it('makes a stage of an arm that must run once', async () => {
  const { outline } = await plan('SELECT buyer FROM sales UNION ALL FROM range(3)');
  expect(outline).toEqual([
    'one -> shuffle: Call range(3) | Values: 1 row',
    'many -> result: UNION ALL | Scan sales | Read stage 1',
  ]);
});

it('partitions both arms of EXCEPT ALL alike', async () => {
  const { outline } = await plan('SELECT buyer FROM sales EXCEPT ALL SELECT shop FROM returns');
  expect(outline).toEqual([
    'many -> by buyer: Scan sales',
    'many -> by shop: Scan returns',
    'many -> result: EXCEPT ALL | Read stage 1 (partitioned) | Read stage 2 (partitioned)',
  ]);
});

it('does not partition by a collated column', async () => {
  const { outline } = await plan(
    'SELECT note COLLATE NOCASE, buyer FROM sales INTERSECT ALL SELECT note, buyer FROM returns',
  );
  expect(outline).toEqual([
    'many -> by buyer: Compute (note COLLATE "NOCASE") | Scan sales',
    'many -> by buyer: Scan returns',
    'many -> result: INTERSECT ALL | Read stage 1 (partitioned) | Read stage 2 (partitioned)',
  ]);
});

it('runs in one task when no column can be hashed', async () => {
  const { outline } = await plan('SELECT note COLLATE NOCASE FROM sales INTERSECT ALL SELECT note FROM returns');
  expect(outline).toEqual([
    'many -> shuffle: Compute (note COLLATE "NOCASE") | Scan sales',
    'many -> shuffle: Scan returns',
    'one -> result: INTERSECT ALL | Read stage 1 | Read stage 2',
  ]);
});

it('drops duplicates before they move, unless they count', async () => {
  const firstStage = async (operator: string) =>
    (await plan(`SELECT shop FROM sales ${operator} SELECT shop FROM returns`)).outline[0];
  expect(await firstStage('EXCEPT')).toBe('many -> by shop: Distinct by shop | Scan sales');
  expect(await firstStage('EXCEPT ALL')).toBe('many -> by shop: Scan sales');
});
