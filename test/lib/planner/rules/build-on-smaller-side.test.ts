import { expect, it } from 'vitest';
import { buildOnSmallerSide } from '../../../../lib/planner/rules/build-on-smaller-side.js';
import type { Join, JoinType, Scan } from '../../../../lib/sql/plan.js';
import { joinOf, keyOf, scansOf } from '../joins.js';
import { usePlanner } from '../planning.js';

const plan = usePlanner();

/** Each task has a slice of `sales`, and builds on all of a table that is half as large or tiny. */
async function placed(type: JoinType, tasks: number, { table = 'returns', pressure = 0 } = {}) {
  const { scans, shapeOf, context } = await scansOf(plan, ['sales', table], pressure);
  const [sales, copied] = scans as [Scan, Scan];
  const [a, b] = [keyOf(sales, 'buyer'), keyOf(copied, 'id')];
  const join = joinOf({ ...sales, share: { kind: 'slice' } }, { ...copied, share: { kind: 'whole' } }, a, b, type);
  const after = buildOnSmallerSide(join, tasks, context) as Join;
  expect(after.keys[0]?.left).toBe(after.left === join.left ? a : b);
  return `${after.type} ${shapeOf(after)}`;
}

it.each([
  ['INNER', 'INNER'],
  ['LEFT', 'RIGHT'],
  ['SEMI', 'RIGHT_SEMI'],
  ['ANTI', 'RIGHT_ANTI'],
] as const)('turns a %s join round when a slice is much smaller than the broadcast', async (type, mirrored) => {
  expect(await placed(type, 16)).toBe(`${mirrored} (b a)`);
});

it('leaves sides of about the same size', async () => {
  expect(await placed('INNER', 3)).toBe('INNER (a b)');
});

it('leaves a small hash table, a mark join, and a plan that follows one that ran out of memory', async () => {
  expect(await placed('INNER', 1e8, { table: 'shops' })).toBe('INNER (a b)');
  expect(await placed('MARK', 16)).toBe('MARK (a b)');
  expect(await placed('INNER', 16, { pressure: 1 })).toBe('INNER (a b)');
});
