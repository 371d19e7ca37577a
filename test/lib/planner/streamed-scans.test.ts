import { expect, it } from 'vitest';
import { factsOf, type ScanFacts } from '../../../lib/planner/facts.js';
import { limitedScans, markStreamed } from '../../../lib/planner/streamed-scans.js';
import { sourcesOf } from '../../../lib/sql/plan.js';
import { usePlanner } from './planning.js';

const [plan, planStreamed] = [usePlanner(), usePlanner(['sales', 'returns', 'shops'])];

async function sharesOf(planner: typeof plan, sql: string) {
  const { stages } = await planner(sql);
  return new Set(
    stages.flatMap(({ plan }) => sourcesOf(plan).flatMap(({ kind, share }) => (kind === 'scan' ? [share.kind] : []))),
  );
}

it.each([
  'SELECT note FROM sales LIMIT 5',
  'SELECT note FROM shops ORDER BY amount',
  'SELECT shop, sum(amount) FROM shops GROUP BY shop',
  'SELECT id, sum(amount) FROM sales GROUP BY id',
  'SELECT sum(s.amount) FROM sales s JOIN shops p ON s.shop = p.id',
  'SELECT sum(s.amount) FROM sales s JOIN returns r USING (id)',
  'SELECT sum(amount) OVER (PARTITION BY shop) FROM shops',
  'SELECT id FROM shops EXCEPT SELECT shop FROM shops',
  'WITH c AS MATERIALIZED (SELECT id, shop FROM shops) SELECT count(*) FROM c a JOIN c b ON a.id = b.shop',
])('only slices a streamed scan, which would otherwise be read whole or by ranges: %s', async (sql) => {
  expect(await sharesOf(plan, sql)).not.toEqual(new Set(['slice']));
  expect(await sharesOf(planStreamed, sql)).toEqual(new Set(['slice']));
});

it('ends a stage early for a LIMIT and its offset, but not for a top-N', async () => {
  const enoughFor = async (sql: string) => (await planStreamed(sql)).stages[0]?.enoughRows;
  expect(await enoughFor('SELECT note FROM sales LIMIT 5 OFFSET 2')).toBe(7);
  expect(await enoughFor('SELECT note FROM sales ORDER BY amount LIMIT 5')).toBeUndefined();
});

it.each([
  ['SELECT note FROM sales WHERE amount > 1 LIMIT 5', ['sales']],
  ['SELECT s.note FROM sales s JOIN shops p ON s.shop = p.id LIMIT 5', ['sales']],
  ['SELECT note FROM sales ORDER BY amount LIMIT 5', []],
  ['SELECT DISTINCT note FROM sales LIMIT 5', []],
  ['SELECT note FROM sales OFFSET 5', []],
])('finds the scans that a LIMIT may stop: %s', async (sql, expected) => {
  const { relation, facts } = await plan(sql);
  const limited = limitedScans(relation.plan);
  const scans = sourcesOf(relation.plan).filter((source) => source.kind === 'scan');
  expect(scans.filter(({ id }) => limited.has(id)).map((scan) => factsOf(facts, scan).table.name.name)).toEqual(
    expected,
  );
});

it('streams the largest remote scans until the rest fit a quarter of the mirror, and those of very many files', () => {
  const sizes = [
    { remoteBytes: 200 },
    { remoteBytes: 100 },
    { remoteBytes: 120 },
    { files: 5000 },
    { files: 20 },
    { files: 20 },
  ];
  const scans = new Map(
    sizes.map((size, id) => [id, { isUpperBound: false, files: 1, remoteBytes: 0, ...size } as ScanFacts]),
  );
  const marked = markStreamed(scans, new Set([5]), 1000);
  expect(sizes.map((_, id) => marked.get(id)?.isStreamed)).toEqual([true, false, false, true, false, true]);
});
