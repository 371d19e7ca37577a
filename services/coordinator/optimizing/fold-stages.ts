import { groupBy, present, sum } from '../../../lib/basics/collections.js';
import type { JobStats } from '../../../lib/protocol/job.js';

const MOST_STAGES = 32;
const ADDED = [
  'tasks',
  'tasksDone',
  'attempts',
  'rowsIn',
  'rowsOut',
  'bytesIn',
  'bytesOut',
  'slotMs',
  'elapsedMs',
] as const;

/** Adds up the stages of one number, once they are many. A job's record must fit in a message, however many queries it runs. */
export function foldStages(stats: JobStats): void {
  if (stats.stages.length <= MOST_STAGES) return;
  stats.stages = [...groupBy(stats.stages, ({ id }) => id).values()].map((alike) => {
    const total = { ...present(alike.at(-1), 'a stage') };
    for (const key of ADDED) total[key] = sum(alike, (stage) => stage[key]);
    return total;
  });
}
