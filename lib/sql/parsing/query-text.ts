/** Finds in a query's text the names, AT clauses and parameters that DuckDB's parser reported, so that they can be replaced. */
import { firstIndex, groupBy, present } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import { type Edit, editQuery, type Span } from './edit-query.js';
import type { Inspection, TableReference } from './inspect.js';
import type { Parameter, Parameters } from '../parameters.js';
import { foldName, quoteName, quoteText } from '../quote.js';
import type { Query } from './statement.js';
import { type Token, tokenize, unquote } from './tokens.js';

/** A query, and the values that it takes. */
export interface BoundQuery {
  readonly query: Query;
  readonly parameters?: Parameters;
}

/** What takes the place of a table's name. */
export type Substitute = { readonly path: readonly string[] } | { readonly subquery: string };

interface Mark extends Span {
  readonly identifier: string;
}

/** The tree gives no position for a name that follows one of these. */
const TAKES_A_NAME = /^(DESC|DESCRIBE|SHOW|SUMMARIZE|TABLE)$/;
const POSITIONAL = /^\d+$/;

export class QueryText {
  private readonly tokens: Token[];
  private readonly tokenAtByte = new Map<number, number>();
  private readonly afterKeyword: Map<string, number[]>;
  private readonly marks: Mark[];
  /** By folded name, or by position from 1. */
  private readonly values: Map<string, Parameter>;

  constructor(
    private readonly query: Query,
    private readonly inspection: Inspection,
    private readonly parameters: Parameters | undefined,
  ) {
    const tokens = (this.tokens = [...tokenize(query.sql)]);
    const given = Object.entries<Parameter>((parameters ?? {}) as Record<string, Parameter>);
    this.values = new Map(
      given.map(([name, value]) => [Array.isArray(parameters) ? `${+name + 1}` : foldName(name), value]),
    );
    let byte = 0;
    for (const [index, { start }] of tokens.entries()) {
      byte += Buffer.byteLength(query.sql.slice(tokens[index - 1]?.start ?? 0, start));
      this.tokenAtByte.set(byte, index);
    }
    const following = tokens.flatMap((_, index) => (TAKES_A_NAME.test(tokens[index - 1]?.word ?? '') ? [index] : []));
    this.afterKeyword = groupBy(following, (index) => unquote(this.token(index).text));
    this.marks = [...inspection.parameters]
      .map(([at, identifier]) => {
        const index = present(this.tokenAtByte.get(at), 'a parameter');
        const [first, next] = [this.token(index), tokens[index + 1]];
        const hasName = first.text === '$' || (next?.start === first.end && POSITIONAL.test(next.text));
        return { identifier, start: first.start, end: hasName && next ? next.end : first.end };
      })
      .sort((a, b) => a.start - b.start);
  }

  /** A query whose text is `before`, the expression of a reference's AT clause, and `after`. */
  selectAt(reference: TableReference, before: string, after: string): BoundQuery {
    const { start, end } = this.clauseOf(reference).expression;
    const identifiers: string[] = [];
    const edits = this.marks
      .filter((mark) => mark.start >= start && mark.end <= end)
      .map((mark) => ({ ...mark, text: `$${identifiers.push(mark.identifier)}` }));
    const values = identifiers.map((identifier) => {
      const value = this.values.get(foldName(identifier));
      if (value !== undefined) return value;
      throw new NunatakError(
        'INVALID_QUERY',
        `No value was given for the parameter $${identifier}${reference.where()}`,
      );
    });
    const around = [
      { start: 0, end: start, text: before },
      ...edits,
      { start: end, end: this.query.sql.length, text: after },
    ];
    return { query: editQuery(this.query, around), parameters: values.length > 0 ? values : undefined };
  }

  /** The query with these references given other paths, and without their AT clauses or the parameters that only those had. */
  rename(paths: ReadonlyMap<TableReference, readonly string[]>): BoundQuery {
    const names = [...paths].flatMap(([reference, path]) => this.pathEdits(reference, path));
    const clauses = [...paths.keys()].filter(({ at }) => at).map((it) => ({ ...this.clauseOf(it).whole, text: ' ' }));
    const { edits, parameters } = this.withoutParametersOf(clauses);
    return { query: this.edited([...names, ...clauses, ...edits]), parameters };
  }

  /** The query with something else for these references. AT clauses and parameters stay. */
  substitute(substitutes: ReadonlyMap<TableReference, Substitute>): Query {
    return this.edited(
      [...substitutes].flatMap(([reference, it]) =>
        'path' in it ? this.pathEdits(reference, it.path) : this.subqueryEdits(reference, it.subquery),
      ),
    );
  }

  private edited(edits: readonly Edit[]): Query {
    // DuckDB's parser copies some parts of a query, so one place may have been reported twice.
    const distinct = new Map(edits.map((edit) => [edit.start, edit]));
    return editQuery(
      this.query,
      [...distinct.values()].sort((a, b) => a.start - b.start),
    );
  }

