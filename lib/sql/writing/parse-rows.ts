/** INSERT, DELETE, TRUNCATE, UPDATE and MERGE. */
import { NunatakError } from '../../errors.js';
import type { Cursor } from './cursor.js';
import type { Assignment, Delete, Fragment, Insert, Merge, MergeAction, MergeClause, Name } from './write-statement.js';
import type { RowStatement, Update } from './write-statement.js';

type Target = Pick<RowStatement, 'table' | 'alias' | 'ctes'>;

const STARTS_QUERY = /^(SELECT|FROM|WITH|VALUES|TABLE|PIVOT|UNPIVOT|DESCRIBE|SUMMARIZE|\()$/;
/** With the clauses of a query, which would change the one that a list of tables is put in. */
const ENDS_TABLES = /^(WHERE|RETURNING|GROUP|HAVING|QUALIFY|WINDOW|ORDER|LIMIT|OFFSET|UNION|EXCEPT|INTERSECT)$/;
const FOLLOWS_TARGET = /^(|USING|WHERE|SET|RETURNING|ON|WHEN|AT|LIMIT|ORDER|\W)$/;
const NO_KEYS = 'needs a key, and an Iceberg table has none. Use MERGE.';

export function parseRowStatement(cursor: Cursor): RowStatement {
  const statement = parseVerb(cursor, cursor.sees('WITH') ? parseCtes(cursor) : []);
  if (cursor.sees('RETURNING')) cursor.refuse('RETURNING is not supported');
  return statement;
}

/** A CTE or its column may be named as a verb is, but no name follows a closing bracket. */
function parseCtes(cursor: Cursor): Fragment {
  const verb = /^(INSERT|DELETE|UPDATE|MERGE)$/;
  let ctes = cursor.until(verb, 'a CTE');
  while (ctes.at(-1)?.text !== ')') ctes = [...ctes, ...cursor.until(/^AS$/, 'a CTE'), ...cursor.until(verb, 'a CTE')];
  return ctes;
}

function parseVerb(cursor: Cursor, ctes: Fragment): RowStatement {
  if (cursor.takes('INSERT')) return parseInsert(cursor, ctes);
  if (cursor.takes('UPDATE')) return parseUpdate(cursor, parseTarget(cursor, ctes));
  if (cursor.takes('TRUNCATE TABLE', 'TRUNCATE')) return { kind: 'delete', ctes, table: cursor.path("a table's name") };
  if (cursor.takes('DELETE')) {
    cursor.expect('FROM');
    return parseDelete(cursor, parseTarget(cursor, ctes));
  }
  cursor.expect('MERGE');
  cursor.expect('INTO');
  return parseMerge(cursor, parseTarget(cursor, ctes));
}

function parseTarget(cursor: Cursor, ctes: Fragment): Target {
  const table = cursor.path("a table's name");
  const hasAlias = cursor.takes('AS') || !FOLLOWS_TARGET.test(cursor.peek().replace(/^[^\0-\x7f]$/, 'x'));
  const alias = hasAlias ? cursor.name('an alias').name : undefined;
  if (cursor.sees('AT (')) cursor.refuse('Only the current version of a table can be changed');
  return { table, alias, ctes };
}

function parseInsert(cursor: Cursor, ctes: Fragment): Insert {
  if (cursor.sees('OR')) cursor.refuse(`INSERT OR ${cursor.peek(1)} ${NO_KEYS}`);
  if (cursor.sees('OVERWRITE')) cursor.refuse('INSERT OVERWRITE is not supported. Use CREATE OR REPLACE TABLE.');
  cursor.expect('INTO');
  const table = cursor.path("a table's name");
  if (cursor.takes('AS')) cursor.name('an alias');
  const isByName = parseMatching(cursor);
  const hasColumns = cursor.sees('(') && (!STARTS_QUERY.test(cursor.peek(1)) || /^[,)]$/.test(cursor.peek(2)));
  if (isByName && (hasColumns || cursor.sees('VALUES'))) cursor.fail('a SELECT after BY NAME, and no list of columns');
  const insert = { kind: 'insert', table, ctes, isByName } as const;
  if (cursor.takes('DEFAULT VALUES')) return { ...insert, columns: [], source: { rows: [[]] } };
  const columns = hasColumns ? parseNames(cursor) : undefined;
  if (!STARTS_QUERY.test(cursor.peek())) cursor.fail('VALUES or a query');
  const query = cursor.until(/^RETURNING$/, 'a query');
  const conflict = query.findIndex(
    ({ word, depth }, at) =>
      depth === 0 && /^ON CONFLICT (\(|DO|ON)$/.test(`${word} ${query[at + 1]?.word} ${query[at + 2]?.word}`),
  );
  if (conflict >= 0) cursor.over(query.slice(conflict)).refuse(`ON CONFLICT ${NO_KEYS}`);
  const rows = parseBareValues(cursor.over(query));
  return { ...insert, columns, source: rows ? { rows } : { query } };
}

/** Whether it says BY NAME. */
function parseMatching(cursor: Cursor): boolean {
  return !cursor.takes('BY POSITION') && cursor.takes('BY NAME');
}

function parseNames(cursor: Cursor): Name[] {
  return cursor.each('columns', (item) => item.name("a column's name"));
}

/** Nothing unless the query is just VALUES, whose cells are then cast one by one. */
function parseBareValues(cursor: Cursor): Fragment[][] | undefined {
  if (!cursor.takes('VALUES')) return undefined;
  const rows = [parseRow(cursor)];
  while (cursor.takes(',') && !cursor.isDone) {
    const { where } = cursor;
    const row = parseRow(cursor);
    if (row.length !== rows[0]?.length)
      throw new NunatakError('INVALID_QUERY', `The rows of VALUES must all be the same length${where()}`);
    rows.push(row);
  }
  return cursor.isDone ? rows : undefined;
}

function parseRow(cursor: Cursor): Fragment[] {
  return cursor.list('values').map((item) => parseValue(item));
}

function parseValue(cursor: Cursor, ends?: RegExp): Fragment {
  const value = cursor.until(ends, 'a value');
  return value.length === 1 && value[0]?.word === 'DEFAULT' ? [] : value;
}

function parseCondition(cursor: Cursor): Fragment | undefined {
  return cursor.takes('WHERE') ? cursor.until(ENDS_TABLES, 'a condition') : undefined;
}

function parseDelete(cursor: Cursor, target: Target): Delete {
  const using = cursor.takes('USING') ? cursor.until(ENDS_TABLES, 'a table') : undefined;
  return { kind: 'delete', ...target, using, condition: parseCondition(cursor) };
}

function parseUpdate(cursor: Cursor, target: Target): Update {
  cursor.expect('SET');
  const assignments = parseAssignments(cursor, /^(,|FROM|WHERE|RETURNING|ORDER|LIMIT)$/);
  const from = cursor.takes('FROM') ? cursor.until(ENDS_TABLES, 'a table') : undefined;
  return { kind: 'update', ...target, assignments, from, condition: parseCondition(cursor) };
}

function parseAssignments(cursor: Cursor, ends: RegExp): Assignment[] {
  const assignments: Assignment[] = [];
  do {
    const isList = cursor.sees('(');
    const names = isList ? parseNames(cursor) : [cursor.name("a column's name")];
    if (cursor.sees('.')) cursor.fail('= after the plain name of a column. Set a struct whole, with struct_update().');
    cursor.expect('=');
    const { where } = cursor;
    if (isList) cursor.takes('ROW');
    if (isList && cursor.sees('( SELECT')) cursor.fail('a list of values. To take them from a query, use FROM.');
    const values = isList ? parseRow(cursor) : [parseValue(cursor, ends)];
    if (values.length !== names.length)
      throw new NunatakError('INVALID_QUERY', `Expected ${names.length} values, one for each column${where()}`);
    assignments.push(...names.map((name, at) => ({ ...name, value: values[at] ?? [] })));
  } while (cursor.takes(',') && !cursor.isDone && !ends.test(cursor.peek()));
  return assignments;
}

function parseMerge(cursor: Cursor, target: Target): Merge {
  cursor.expect('USING');
  const source = cursor.untilLast(/^(ON|USING)$/, /^WHEN$/, 'a source, and then ON or USING');
  const isUsing = cursor.takes('USING') || !cursor.takes('ON');
  const condition = cursor.until(/^WHEN$/, 'a condition');
  if (isUsing) {
    const names = cursor.over(condition);
    parseNames(names);
    names.expectEnd('WHEN');
  }
  const clauses: MergeClause[] = [];
  do {
    const clause = parseClause(cursor);
    if (clauses.some(({ when, condition: earlier }) => when === clause.when && !earlier)) {
      const message = `An earlier WHEN ${clause.when} has no condition, so this one is never reached`;
      throw new NunatakError('INVALID_QUERY', message + clause.where());
    }
    clauses.push(clause);
  } while (cursor.sees('WHEN'));
  return { kind: 'merge', ...target, source, join: isUsing ? { using: condition } : { on: condition }, clauses };
}

function parseClause(cursor: Cursor): MergeClause {
  const { where } = cursor;
  cursor.expect('WHEN');
  const when =
    (['MATCHED', 'NOT MATCHED BY SOURCE', 'NOT MATCHED'] as const).find((words) => cursor.takes(words)) ??
    cursor.fail('MATCHED or NOT MATCHED');
  if (when === 'NOT MATCHED') cursor.takes('BY TARGET');
  const condition = cursor.takes('AND') ? cursor.until(/^THEN$/, 'a condition') : undefined;
  cursor.expect('THEN');
  if (when === 'NOT MATCHED' && /^(UPDATE|DELETE)$/.test(cursor.peek()))
    cursor.fail('INSERT, DO NOTHING or ERROR, since the table has no row to change');
  return { when, condition, action: parseAction(cursor), where };
}

function parseAction(cursor: Cursor): MergeAction {
  const isOver = (): boolean => /^(|WHEN|RETURNING)$/.test(cursor.peek());
  if (cursor.takes('DELETE')) return { kind: 'delete' };
  if (cursor.takes('DO NOTHING')) return { kind: 'nothing' };
  if (cursor.takes('ERROR'))
    return { kind: 'error', message: isOver() ? undefined : cursor.until(/^(WHEN|RETURNING)$/, 'a message') };
  if (cursor.takes('UPDATE')) {
    if (!cursor.takes('SET *') && cursor.takes('SET'))
      return { kind: 'update', assignments: parseAssignments(cursor, /^(,|WHEN|WHERE|RETURNING)$/) };
    return { kind: 'copy', as: 'update', isByName: parseMatching(cursor) };
  }
  if (!cursor.takes('INSERT')) cursor.fail('UPDATE, DELETE, INSERT, DO NOTHING or ERROR');
  if (cursor.takes('DEFAULT VALUES')) return { kind: 'insert', columns: [], values: [] };
  if (!cursor.sees('(') && !cursor.sees('VALUES')) {
    const isByName = parseMatching(cursor);
    cursor.takes('*');
    return { kind: 'copy', as: 'insert', isByName };
  }
  const columns = cursor.sees('(') ? parseNames(cursor) : undefined;
  cursor.expect('VALUES');
  return { kind: 'insert', columns, values: parseRow(cursor) };
}
