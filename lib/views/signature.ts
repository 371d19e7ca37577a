import { present } from '../basics/collections.js';
import { digestOf } from '../basics/digest.js';
import { expressionsOf, nodesOf } from '../sql/plan.js';
import { ZONED_FUNCTIONS } from '../sql/functions.js';
import { printExpression } from '../sql/print-expression.js';
import { printPlan } from '../sql/print-plan.js';
import { quoteText } from '../sql/quote.js';
import { tokenize } from '../sql/parsing/tokens.js';
import type { Snapshot } from '../tables/table.js';
import type { TypedRelation } from './use-views.js';

/**
 * The same for two plans only if they do the same with the same columns of the same tables. So a view is stale once one of its
 * tables is made anew, a column that it reads is changed, or a view that it reads is replaced, and not when a column is added.
 */
export function signatureOf({ plan, columns, types }: TypedRelation, tables: readonly Snapshot[]): string {
  const sql = printPlan(plan, types, columns, (source) => {
    const table = source.kind === 'scan' ? source.table : -1;
    const lineage = present(tables[table]?.lineage, 'a stored table');
    const read = source.columns.map(({ id, position }) => `${quoteText(lineage.columnId(position))} ${id}`);
    return `${table} ${quoteText(lineage.tableId)} (${read.join(', ')})`;
  });
  // Columns are numbered before those that nothing reads are dropped.
  const numbers = new Map<string, string>();
  const words = [...tokenize(sql)].map(({ text }) => {
    if (/^(sets_)?c\d/.test(text) && !numbers.has(text)) numbers.set(text, `#${numbers.size}`);
    return numbers.get(text) ?? text;
  });
  return digestOf(words.join(' '));
}

/** Whether the plan's rows may depend on the session's time zone. A false yes is the safe side. */
export function mayUseZone({ plan, types }: TypedRelation): boolean {
  const typeNames = [...types.values()].map(({ storage }) => storage.toString());
  const texts = nodesOf(plan).flatMap((node) => expressionsOf(node).map(printExpression));
  const zoned = new RegExp(`TIME(STAMP)?_?TZ|TIME\\s*ZONE|VARIANT|%z|"(${[...ZONED_FUNCTIONS].join('|')})"\\(`, 'i');
  return [...typeNames, ...texts].some((text) => zoned.test(text));
}
