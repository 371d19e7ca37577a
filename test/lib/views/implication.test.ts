import fc from 'fast-check';
import { expect, it } from 'vitest';
import { column, type Expression, type Operator } from '../../../lib/sql/expression.js';
import { implies } from '../../../lib/views/implication.js';
import { operation, ordered } from '../../../lib/views/normal-form.js';

type Row = Record<string, number | null>;

interface Condition {
  expression: Expression;
  holds(row: Row): boolean;
}

const TESTS: Partial<Record<Operator, (value: number, constants: number[]) => boolean>> = {
  '=': (value, [it]) => value === it,
  '<>': (value, [it]) => value !== it,
  '<': (value, [it]) => value < it!,
  '<=': (value, [it]) => value <= it!,
  '>': (value, [it]) => value > it!,
  '>=': (value, [it]) => value >= it!,
  IN: (value, all) => all.includes(value),
  'NOT IN': (value, all) => !all.includes(value),
  BETWEEN: (value, [low, high]) => low! <= value && value <= high!,
  'IS NOT NULL': () => true,
};

it.each([
  ['INTEGER', [null, -1, 0, 1, 2, 3, 4]],
  ['DOUBLE', [null, -1, 0, 0.5, 1, 1.5, 2, 2.5, 3, 4]],
])('says of conditions on %s that one implies another only if it does', (type, values) => {
  const constant = (value: number): Expression => ({
    kind: 'cast',
    type,
    input: { kind: 'literal', form: 'number', text: `${value}` },
  });
  const test = fc
    .tuple(
      fc.constantFrom('a', 'a', 'a', 'b'),
      fc.constantFrom(...(Object.keys(TESTS) as Operator[])),
      fc.nat(3),
      fc.nat(3),
    )
    .map(([name, operator, ...both]): Condition => {
      const constants = both.slice(0, /IN|BETWEEN/.test(operator) ? 2 : Number(operator !== 'IS NOT NULL'));
      return {
        expression: operation(operator, column(name), ...constants.map(constant)),
        holds: (row) => row[name] !== null && TESTS[operator]!(row[name]!, constants),
      };
    });
  const joined = (inner: fc.Arbitrary<Condition>) =>
    fc.tuple(fc.boolean(), inner, inner).map(([isAnd, one, other]): Condition => ({
      expression: operation(isAnd ? 'AND' : 'OR', one.expression, other.expression),
      holds: (row) => (isAnd ? one.holds(row) && other.holds(row) : one.holds(row) || other.holds(row)),
    }));
  const condition = fc.oneof(test, joined(fc.oneof(test, joined(test))));
  const rows = values.flatMap((a) => values.map((b) => ({ a, b })));
  let proofs = 0;
  const property = fc.property(condition, condition, (given, wanted) => {
    if (!implies([ordered(given.expression)], ordered(wanted.expression))) return true;
    proofs++;
    return rows.every((row) => !given.holds(row) || wanted.holds(row));
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  expect(proofs).toBeGreaterThan(200);
});
