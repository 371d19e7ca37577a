import { expect, it } from 'vitest';
import { usePlanner } from '../planning.js';

const plan = usePlanner();
const totals = (where: string) => `(SELECT shop, sum(buyer) AS total FROM sales WHERE ${where} GROUP BY shop)`;
const scansOf = async (first: string, second: string) => {
  const { outline } = await plan(`FROM ${totals(first)} WHERE total = (SELECT max(total) FROM ${totals(second)})`);
  return outline.join().match(/Scan sales/g)?.length;
};

it('scans once for an aggregate that is spelt out twice', async () => {
  expect(await scansOf('amount > 1', 'amount > 1')).toBe(1);
});

it.each([
  ['other constants', 'amount > 1', 'amount > 2'],
  ['other columns', 'id > buyer', 'buyer > id'],
  ['a volatile filter', 'amount > random()', 'amount > random()'],
])('scans twice for aggregates with %s', async (_, first, second) => {
  expect(await scansOf(first, second)).toBe(2);
});
