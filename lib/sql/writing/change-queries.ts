/** The SELECTs that give the rows of a DELETE and of an UPDATE. A row that a join gives several times is changed once. */
import { joinPieces, type Piece } from './composer.js';
import type { RowScope } from './row-scope.js';
import { columnsFor, placeName, type Values, valuesFor, wholeRow } from './target-columns.js';
import type { Assignment, Delete, Fragment, Update } from './write-statement.js';

export function deleteQuery({ ctes, using, condition }: Delete, scope: RowScope): Piece[] {
  const select = ` SELECT ${using ? 'DISTINCT ' : ''}${scope.file} AS "#file", ${scope.position} AS "#position"`;
  return [ctes, select, ...rowsWhere(scope, using, condition)];
}

export function updateQuery({ ctes, assignments, from, condition }: Update, scope: RowScope): Piece[] {
  const row = wholeRow(scope.target, assigned(assignments, scope), scope.old);
  return [
    ctes,
    ' SELECT ',
    ...joinPieces(row.map((value, at) => [...value, ` AS ${placeName(at)}`])),
    `, ${scope.file} AS "#file", ${scope.position} AS "#position", true AS "#inserts"`,
    ...rowsWhere(scope, from, condition),
    from ? ` QUALIFY row_number() OVER (PARTITION BY ${scope.position}, ${scope.file}) = 1` : '',
  ];
}

export function assigned(assignments: readonly Assignment[], scope: RowScope): Values {
  return valuesFor(
    columnsFor(scope.target, assignments, assignments.length, () => ''),
    assignments.map(({ value }) => scope.expression(value)),
  );
}

function rowsWhere(scope: RowScope, others: Fragment | undefined, condition: Fragment | undefined): Piece[] {
  const test = condition ? scope.expression(condition) : 'true';
  return [` FROM ${scope.table}`, ...(others ? [', ', others] : []), ' WHERE (', test, ')'];
}
