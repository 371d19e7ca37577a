import type { VNode } from 'preact';
import { formatSize } from '../../lib/basics/sizes.js';
import type { Job } from '../../lib/protocol/job.js';
import { isActive } from '../api/follow-job.js';
import { formatDuration, formatNumber } from '../format.js';
import { useServices } from '../services.js';
import { type DataColumn, DataTable } from '../ui/data-table.js';
import { type StageFacts, stageFacts } from './stage-facts.js';
import { StageGraph } from './stage-graph.js';

/** Laying out more would hold up the page. */
const MOST_DRAWN = 200;

const COLUMNS: DataColumn<StageFacts>[] = [
  ['Stage', ({ id }) => id, 'number'],
  ['Reads', ({ inputs, tables }) => [...inputs.map((id) => `stage ${id}`), ...tables].join(', '), 'prose'],
  ['Tasks', ({ tasks, tasksDone }) => `${tasksDone}/${tasks}`, 'number'],
  ['Rows in', ({ rowsIn }) => formatNumber(rowsIn), 'number'],
  ['Rows out', ({ rowsOut }) => formatNumber(rowsOut), 'number'],
  ['Bytes in', ({ bytesIn }) => formatSize(bytesIn), 'number'],
  ['Bytes out', ({ bytesOut }) => formatSize(bytesOut), 'number'],
  ['Time', ({ ms }) => formatDuration(ms), 'number'],
  ['Slot time', ({ slotMs }) => formatDuration(slotMs), 'number'],
  ['Skew', ({ skew }) => skew ?? '–', 'number'],
  ['Retries', ({ retryCauses }) => retryCauses || '0', 'number'],
];

export function Stages({ job }: { job: Job }): VNode {
  const stages = stageFacts(job, useServices().api.now());
  if (stages.length === 0) return <p class="empty">{whyNone(job)}</p>;
  return (
    <>
      {job.stats.fallback && <p class="muted">The query runs whole, because {job.stats.fallback}.</p>}
      {stages.length <= MOST_DRAWN ? (
        <StageGraph stages={stages} />
      ) : (
        <p class="muted">More than {MOST_DRAWN} stages are not drawn.</p>
      )}
      <DataTable label="Stages" columns={COLUMNS} rows={stages} />
    </>
  );
}

function whyNone(job: Job): string {
  if (isActive(job)) return 'No stage has begun yet.';
  return job.stats.resultCacheHit ? 'The result came from the cache, so no stage ran.' : 'No stage ran.';
}
