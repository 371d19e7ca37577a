import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { sum } from '../../../lib/basics/collections.js';
import { KeptParts } from '../../../services/leaf/kept-parts.js';
import { ShuffleStore } from '../../../services/shuffle/shuffle-store.js';
import { openLake } from '../../lib/tables/lake.js';
import { PLAN_SHAPES, startWarehouse, stateFolder } from '../../support/warehouse.js';

const lake = await openLake();
await lake.write('numbers.parquet', "SELECT i, 'n' || i AS name FROM range(300000) t(i)");

test('a task takes the top rows of its part of a file, with columns that the order does not use', async () => {
  const { rows, stats } = await lake.query('SELECT name FROM numbers ORDER BY i DESC LIMIT 2', PLAN_SHAPES.broadcast);
  expect(rows).toEqual([['n299999'], ['n299998']]);
  expect(stats.stages[0]?.tasks).toBe(3);
});

test('tasks that share out a large part each fetch about their own rows of it', async () => {
  const read = vi.spyOn(ShuffleStore.prototype, 'read');
  // As on leaves that did not write the part.
  const has = vi.spyOn(KeptParts.prototype, 'has').mockReturnValue(false);
  onTestFinished(() => [read, has].forEach((spy) => spy.mockRestore()));
  await lake.write('hot.parquet', 'SELECT i, 7::BIGINT AS k FROM range(3000000) t(i)');
  const settings = { target_task_bytes: 1, max_stage_tasks: 6, broadcast_limit_bytes: 0 };
  const { rows, stats } = await lake.query(
    'SELECT count(*), sum(h.i), max(name) FROM (FROM hot ORDER BY i LIMIT 2999999) h JOIN numbers n ON n.i = k',
    settings,
  );
  expect(rows).toEqual([['2999999', `${(2999999 * 2999998) / 2}`, 'n7']]);
  expect(sum(read.mock.calls, ([, , length]) => length)).toBeLessThan(1.3 * stats.bytesShuffled);
});

test('a leaf fetches no part that it wrote', async () => {
  const read = vi.spyOn(ShuffleStore.prototype, 'read');
  onTestFinished(() => read.mockRestore());
  const sql = 'SELECT count(*), max(b.name) FROM numbers a JOIN numbers b ON a.i = b.i + 1';
  const { rows, stats } = await lake.query(sql, PLAN_SHAPES.partitioned);
  expect(rows).toEqual([['299999', 'n99999']]);
  expect(sum(read.mock.calls, ([, , length]) => length)).toBeLessThan(stats.bytesShuffled / 1000);
});

test('a sort that is larger than its slot spills to disk', async () => {
  const small = await startWarehouse({ slots: 1, memory: 48 * 1024 ** 2 });
  const sql =
    'SELECT max(n), count(DISTINCT n % 10) FROM (SELECT row_number() OVER (ORDER BY md5(i::VARCHAR)) AS n FROM range(2000000) t(i))';
  expect((await small.query(sql).finally(small.stop)).rows).toEqual([['2000000', '10']]);
});

test('a value that is larger than its slot is refused, and the leaf goes on', async () => {
  const small = await startWarehouse({ slots: 1, memory: 48 * 1024 ** 2 });
  try {
    await expect(small.query('SELECT len(list(i)) FROM range(50000000) t(i)')).rejects.toMatchObject({
      code: 'LIMIT_EXCEEDED',
    });
    expect((await small.query('SELECT 1')).rows).toEqual([[1]]);
  } finally {
    await small.stop();
  }
});

test('a scratch folder may have the characters of a glob in its name', async () => {
  const odd = await startWarehouse({ lake: lake.path, stateDir: join(stateFolder(), 'state [1]') });
  const query = odd.query('SELECT count(DISTINCT i % 7) FROM numbers', PLAN_SHAPES.partitioned);
  expect((await query.finally(odd.stop)).rows).toEqual([['7']]);
});
