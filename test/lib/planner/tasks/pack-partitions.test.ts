import fc from 'fast-check';
import { expect, it } from 'vitest';
import { type Assignment, assignTasks, partsFor } from '../../../../lib/planner/tasks/assign.js';
import { splitTask } from '../../../../lib/planner/tasks/split-task.js';
import type { PartSize, Stage } from '../../../../lib/planner/stage.js';
import type { JoinType, StageRead } from '../../../../lib/sql/plan.js';

/** Assigns a partitioned join whose sides have so many rows in each partition. */
function assign(type: JoinType, sizes: number[][], tasks: number) {
  const [left, right] = [0, 1].map((stage): StageRead => ({
    kind: 'stageRead',
    stage,
    columns: [],
    share: { kind: 'partition' },
    gathered: false,
  })) as [StageRead, StageRead];
  const plan = { kind: 'join', type, matching: 'condition', left, right, keys: [], conditions: [] } as const;
  const stage: Stage = { id: 2, plan, columns: [], tasks, isResult: true, estimatedRows: 0 };
  const sealed = (id: number) => ({
    parts: sizes[id]!.map((rows, partition) => ({ partition, rows, length: rows })).filter(({ rows }) => rows > 0),
    stage: { columns: [], estimatedRows: 0, hash: { keys: [], partitions: sizes[id]!.length } },
  });
  const inputs = { scans: new Map(), types: new Map(), sealed };
  const piecesOf = (task: Assignment<PartSize>) => [left, right].map((it) => partsFor(it, task, sealed(it.stage)));
  const assigned = assignTasks(stage, inputs);
  const loads = assigned.tasks.map((task) =>
    piecesOf(task)
      .flat()
      .reduce((all, { from, to }) => all + to - from, 0),
  );
  return { ...assigned, loads, piecesOf, split: (task: Assignment<PartSize>) => splitTask(task, stage, inputs) };
}

it('merges small partitions by their sizes', () => {
  const { loads, changes } = assign(
    'INNER',
    [
      [60, 10, 50, 20],
      [0, 0, 0, 0],
    ],
    2,
  );
  expect(loads).toEqual([70, 70]);
  expect(changes).toEqual(['merged 4 small partitions into 2 tasks of at most 70 rows']);
});

it('makes no task for empty partitions', () => {
  expect(
    assign(
      'INNER',
      [
        [5, 0, 5, 0],
        [0, 0, 0, 0],
      ],
      4,
    ).loads,
  ).toEqual([5, 5]);
});

it.each([
  ['INNER', 4],
  ['RIGHT', 4],
  ['LEFT', 1],
  ['FULL', 1],
  ['MARK', 1],
] as const)('a %s join gives a skewed partition of its right side to %i tasks', (type, count) => {
  const { tasks } = assign(
    type,
    [
      [10, 10, 10, 10],
      [9000, 300, 300, 300],
    ],
    4,
  );
  expect(tasks.filter(({ cells }) => cells.some(({ partition }) => partition === 0))).toHaveLength(count);
});

it('has every pair of rows from one partition meet exactly once, also when tasks are halved', () => {
  const side = fc.array(fc.oneof(fc.nat(20), fc.nat(2000)), { minLength: 5, maxLength: 5 });
  const property = fc.property(side, side, fc.integer({ min: 1, max: 8 }), (left, right, most) => {
    const { tasks, piecesOf, split } = assign('INNER', [left, right], most);
    expect(tasks.length).toBeLessThanOrEqual(most);
    const pairs = left.map(() => 0);
    for (const task of tasks.flatMap((it) => split(it) ?? it).flatMap((it) => split(it) ?? it)) {
      const [as = [], bs = []] = piecesOf(task);
      for (const a of as)
        for (const b of bs.filter(({ unit }) => unit.partition === a.unit.partition))
          pairs[a.unit.partition]! += ((a.to - a.from) * (b.to - b.from)) / 2 ** (task.sieve?.bits ?? 0);
    }
    expect(pairs).toEqual(left.map((rows, partition) => rows * right[partition]!));
  });
  fc.assert(property, { seed: 1 });
});
