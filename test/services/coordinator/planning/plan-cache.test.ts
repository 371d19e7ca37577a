import { expect, test } from 'vitest';
import { PlanCache } from '../../../../services/coordinator/planning/plan-cache.js';

test('a plan is made again for other statistics only once it has run for much longer than that takes', () => {
  const [cache, plan] = [new PlanCache(), { account: { planningMs: 100, runningMs: 200 } }];
  cache.set('key', [10, undefined], plan, 1);
  expect(cache.get('key', [1000, 5])).toBe(plan);
  plan.account.runningMs = 2000;
  expect(cache.get('key', [12, undefined])).toBe(plan);
  expect([cache.get('key', [1000, undefined]), cache.get('key', [10, 5])]).toEqual([undefined, undefined]);
});
