import { expect, it } from 'vitest';
import { usePlanner } from './planning.js';

const plan = usePlanner();
const tasksOf = async (totals: number) => {
  const list = Array.from({ length: totals }, (_, at) => `(SELECT max(amount) FROM returns WHERE shop = ${at})`);
  return (await plan(`SELECT ${list.join(', ')}`)).stages.slice(0, totals).map(({ tasks }) => tasks);
};

it('gives a stage that runs alone a task for each slot, and stages that start together a share each', async () => {
  expect(await tasksOf(1)).toEqual([8]);
  expect(await tasksOf(6)).toEqual([2, 2, 2, 2, 2, 2]);
});
