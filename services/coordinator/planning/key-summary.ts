/** The keys of a join's small side: how a task sums them up, and what they then ask of a scan. */
import { z } from 'zod';
import type { KeyOrigin } from '../../../lib/planner/key-origins.js';
import { MOST_LISTED_KEYS } from '../../../lib/planner/rules/filter-at-run-time.js';
import { column, type ColumnId, type Expression, textLiteral } from '../../../lib/sql/expression.js';
import { printExpression } from '../../../lib/sql/print-expression.js';
import { fileColumn } from '../../../lib/sql/read-files.js';
import { isZoned, parseValue } from '../../../lib/tables/bounds.js';
import type { TablePredicate } from '../../../lib/tables/predicate.js';
import { subjectOf } from '../../../lib/tables/subjects.js';
import type { TableColumn } from '../../../lib/tables/table.js';
import { toTablePredicate } from '../../../lib/tables/to-predicate.js';

/** Values are as DuckDB prints them. What would be too long is null. */
export const summarySchema = z.object({
  count: z.number(),
  bounds: z.array(z.string()).nullable(),
  keys: z.array(z.string()).nullable(),
});

export type KeySummary = z.infer<typeof summarySchema>;

/** What a scan may leave out. */
export interface Narrowing {
  readonly predicate: TablePredicate;
  /** The same for DuckDB, so that it skips row groups too, and fewer rows move. */
  readonly sql?: string;
  /** The column that `sql` tests. */
  readonly column?: ColumnId;
}

export const NO_ROW: Narrowing = { predicate: { kind: 'or', operands: [] } };

const LONGEST_KEY = 256;
/** Every task of the scan carries these, and DuckDB binds them one by one. */
const MOST_KEYS_IN_SQL = 200;

/** A query for one row, which holds a `KeySummary` of a column of `query` as JSON. */
export function summarySql(query: string, key: ColumnId, type: string): string {
  const text = (value: string): string =>
    isZoned(type) ? `CAST(timezone('UTC', ${value}) AS VARCHAR) || '+00'` : `CAST(${value} AS VARCHAR)`;
  const isShort = type === 'VARCHAR' ? `max(strlen(${key})) <= ${LONGEST_KEY}` : 'count(*) > 0';
  const listed = `list_transform(min(${key}, ${MOST_LISTED_KEYS}), lambda each_key: ${text('each_key')})`;
  const fields = [
    `'count', count(*)`,
    `'bounds', CASE WHEN ${isShort} THEN [${text(`min(${key})`)}, ${text(`max(${key})`)}] END`,
    `'keys', CASE WHEN ${isShort} AND count(*) <= ${MOST_LISTED_KEYS} THEN ${listed} END`,
  ];
  const keys = `SELECT DISTINCT ${key} FROM (${query}) WHERE ${key} IS NOT NULL`;
  return `SELECT CAST(json_object(${fields.join(', ')}) AS VARCHAR) AS ${fileColumn(0)} FROM (${keys})`;
}

/** Undefined when the keys are not all of the kind that bounds can be compared with, as an infinite date is not. */
export function narrowingOf(
  { bounds, keys }: KeySummary,
  type: string,
  { scan, key, isGrouped }: KeyOrigin,
  columns: readonly TableColumn[],
  timeZone: string,
): Narrowing | undefined {
  if (!bounds || (keys ?? bounds).some((text) => parseValue(type, text) === undefined)) return undefined;
  const conditions = (subject: Expression, mostKeys: number): Expression[] => {
    const test = (operator: 'BETWEEN' | 'IN', texts: readonly string[]): Expression => ({
      kind: 'operation',
      operator,
      operands: [subject, ...texts.map((text): Expression => ({ kind: 'cast', type, input: textLiteral(text) }))],
    });
    return [test('BETWEEN', bounds), ...(keys && keys.length <= mostKeys ? [test('IN', keys)] : [])];
  };
  // A group stays whole if files are pruned by no more than what each row is checked for.
  const pruning = conditions(key, isGrouped ? MOST_KEYS_IN_SQL : Infinity);
  const predicate = toTablePredicate(pruning, scan.columns, columns, timeZone);
  if ('operands' in predicate && predicate.operands.some(({ kind }) => kind === 'unknown')) return undefined;
  const subject = subjectOf(key, {
    typeOf: (id) => columns[scan.columns.find((it) => it.id === id)?.position ?? -1]?.type,
  });
  // A cast could fail on a row that the query's own filter would have kept from it.
  const bare = subject && !subject.toColumn ? conditions(column(subject.column), MOST_KEYS_IN_SQL) : undefined;
  return {
    predicate,
    sql: bare?.map(printExpression).join(' AND '),
    column: bare && subject?.column,
  };
}
