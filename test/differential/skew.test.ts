import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type Comparison, startComparison } from './comparison.js';
import { splitEveryTask } from './splitting.js';

const FORCED = { broadcast_limit_bytes: 0, max_stage_tasks: 4, target_task_bytes: 1 };
const TABLES = {
  hot: 'SELECT i AS id, if(i % 10 > 0, 7, i % 900) AS k, i % 13 AS v FROM range(4000) t(i)',
  gaps: 'SELECT i AS id, if(i % 10 > 0, NULL, i % 900) AS k, i % 13 AS v FROM range(4000) t(i)',
  // Some keys come twice, some match nothing, and a few are NULL.
  even: 'SELECT i AS id, nullif(i % 300, 299) AS k, i % 7 AS v FROM range(400) t(i)',
};

let comparison: Comparison;
beforeAll(async () => {
  comparison = await startComparison(async (duckdb, lake) => {
    for (const [name, sql] of Object.entries(TABLES)) await duckdb.write(join(lake, name, '0.parquet'), sql);
    for (let file = 0; file < 9; file++) {
      const part = (table: string, sql: string) =>
        duckdb.write(join(lake, table, `${file}.parquet`), `FROM (${sql}) WHERE k // 100 = ${file}`);
      await part('hot_in_ranges', TABLES.hot);
      await part('even_in_ranges', 'SELECT i AS id, i AS k FROM range(900) t(i)');
    }
    await duckdb.attachLake(lake);
  });
});
afterAll(() => comparison.stop());

const totals = (from: string) => `SELECT count(*), count(a.id), count(b.id), sum(hash(a.id, b.id) % 1000) FROM ${from}`;
const SLICED = /split skewed partition \d+ of stage \d+ over \d tasks, because it has [\d,]+ rows/;
const APART = /unmatched rows apart/;
const DISTINCT = /only the distinct keys/;

const CASES: [string, string, RegExp][] = [
  ['an inner join', totals('hot a JOIN even b USING (k)'), SLICED],
  ['a join with a further condition', totals('hot a LEFT JOIN even b ON a.k = b.k AND a.v > b.v'), SLICED],
  ['an outer join that preserves the light side', totals('even a LEFT JOIN hot b USING (k)'), APART],
  ['a full join', totals('hot a FULL JOIN even b USING (k)'), APART],
  ['an aggregate on the key', 'SELECT k, count(*), sum(b.v) FROM hot a JOIN even b USING (k) GROUP BY k', SLICED],
  ['two joins on the key', totals('hot a JOIN even b USING (k) LEFT JOIN even c ON c.k = a.k'), SLICED],
  ['a semi join of the heavy side', 'SELECT sum(id) FROM hot WHERE k IN (SELECT k FROM even)', SLICED],
  ['a semi join with the heavy side', 'SELECT sum(id) FROM even WHERE k IN (SELECT k FROM hot)', DISTINCT],
  ['an anti join with the heavy side', 'SELECT sum(a.id) FROM even a ANTI JOIN hot b USING (k)', DISTINCT],
  ['a mark join of the heavy side', 'SELECT k IN (SELECT k FROM even) AS m, sum(id) FROM hot GROUP BY m', SLICED],
  ['a mark join with many NULLs', 'SELECT k IN (SELECT k FROM gaps) AS m, sum(id) FROM even GROUP BY m', DISTINCT],
  [
    'NULL keys on a preserved side',
    'SELECT a.k, sum(a.v), sum(b.v) FROM gaps a LEFT JOIN even b USING (k) GROUP BY 1',
    SLICED,
  ],
  ['NULL keys that match', totals('gaps a JOIN even b ON a.k IS NOT DISTINCT FROM b.k'), SLICED],
  [
    'a side that might differ if it were computed twice',
    totals('hot a JOIN (SELECT k, first(id ORDER BY id) AS id FROM even GROUP BY k) b USING (k)'),
    SLICED,
  ],
];

function expectBalanced({ stages }: Awaited<ReturnType<Comparison['analyze']>>['stats']) {
  for (const { tasks, rowsIn, maxTaskRowsIn, medianTaskRowsIn } of stages) {
    expect(tasks).toBeLessThanOrEqual(FORCED.max_stage_tasks);
    if (rowsIn < 3000) continue;
    expect(maxTaskRowsIn).toBeLessThanOrEqual(3 * medianTaskRowsIn);
    expect(maxTaskRowsIn).toBeLessThan(rowsIn / 2);
  }
}

describe('with 90% of the rows on one key', () => {
  it.each(CASES)('no task has much more than the others in %s', async (_, sql, change) => {
    const { stats, changes } = await comparison.analyze(sql, FORCED);
    expect(changes).toMatch(change);
    expectBalanced(stats);
  });

  it('tables that are stored in ranges of the key do not have every task read the hot one', async () => {
    const sql = totals('hot_in_ranges a JOIN even_in_ranges b USING (k)');
    const { stats } = await comparison.analyze(sql, { ...FORCED, broadcast_limit_bytes: 1_000_000 });
    expectBalanced(stats);
    expect(Math.max(...stats.stages.map(({ maxTaskRowsIn }) => maxTaskRowsIn))).toBeLessThan(3000);
  });

  it('a full join shares out the NULL keys of both sides, and copies none', async () => {
    const { stats } = await comparison.analyze(totals('gaps a FULL JOIN gaps b USING (k)'), FORCED);
    expectBalanced(stats);
    expect(stats.stages[2]?.rowsIn).toBe(8000);
  });

  it('NULL keys that an inner join cannot match are not moved', async () => {
    const { stats } = await comparison.analyze(totals('gaps a JOIN even b USING (k)'), FORCED);
    expect(stats.stages.find(({ rowsIn }) => rowsIn === 4000)?.rowsOut).toBe(400);
  });

  it.each([
    ['a window', 'SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY k ORDER BY v) AS r FROM hot)'],
    [
      'an outer join whose matches depend on more than keys',
      totals('even a LEFT JOIN hot b ON a.k = b.k AND a.v > b.v'),
    ],
    ['the searched side of an ASOF join', totals('even a ASOF JOIN hot b ON a.k = b.k AND a.id >= b.id')],
  ])('the key stays in one task for %s', async (_, sql) => {
    expect((await comparison.analyze(sql, FORCED)).changes).not.toMatch(/skewed/);
  });

  it.each([
    totals('hot a FULL JOIN even b USING (k)'),
    totals('gaps a FULL JOIN gaps b USING (k)'),
    'SELECT k IN (SELECT k FROM even) AS m, sum(id) FROM gaps GROUP BY m',
  ])('halving its tasks keeps the answer of %s', async (sql) => {
    const counts = splitEveryTask(2);
    await comparison.analyze(sql, { ...FORCED, max_stage_tasks: 2 });
    expect(counts.splits).toBeGreaterThan(0);
  });
});

it('splits nothing when keys are even', async () => {
  expect((await comparison.analyze(totals('even a JOIN even b USING (k)'), FORCED)).changes).toBe('');
});
