import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { isPlan } from '../../lib/client/is-plan.js';
import type { Job } from '../../lib/protocol/job.js';
import type { JobWithResult } from '../api/look-up.js';
import { DownloadButtons } from '../result/download-buttons.js';
import { ResultChart } from '../result/result-chart.js';
import { ResultGrid } from '../result/result-grid.js';
import { Problem } from '../ui/problem.js';
import { Tabs } from '../ui/tabs.js';
import { JobSummaryLine } from './job-summary.js';
import { Stages } from './stages.js';

const TABS = ['Result', 'Chart', 'Stages'] as const;

/** A job's state, with its result once it has one, and its stages until then. */
export function JobView({ job, step }: { job: Job; step?: string }): VNode {
  const { result, error, state, stats } = job;
  return (
    <section class="stack" aria-label="Job">
      <JobSummaryLine job={job} step={step} />
      {error && <Problem title={error.code} error={error.message} />}
      {state === 'succeeded' && !result && (
        <p class="muted">The result is no longer kept. Run the query again to see it.</p>
      )}
      {result && result.columns.length > 0 ? (
        <ResultTabs key={job.id} job={{ ...job, result }} />
      ) : (
        (stats.stages.length > 0 || job.endedAt === null) && <Stages job={job} />
      )}
    </section>
  );
}

function ResultTabs({ job }: { job: JobWithResult }): VNode {
  const [tab, setTab] = useState<(typeof TABS)[number]>('Result');
  const [downloadError, setDownloadError] = useState<unknown>();
  return (
    <Tabs
      names={TABS}
      chosen={tab}
      onChoose={setTab}
      actions={<DownloadButtons id={job.id} onError={setDownloadError} />}
    >
      <Problem title="The download failed" error={downloadError} />
      {tab === 'Result' &&
        (isPlan(job) && job.result.nextPageToken === null ? <Plan job={job} /> : <ResultGrid job={job} />)}
      {tab === 'Chart' && <ResultChart job={job} />}
      {tab === 'Stages' && <Stages job={job} />}
    </Tabs>
  );
}

function Plan({ job }: { job: JobWithResult }): VNode {
  return (
    <pre class="code plan" tabIndex={0}>
      {job.result.rows.join('\n')}
    </pre>
  );
}
