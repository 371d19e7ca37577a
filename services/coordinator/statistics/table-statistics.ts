import { LRUCache } from 'lru-cache';
import { present } from '../../../lib/basics/collections.js';
import { digestOf } from '../../../lib/basics/digest.js';
import { within } from '../../../lib/basics/within.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import { Records, skipUnreadable, type StateStore } from '../../../lib/state/store.js';
import { withStatistics } from '../../../lib/statistics/apply.js';
import {
  type ColumnRecord,
  STATISTICS_FORMAT,
  type StatisticsRecord,
  statisticsSchema,
  withColumns,
} from '../../../lib/statistics/record.js';
import type { Snapshot } from '../../../lib/tables/table.js';

/** So long may it take for what another process has collected to be used. */
const KEPT_MS = 10_000;
/** A query goes on without statistics rather than wait longer for the store. */
const PATIENCE_MS = 250;
const CACHED_BYTES = 32 * 1024 * 1024;

/** The stored statistics, with a record for each table. */
export class TableStatistics {
  private readonly records: Records<StatisticsRecord>;
  private readonly known = new LRUCache<string, { readonly record?: StatisticsRecord }>({
    maxSize: CACHED_BYTES,
    sizeCalculation: (entry) => 200 + 2 * JSON.stringify(entry).length,
    ttl: KEPT_MS,
    allowStale: true,
    noDeleteOnStaleGet: true,
    noDeleteOnFetchRejection: true,
    ignoreFetchAbort: true,
    fetchMethod: async (key) => ({ record: (await this.records.get(key).catch(skipUnreadable))?.value }),
  });

  constructor(state: StateStore) {
    this.records = new Records(state, 'statistics', STATISTICS_FORMAT, statisticsSchema);
  }

  /** Never rejects. It may be a little out of date, and may be of an earlier table of the name. */
  async recent(table: Snapshot): Promise<StatisticsRecord | undefined> {
    if (!table.lineage) return undefined;
    const reading = this.known.fetch(keyOf(table)).catch(() => undefined);
    return (await within(PATIENCE_MS, reading))?.record;
  }

  async latest(table: Snapshot): Promise<StatisticsRecord | undefined> {
    return table.lineage && (await this.records.get(keyOf(table)).catch(skipUnreadable))?.value;
  }

  async inform(table: Snapshot): Promise<Snapshot> {
    return withStatistics(table, await this.recent(table));
  }

  /** Stores the columns that `make` gives, from those that the table has now. */
  async update(table: Snapshot, make: (before: StatisticsRecord) => readonly ColumnRecord[]): Promise<void> {
    const [key, { tableId }] = [keyOf(table), present(table.lineage, 'a stored table')];
    const { catalog, schema, name } = table.name;
    const edit = (stored?: StatisticsRecord): StatisticsRecord => {
      const before = stored?.tableId === tableId ? stored : { table: { catalog, schema, name }, tableId, columns: [] };
      return withColumns(before, make(before));
    };
    // All that a damaged record held can be counted again.
    this.known.set(key, { record: await this.records.change(key, edit, { replacesDamaged: true }) });
  }

  /** Of any table that has had this name. */
  async forget(name: TableName): Promise<void> {
    for (const key of await this.records.keys()) if (key.startsWith(prefixOf(name))) await this.remove(key);
  }

  async forgetWhere(isGone: (record: StatisticsRecord) => Promise<boolean>): Promise<void> {
    for (const key of await this.records.keys()) {
      const stored = await this.records.get(key).catch(skipUnreadable);
      if (stored && (await isGone(stored.value))) await this.remove(key);
    }
  }

  private async remove(key: string): Promise<void> {
    await this.records.delete(key);
    this.known.delete(key);
  }
}

/** Several lakes may share a state folder. */
function keyOf({ name, lineage }: Snapshot): string {
  return prefixOf(name) + digestOf(lineage?.place ?? '');
}

function prefixOf({ catalog, schema, name }: TableName): string {
  return `${digestOf(JSON.stringify([catalog, schema, name]))}-`;
}
