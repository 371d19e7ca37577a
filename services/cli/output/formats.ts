/** A job's result in each of the formats. */
import { isPlan } from '../../../lib/client/is-plan.js';
import { pagesOf, type SucceededJob } from '../../../lib/client/run-query.js';
import type { JobApi } from '../../../lib/protocol/job.js';
import type { Format } from '../options/options.js';
import { printable, renderJson, renderTable } from './render.js';

export function isBinary(format: Format): boolean {
  return format === 'parquet' || format === 'arrow';
}

export async function* render(api: JobApi, job: SucceededJob, format: Format): AsyncGenerator<string | Uint8Array> {
  const { columns } = job.result;
  if (format === 'json' || format === 'jsonl') yield* renderJson(columns, pagesOf(api, job), format === 'jsonl');
  else if (format !== 'table') yield* await api.download(job.id, format);
  else if (!isPlan(job)) yield* renderTable(columns, pagesOf(api, job));
  else for await (const page of pagesOf(api, job)) yield page.map(([line]) => `${printable(String(line))}\n`).join('');
}
