import type { SucceededJob } from './run-query.js';

/** Whether a result is the lines of an EXPLAIN, which are shown as they are. */
export function isPlan({ sql, result: { columns } }: SucceededJob): boolean {
  return columns.length === 1 && columns[0]?.name === 'plan' && /\bEXPLAIN\b/i.test(sql);
}
