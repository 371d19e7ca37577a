import { formatCount } from '../../../lib/basics/sizes.js';
import { runQuery, type SucceededJob } from '../../../lib/client/run-query.js';
import { NunatakError } from '../../../lib/errors.js';
import type { JobApi } from '../../../lib/protocol/job.js';
import type { Format } from '../options/options.js';
import { isBinary, render } from '../output/formats.js';
import { Progress } from '../output/progress.js';

export async function* runStatements(
  api: JobApi,
  statements: Iterable<string>,
  initial: Readonly<Record<string, string>>,
  format: Format,
  signal: AbortSignal,
): AsyncGenerator<string | Uint8Array> {
  const settings: Record<string, string | null> = { ...initial };
  let results = 0;
  for (const sql of statements) {
    const job = await runStatement(api, sql, settings, signal);
    if (job.result.columns.length === 0) continue;
    if (results++ > 0) {
      if (isBinary(format))
        throw new NunatakError('INVALID_QUERY', `A file in the ${format} format holds one result, and there are more`);
      if (format === 'table') yield '\n';
    }
    yield* render(api, job, format);
  }
}

/** Shows its progress on standard error, and brings `settings` up to date after a SET or a USE. */
export async function runStatement(
  api: JobApi,
  sql: string,
  settings: Record<string, string | null>,
  signal: AbortSignal,
): Promise<SucceededJob> {
  const progress = new Progress(process.stderr);
  const job = await runQuery(api, { sql, settings }, { signal, onProgress: progress.update }).finally(() =>
    progress.clear(),
  );
  Object.assign(settings, job.settingsChanged);
  if (job.rowsAffected !== null) process.stderr.write(`${formatCount(job.rowsAffected, 'row')} affected\n`);
  return job;
}
