import { Counter, Histogram } from 'prom-client';
import { sum } from '../../../lib/basics/collections.js';
import { ERROR_CODES } from '../../../lib/errors.js';
import { type JobSummary, RETRY_CAUSES } from '../../../lib/protocol/job.js';
import type { ServiceContext } from '../../../lib/service/context.js';

/** Returns the function that counts and logs a job's end. */
export function jobReporter({ metrics, log }: Pick<ServiceContext, 'metrics' | 'log'>): (job: JobSummary) => void {
  const registers = [metrics];
  const counter = (name: string, help: string, labelNames: string[] = []): Counter =>
    new Counter({ name, help, labelNames, registers });
  const queries = counter('nunatak_queries_total', 'Queries that ended', ['state', 'code']);
  const scanned = counter('nunatak_scanned_bytes_total', 'Bytes of tables that queries read');
  const shuffled = counter('nunatak_shuffled_bytes_total', 'Bytes that stages passed to each other');
  const retries = counter('nunatak_task_retries_total', 'Further attempts at the tasks of queries that ended', [
    'cause',
  ]);
  const seconds = new Histogram({
    name: 'nunatak_query_seconds',
    help: 'From submission to end',
    buckets: [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000],
    registers,
  });
  // A rate misses the first event of a series that does not start at zero.
  for (const state of ['succeeded', 'cancelled']) queries.inc({ state, code: '' }, 0);
  for (const code of ERROR_CODES) queries.inc({ state: 'failed', code }, 0);
  for (const cause of RETRY_CAUSES) retries.inc({ cause }, 0);
  return ({ id, state, error, stats, createdAt }) => {
    const elapsedMs = Math.max(0, Date.now() - Date.parse(createdAt));
    queries.inc({ state, code: error?.code ?? '' });
    seconds.observe(elapsedMs / 1000);
    scanned.inc(stats.bytesScanned);
    shuffled.inc(stats.bytesShuffled);
    for (const cause of RETRY_CAUSES) {
      const count = sum(stats.stages, (stage) => stage.retries[cause] ?? 0);
      retries.inc({ cause }, count);
    }
    log.info({ queryId: id, elapsedMs, stages: stats.stages.length, code: error?.code }, `query ${state}`);
  };
}
