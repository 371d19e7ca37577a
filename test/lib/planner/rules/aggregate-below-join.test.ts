import { expect, it } from 'vitest';
import { usePlanner } from '../planning.js';

const plan = usePlanner();
const operators = async (sql: string) => (await plan(sql)).outline.join('\n');
const RETURNS = 'FROM returns r LEFT JOIN sales s ON s.shop = r.id GROUP BY r.note';

it('aggregates the side that an outer join extends, by its key', async () => {
  expect(await operators(`SELECT r.note, count(s.buyer), max(s.amount) ${RETURNS}`)).toMatch(
    /^many -> shuffle: Partial aggregate by shop: count\(buyer\), max\(amount\) \| Scan sales$/m,
  );
});

it.each([
  ['a count of rows that the outer join adds to', `SELECT r.note, count(*), max(s.amount) ${RETURNS}`],
  ['an expression, which could fail', `SELECT r.note, sum(1 // s.buyer) ${RETURNS}`],
  ['an aggregate that counts NULLs', `SELECT r.note, list(s.buyer) ${RETURNS}`],
  ['aggregates of both sides', `SELECT r.note, max(s.buyer), max(r.buyer) ${RETURNS}`],
  ['a key of few rows', 'SELECT r.note, count(s.shop) FROM returns r LEFT JOIN sales s USING (buyer) GROUP BY ALL'],
  ['a small table', 'SELECT p.note, count(s.buyer) FROM shops p LEFT JOIN sales s ON s.shop = p.id GROUP BY ALL'],
])('joins first for %s', async (_, sql) => {
  expect(await operators(sql)).not.toMatch(/aggregate by (shop|buyer):[^|]*\| Scan sales/);
});
