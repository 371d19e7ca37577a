import fc from 'fast-check';
import { expect, it } from 'vitest';
import { sum } from '../../../../lib/basics/collections.js';
import { remoteBytesOf } from '../../../../lib/planner/facts.js';
import { TaskPacker } from '../../../../lib/planner/tasks/task-packer.js';
import type { Scan } from '../../../../lib/sql/plan.js';

const scan: Scan = { kind: 'scan', id: 0, table: 0, columns: [{ id: 'a', position: 0 }], share: { kind: 'slice' } };
const table = { columns: [{ name: 'a', type: 'BIGINT' }] };

function files(rowCounts: number[], folder = '/lake', bytesPerRow = 8) {
  return rowCounts.map((rows, position) => ({
    file: { position, location: `${folder}/${position}` },
    firstRow: 0,
    rows,
    bounds: [],
    columnBytes: [rows * bytesPerRow],
  }));
}

function packerFor(rows: number, stage: { tasks: number; enoughRows?: number }, policy = {}) {
  return new TaskPacker(scan, { rows, table }, stage, { slots: 4, taskMirrorBytes: 1e9, ...policy });
}

function pack(packer: TaskPacker, splits: ReturnType<typeof files>) {
  return [...packer.add(splits, 0), ...packer.flush()];
}

const rowsOf = (tasks: ReturnType<typeof pack>) => tasks.map((pieces) => sum(pieces, ({ from, to }) => to - from));

it('gives every row to one task, in order, and keeps each task within its share of the mirror', () => {
  const rowCounts = fc.array(fc.nat(500_000), { maxLength: 30 });
  const stage = fc.record({
    tasks: fc.integer({ min: 1, max: 50 }),
    enoughRows: fc.option(fc.nat(100), { nil: undefined }),
  });
  const property = fc.property(
    rowCounts,
    stage,
    fc.integer({ min: 1e5, max: 1e8 }),
    (counts, stage, taskMirrorBytes) => {
      const splits = files(counts, 's3://bucket');
      const tasks = pack(packerFor(sum(counts, Number), stage, { taskMirrorBytes }), splits);
      const reached = counts.map(() => 0);
      let position = 0;
      for (const { unit, from, to } of tasks.flat()) {
        expect([unit.file.position >= position, from]).toEqual([true, reached[unit.file.position]]);
        position = unit.file.position;
        reached[position] = to;
      }
      expect(reached).toEqual(counts);
      for (const pieces of tasks) {
        const bytes = sum(pieces, ({ unit, from, to }) => (remoteBytesOf(scan, table, unit) * (to - from)) / unit.rows);
        expect(bytes).toBeLessThanOrEqual(taskMirrorBytes + 1);
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 50 });
});

it('starts a LIMIT on just its rows, and reads more only as they prove too few', () => {
  const tasks = pack(packerFor(1e6, { tasks: 1, enoughRows: 10 }), files([1e6]));
  expect(rowsOf(tasks).slice(0, 4)).toEqual([10, 70, 560, 4480]);
});

it('shares out a scan that turns out far below its upper bound', () => {
  const rows = rowsOf(pack(packerFor(1e12, { tasks: 4 }), files(Array(1000).fill(10_000))));
  expect(Math.max(...rows)).toBeLessThanOrEqual(1e7 / 4);
  expect(rows.length).toBeLessThan(20);
});

it('makes no more tasks than a user asked for', () => {
  const packer = packerFor(700, { tasks: 3, enoughRows: 1 }, { forcedTaskBytes: 1 });
  expect(rowsOf(pack(packer, files([100, 500, 100]))).length).toBeLessThanOrEqual(3);
});

it('bounds the files of a task', () => {
  const tasks = pack(packerFor(3000, { tasks: 1 }), files(Array(3000).fill(1)));
  expect(tasks.map(({ length }) => length)).toEqual([1024, 1024, 952]);
});

it('sends the first file at once, and later ones when leaves have waited a while', () => {
  const packer = packerFor(1e9, { tasks: 4 });
  const sent = files([1, 1, 1, 1]).map((split, index) => rowsOf([...packer.add([split], 100 * index)]));
  expect(sent).toEqual([[1], [], [], [3]]);
});
