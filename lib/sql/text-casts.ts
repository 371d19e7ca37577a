import { expressionsOf, nodesOf, type Plan } from './plan.js';
import { type Expression, rewrite } from './expression.js';

export interface TextCast {
  readonly text: string;
  readonly type: string;
}

/** The texts that a plan casts to another type as it runs. The optimiser has replaced those that it could cast itself. */
export function textCastsOf(plan: Plan): TextCast[] {
  const casts: TextCast[] = [];
  const note = (node: Expression): undefined => {
    if (node.kind === 'literal' && node.form === 'hex')
      casts.push({ text: Buffer.from(node.text, 'hex').toString(), type: 'BLOB' });
    if (node.kind !== 'cast' || node.type === 'VARCHAR') return;
    const input = node.input.kind === 'cast' && node.input.type === 'VARCHAR' ? node.input.input : node.input;
    if (input.kind === 'literal' && input.form === 'string') casts.push({ text: input.text, type: node.type });
  };
  for (const expression of nodesOf(plan).flatMap(expressionsOf)) rewrite(expression, note);
  return casts;
}
