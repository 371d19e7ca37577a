import { Counter, Histogram, type Registry } from 'prom-client';
import { sum } from '../../lib/basics/collections.js';
import { SOURCES } from '../../lib/cache/blocks.js';
import type { TaskOutcome } from '../../lib/protocol/messages.js';
import { readMetrics } from '../../lib/service/read-metrics.js';
import type { Mirror } from '../../lib/storage/mirror.js';

const VERDICTS = ['succeeded', 'cancelled', 'failed'] as const;
export type Verdict = (typeof VERDICTS)[number];

/** Registers a leaf's metrics, and returns the function that counts a task that has ended. */
export function measureLeaf(
  registry: Registry,
  leaf: { readonly slots: number; readonly mirror: Mirror; usedSlots(): number },
): (outcome: TaskOutcome, verdict: Verdict) => void {
  const registers = [registry];
  const { mirror } = leaf;
  const { gauge } = readMetrics(registry);
  gauge('nunatak_leaf_slots', "The leaf's slots", () => leaf.slots);
  gauge('nunatak_leaf_slots_used', 'Slots that running tasks hold', () => leaf.usedSlots());
  gauge('nunatak_leaf_mirror_capacity_bytes', 'Disk that the mirror may use', () => mirror.capacityBytes);
  gauge('nunatak_leaf_mirror_bytes', 'Disk that the mirror uses', () => mirror.usage.usedBytes);
  gauge('nunatak_leaf_mirror_pinned_bytes', 'Disk that running tasks keep in use', () => mirror.usage.pinnedBytes);
  gauge('nunatak_leaf_mirror_tasks_waiting', 'Tasks that wait for room in the mirror', () => mirror.usage.waiting);
  const tasks = new Counter({
    name: 'nunatak_leaf_tasks_total',
    help: 'Tasks that ended',
    labelNames: ['outcome'],
    registers,
  });
  const seconds = new Histogram({ name: 'nunatak_leaf_task_seconds', help: 'How long tasks ran', registers });
  const fetched = new Counter({
    name: 'nunatak_leaf_origin_bytes_total',
    help: 'Bytes fetched from object stores',
    registers,
  });
  const read = new Counter({
    name: 'nunatak_leaf_read_bytes_total',
    help: "Bytes of remote tables' files that tasks read, by where they came from",
    labelNames: ['source'],
    registers,
  });
  for (const outcome of VERDICTS) tasks.inc({ outcome }, 0);
  for (const source of SOURCES) read.inc({ source }, 0);
  return ({ elapsedMs, bytesFromOrigin, scans = [] }, verdict) => {
    for (const source of SOURCES)
      read.inc(
        { source },
        sum(scans, ({ bytes }) => bytes[source]),
      );
    tasks.inc({ outcome: verdict });
    seconds.observe(elapsedMs / 1000);
    fetched.inc(bytesFromOrigin);
  };
}
