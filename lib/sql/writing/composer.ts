import { firstIndex } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import { checkParameterNames, type Parameter, type Parameters } from '../parameters.js';
import type { BoundQuery } from '../parsing/query-text.js';
import { foldName } from '../quote.js';
import { type Token, unquote } from '../parsing/tokens.js';
import { indexOfByte, type Origin, pointAt } from '../errors/user-errors.js';
import type { Fragment } from './write-statement.js';

/** SQL of ours, or of the user's. */
export type Piece = string | Fragment;

/** Characters of a query, from `at` up to `end`, that stand in the user's text from `from` on. */
interface Run {
  readonly at: number;
  readonly from: number;
  end: number;
}

/**
 * Makes queries of a statement's fragments, in any order and as often as they are needed. Each query numbers anew the
 * parameters that it has, and its errors point into the user's text.
 */
export class Composer {
  /** By a parameter's first token. Its second, if it has one, is there without a name. */
  private readonly marks = new Map<Token, string | undefined>();
  private readonly values: ReadonlyMap<string, Parameter>;

  constructor(
    private readonly sql: string,
    tokens: Fragment,
    parameters: Parameters = [],
  ) {
    let last = 0;
    for (const [at, token] of tokens.entries()) {
      if (token.text !== '?' && token.text !== '$') continue;
      const next = tokens[at + 1];
      const hasName = next?.start === token.end && (token.text === '$' || /^\d+$/.test(next.text));
      if (!hasName && token.text === '$') continue;
      const name = hasName ? foldName(unquote(next.text)) : `${last + 1}`;
      last = Math.max(last, Number(name) || 0);
      this.marks.set(token, name);
      if (hasName) this.marks.set(next, undefined);
    }
    const given = Object.entries<Parameter>(parameters as Record<string, Parameter>);
    const isList = Array.isArray(parameters);
    this.values = new Map(given.map(([name, value]) => [isList ? `${+name + 1}` : foldName(name), value]));
    const names = [...this.marks.values()].flatMap((name) => name ?? []);
    checkParameterNames(parameters, names);
    const known = new Set(names);
    const spare = [...this.values.keys()].find((name) => !known.has(name));
    if (spare) throw new NunatakError('INVALID_QUERY', `The statement has no parameter $${spare}, and was given one`);
  }

  get hasParameters(): boolean {
    return this.marks.size > 0;
  }

  query(...pieces: readonly Piece[]): BoundQuery {
    return this.queryOf(pieces);
  }

  /** For more pieces than a call can take. */
  queryOf(pieces: readonly Piece[]): BoundQuery {
    const numbers = new Map<string, number>();
    const parameters: Parameter[] = [];
    const runs: Run[] = [];
    let sql = '';
    for (const piece of pieces) {
      if (typeof piece === 'string') {
        sql += piece;
        continue;
      }
      for (const [index, token] of piece.entries()) {
        sql += this.sql.slice(piece[index - 1]?.end ?? token.start, token.start).replace(/[^\r\n]/g, ' ');
        const name = this.marks.get(token);
        if (name !== undefined && !numbers.has(name)) numbers.set(name, parameters.push(this.valueOf(name, token)));
        const text = name !== undefined ? `$${numbers.get(name)} ` : this.marks.has(token) ? '' : token.text;
        const run = runs.at(-1);
        if (run && run.from - run.at === token.start - sql.length) run.end = sql.length + text.length;
        else runs.push({ at: sql.length, from: token.start, end: sql.length + text.length });
        sql += text;
      }
    }
    const origin = { text: this.sql, indexOf: originOf(sql, runs) };
    return { query: { sql, origin }, parameters: parameters.length > 0 ? parameters : undefined };
  }

  private valueOf(name: string, { start }: Token): Parameter {
    const value = this.values.get(name);
    if (value !== undefined) return value;
    throw new NunatakError('INVALID_QUERY', `No value was given for the parameter $${name}${pointAt(this.sql, start)}`);
  }
}

/** Apart from the class, since it is cached with a query's inspection and must not keep the tokens alive. */
function originOf(sql: string, runs: readonly Run[]): Origin['indexOf'] {
  return (byte) => {
    const index = indexOfByte(sql, byte) ?? -1;
    const run = runs[firstIndex(runs.length, (at) => (runs[at]?.at ?? 0) > index) - 1];
    return run && index <= run.end ? run.from + index - run.at : undefined;
  };
}

export function joinPieces(items: readonly (readonly Piece[])[], separator = ', '): Piece[] {
  return items.flatMap((item, at) => (at > 0 ? [separator, ...item] : item));
}
