/** What a query's texts are cast to, from which the types of its parameters follow. */
import { type Expression, rewrite } from './expression.js';
import type { Parameter, Parameters } from './parameters.js';
import { expressionsOf, nodesOf, type Plan } from './plan.js';
import { textOf, tokenize } from './tokens.js';

export interface TextCast {
  readonly text: string;
  /** Null where it cannot be told. */
  readonly type: string | null;
}

/** The texts that a plan casts to another type as it runs. The optimiser has replaced those that it could cast itself. */
export function castsInPlan(plan: Plan): TextCast[] {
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

/** For a query without a plan: each use of a text parameter, with the type of the `CAST` that it stands in, if any. */
export function castsInText(sql: string, parameters: Parameters = []): TextCast[] {
  const tokens = [...tokenize(sql)];
  const values = parameters as Readonly<Record<string, Parameter>>;
  return tokens.flatMap(({ text: sign, depth }, at): TextCast[] => {
    const name = tokens[at + 1]?.text ?? '';
    const text = sign === '$' ? values[Array.isArray(parameters) ? Number(name) - 1 : name] : undefined;
    if (typeof text !== 'string') return [];
    const brackets = [0, 1].find((n) => tokens[at - 2 - n]?.word === 'CAST' && tokens[at + 2 + n]?.word === 'AS');
    if (brackets === undefined) return [{ text, type: null }];
    let end = at + 3 + brackets;
    while ((tokens[end]?.depth ?? -1) >= depth - brackets) end++;
    return [{ text, type: textOf(sql, tokens.slice(at + 3 + brackets, end)) }];
  });
}
