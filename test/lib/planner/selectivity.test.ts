import { expect, it } from 'vitest';
import { usePlanner } from './planning.js';

const plan = usePlanner();

it('expects an IN list to keep the share of rows that its length suggests', async () => {
  const { stages } = await plan('SELECT id FROM sales WHERE shop IN (3, 20, 71)');
  expect(stages[0]!.estimatedRows).toBeCloseTo(3e6, -3);
});
