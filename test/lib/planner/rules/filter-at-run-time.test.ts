import { expect, it } from 'vitest';
import { usePlanner } from '../planning.js';

const plan = usePlanner();
const prunedScans = async (from: string) =>
  (await plan(`SELECT sum(s.amount) FROM ${from}`)).filters.map(({ targets }) => targets.length);
const FEW = "(FROM shops WHERE note LIKE '%a%') p";

it('prunes a large scan that is stored by the key', async () => {
  expect(await prunedScans(`sales s JOIN ${FEW} ON s.id = p.buyer`)).toEqual([1]);
});

it('reaches every scan that has the key, through joins and unions', async () => {
  expect(await prunedScans(`(FROM sales UNION ALL FROM returns) s JOIN ${FEW} ON s.id = p.buyer`)).toEqual([2]);
});

it('only asks whether the small side is empty when the scan is in no order of the key', async () => {
  expect(
    await prunedScans(`(FROM sales UNION ALL FROM returns) s JOIN ${FEW} ON s.buyer = p.buyer AND s.shop <> p.id`),
  ).toEqual([0]);
});

it.each([
  ['a side that is neither filtered nor matched by an order', 'sales s JOIN shops p ON s.shop = p.id'],
  ['a preserved scan', `sales s LEFT JOIN ${FEW} ON s.id = p.buyer`],
  ['a side that is costly to compute twice', 'sales s JOIN (FROM returns WHERE shop = 1) r USING (id)'],
  ['a side that may differ each time', 'sales s JOIN (FROM shops LIMIT 3) p ON s.id = p.buyer'],
  ['floating-point keys', `sales s JOIN ${FEW} ON s.id = p.amount`],
])('makes no filter for %s', async (_, from) => {
  expect(await prunedScans(from)).toEqual([]);
});
