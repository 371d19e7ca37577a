import type { Call, Expression, FrameBound, Literal, Operator, Ordering } from './expression.js';
import { quoteName, quoteText } from './quote.js';

export function printExpression(node: Expression): string {
  switch (node.kind) {
    case 'column':
      return node.id;
    case 'variable':
      return node.name;
    case 'literal':
      return printLiteral(node);
    case 'call':
      return printCall(node);
    case 'window': {
      const partition = node.partition.length > 0 ? `PARTITION BY ${printList(node.partition)}` : '';
      const frame = `${node.unit} BETWEEN ${printBound(node.start)} AND ${printBound(node.end)}${node.exclude}`;
      return `${printCall(node.call)} OVER (${partition}${printOrder(node.order)} ${frame})`;
    }
    case 'operation':
      return printOperation(node.operator, node.operands);
    case 'cast':
      return `${node.orNull ? 'TRY_CAST' : 'CAST'}(${printExpression(node.input)} AS ${node.type})`;
    case 'collate':
      return `(${printExpression(node.input)} COLLATE ${quoteName(...node.collation.split('.'))})`;
    case 'lambda':
      return `(lambda ${node.parameters.join(', ')}: ${printExpression(node.body)})`;
  }
}

export function printList(expressions: readonly Expression[]): string {
  return expressions.map(printExpression).join(', ');
}

/** ` ORDER BY ...`, or nothing. */
export function printOrder(order: readonly Ordering[] = []): string {
  const keys = order.map(({ expression, direction }) => `${printExpression(expression)} ${direction}`);
  return keys.length > 0 ? ` ORDER BY ${keys.join(', ')}` : '';
}

function printLiteral({ form, text }: Literal): string {
  switch (form) {
    case 'string':
      return quoteText(text);
    case 'hex':
      return `X${quoteText(text)}`;
    case 'bit':
      return `B${quoteText(text)}`;
    case 'null':
      return 'NULL';
    case 'number':
      return text.startsWith('-') ? `(${text})` : text;
    case 'boolean':
      return text;
  }
}

function printCall(node: Call): string {
  const args = node.args.map((argument, index) => {
    const name = node.argumentNames?.[index];
    return `${name ? `${quoteName(name)} := ` : ''}${printExpression(argument)}`;
  });
  const inside = `${node.distinct ? 'DISTINCT ' : ''}${args.join(', ')}${printOrder(node.order)}`;
  const filter = node.filter ? ` FILTER (WHERE ${printExpression(node.filter)})` : '';
  const nulls = node.nulls ? ` ${node.nulls}` : '';
  return `${quoteName(node.name)}(${inside}${nulls})${filter}${node.exportState ? ' EXPORT_STATE' : ''}`;
}

function printBound({ offset, words }: FrameBound): string {
  return offset ? `${printExpression(offset)} ${words}` : words;
}

function printOperation(operator: Operator, operands: readonly Expression[]): string {
  const all = operands.map(printExpression);
  const [first, ...rest] = all;
  switch (operator) {
    case 'NOT':
      return `(NOT ${first})`;
    case 'IS NULL':
    case 'IS NOT NULL':
      return `(${first} ${operator})`;
    case 'IN':
    case 'NOT IN':
      return `(${first} ${operator} (${rest.join(', ')}))`;
    case 'BETWEEN':
      return `(${first} BETWEEN ${rest.join(' AND ')})`;
    case 'CASE': {
      const word = (index: number): string => (index === all.length - 1 ? 'ELSE' : index % 2 === 0 ? 'WHEN' : 'THEN');
      return `CASE ${all.map((operand, index) => `${word(index)} ${operand}`).join(' ')} END`;
    }
    case 'COALESCE':
    case 'TRY':
      return `${operator}(${all.join(', ')})`;
    case 'ELEMENT':
      return `(${first})[${rest.join()}]`;
    case 'SLICE':
      // An open end is an empty list, here as in DuckDB's own tree.
      return `(${first})[${rest.map((bound) => `(${bound})`).join(':')}]`;
    default:
      return `(${all.join(` ${operator} `)})`;
  }
}
