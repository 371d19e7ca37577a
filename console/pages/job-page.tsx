import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Job } from '../../lib/protocol/job.js';
import { followJob, isActive } from '../api/follow-job.js';
import { formatTime } from '../format.js';
import { JobView } from '../job/job-view.js';
import { useServices } from '../services.js';
import { Page } from '../ui/page.js';
import { Problem } from '../ui/problem.js';
import { useLoaded } from '../ui/use-loaded.js';
import { WhenLoaded } from '../ui/when-loaded.js';

export function JobPage({ id }: { id: string }): VNode {
  const { api, openInEditor } = useServices();
  const [cancelError, setCancelError] = useState<unknown>();
  const loaded = useLoaded<Job>(
    async (signal, show) => followJob(api, await api.get(id, 0, signal), signal, show),
    [id],
  );
  const job = loaded.value;
  const actions = job && (
    <>
      {isActive(job) && <button onClick={() => void api.cancel(id).catch(setCancelError)}>Cancel</button>}
      <button onClick={() => openInEditor(job.sql.trim())}>Open in the editor</button>
    </>
  );
  return (
    <Page
      title={`Query ${id}`}
      about={job && `${job.user} · ${formatTime(job.createdAt)} · pool ${job.stats.pool}`}
      actions={actions}
    >
      <Problem error={cancelError} />
      <WhenLoaded of={loaded}>
        {(shown) => (
          <>
            <pre class="code sql" tabIndex={0}>
              {shown.sql.trim()}
            </pre>
            <JobView job={shown} />
          </>
        )}
      </WhenLoaded>
    </Page>
  );
}
