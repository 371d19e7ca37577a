import { expect, test } from 'vitest';
import type { LiveFile } from '../../../../lib/tables/iceberg/writing/writable-table.js';
import { chooseFiles, type Goal, type TableFacts } from '../../../../lib/tables/zorder/choose-files.js';
import { printTag } from '../../../../lib/tables/zorder/file-tag.js';
import { sortedShape } from '../../../../lib/tables/zorder/sizing.js';

const MIB = 1024 ** 2;
const TABLE: TableFacts = { specId: 1, fileBytes: 128 * MIB, batchBytes: 4096 * MIB, hasField: (id) => id !== 9 };
let made = 0;

/** With `keys`, they are of one earlier run. */
function files(count: number, mebibytes: number, { keys, ...rest }: Partial<LiveFile> & { keys?: number[] } = {}) {
  const tag = keys ? `-${printTag({ keys, run: (made++).toString(16).padStart(8, '0') })}` : '';
  const common = {
    size: mebibytes * MIB,
    rows: mebibytes * 10_000,
    specId: 1,
    partitionKey: 'p',
    mayHaveDeletes: false,
  };
  return Array.from({ length: count }, (): LiveFile => ({ path: `data/${made++}${tag}.parquet`, ...common, ...rest }));
}
const counts = (all: LiveFile[][], goal: Goal = { keys: [] }) =>
  chooseFiles(all.flat(), goal, TABLE).batches.map((batch) => batch.files.length);

test('compaction takes small, huge and deleted-from files and those of an old spec, where that gains something', () => {
  expect(counts([files(5, 1), files(3, 120)])).toEqual([5]);
  expect(counts([files(1, 1), files(1, 1, { partitionKey: 'q' }), files(2, 90, { partitionKey: 'r' })])).toEqual([]);
  expect(counts([files(1, 120, { mayHaveDeletes: true }), files(1, 500, { partitionKey: 'q' })])).toEqual([2]);
  expect(counts([files(1, 120, { specId: 0 })])).toEqual([1]);
});

test('compaction does not repeat itself, and does not undo a sort', () => {
  expect(counts([files(3, 1, { keys: [] })])).toEqual([]);
  expect(counts([files(3, 1, { keys: [] }), files(1, 1)])).toEqual([4]);
  const sorted = [...files(8, 16, { keys: [1, 2] }), ...files(2, 16, { keys: [1, 2], mayHaveDeletes: true })];
  expect(chooseFiles(sorted, { keys: [] }, TABLE).batches).toMatchObject([{ keys: [1, 2], files: { length: 2 } }]);
  expect(counts([files(1, 1, { keys: [9] }), files(1, 1)])).toEqual([2]);
});

test('a sort skips what is in that order, and takes an earlier run only if it is not much larger than the new data', () => {
  const [large, small] = [files(64, 32, { keys: [1, 2] }), files(2, 16, { keys: [1, 2] })];
  expect(counts([large, small], { keys: [2, 1] })).toEqual([]);
  expect(counts([large, small, files(20, 1)], { keys: [1, 2] })).toEqual([22]);
  expect(counts([large, small], { keys: [1, 3] })).toEqual([66]);
});

test('advice needs more than ten files, and an incremental sort counts and takes only new ones', () => {
  const goal = { keys: [3], isAdvised: true };
  expect(counts([files(10, 1), files(11, 1, { partitionKey: 'q' })], goal)).toEqual([11]);
  expect(counts([files(20, 1, { keys: [1] }), files(10, 1)], { ...goal, isIncremental: true })).toEqual([]);
  expect(counts([files(20, 1, { keys: [1] }), files(11, 1)], { ...goal, isIncremental: true })).toEqual([11]);
});

test('large partitions get their own ranks in bounded batches, and small ones share a batch', () => {
  const small = ['a', 'b', 'c'].map((partitionKey) => files(2, 1, { partitionKey }));
  expect(counts([files(90, 100), ...small], { keys: [1] })).toEqual([31, 31, 28, 6]);
});

test('files of an old spec are moved to their partitions before they are sorted', () => {
  const choice = chooseFiles(
    [...files(2, 1, { specId: 0, partitionKey: 'old' }), ...files(3, 1)],
    { keys: [1] },
    TABLE,
  );
  expect(choice).toMatchObject({ isPreliminary: true, batches: [{ keys: [], files: { length: 2 } }] });
});

test('sorted files are from 16 MiB to the target, and row groups grow with the data', () => {
  expect(sortedShape({ rows: 0, bytes: 0 }, TABLE)).toEqual({ groups: 1, rowGroupRows: 32_768 });
  expect(sortedShape({ rows: 2e7, bytes: 600 * MIB }, TABLE)).toEqual({ groups: 32, rowGroupRows: 32_768 });
  expect(sortedShape({ rows: 5e8, bytes: 16_000 * MIB }, TABLE)).toEqual({ groups: 128, rowGroupRows: 131_072 });
});
