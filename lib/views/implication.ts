/** Whether some conditions hold only for rows that meet another. A no may be for want of proof. */
import type { Expression } from '../sql/expression.js';
import { printExpression } from '../sql/print-expression.js';
import { isTimestamp, parseValue, type Value } from '../tables/bounds.js';
import { constantText } from '../tables/periods.js';
import { testsOf } from './normal-form.js';

/** A test of something against constants. It is never true of a NULL. */
interface Constraint {
  readonly subject: string;
  readonly type: string;
  readonly order: '<' | '<=' | '>' | '>=' | 'IN' | 'NOT IN';
  readonly values: readonly [Value, ...Value[]];
}

/** Each level of OR may multiply the work. */
const MOST_STEPS = 10_000;

/** All are in normal form. */
export function implies(given: readonly Expression[], wanted: Expression, budget = { steps: MOST_STEPS }): boolean {
  const facts = testsOf(given);
  if ((budget.steps -= facts.length) < 0) return false;
  return testsOf([wanted]).every((test) => {
    const text = printExpression(test);
    if (facts.some((fact) => printExpression(fact) === text || narrows(fact, test))) return true;
    if (choicesOf(test)?.some((choice) => implies(facts, choice, budget))) return true;
    return facts.some((fact) => choicesOf(fact)?.every((choice) => implies([choice], test, budget)));
  });
}

function choicesOf(node: Expression): readonly Expression[] | undefined {
  return node.kind === 'operation' && node.operator === 'OR' ? node.operands : undefined;
}

function narrows(fact: Expression, test: Expression): boolean {
  const known = constraintOf(fact);
  if (!known || test.kind !== 'operation') return false;
  if (test.operator === 'IS NOT NULL') return test.operands.map(printExpression).join() === known.subject;
  const wanted = constraintOf(test);
  if (wanted?.subject !== known.subject || wanted.type !== known.type) return false;
  if (known.order === 'IN') return known.values.every(admitter(wanted));
  if (wanted.order === 'NOT IN') return !wanted.values.some(admitter(known));
  if (known.order === 'NOT IN' || wanted.order[0] !== known.order[0]) return false;
  const [limit] = known.values;
  return admitter(wanted)(limit) || (known.order.length === 1 && limit === wanted.values[0]);
}

function admitter({ order, values }: Constraint): (value: Value) => boolean {
  const [listed, [limit]] = [new Set(values), values];
  return {
    IN: (value: Value) => listed.has(value),
    'NOT IN': (value: Value) => !listed.has(value),
    '<': (value: Value) => value < limit,
    '<=': (value: Value) => value <= limit,
    '>': (value: Value) => value > limit,
    '>=': (value: Value) => value >= limit,
  }[order];
}

const ORDERS: Readonly<Record<string, Constraint['order']>> = {
  '=': 'IN',
  IN: 'IN',
  '<>': 'NOT IN',
  'NOT IN': 'NOT IN',
  '<': '<',
  '<=': '<=',
  '>': '>',
  '>=': '>=',
};

function constraintOf(node: Expression): Constraint | undefined {
  if (node.kind !== 'operation') return undefined;
  const [order, [subject, ...constants]] = [ORDERS[node.operator], node.operands];
  const type = constants[0]?.kind === 'cast' ? constants[0].type : undefined;
  if (!order || !subject || !type || type === 'BLOB') return undefined;
  const values = constants.map((it) => {
    const text = it.kind === 'cast' && it.type === type ? constantText(it) : undefined;
    return text === undefined ? undefined : parseValue(type, text);
  });
  const [first] = values;
  if (first === undefined || values.includes(undefined)) return undefined;
  const base = { subject: printExpression(subject), type };
  // Between two whole numbers, or two days, there is no other.
  if (order.length === 1 && typeof first === 'bigint' && !isTimestamp(type) && type !== 'TIME')
    return { ...base, order: order === '<' ? '<=' : '>=', values: [first + (order === '<' ? -1n : 1n)] };
  return { ...base, order, values: values as [Value, ...Value[]] };
}
