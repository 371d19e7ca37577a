import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatSize } from '../../lib/basics/sizes.js';
import type { JobList, JobState, JobSummary } from '../../lib/protocol/job.js';
import type { Api } from '../api/api.js';
import { isLookUp } from '../api/look-up.js';
import { clip, formatTime } from '../format.js';
import { durationOf } from '../job/job-summary.js';
import { useServices } from '../services.js';
import { hrefOf } from '../session/route.js';
import { Badge } from '../ui/badge.js';
import { type DataColumn, DataTable } from '../ui/data-table.js';
import { Page } from '../ui/page.js';
import { Select } from '../ui/select.js';
import { useLoaded } from '../ui/use-loaded.js';
import { WhenLoaded } from '../ui/when-loaded.js';

/** A page ends with the reply that brings it to this many jobs, or after so many replies. */
const [LEAST_JOBS, MOST_REQUESTS] = [50, 20];

const STATES: readonly JobState[] = ['queued', 'running', 'succeeded', 'failed', 'cancelled'];

interface Filter {
  readonly state?: JobState;
  readonly showsLookUps: boolean;
  /** Those of the pages that led here. The last is this page's. */
  readonly tokens: readonly string[];
}

export function HistoryPage(): VNode {
  const { api } = useServices();
  const [filter, setFilter] = useState<Filter>({ showsLookUps: false, tokens: [] });
  const history = useLoaded((signal) => readHistory(api, filter, signal), [filter]);
  const { tokens } = filter;
  const columns: DataColumn<JobSummary>[] = [
    ['State', ({ state }) => <Badge state={state} />],
    ['SQL', ({ id, sql }) => <a href={hrefOf('history', id)}>{clip(sql.trim(), 300) || id}</a>, 'fill'],
    ['User', ({ user }) => user],
    ['Began', ({ createdAt }) => formatTime(createdAt)],
    ['Time', (job) => durationOf(job, api.now()), 'number'],
    ['Scanned', ({ stats }) => formatSize(stats.bytesScanned), 'number'],
  ];
  return (
    <Page title="History" about="The newest first. An admin sees every user's." onRefresh={history.reload}>
      <div class="row">
        <Select
          label="State"
          options={[[undefined, 'any'], ...STATES.map((state) => [state, state] as const)]}
          value={filter.state}
          onChoose={(state) => setFilter({ ...filter, state, tokens: [] })}
        />
        <label class="row choice">
          <input
            type="checkbox"
            checked={filter.showsLookUps}
            onChange={({ currentTarget }) => setFilter({ ...filter, showsLookUps: currentTarget.checked, tokens: [] })}
          />
          Show the console's own look-ups
        </label>
      </div>
      <WhenLoaded of={history}>
        {({ queries, nextPageToken: next }) => (
          <>
            <DataTable label="History" columns={columns} rows={queries} empty="There are no queries to show." />
            <div class="row">
              {tokens.length > 0 && (
                <button onClick={() => setFilter({ ...filter, tokens: tokens.slice(0, -1) })}>Newer</button>
              )}
              {next !== null && (
                <button onClick={() => setFilter({ ...filter, tokens: [...tokens, next] })}>Older</button>
              )}
            </div>
          </>
        )}
      </WhenLoaded>
    </Page>
  );
}

async function readHistory(api: Api, { state, showsLookUps, tokens }: Filter, signal: AbortSignal): Promise<JobList> {
  const queries: JobSummary[] = [];
  let pageToken = tokens.at(-1);
  for (let requests = 1; ; requests++) {
    const { queries: jobs, nextPageToken } = await api.list({ state, pageToken }, signal);
    queries.push(...jobs.filter((job) => showsLookUps || !isLookUp(job)));
    if (nextPageToken === null || queries.length >= LEAST_JOBS || requests === MOST_REQUESTS)
      return { queries, nextPageToken };
    pageToken = nextPageToken;
  }
}
