import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { AGGREGATES } from '../../lib/sql/functions.js';
import { type Comparison, startComparison } from '../differential/comparison.js';
import { writeLake } from '../differential/lake.js';
import { Random } from '../differential/random.js';
import { CASE_FILES, readCases } from './cases.js';

let comparison: Comparison;
beforeAll(async () => {
  comparison = await startComparison((duckdb, lake) => writeLake(duckdb, lake, new Random(0)));
});
afterAll(() => comparison.stop());

describe.each(CASE_FILES)('%s', (file) => {
  for (const { name, sql, parallelShapes, ...expectation } of readCases(file)) {
    it(name, async () => {
      const { rows, parallel } = await comparison.check(sql, expectation);
      expect(rows).toBeGreaterThan(0);
      expect(parallel).toEqual(expect.arrayContaining([...parallelShapes]));
    });
  }
});

it('has a case for every aggregate function but the one that only the optimiser may call', () => {
  const text = readCases('aggregates.sql')
    .map(({ sql }) => sql)
    .join();
  expect([...AGGREGATES].filter((name) => !new RegExp(`\\b${name}\\(`).test(text))).toEqual(['sum_no_overflow']);
});
