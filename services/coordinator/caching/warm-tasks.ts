import { clamp, groupBy, sum } from '../../../lib/basics/collections.js';
import { bytesOf } from '../../../lib/planner/facts.js';
import { entire } from '../../../lib/planner/tasks/pieces.js';
import { isRemote } from '../../../lib/storage/locations.js';
import type { Split } from '../../../lib/tables/table.js';
import type { ScanSource } from '../planning/scan-source.js';
import { scanShare, WantedRows } from '../planning/task-inputs.js';
import type { Run, Task } from '../running/run.js';

/** Small enough that a retry repeats little, and that a task soon gives its slot to a query. */
const TASK = { leastBytes: 4 * 1024 ** 2, mostBytes: 256 * 1024 ** 2, mostFiles: 64 };

/** So that each slot has a few tasks. */
export function warmTaskBytes(scanBytes: number, slots: number): number {
  return clamp(scanBytes / (4 * slots), TASK.leastBytes, TASK.mostBytes);
}

/** The splits of a scan's remote files, a task's worth at a time, as they are found. A file is never divided. */
export async function* packRemoteFiles(source: ScanSource, taskBytes: number): AsyncGenerator<Split[], void> {
  let task = { files: [] as Split[][], bytes: 0 };
  for await (const batch of source.batches()) {
    for (const [{ location }, splits] of groupBy(batch, ({ file }) => file)) {
      if (!isRemote(location)) continue;
      task.files.push(splits);
      task.bytes += sum(splits, (split) => bytesOf(source.scan, split));
      if (task.bytes < taskBytes && task.files.length < TASK.mostFiles) continue;
      yield task.files.flat();
      task = { files: [], bytes: 0 };
    }
  }
  if (task.files.length > 0) yield task.files.flat();
}

export function warmTask(source: ScanSource, splits: readonly Split[], run: Pick<Run, 'grantFor'>): Task {
  const { input, rowsIn, bytesIn } = scanShare(source, new WantedRows().add(splits), splits.map(entire));
  const warm = [{ ...input, name: 'input0', grant: run.grantFor(source.table.vendor) }];
  return { spec: { warm }, rowsIn, bytesIn: Math.round(bytesIn) };
}
