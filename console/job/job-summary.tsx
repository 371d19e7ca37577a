import type { VNode } from 'preact';
import { formatCount, formatSize } from '../../lib/basics/sizes.js';
import type { Job, JobSummary } from '../../lib/protocol/job.js';
import { formatDuration } from '../format.js';
import { useServices } from '../services.js';
import { Badge } from '../ui/badge.js';

export function durationOf({ createdAt, endedAt }: JobSummary, now: number): string {
  return formatDuration((endedAt === null ? now : Date.parse(endedAt)) - Date.parse(createdAt));
}

export function JobSummaryLine({ job, step }: { job: Job; step?: string }): VNode {
  const { result, rowsAffected, stats } = job;
  const facts = [
    step,
    rowsAffected !== null && `${formatCount(rowsAffected, 'row')} changed`,
    result && result.columns.length > 0 && formatCount(result.totalRows, 'row'),
    durationOf(job, useServices().api.now()),
    stats.filesTotal > 0 &&
      !stats.resultCacheHit &&
      `${formatSize(stats.bytesScanned)} scanned in ${stats.filesScanned} of ${formatCount(stats.filesTotal, 'file')}`,
    stats.resultCacheHit && 'from the result cache',
    stats.materializedViews.length > 0 && `from ${stats.materializedViews.join(', ')}`,
  ];
  return (
    <p class="summary">
      <span role="status">
        <Badge state={job.state} />
      </span>{' '}
      <span class="muted">{facts.filter(Boolean).join(' · ')}</span>
    </p>
  );
}
