import { expect, it } from 'vitest';
import { countFromMetadata } from '../../../../lib/planner/rules/count-from-metadata.js';
import { sourcesOf } from '../../../../lib/sql/plan.js';
import { usePlanner } from '../planning.js';

const plan = usePlanner();

/** Only `sales` has an exact count. */
async function scansLeft(sql: string) {
  const tables = [{ rows: 7, isCounted: true }, { rows: 7 }];
  return sourcesOf(countFromMetadata((await plan(sql)).relation.plan, tables)).length;
}

it.each(['SELECT count(*) FROM sales', 'SELECT count(1) + 1, count(*) FROM (SELECT id AS a FROM sales)'])(
  'reads nothing for %s',
  async (sql) => expect(await scansLeft(sql)).toBe(0),
);

it.each([
  'SELECT count(*) FROM returns',
  'SELECT count(note) FROM sales',
  'SELECT count(*), sum(id) FROM sales',
  'SELECT count(DISTINCT 1) FROM sales',
  'SELECT count(nullif(random() > 0.5, true)) FROM sales',
  'SELECT count(*) FROM sales WHERE id > 3',
  'SELECT count(*) FILTER (random() > 0.5) FROM sales',
  'SELECT count(*) FROM sales GROUP BY shop',
  'SELECT count(*) FROM sales USING SAMPLE 10 PERCENT',
  'SELECT count(*) FROM (FROM sales LIMIT 3)',
])('still scans for %s', async (sql) => expect(await scansLeft(sql)).toBe(1));
