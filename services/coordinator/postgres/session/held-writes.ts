/**
 * A write commits as it runs, and nothing can undo it. So it waits until its transaction is known to end with it, and is
 * refused if anything else comes first.
 */
import type { Parameter } from '../../../../lib/sql/parameters.js';
import { tokenize } from '../../../../lib/sql/parsing/tokens.js';
import { PgError } from '../errors.js';
import type { Argument } from '../values/arguments.js';
import { placeInList } from './statement-text.js';
import type { Statement } from './statement.js';

export interface HeldWrite {
  readonly statement: Statement;
  readonly given: readonly Argument[];
  readonly tag: string;
  /** The replies that were made since the write before it. */
  readonly repliesBefore: Buffer;
}

export interface Commit {
  readonly sql: string;
  readonly params: Parameter[];
  /** For several INSERTs that have become one: the rows of each. */
  readonly counts?: readonly number[];
}

export function notAlone(): PgError {
  const advice = 'Turn autocommit on, and send each statement that writes by itself.';
  return new PgError(
    'unsupported',
    `A statement that writes is a transaction of its own, and cannot be part of a longer one. Nothing was written. ${advice}`,
  );
}

/** A driver's batch of `INSERT ... VALUES` into one table is one statement, which is all or nothing as a transaction is. */
export function commitOf(writes: readonly HeldWrite[]): Commit {
  const params: Parameter[] = [];
  const [first = '', ...others] = writes.map(({ statement, given }) =>
    statement.text.render(given, placeInList(params)),
  );
  if (others.length === 0) return { sql: first, params };
  const inserts = [first, ...others].map(splitInsert);
  const head = inserts[0]?.head;
  if (inserts.some((it) => it.head !== head)) throw notAlone();
  return {
    sql: `${head} ${inserts.map(({ rows }) => rows).join(',\n')}`,
    params,
    counts: inserts.map(({ count }) => count),
  };
}

function splitInsert(sql: string): { head: string; rows: string; count: number } {
  const tokens = [...tokenize(sql)];
  const at = tokens.findIndex(({ word, depth }) => word === 'VALUES' && depth === 0);
  const shape = tokens
    .slice(at + 1)
    .flatMap(({ word, depth }) => (depth === 0 ? word : []))
    .join('');
  // A subquery would not see the rows of the statements before it.
  const reads = tokens.some(({ word }) => /^(SELECT|FROM|TABLE|PIVOT|UNPIVOT|SUMMARIZE)$/.test(word));
  const end = tokens[at]?.end;
  if (tokens[0]?.word !== 'INSERT' || end === undefined || reads || `${shape},`.replaceAll('(),', '') !== '')
    throw notAlone();
  return { head: sql.slice(0, end), rows: sql.slice(end).trim(), count: (shape.length + 1) / 3 };
}

export function tagOf(tag: string, rows: number | null): string {
  if (tag === 'INSERT') return `INSERT 0 ${rows ?? 0}`;
  if (/^(UPDATE|DELETE|MERGE)$/.test(tag)) return `${tag} ${rows ?? 0}`;
  return tag === 'CREATE TABLE' && rows !== null ? `SELECT ${rows}` : tag;
}
