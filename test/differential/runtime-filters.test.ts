import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type Comparison, startComparison } from './comparison.js';

const FILES = 20;
const SHUFFLED = { broadcast_limit_bytes: 0, max_stage_tasks: 2, target_task_bytes: 1 };
const COLUMNS = `
  n::INTEGER AS n, DATE '2024-01-01' + n::INTEGER AS day, printf('key %03d', n) AS word, (n / 4)::DECIMAL(9, 2) AS price,
  TIMESTAMPTZ '2024-01-01 00:00:00+00' + to_days(n::INTEGER) AS moment, if(n = 3, 'nan', n::VARCHAR)::DOUBLE AS ratio`;

let comparison: Comparison;
beforeAll(async () => {
  comparison = await startComparison(async (duckdb, lake) => {
    for (let file = 0; file < FILES; file++) {
      const rows = `SELECT i AS id, nullif(i // 20, 50) AS n FROM range(${file * 100}, ${file * 100 + 100}) t(i)`;
      await duckdb.write(
        join(lake, 'facts', `shard=${file}`, '0.parquet'),
        `SELECT id, id * 37 % 100 AS scattered, ${COLUMNS} FROM (${rows})`,
      );
    }
    // Files end in the middle of a key's rows, of which only the first is marked.
    for (let file = 0; file < FILES; file++) {
      const rows = `FROM range(${Math.max(0, file * 1000 - 2)}, ${file * 1000 + 998}) t(i)`;
      await duckdb.write(join(lake, 'runs', `${file}.parquet`), `SELECT i // 4 AS n, i % 4 = 0 AS is_first ${rows}`);
    }
    await duckdb.write(
      join(lake, 'labels', '0.parquet'),
      `SELECT n AS id, 'label ' || (n % 90) AS name, ${COLUMNS} FROM (SELECT nullif(i, 99) AS n FROM range(100) t(i))`,
    );
    await duckdb.attachLake(lake);
  });
});
afterAll(() => comparison.stop());

/** Its keys are 3 and 93, so their bounds rule out next to nothing. */
const FEW = "(FROM labels WHERE name LIKE '% 3')";
const NONE = "(FROM labels WHERE name LIKE '%none%')";
const totals = (from: string) => `SELECT count(*), sum(f.id), count(l.name) FROM ${from}`;

describe('a filtered dimension', () => {
  it.each(['f.n = l.n', 'f.n = l.id', 'f.day = l.day', 'f.word = l.word', 'f.price = l.price', 'f.moment = l.moment'])(
    'prunes a sorted table on %s, also when the query is one task',
    async (condition) => {
      const { stats, changes } = await comparison.analyze(totals(`facts f JOIN ${FEW} l ON ${condition}`), {
        time_zone: 'Asia/Kolkata',
      });
      expect(changes).toMatch(/a runtime filter of 2 keys pruned facts from 20 files, .* to 2 files/);
      expect(stats.filesScanned).toBe(3);
      expect(stats.stages.map(({ tasks }) => tasks)).toEqual([1, 1]);
    },
  );

  it.each([
    ['Hive partitions', totals(`facts f JOIN ${FEW} l ON f.shard = l.id`), 2],
    ['the side of an outer join that is not preserved', totals(`${FEW} l LEFT JOIN facts f USING (n)`), 3],
    ['a semi join', `SELECT sum(id) FROM facts WHERE n IN (SELECT n FROM ${FEW})`, 3],
    [
      'a scan under an aggregate',
      totals(`(SELECT n, max(id) AS id FROM facts GROUP BY n) f JOIN ${FEW} l USING (n)`),
      3,
    ],
  ])('prunes %s', async (_, sql, files) => {
    expect((await comparison.analyze(sql, SHUFFLED)).stats.filesScanned).toBe(files);
  });

  it.each([
    ['a preserved side', totals(`facts f LEFT JOIN ${FEW} l USING (n)`)],
    ['an anti join', `SELECT sum(f.id) FROM facts f ANTI JOIN ${FEW} l USING (n)`],
    [
      'a key that matches NULL',
      totals('facts f JOIN (FROM labels WHERE id IS NULL OR id = 3) l ON f.n IS NOT DISTINCT FROM l.n'),
    ],
    ['a key that may be NaN', totals(`facts f JOIN ${FEW} l USING (ratio)`)],
    ['a collated key', totals(`facts f JOIN ${FEW} l ON f.word = upper(l.word) COLLATE NOCASE`)],
    ['a scan under a limit', totals(`(FROM facts ORDER BY id LIMIT 500) f JOIN ${FEW} l USING (n)`)],
    [
      'a scan under a window',
      totals(`(SELECT n, rank() OVER (ORDER BY id) AS id FROM facts) f JOIN ${FEW} l USING (n)`),
    ],
  ])('does not prune %s', async (_, sql) => {
    expect((await comparison.analyze(sql, {})).stats.filesScanned).toBe(FILES + 1);
  });

  const SOME = "(SELECT id * 100 AS n FROM labels WHERE name LIKE '% 3')";
  const MANY = '(SELECT unnest([n, 4900]) AS n FROM range(260, 480) t(n))';
  const GROUPS = '(SELECT n, 8 // count(*) FILTER (is_first) AS x FROM runs GROUP BY n)';
  it.each([
    ['an aggregate', `${GROUPS} JOIN ${SOME}`],
    ['an aggregate, for more keys than rows are checked for', `${GROUPS} JOIN ${MANY}`],
    ['a window', `(SELECT n, 8 // count(*) FILTER (is_first) OVER (PARTITION BY n) AS x FROM runs) JOIN ${SOME}`],
  ])('leaves no part of a group under %s', async (_, join) => {
    const { changes } = await comparison.analyze(`SELECT sum(x) FROM ${join} USING (n) WHERE x > 0`, {});
    expect(changes).toMatch(/pruned runs/);
  });

  it('takes no match from an outer join below it', async () => {
    const joined = '(FROM labels WHERE id <> 50) l LEFT JOIN facts f ON l.id = f.id // 20';
    // DuckDB's own join filter does pass through here, so a division by the count could fail whatever is pruned.
    const groups = `(SELECT f.n, count(f.id) AS x FROM ${joined} GROUP BY f.n)`;
    const { stats } = await comparison.analyze(`SELECT sum(x) FROM ${FEW} JOIN ${groups} USING (n)`, {});
    expect(stats.filesScanned).toBe(FILES + 1);
  });

  it('costs no stage where the table is in no order of the key', async () => {
    const { stats } = await comparison.analyze(totals(`facts f JOIN ${FEW} l ON f.scattered = l.id`), {});
    expect(stats.stages).toHaveLength(1);
  });

  it('leaves another scan of the same table its rows', async () => {
    await comparison.analyze(`SELECT (SELECT sum(id) FROM facts), sum(f.id) FROM facts f JOIN ${FEW} l USING (n)`, {});
  });
});