  private pathEdits(reference: TableReference, path: readonly string[]): Edit[] {
    const text = ` ${reference.isArgument ? quoteText(quoteName(...path)) : quoteName(...path)} `;
    return this.namesOf(reference).map((index) => ({ ...this.spanOf(reference, index), text }));
  }

  private subqueryEdits(reference: TableReference, subquery: string): Edit[] {
    const { path, isArgument, hasAlias, where } = reference;
    if (isArgument) throw new NunatakError('UNSUPPORTED', `This function takes a table, and not a view${where()}`);
    const aliased = ` (${subquery}) ${hasAlias ? '' : `AS ${quoteName(path.at(-1) ?? '')} `}`;
    return this.namesOf(reference).map((index) => {
      const [span, before] = [this.spanOf(reference, index), this.tokens[index - 1]];
      if (!before || !TAKES_A_NAME.test(before.word)) return { ...span, text: aliased };
      return { ...span, start: before.word === 'TABLE' ? before.start : span.start, text: ` FROM${aliased}` };
    });
  }

  /** DuckDB wants a value for every parameter and no other, and positions without gaps. */
  private withoutParametersOf(clauses: readonly Span[]): { edits: Edit[]; parameters?: Parameters } {
    const isKept = (mark: Mark): boolean => !clauses.some(({ start, end }) => mark.start >= start && mark.end <= end);
    const kept = this.marks.filter(isKept);
    if (kept.length === this.marks.length) return { edits: [], parameters: this.parameters };
    const gone = new Set(this.marks.map(({ identifier }) => foldName(identifier)));
    for (const { identifier } of kept) gone.delete(foldName(identifier));
    const gaps = [...gone].map(Number).sort((a, b) => a - b);
    const gapsBefore = (position: number): number => firstIndex(gaps.length, (index) => (gaps[index] ?? 0) > position);
    const renamed = (identifier: string): string =>
      POSITIONAL.test(identifier) ? `${+identifier - gapsBefore(+identifier)}` : identifier;
    const values = [...this.values].flatMap(([name, value]) =>
      gone.has(name) ? [] : [[renamed(name), value] as const],
    );
    const edits = kept
      .filter(({ identifier }) => POSITIONAL.test(identifier))
      .map((mark) => ({ ...mark, text: ` $${renamed(mark.identifier)} ` }));
    if (values.length === 0) return { edits };
    return {
      edits,
      parameters: Array.isArray(this.parameters) ? values.map(([, value]) => value) : Object.fromEntries(values),
    };
  }

  /** The first token of each place where the reference's name stands. */
  private namesOf(reference: TableReference): [number, ...number[]] {
    const { byte, path, isArgument } = reference;
    const at = byte === undefined ? undefined : this.tokenAtByte.get(byte);
    if (at !== undefined && isArgument) return [at];
    if (at === undefined && this.inspection.unplacedCtes.has(path.join('.'))) {
      const message = `${path.join('.')} is both a table and a CTE here. Write FROM before the table's name, or rename the CTE.`;
      throw new NunatakError('UNSUPPORTED', message);
    }
    // An alias may come first, as in `FROM alias: name`.
    const candidates = at === undefined ? (this.afterKeyword.get(path[0] ?? '') ?? []) : [at, at + 1, at + 2];
    const [first, ...others] = candidates.filter((index) => {
      const texts = this.tokens.slice(index, index + 2 * path.length).map(({ text }) => text);
      const isPath = path.every(
        (name, part) => unquote(texts[2 * part] ?? '') === name && (part === 0 || texts[2 * part - 1] === '.'),
      );
      return isPath && !/^[.:]$/.test(texts[2 * path.length - 1] ?? '');
    });
    if (first !== undefined) return at === undefined ? [first, ...others] : [first];
    const message = `Write the name ${path.join('.')} plainly, or in double quotes${reference.where()}`;
    throw new NunatakError('UNSUPPORTED', message);
  }

  private spanOf({ path, isArgument }: TableReference, index: number): Span {
    const first = this.token(index);
    const isText = isArgument && first.text.endsWith("'");
    return { start: first.start, end: this.token(isText ? index : index + 2 * path.length - 2).end };
  }

  /** `AT ( unit = > expression )` */
  private clauseOf(reference: TableReference): { whole: Span; expression: Span } {
    let at = this.namesOf(reference)[0];
    const opens = (): boolean =>
      /^AT \( \w+ = >$/.test(
        this.tokens
          .slice(at, at + 5)
          .map(({ word }) => word)
          .join(' '),
      );
    while (this.token(at).word !== 'AT' || !opens()) at++;
    let close = at + 5;
    while (this.token(close).depth > this.token(at).depth) close++;
    return {
      whole: { start: this.token(at).start, end: this.token(close).end },
      expression: { start: this.token(at + 5).start, end: this.token(close - 1).end },
    };
  }

  private token(index: number): Token {
    return present(this.tokens[index], 'a token');
  }
}
