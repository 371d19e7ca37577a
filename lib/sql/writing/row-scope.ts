import { NunatakError } from '../../errors.js';
import { ROW_ID } from '../../tables/iceberg/writing/written-file.js';
import type { Engine } from '../engine.js';
import { AGGREGATES } from '../functions.js';
import type { BoundQuery } from '../parsing/query-text.js';
import { foldName, quoteName } from '../quote.js';
import { type ExpressionSyntax, parseQuery, type QuerySyntax, visitSyntax } from '../parsing/syntax.js';
import { unquote } from '../parsing/tokens.js';
import { locatedError, pointAt } from '../errors/user-errors.js';
import { type Composer, joinPieces } from './composer.js';
import type { Target, TargetColumn } from './target-columns.js';
import type { Fragment, RowStatement } from './write-statement.js';

const MAKES_ROWS = /^(unnest|unlist|generate_subscripts|regexp_split_to_table)$/;

/** How the expressions of a DELETE, an UPDATE or a MERGE see the table: as `"t$rows"`, under the table's name or alias. */
export class RowScope {
  /** For a FROM clause. */
  readonly table: string;
  readonly file: string;
  readonly position: string;
  private readonly alias: string;
  /** The full paths, folded, of tables that are now known only by the last part of theirs. */
  private readonly paths: (readonly string[])[] = [];
  private readonly expressions = new Set<Fragment>();

  constructor(
    readonly target: Target,
    private readonly statement: RowStatement,
  ) {
    const { catalog, schema, name } = target.name;
    this.alias = statement.alias ?? statement.table.path.at(-1) ?? name;
    this.table = `${quoteName(catalog, schema, `${name}$rows`)} AS ${quoteName(this.alias)}`;
    this.file = quoteName(this.alias, ROW_ID.file);
    this.position = quoteName(this.alias, ROW_ID.position);
    if (statement.alias === undefined) this.knowsOnlyByName([catalog, schema, name]);
  }

  /** A column's value before the statement. */
  readonly old = ({ name }: TargetColumn): string => quoteName(this.alias, name);

  knowsOnlyByName(path: readonly string[]): void {
    this.paths.push(path.map(foldName));
  }

  /** A user's expression as it can stand in the query: `main.t.a` becomes `t.a`. It is noted for `check`. */
  expression(fragment: Fragment): Fragment {
    if (fragment.length > 0) this.expressions.add(fragment);
    const spells = (at: number, path: readonly string[]): boolean =>
      path.every(
        (name, part) =>
          fragment[at + 2 * part + 1]?.text === '.' && foldName(unquote(fragment[at + 2 * part]?.text ?? '')) === name,
      );
    // The short name could mean a table of a subquery's own.
    const isHidden = (path: readonly string[]): boolean =>
      fragment.some(({ text }, at) => foldName(unquote(text)) === path.at(-1) && fragment[at + 1]?.text !== '.');
    const forms = this.paths.flatMap((path) => (path.length < 2 || isHidden(path) ? [] : [path, path.slice(-2)]));
    let resume = 0;
    return fragment.filter((_, at) => {
      const mayBegin = at >= resume && !/^(\.|FROM|JOIN)$/.test(fragment[at - 1]?.word ?? '');
      const form = mayBegin ? forms.find((path) => spells(at, path)) : undefined;
      if (form) resume = at + 2 * (form.length - 1);
      return at >= resume;
    });
  }

  /** Refuses what a SELECT would take and the statement does not, and what would show the columns that say where a row is. */
  async check(engine: Engine, composer: Composer): Promise<void> {
    if (this.expressions.size === 0) return;
    const items = [...this.expressions].map((fragment) => ['(', fragment, ')']);
    const probe = composer.queryOf(['SELECT ', ...joinPieces(items)]);
    const { origin } = probe.query;
    const where = (node: ExpressionSyntax): string => pointAt(origin.text, origin.indexOf(Number(node.query_location)));
    const isColumn = this.target.columns.some(({ name }) => foldName(name) === foldName(this.alias));
    const inSubquery = new Set<ExpressionSyntax>();
    visitSyntax(await parseComposed(engine, probe), {
      expression: (node) => {
        const [name = '', more] = node.class === 'COLUMN_REF' ? node.column_names : [];
        if (!isColumn && more === undefined && foldName(name) === foldName(this.alias)) {
          const advice = 'Name its columns, or give the table another alias if something else is meant.';
          throw new NunatakError('UNSUPPORTED', `${name} cannot stand for a whole row here. ${advice}${where(node)}`);
        }
        if (inSubquery.has(node)) return;
        if (node.class === 'SUBQUERY') visitSyntax(node.subquery.node, { expression: (it) => inSubquery.add(it) });
        const unwanted = unwantedIn(node);
        if (!unwanted) return;
        const verb = this.statement.kind.toUpperCase();
        throw new NunatakError('INVALID_QUERY', `${verb} takes ${unwanted} only in a subquery${where(node)}`);
      },
    });
  }
}

function unwantedIn(node: ExpressionSyntax): string | undefined {
  if (node.class === 'WINDOW') return 'a window function';
  if (node.class === 'STAR') return '* or COLUMNS';
  const name = node.class === 'FUNCTION' ? foldName(node.function_name) : '';
  return AGGREGATES.has(name) ? 'an aggregate' : MAKES_ROWS.test(name) ? name : undefined;
}

export function parseComposed(engine: Engine, { query }: BoundQuery): Promise<QuerySyntax> {
  return parseQuery(engine, query.sql).catch((error: unknown) => {
    throw locatedError(error, query.origin);
  });
}
