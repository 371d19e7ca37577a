import { groupBy, sum } from '../../../lib/basics/collections.js';
import { type CachedTable, keyOfCategory, POLICIES, type Policy } from '../../../lib/cache/blocks.js';
import type { CacheTier, CategoryReport } from '../../../lib/cache/cache-tier.js';
import type { SystemColumns } from './system-table.js';

/** What each node that knows one category says of it. */
type Reports = readonly CategoryReport[];

/** The categories of the tables that the user may read, in the order of their names. */
export async function cacheRows(
  cache: CacheTier | undefined,
  mayRead: (table: CachedTable) => Promise<boolean>,
  signal: AbortSignal,
): Promise<Reports[]> {
  const all = ((await cache?.report(signal)) ?? []).flatMap(({ categories }) => categories);
  const rows: Reports[] = [];
  for (const [, reports] of [...groupBy(all, keyOfCategory)].sort(([one], [other]) => (one < other ? -1 : 1)))
    if (reports[0] && (await mayRead(reports[0].table))) rows.push(reports);
  return rows;
}

type Count = Exclude<keyof CategoryReport, 'table' | 'kind' | 'policy'>;

function total(reports: Reports, count: Count): number {
  return sum(reports, (report) => report[count]);
}

function counted(count: Count): SystemColumns<Reports>[string] {
  return ['BIGINT', (reports) => total(reports, count)];
}

function hitRate(reports: Reports): number | null {
  const reads = total(reports, 'hits') + total(reports, 'misses');
  return reads > 0 ? total(reports, 'hits') / reads : null;
}

/** Each node chooses for itself. This is the choice that the most reads meet. */
function commonPolicy(reports: Reports): Policy | undefined {
  const weightOf = (policy: Policy): number =>
    sum(reports, (it) => (it.policy === policy ? 1 + it.hits + it.misses : 0));
  return POLICIES.toSorted((one, other) => weightOf(other) - weightOf(one))[0];
}

/** Those of `system.cache`. */
export const CACHE_COLUMNS: SystemColumns<Reports> = {
  table_catalog: ['VARCHAR', ([first]) => first?.table.catalog],
  table_schema: ['VARCHAR', ([first]) => first?.table.schema],
  table_name: ['VARCHAR', ([first]) => first?.table.name],
  kind: ['VARCHAR', ([first]) => first?.kind],
  memory_bytes: counted('memoryBytes'),
  flash_bytes: counted('flashBytes'),
  blocks: counted('blocks'),
  hits: counted('hits'),
  misses: counted('misses'),
  hit_bytes: counted('hitBytes'),
  miss_bytes: counted('missBytes'),
  hit_rate: ['DOUBLE', hitRate],
  policy: ['VARCHAR', commonPolicy],
  nodes: ['INTEGER', ({ length }) => length],
};
