import { expect, it } from 'vitest';
import { joinAlignedTablesFirst } from '../../../../lib/planner/rules/join-aligned-tables-first.js';
import { outputOf, type Scan } from '../../../../lib/sql/plan.js';
import { joinOf, keyOf, scansOf } from '../joins.js';
import { usePlanner } from '../planning.js';

const plan = usePlanner();

/** What the rule makes of `sales JOIN (returns JOIN lookedUp)`. */
async function orderOf(lookedUp: string, salesKey: 'id' | 'buyer') {
  const { scans, shapeOf, context } = await scansOf(plan, ['sales', 'returns', lookedUp]);
  const [sales, returns, other] = scans as [Scan, Scan, Scan];
  const lookUp = joinOf(returns, other, keyOf(returns, 'buyer'), keyOf(other, 'id'));
  const before = joinOf(sales, lookUp, keyOf(sales, salesKey), keyOf(returns, 'id'));
  const after = joinAlignedTablesFirst(before, context);
  expect(outputOf(after).toSorted()).toEqual(outputOf(before).toSorted());
  return shapeOf(after);
}

it('joins two tables on the key that both are stored by, and then looks up a large one', async () => {
  expect(await orderOf('returns', 'id')).toBe('((a b) c)');
});

it('keeps the order when a table is not stored by the key', async () => {
  expect(await orderOf('returns', 'buyer')).toBe('(a (b c))');
});

it('keeps the order when the table that is looked up is small', async () => {
  expect(await orderOf('shops', 'id')).toBe('(a (b c))');
});