describe('an empty side', () => {
  it.each([
    ['one task', totals(`facts f JOIN ${NONE} l USING (n)`), {}],
    ['a partitioned join', totals(`facts f JOIN ${NONE} l USING (ratio)`), SHUFFLED],
    ['an outer join that preserves it', totals(`${NONE} l LEFT JOIN facts f ON f.scattered = l.id`), SHUFFLED],
    ['one task, where statistics show it', totals('facts f JOIN (FROM labels WHERE id < 0) l USING (ratio)'), {}],
  ])('spares the other side in %s', async (_, sql, settings) => {
    const { stats, changes } = await comparison.analyze(sql, settings);
    expect(changes).toMatch(/skipped facts, because .* is empty/);
    expect(stats.filesScanned).toBeLessThanOrEqual(1);
  });

  it.each([
    totals(`facts f LEFT JOIN ${NONE} l USING (n)`),
    totals(`facts f FULL JOIN ${NONE} l USING (n)`),
    `SELECT sum(id) FROM facts WHERE n NOT IN (SELECT n FROM ${NONE})`,
    `SELECT sum(n) FROM (SELECT n FROM facts EXCEPT SELECT n FROM ${NONE})`,
    `SELECT sum(id) FROM facts WHERE n > (SELECT count(*) FROM ${NONE})`,
  ])('keeps the other side of %s', async (sql) => {
    expect((await comparison.analyze(sql, SHUFFLED)).stats.filesScanned).toBe(FILES + 1);
  });

  const SHARE = 'SELECT 100 // count(*) AS n FROM facts WHERE id % 2 = 0';
  const IN_A_UNION = `SELECT count(*) FROM ${NONE} LEFT JOIN (SELECT n FROM facts UNION ALL ${SHARE}) USING (n)`;
  it.each([
    ['a union in one task', IN_A_UNION, {}],
    ['a union in stages', IN_A_UNION, SHUFFLED],
    [
      'a CTE',
      `WITH share AS MATERIALIZED (${SHARE})
       SELECT count(*) FROM (FROM labels WHERE id < 0) JOIN facts f USING (n) JOIN share a ON a.n < f.id JOIN share b ON b.n < f.n`,
      {},
    ],
  ])('does not make a count zero in %s', async (_, sql, settings) => {
    expect((await comparison.warehouse.query(sql, settings)).rows).toEqual([['0']]);
  });
});

it('says when a side that was to be partitioned is broadcast', async () => {
  const few = "(FROM facts WHERE word LIKE '%007') l(id, name)";
  const sql = `SELECT sum(f.id * l.name) FROM facts f JOIN ${few} ON f.scattered = l.name`;
  const { changes } = await comparison.analyze(sql, { ...SHUFFLED, broadcast_limit_bytes: 1000 });
  expect(changes).toMatch(/switched from a partitioned to a broadcast join, because stage 1 made 20 rows/);
});
