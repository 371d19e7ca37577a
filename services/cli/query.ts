import { tmpdir } from 'node:os';
import { extname } from 'node:path';
import { ANONYMOUS } from '../../lib/access/principal.js';
import { formatCount } from '../../lib/basics/sizes.js';
import { pagesOf, runQuery, type SucceededJob } from '../../lib/client/run-query.js';
import { NunatakError } from '../../lib/errors.js';
import type { JobApi } from '../../lib/protocol/job.js';
import { splitScript } from '../../lib/sql/tokens.js';
import { Host, stopSignal } from './host.js';
import { type Format, FORMATS, type Options } from './options.js';
import { writeOutput } from './output.js';
import { Progress } from './progress.js';
import { printable, renderJson, renderTable } from './render.js';
import { clientOf } from './server-client.js';
import { readTextFile } from './text-file.js';

const CANCEL_GRACE_MS = 3000;
const OTHER_ENDINGS = new Map<string, Format>([
  ['', 'table'],
  ['txt', 'table'],
  ['ndjson', 'jsonl'],
  ['pq', 'parquet'],
  ['parq', 'parquet'],
  ['arrows', 'arrow'],
]);

/** `nunatak query`: runs statements in turn, and stops at the first that fails. */
export async function runQueryCommand(sql: string | undefined, options: Options): Promise<void> {
  const format = options.format ?? formatOf(options.output ?? '');
  if (isBinary(format) && options.output === undefined && process.stdout.isTTY) {
    throw new NunatakError(
      'INVALID_QUERY',
      `The ${format} format is not for a terminal. Write it to a file with -o FILE.`,
    );
  }
  const script = await readScript(sql, options);
  const signal = stopSignal();
  await withJobs(options, signal, async (api) => {
    await writeOutput(
      options.output,
      runStatements(api, statementsIn(script), Object.fromEntries(options.set), format, signal),
      signal,
    );
  });
}

/** Gives `work` the server that `--server` names, or else services of its own, which leave nothing behind. */
export function withJobs(options: Options, stop: AbortSignal, work: (api: JobApi) => Promise<void>): Promise<void> {
  return Host.with({ ...options, logLevel: 'silent', scratchDir: options.scratchDir ?? tmpdir() }, async (host) => {
    if (options.server !== undefined) return work(await clientOf(options.server, options, afterGrace(stop)));
    const { startEmbedded } = await import('./roles.js');
    return work(
      (await startEmbedded(host, { ...options, pools: [], resultSeconds: 7 * 86400 }, host.scratch, stop)).jobs.as(
        ANONYMOUS,
      ),
    );
  });
}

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

/** Whether a result is the lines of an EXPLAIN, which are printed as they are. */
export function isPlan({ sql, result: { columns } }: SucceededJob): boolean {
  return columns.length === 1 && columns[0]?.name === 'plan' && /\bEXPLAIN\b/i.test(sql);
}

export async function* render(api: JobApi, job: SucceededJob, format: Format): AsyncGenerator<string | Uint8Array> {
  const { columns } = job.result;
  if (format === 'json' || format === 'jsonl') yield* renderJson(columns, pagesOf(api, job), format === 'jsonl');
  else if (format !== 'table') yield* await api.download(job.id, format);
  else if (!isPlan(job)) yield* renderTable(columns, pagesOf(api, job));
  else for await (const page of pagesOf(api, job)) yield page.map(([line]) => `${printable(String(line))}\n`).join('');
}

/** Leaves a server the time to cancel the job, but does not wait for one that has stalled. */
function afterGrace(stop: AbortSignal): AbortSignal {
  const controller = new AbortController();
  stop.addEventListener('abort', () => setTimeout(() => controller.abort(), CANCEL_GRACE_MS).unref());
  return controller.signal;
}

function formatOf(path: string): Format {
  const ending = extname(path).slice(1).toLowerCase();
  const format = FORMATS.find((it) => it === ending) ?? OTHER_ENDINGS.get(ending);
  if (format) return format;
  throw new NunatakError(
    'INVALID_QUERY',
    `No format goes by the ending .${ending}. Give --format: ${FORMATS.join(', ')}.`,
  );
}

export function isBinary(format: Format): boolean {
  return format === 'parquet' || format === 'arrow';
}

async function readScript(sql: string | undefined, { file }: Options): Promise<string> {
  if (sql !== undefined && file !== undefined)
    throw new NunatakError('INVALID_QUERY', 'Give the SQL or -f FILE, not both');
  if (sql === undefined && file === undefined && process.stdin.isTTY) {
    throw new NunatakError('INVALID_QUERY', 'Give the SQL, as in: nunatak query --lake FOLDER "SHOW TABLES"');
  }
  return sql ?? readTextFile(file ?? '-');
}

function* statementsIn(script: string): Generator<string> {
  let isEmpty = true;
  for (const sql of splitScript(script)) {
    isEmpty = false;
    yield sql;
  }
  if (isEmpty) throw new NunatakError('INVALID_QUERY', 'The SQL holds no statement');
}
