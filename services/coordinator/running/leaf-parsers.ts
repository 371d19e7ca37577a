import { abortable } from '../../../lib/basics/abortable.js';
import { LocalBus } from '../../../lib/protocol/local-bus.js';
import type { JobStats } from '../../../lib/protocol/job.js';
import type { Settings } from '../../../lib/protocol/settings.js';
import { isRemote } from '../../../lib/storage/locations.js';
import type { ManifestParsers, Snapshot } from '../../../lib/tables/table.js';
import { cachedTableOf } from '../planning/remote-reads.js';
import type { Cluster, Run } from './run.js';

/** A leaf parses in one thread, and fetches its next manifests meanwhile. */
const TASKS_PER_LEAF = 2;

/**
 * The leaves as parsers of each table's manifests, unless they share this process. `openRun` is called when they are first
 * needed.
 */
export function leafParsers(
  { bus, nodes }: Cluster,
  choice: Settings['metadata_planning'],
  stats: JobStats,
  openRun: () => Run,
): ((table: Snapshot) => ManifestParsers) | undefined {
  if (choice === 'coordinator' || (choice === 'auto' && bus instanceof LocalBus)) return undefined;
  let run: Run | undefined;
  let tasks = 0;
  return (table) => ({
    parallelism: TASKS_PER_LEAF * Math.max(1, nodes.leaves.size),
    isForced: choice === 'leaves',
    async parse(manifests, vendor, signal) {
      const own = (run ??= openRun());
      const remote = manifests.some(({ location }) => isRemote(location)) ? { table: cachedTableOf(table) } : undefined;
      const spec = { manifests, grant: own.grantFor(vendor), remote };
      const parts = await own.stage({ id: ++tasks, isResult: false, isRepeatable: true }, [
        { spec, rowsIn: 0, bytesIn: 0 },
      ]);
      stats.manifestsParsedOnLeaves += manifests.length;
      return abortable(Promise.all(parts.map((part) => own.read(part))), signal);
    },
  });
}
