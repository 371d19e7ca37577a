/** A statement as a driver wrote it, and as DuckDB has to be given it to mean the same. */
import { LIMITS } from '../../../../lib/limits.js';
import type { Parameter } from '../../../../lib/sql/parameters.js';
import { quoteList, quoteText } from '../../../../lib/sql/quote.js';
import { type Token, tokenize, unquote } from '../../../../lib/sql/tokens.js';
import { PgError } from '../errors.js';
import { type Argument, readArgument, untyped } from '../values/arguments.js';
import { isArrayText, readArray } from '../values/arrays.js';
import { BYTES } from '../values/strings.js';
import { type PgType, typeNamed, TYPES } from '../values/types.js';

/** Gives the SQL that stands for a value. */
export type Placer = (value: Parameter) => string;

/** Where a parameter stands. */
interface Slot {
  readonly number: number;
  /** It is cast to `numeric` with no precision, which to DuckDB has three decimals. */
  readonly isNumeric: boolean;
  /** The `= ANY (` or `<> ALL (` before it, and what tests one value in the same way. */
  readonly quantifier?: { readonly text: string; readonly forOne: string };
}

const ARITHMETIC = /^[-+*/%^]$/;
/** Where a name means another type to DuckDB, or none. */
const CASTS: Readonly<Record<string, string>> = { FLOAT: 'DOUBLE', JSONB: 'JSON' };

export class StatementText {
  /** The highest parameter's number. */
  readonly count: number = 0;
  /** By number: the parameters that are operands of arithmetic, those cast to a bare `numeric`, and those in `ANY` or `ALL`. */
  readonly operands = new Set<number>();
  readonly numerics = new Set<number>();
  readonly quantified = new Set<number>();
  /** The type that a parameter is first cast to, where it has PostgreSQL's own name. */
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
        const literal = literalOf(token, words(at - 2, at), words(at + 1, at + 4));
        if (literal) replace(at, at, literal);
      }
      if (token.text !== '$' || next?.start !== token.end || !/^\d+$/.test(next.text)) continue;
      const number = Number(next.text);
      if (number < 1 || number > LIMITS.parameters)
        throw new PgError('noParameter', `There is no parameter $${next.text}`);
      this.count = Math.max(this.count, number);
      const [, cast = '', bracket] = /^:: (\w+)( [([])?/.exec(words(at + 2, at + 5)) ?? [];
      const isNumeric = /^(NUMERIC|DECIMAL)$/.test(cast) && !bracket;
      const isQuantified = /(ANY|ALL|SOME) \($/.test(words(at - 2, at)) && words(at + 2, at + 3) === ')';
      const [operator] =
        (isQuantified && /(?<![<>!] )=(?= (ANY|SOME))|(< >|! =)(?= ALL)/.exec(words(at - 4, at))) || [];
      const first = operator ? at - 2 - operator.split(' ').length : at;
      const quantifier = operator
        ? { text: sql.slice(tokens[first]?.start, token.start), forOne: operator === '=' ? ' IN (' : ' NOT IN (' }
        : undefined;
      replace(first, at + (isNumeric ? 3 : 1), { number, isNumeric, quantifier });
      if (Object.hasOwn(CASTS, cast) && !bracket) replace(at + 3, at + 3, CASTS[cast] ?? cast);
      if (isNumeric) this.numerics.add(number);
      const typeName = isNumeric ? 'numeric' : `${bracket === ' [' ? '_' : ''}${cast.toLowerCase()}`;
      const type = TYPES.find(({ name }) => name === typeName);
      if (type && !words(at + 4, at + 8).includes('WITH') && !this.casts.has(number)) this.casts.set(number, type);
      if (isQuantified) this.quantified.add(number);
      const isOperand = ARITHMETIC.test(words(at - 1, at)) || ARITHMETIC.test(words(at + 2, at + 3));
      if (isOperand && !cast && !/^- >/.test(words(at + 2, at + 4))) this.operands.add(number);
    }
    this.pieces.push(sql.slice(done));
  }

  /** A parameter in `singles` is given one value in place of the array that its `ANY` or `ALL` takes. */
  render(given: readonly Argument[], place: Placer, singles?: ReadonlySet<number>): string {
    const placed = new Map<string, string>();
    const fill = ({ number, isNumeric, quantifier }: Slot): string => {
      const [argument = untyped(null), key] = [given[number - 1], `${number} ${isNumeric}`];
      const { value, typed } = isNumeric ? asNumeric(argument) : argument;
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

export function placeInText(value: Parameter): string {
  if (value === null) return 'NULL';
  return typeof value === 'object' ? quoteList(value as (string | null)[]) : quoteText(`${value}`);
}

function asNumeric({ value }: Argument): Argument {
  return readArgument(typeNamed('numeric'), value === null ? null : Buffer.from(String(value)), false);
}

/** Some drivers write values into the SQL, and bytes and arrays in a way of PostgreSQL's own. */
function literalOf({ text }: Token, before: string, after: string): string | undefined {
  const isBytes = /^:: BYTEA(?! \[)/.test(after);
  if (isBytes && /^E'\\\\x[\da-f]*'$/i.test(text)) return `from_hex('${text.slice(5, -1)}')`;
  if (!text.startsWith("'")) return undefined;
  if (isBytes) return `from_hex('${BYTES.read(unquote(text))}')`;
  const isArray = /^:: \w+ \[/.test(after) || (/(ANY|ALL|SOME) \($/.test(before) && after.startsWith(')'));
  return isArray && isArrayText(unquote(text)) ? `(${quoteList(readArray(unquote(text)))})` : undefined;
}
