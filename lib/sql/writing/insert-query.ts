/** The SELECT that gives an INSERT's rows, with a column of exactly the right type for each of the table's. */
import { editQuery } from '../parsing/edit-query.js';
import type { BoundQuery } from '../parsing/query-text.js';
import { cast, placeName, type Target, type TargetColumn } from './target-columns.js';
import { type Composer, joinPieces, type Piece } from './composer.js';
import type { Fragment } from './write-statement.js';

const LITERAL_KINDS = [/^'(?:[^']|'')*'$/, /^\d{1,18}$/];

/** As a subquery, it has distinct names for its columns. */
export function sourceQuery(composer: Composer, ctes: Fragment, query: Fragment): BoundQuery {
  return composer.query(ctes, ' SELECT * FROM (', query, ')');
}

/** Each cell is cast to its own column's type, and not to one that all the rows have in common. */
export function valuesQuery(
  composer: Composer,
  ctes: Fragment,
  rows: readonly (readonly Fragment[])[],
  columns: readonly TargetColumn[],
): BoundQuery {
  if (columns.length === 0) return composer.query(ctes, ' SELECT 1');
  const isAlike = columns.map((_, at) => LITERAL_KINDS.some((kind) => rows.every((row) => isLiteral(row[at], kind))));
  const rowOf = (cells: readonly Fragment[]): Piece[] => {
    const values = columns.map((column, at) => {
      const cell = cells[at]?.length ? cells[at] : 'NULL';
      return isAlike[at] ? [cell] : cast([cell], column);
    });
    return ['(', ...joinPieces(values), ')'];
  };
  return composer.queryOf([ctes, ' SELECT * FROM (VALUES ', ...joinPieces(rows.map(rowOf)), ')']);
}

/** A column of such literals changes no value by its common type, and long lists are planned much faster without casts. */
function isLiteral([token, more]: Fragment = [], kind: RegExp): boolean {
  return !token || (!more && (token.word === 'NULL' || kind.test(token.text)));
}

/** `columns` are those that the source's go to, in its order. */
export function insertQuery(source: BoundQuery, target: Target, columns: readonly TargetColumn[]): BoundQuery {
  const places = new Map(columns.map((column, at) => [column, `"#source".${placeName(at)}`]));
  const list = target.columns.map(
    (column, at) => `CAST(${places.get(column) ?? 'NULL'} AS ${column.type}) AS "#c${at}"`,
  );
  const names = columns.length > 0 ? `(${columns.map((_, at) => placeName(at)).join(', ')})` : '';
  const end = source.query.sql.length;
  const query = editQuery(source.query, [
    { start: 0, end: 0, text: `SELECT ${list.join(', ')} FROM (` },
    { start: end, end, text: `) AS "#source"${names}` },
  ]);
  return { ...source, query };
}
