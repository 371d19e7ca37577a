import { present, sum } from '../../../lib/basics/collections.js';
import type { CacheTier } from '../../../lib/cache/cache-tier.js';
import { NunatakError } from '../../../lib/errors.js';
import { tableLabel } from '../../../lib/planner/explaining/stage-purpose.js';
import type { JobStats } from '../../../lib/protocol/job.js';
import type { GivenColumn } from '../../../lib/sql/stage-sql.js';
import type { Snapshot } from '../../../lib/tables/table.js';
import type { Prepared } from '../planning/preparer.js';
import type { QueryScans } from '../planning/query-scans.js';
import type { Run, Task } from '../running/run.js';
import { packRemoteFiles, warmTask, warmTaskBytes } from './warm-tasks.js';

/** What a `CACHE SELECT` did. */
export interface Warmed {
  readonly table: string;
  readonly files: number;
  readonly loadedBytes: number;
  readonly cachedBytes: number;
  /** The table's files are on the leaves' own disks. */
  readonly isLocal: boolean;
}

export interface WarmOptions {
  readonly cache: CacheTier | undefined;
  readonly run: Run;
  readonly slots: number;
  /** The user's choice, if there is one. */
  readonly taskBytes: number | undefined;
  /** Those that `run` keeps. */
  readonly stats: JobStats;
}

/** Has the cache tier load what a query of one table would read. `scans` have been peeked at. */
export async function warmTable(prepared: Prepared, scans: QueryScans, options: WarmOptions): Promise<Warmed> {
  const { cache, run, slots, stats, taskBytes = warmTaskBytes(scans.bytes, slots) } = options;
  const table = present(prepared.tables[0], 'a table');
  async function* tasks(): AsyncGenerator<Task, void> {
    for (const { scan } of prepared.scans) {
      const source = scans.sourceOf(scan);
      for await (const splits of packRemoteFiles(source, taskBytes)) {
        requireNodes(cache);
        for (const { file } of splits) scans.countFile(table, file);
        yield warmTask(source, splits, run);
      }
    }
  }
  const purpose = { inputs: [], steps: ['load the cache'], tables: [tableLabel(table)] };
  await run.stage({ id: 1, isResult: false, isRepeatable: true, purpose }, tasks(), slots);
  const isLocal = stats.filesScanned === 0 && hasLocalFiles(table);
  if (!isLocal) requireNodes(cache);
  const { catalog, schema, name } = table.name;
  return {
    table: `${catalog}.${schema}.${name}`,
    files: stats.filesScanned,
    loadedBytes: sum(stats.scans, ({ bytes }) => bytes.origin),
    cachedBytes: sum(stats.scans, ({ bytes }) => bytes.memory + bytes.flash + bytes.peer),
    isLocal,
  };
}

/** The result of `CACHE SELECT`. */
export function warmedColumns(warmed: Warmed, schedule: string | undefined): GivenColumn[] {
  const note = warmed.isLocal ? "The table's files are local, so there is nothing to cache." : null;
  return [
    { name: 'table', type: 'VARCHAR', values: [warmed.table] },
    { name: 'files', type: 'BIGINT', values: [`${warmed.files}`] },
    { name: 'bytes_loaded', type: 'BIGINT', values: [`${warmed.loadedBytes}`] },
    { name: 'bytes_already_cached', type: 'BIGINT', values: [`${warmed.cachedBytes}`] },
    { name: 'schedule', type: 'VARCHAR', values: [schedule ?? null] },
    { name: 'note', type: 'VARCHAR', values: [note] },
  ];
}

function hasLocalFiles({ access }: Snapshot): boolean {
  return access.directories.length + access.files.length > 0;
}

function requireNodes(cache: CacheTier | undefined): void {
  if (cache?.hasNodes) return;
  const advice = 'Start one with nunatak cache, or give nunatak cluster --caches 1.';
  throw new NunatakError('UNAVAILABLE', `CACHE SELECT needs a cache node, and there is none. ${advice}`);
}
