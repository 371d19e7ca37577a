import { unique } from '../../../lib/basics/collections.js';
import type { Settings } from '../../../lib/protocol/settings.js';
import type { Probe } from '../../../lib/protocol/task-spec.js';
import { columnsIn, isVolatile, readsClock } from '../../../lib/sql/expression.js';
import { printExpression } from '../../../lib/sql/print-expression.js';
import type { ScanSource } from './scan-source.js';

/**
 * A condition that holds for every row that any of these scans of one table keeps. There is none when a scan keeps all rows,
 * or when the condition needs every column that they read.
 */
export function probeOf(sources: readonly ScanSource[], mode: Settings['lazy_fetch']): Probe | undefined {
  if (mode === 'never' || sources.length === 0) return undefined;
  const arms = sources.map(({ scan, request, filters, filtered }) => {
    // The task tests each row again, and must come to the same answer.
    const steady = request.conditions.filter((it) => !isVolatile(it) && !readsClock(it));
    const used = new Set([...columnsIn(...steady), ...filtered]);
    return {
      columns: scan.columns.filter(({ id }) => used.has(id)).map(({ id, position }) => ({ name: id, position })),
      conditions: [...steady.map(printExpression), ...filters],
    };
  });
  const columns = arms.flatMap((arm) => arm.columns);
  const read = unique(sources.flatMap(({ scan }) => scan.columns.map(({ position }) => position)));
  if (
    arms.some((arm) => arm.columns.length === 0) ||
    unique(columns.map(({ position }) => position)).length === read.length
  )
    return undefined;
  const condition = arms.map(({ conditions }) => `((${conditions.join(') AND (')}))`).join(' OR ');
  return { columns, condition, ...(mode === 'always' && { isForced: true }) };
}
