import { expect, it } from 'vitest';
import { groupBy } from '../../../../lib/basics/collections.js';
import { keysOf, type Plan, REMOTE, Simulation, times } from './simulation.js';

const TABLES = Array.from({ length: 12 }, (_, index) => `table-${index}`);
const uneven = (count: number, seed: number) =>
  Array.from({ length: count }, (_, index) => 200 + (((index + 1) * seed * 37) % 11) * 20);
const agreement = (a: string[], b: string[]) => a.filter((leaf, index) => leaf === b[index]).length / a.length;

function run(simulation: Simulation, plan: Plan) {
  const job = simulation.add(plan);
  while (job.elapsedMs === undefined) simulation.pass(10);
  return job;
}

it('sends a query of one task to the same leaf every time, and other tables to other leaves', () => {
  const simulation = new Simulation([4, 4, 4]);
  const round = () => TABLES.map((table) => run(simulation, { stages: [[10]], keys: keysOf(table, 1) }).leaves[0]);
  const first = round();
  expect([new Set(first).size, round()]).toEqual([3, first]);
});

it('lands two tasks on two idle leaves the same way round, wherever the second begins', () => {
  const simulation = new Simulation([1, 1]);
  for (const table of TABLES) {
    const [key, ...others] = keysOf(table, 6);
    const jobs = others.map((other) => run(simulation, { stages: [[10, 10]], keys: [key!, other] }));
    expect(new Set(jobs.map(({ leaves }) => leaves.join())).size).toBe(1);
    expect(jobs.map(({ elapsedMs }) => elapsedMs)).toEqual(times(5, 10));
  }
});

it.each([
  [100, 200],
  [200, 100],
])('keeps that way round when the leaves fall free after %i and %i ms', (...busyMs) => {
  for (const table of TABLES) {
    const simulation = new Simulation([1, 1]);
    const plan = { job: 'a', stages: [[300, 300]], keys: keysOf(table, 2) };
    const { leaves } = run(simulation, plan);
    simulation.add({ job: 'a', stages: [busyMs] });
    expect(run(simulation, plan).leaves).toEqual(leaves);
  }
});

it.each([{}, REMOTE])('brings most tasks of a long stage back to their leaves, though their times differ', (hints) => {
  const simulation = new Simulation([2, 2, 2, 2]);
  const scan = (seed: number) => run(simulation, { stages: [uneven(120, seed)], keys: keysOf('sales', 120), hints });
  expect(agreement(scan(1).leaves, scan(2).leaves)).toBeGreaterThan(0.7);
});

it('moves few tasks when a leaf joins or is lost', () => {
  const simulation = new Simulation(times(8, 2));
  const scan = () => run(simulation, { stages: [times(200, 100)], keys: keysOf('sales', 200) }).leaves;
  const before = scan();
  simulation.pool.setLeaf('newcomer', 2, 'ready');
  expect(agreement(before, scan())).toBeGreaterThan(0.6);
  simulation.lose('newcomer');
  expect(scan()).toEqual(before);
});

it('spreads tasks with one key over all the leaves, in as many slots as without a key', () => {
  const { starts } = run(new Simulation([8, 8]), { stages: [times(4, 10)], keys: times(4, 7) });
  expect(starts).toMatchObject(Array(4).fill({ at: 0, slots: 4 }));
  expect([...groupBy(starts, ({ leaf }) => leaf).values()].map(({ length }) => length)).toEqual([2, 2]);
});

it('gives a lone task an idle leaf rather than a corner of its own', () => {
  const simulation = new Simulation([4, 4]);
  const plan = { stages: [[10]], keys: keysOf('sales', 1) };
  const [home] = run(simulation, plan).leaves;
  const other = home === 'leaf-0' ? 'leaf-1' : 'leaf-0';
  simulation.add({ stages: [[1000, 1000, 1000, 10]], hints: { avoid: [other] } });
  simulation.add({ stages: [times(4, 10)], hints: { avoid: [home!] } });
  simulation.pass(100);
  expect(simulation.pool.leaves.byId.get(home!)?.freeSlots).toBe(1);
  expect(run(simulation, plan).starts).toMatchObject([{ leaf: other, slots: 4 }]);
});

it('keeps a retry off its own leaf when it failed there, and ahead of first attempts', () => {
  const simulation = new Simulation([1, 1]);
  const keys = keysOf('sales', 8);
  const avoid = run(simulation, { stages: [[10]], keys }).leaves;
  simulation.add({ job: 'a', stages: [times(8, 100)], keys, hints: REMOTE });
  simulation.pass(50);
  const retry = run(simulation, { job: 'a', stages: [[100]], keys, hints: { isRetry: true, avoid } });
  expect([retry.elapsedMs, retry.leaves[0] === avoid[0]]).toEqual([150, false]);
});

it('keeps every slot busy, and shares them by weight, when one leaf is first for every key', () => {
  const simulation = new Simulation([2, 2, 2, 2], { heavy: 3 });
  const jobs = ['heavy', 'default', 'default'].map((reservation, index) =>
    simulation.add({ stages: [uneven(200, index + 1)], reservation, keys: times(200, 7), hints: REMOTE }),
  );
  simulation.pass(5000, () => expect(jobs.map(({ query }) => query.claim.heldSlots)).toEqual([6, 1, 1]));
});
