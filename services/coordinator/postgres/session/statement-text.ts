/** A statement as a driver wrote it, and as DuckDB has to be given it to mean the same. */
import { LIMITS } from '../../../../lib/limits.js';
import type { Parameter } from '../../../../lib/sql/parameters.js';
import { quoteList } from '../../../../lib/sql/quote.js';
import { type Token, tokenize, unquote } from '../../../../lib/sql/parsing/tokens.js';
import { PgError } from '../errors.js';
import { type Argument, untyped } from '../values/arguments.js';
import { isArrayText, readArray } from '../values/arrays.js';
import { exactType, NUMERIC } from '../values/numbers.js';
import { BYTES } from '../values/strings.js';
import type { PgType } from '../values/types.js';
import { castAround } from './parameter-casts.js';

/** Gives the SQL that stands for a value. */
export type Placer = (value: Parameter) => string;

/** Where a parameter stands. */
interface Slot {
  readonly number: number;
  /** It is cast to `numeric` with no precision: here stands the value, or the type that holds all its digits. */
  readonly exact?: 'value' | 'type';
  /** The `= ANY (` or `<> ALL (` before it, and what tests one value in the same way. */
  readonly quantifier?: { readonly text: string; readonly forOne: string };
}

const ARITHMETIC = /^[-+*/%^]$/;

export class StatementText {
  /** The highest parameter's number. */
  readonly count: number = 0;
  /** By number: the parameters that are operands of arithmetic, those in `ANY` or `ALL`, and those that stand without a cast. */
  readonly operands = new Set<number>();
  readonly quantified = new Set<number>();
  readonly uncast = new Set<number>();
  /** The type that a parameter is first cast to. */
  readonly casts = new Map<number, PgType>();
  private readonly pieces: (string | Slot)[] = [];

  constructor(readonly sql: string) {
    const tokens = [...tokenize(sql)];
    const words = (from: number, to: number): string =>
      tokens
        .slice(Math.max(0, from), to)
        .map(({ word }) => word)
        .join(' ');
    let done = 0;
    const replace = (first: number, last: number, piece: string | Slot): void => {
      this.pieces.push(sql.slice(done, tokens[first]?.start), piece);
      done = tokens[last]?.end ?? sql.length;
    };
    for (const [at, token] of tokens.entries()) {
      const next = tokens[at + 1];
      if (token.text.endsWith("'")) {
        const literal = respelled(token, words(at - 2, at), words(at + 1, at + 4));
        if (literal) replace(at, at, literal);
      }
      if (token.text !== '$' || next?.start !== token.end || !/^\d+$/.test(next.text)) continue;
      const number = Number(next.text);
      if (number < 1 || number > LIMITS.parameters)
        throw new PgError('noParameter', `There is no parameter $${next.text}`);
      this.count = Math.max(this.count, number);
      const cast = castAround(tokens, at);
      const isExact = cast?.respelled === 'exact';
      const isQuantified = /(ANY|ALL|SOME) \($/.test(words(at - 2, at)) && words(at + 2, at + 3) === ')';
      const [operator] =
        (isQuantified && /(?<![<>!] )=(?= (ANY|SOME))|(< >|! =)(?= ALL)/.exec(words(at - 4, at))) || [];
      const first = operator ? at - 2 - operator.split(' ').length : at;
      const quantifier = operator
        ? { text: sql.slice(tokens[first]?.start, token.start), forOne: operator === '=' ? ' IN (' : ' NOT IN (' }
        : undefined;
      replace(first, at + 1, { number, quantifier, exact: isExact ? 'value' : undefined });
      if (cast?.respelled) replace(cast.at, cast.at, isExact ? { number, exact: 'type' } : cast.respelled);
      if (cast?.type && !this.casts.has(number)) this.casts.set(number, cast.type);
      if (!cast) this.uncast.add(number);
      if (isQuantified) this.quantified.add(number);
      const follows = ARITHMETIC.test(words(at - 1, at)) && words(at - 2, at) !== '~ *';
      const leads = ARITHMETIC.test(words(at + 2, at + 3)) && words(at + 2, at + 4) !== '- >';
      if (!cast && (follows || leads)) this.operands.add(number);
    }
    this.pieces.push(sql.slice(done));
  }

  /** A parameter in `singles` is given one value in place of the array that its `ANY` or `ALL` takes. */
  render(given: readonly Argument[], place: Placer, singles?: ReadonlySet<number>): string {
    const placed = new Map<string, string>();
    const fill = ({ number, exact, quantifier }: Slot): string => {
      const [argument = untyped(null), key] = [given[number - 1], `${number} ${exact}`];
      const { value, typed } = exact ? asNumeric(argument) : argument;
      if (exact === 'type') return exactType([value].flat().flatMap((it) => (it === null ? [] : `${it}`)));
      // To GROUP BY, two expressions are the same only if their parameters are.
      const sql = placed.get(key) ?? typed(place(value));
      placed.set(key, sql);
      return (quantifier?.[singles?.has(number) ? 'forOne' : 'text'] ?? '') + sql;
    };
    return this.pieces.map((piece) => (typeof piece === 'string' ? piece : fill(piece))).join('');
  }
}

export function placeInList(parameters: Parameter[]): Placer {
  return (value) => `$${parameters.push(value)}`;
}

function asNumeric({ value }: Argument): Argument {
  const read = (item: Parameter): string | null => (item === null ? null : NUMERIC.read(String(item)));
  return untyped(Array.isArray(value) ? value.map(read) : read(value));
}

/** Some drivers write values into the SQL, and bytes and arrays in a way of PostgreSQL's own. */
function respelled({ text }: Token, before: string, after: string): string | undefined {
  const isBytes = /^:: BYTEA(?! \[)/.test(after);
  if (isBytes && /^E'\\\\x[\da-f]*'$/i.test(text)) return `from_hex('${text.slice(5, -1)}')`;
  if (!text.startsWith("'")) return undefined;
  if (isBytes) return `from_hex('${BYTES.read(unquote(text))}')`;
  const isArray = /^:: \w+ \[/.test(after) || (/(ANY|ALL|SOME) \($/.test(before) && after.startsWith(')'));
  return isArray && isArrayText(unquote(text)) ? `(${quoteList(readArray(unquote(text)))})` : undefined;
}
