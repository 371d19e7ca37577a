import { LRUCache } from 'lru-cache';
import { groupBy, sum } from '../../../lib/basics/collections.js';
import type { ScanStats } from '../../../lib/protocol/job.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';

const MOST_TABLES = 10_000;
/** A table is warm while less than this share of what is read of it comes from the origin. */
const COLD_SHARE = 0.1;

/** Which remote tables the last query of each found in the caches. Skipping their files saves no more than on a local disk. */
export class Warmth {
  private readonly warm = new LRUCache<string, true>({ max: MOST_TABLES });

  isWarm({ catalog, schema, name }: TableName): boolean {
    return this.warm.has(`${catalog}.${schema}.${name}`);
  }

  learn(scans: readonly ScanStats[]): void {
    for (const [table, same] of groupBy(scans, (scan) => scan.table)) {
      const all = sum(same, ({ bytes }) => sum(Object.values(bytes), Number));
      if (sum(same, ({ bytes }) => bytes.origin) < COLD_SHARE * all) this.warm.set(table, true);
      else if (all > 0) this.warm.delete(table);
    }
  }
}
