/** The cast that a statement writes around a parameter, as `$1::type` or `CAST($1 AS type)`. */
import type { Token } from '../../../../lib/sql/parsing/tokens.js';
import { type PgType, TYPES } from '../values/types.js';

export interface ParameterCast {
  /** Unset for a type that only DuckDB has. */
  readonly type?: PgType;
  /** The token that names the type. */
  readonly at: number;
  /** What DuckDB has to be told in that token's place. A bare `numeric` would have three decimals, so it follows the value. */
  readonly respelled?: 'DOUBLE' | 'JSON' | 'exact';
}

const ALIASES: Readonly<Record<string, string>> = {
  int: 'int4',
  decimal: 'numeric',
  float: 'float8',
  double: 'float8',
};
const RESPELLED: Readonly<Record<string, ParameterCast['respelled']>> = {
  float: 'DOUBLE',
  jsonb: 'JSON',
  numeric: 'exact',
  decimal: 'exact',
};
const TYPE = /^(\w+)( precision| varying)?( \( [\d, ]+ \))?( with(?:out)? time zone)?((?: \[(?: \d+)? \])*)/;

/** `at` is the parameter's `$`. */
export function castAround(tokens: readonly Token[], at: number): ParameterCast | undefined {
  const isCall = tokens[at - 2]?.word === 'CAST' && tokens[at + 2]?.word === 'AS';
  if (!isCall && tokens[at + 2]?.text !== '::') return undefined;
  const words = tokens.slice(at + 3, at + 18).map(({ word }) => word.toLowerCase());
  const [, word = '', second = '', modifier, zone = '', brackets = ''] = TYPE.exec(words.join(' ')) ?? [];
  const spelled = (Object.hasOwn(ALIASES, word) && ALIASES[word]) || word + second + zone;
  const dimensions = brackets.split('[').length - 1;
  const named = TYPES.filter(({ name, title }) => name === spelled || title === spelled);
  const type =
    dimensions === 0
      ? named[0]
      : dimensions === 1
        ? TYPES.find((it) => it.element && it.element === named[0])
        : undefined;
  const isPlain = type !== undefined && !modifier && Object.hasOwn(RESPELLED, word);
  return { type, at: at + 3, respelled: isPlain ? RESPELLED[word] : undefined };
}
