import { expect, it } from 'vitest';
import { hasEstimate, locateError, mayChangeTables, statementsAt } from '../../console/editor/statements.js';

/** `^` is the cursor, and two are the ends of a selection. */
function at(marked: string) {
  const [from, last] = [marked.indexOf('^'), marked.lastIndexOf('^')];
  return statementsAt(marked.replaceAll('^', ''), { from, to: Math.max(from, last - 1) });
}

it.each([
  ['SELECT 1; SELECT ^2; SELECT 3', ['SELECT 2']],
  ['SELECT 1;^ SELECT 2', ['SELECT 1']],
  ['SELECT 1;\n^\nSELECT 2', ['SELECT 1']],
  ['SELECT 1;\n^  SELECT 2', ['SELECT 2']],
  ['DELETE FROM t;\n\n-- count them^\nSELECT 2', ['SELECT 2']],
  ['SELECT 1; -- one^\nSELECT 2', ['SELECT 1']],
  ['^-- a; comment\nSELECT 1', ['SELECT 1']],
  ["SELECT ';', $$;$$ /* ; */, ^1", ["SELECT ';', $$;$$ /* ; */, 1"]],
  ['SELECT 1; ^SELECT 2;; SELECT 3^ + 4', ['SELECT 2', 'SELECT 3']],
  ['-- nothing^', []],
])('%j runs %j', (marked, expected) => {
  expect(at(marked).map(({ sql }) => sql)).toEqual(expected);
});

it.each([
  ['from t', true, false],
  ['WITH c AS (FROM t) (FROM c)', true, false],
  ['WITH c AS (FROM t) DELETE FROM u', false, false],
  ['FROM (PIVOT t ON k)', false, false],
  ['EXPLAIN ANALYZE FROM t', false, false],
  ['SET priority = batch', false, false],
  ['DROP TABLE t', false, true],
])('%s has an estimate: %s, and may change the list of tables: %s', (sql, isEstimated, changes) => {
  const [statement] = at(`^${sql}`);
  expect([hasEstimate(statement!), mayChangeTables(statement!)]).toEqual([isEstimated, changes]);
});

it('marks no place in a statement that has been edited since it ran', () => {
  const [statement] = at('SELECT 1; ^SELECT\n  "no such"');
  const message = 'Not found\n\nLine 2, column 3:\n  "no such"\n  ^';
  expect(locateError(message, statement!, 'SELECT 1; SELECT\n  "no such"')).toMatchObject({ from: 19, to: 28 });
  expect(locateError(message, statement!, 'SELECT 1; SELECT\n  other')).toBeUndefined();
});
