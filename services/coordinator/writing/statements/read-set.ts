import type { ReadSet, WritableTable } from '../../../../lib/tables/iceberg/writing/writable-table.js';
import type { ScanRequest } from '../../../../lib/tables/table.js';
import type { Prepared } from '../../planning/preparer.js';

/** What a query reads of the table that it is to change, so that a commit can tell whether another has touched that. */
export function readSetOf(prepared: Prepared, { name, layout }: WritableTable): ReadSet | undefined {
  const requests: ScanRequest[] = [];
  for (const [index, table] of prepared.tables.entries()) {
    if (table.name.catalog !== name.catalog || table.name.schema !== name.schema || table.name.name !== name.name)
      continue;
    const own = prepared.scans.flatMap(({ scan, request }) => (scan.table === index ? [request] : []));
    // A count that is taken from metadata leaves no scan, and an earlier version may have its columns in other places.
    const mayBeCounted = table.isCounted && prepared.needsItsPlan && /count|summarize/i.test(prepared.query.sql);
    const mayDiffer = layout.fields.some((field, at) => field.name !== table.columns[at]?.name);
    const testsRowIds = /\$(file|position)/i.test(prepared.query.origin.text);
    if (own.length === 0 || mayBeCounted || mayDiffer || testsRowIds) return 'all';
    const width = table.hasRowIds ? layout.fields.length : Infinity;
    if (!table.hasRowIds && table.columns.length !== layout.fields.length) return 'all';
    requests.push(...own.map((it) => ({ ...it, columns: it.columns.filter(({ position }) => position < width) })));
  }
  return requests.length > 0 ? requests : undefined;
}
