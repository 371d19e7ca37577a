import { mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ANONYMOUS } from '../../lib/access/principal.js';
import { pagesOf, runQuery } from '../../lib/client/run-query.js';
import type { JobApi, QueryRequest } from '../../lib/protocol/job.js';
import type { Options } from '../../services/cli/options/options.js';
import { Host } from '../../services/cli/roles/host.js';
import type { Listener } from '../../services/cli/roles/listener.js';
import { type EmbeddedOptions, serveJobs, startEmbedded } from '../../services/cli/roles/roles.js';
import { addAuthenticator, tokensInFolder } from '../../services/cli/roles/token-source.js';

/** Settings that send one query down each kind of plan. */
export const PLAN_SHAPES = {
  oneTask: {},
  broadcast: { target_task_bytes: 1, max_stage_tasks: 3 },
  partitioned: { target_task_bytes: 1, max_stage_tasks: 4, broadcast_limit_bytes: 0 },
  // Only some sides fit, so joins change their way when a stage's size is known.
  mixed: { target_task_bytes: 2000, max_stage_tasks: 2, broadcast_limit_bytes: 3000 },
};

export function temporaryFolder() {
  const path = realpathSync(mkdtempSync(join(tmpdir(), 'nunatak-test-')));
  return { path, remove: () => rmSync(path, { recursive: true, force: true }) };
}

/** A folder that lasts until the end of the running test. */
export function stateFolder() {
  const folder = temporaryFolder();
  onTestFinished(folder.remove);
  return folder.path;
}

export function filesUnder(folder: string) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => entry.name);
}

/** Runs a statement to its end, and reads all its rows. */
export async function queryAll(
  api: JobApi,
  sql: string,
  settings: QueryRequest['settings'] = {},
  params?: QueryRequest['params'],
) {
  const job = await runQuery(api, { sql, settings, params });
  const pages = [];
  for await (const page of pagesOf(api, job)) pages.push(page);
  return { job, columns: job.result.columns, rows: pages.flat(), stats: job.stats };
}

/** Every role in this process, as `nunatak serve` runs them. */
export async function startWarehouse(
  options: Partial<EmbeddedOptions & Pick<Options, 'cacheMemory' | 'cacheDisk'>> = {},
) {
  const folder = temporaryFolder();
  const stateDir = options.stateDir ?? folder.path;
  const host = await Host.open({ ...options, logLevel: 'silent', stateDir });
  const stop = () => host.stop().then(folder.remove);
  // Most tests look at the work that their own queries do, and so want it done each time, and no other.
  const plain = { cachedResultSize: 0, statistics: 'manual' } as const;
  const defaults = { table: [], slots: 2, shuffleMemory: 64 * 1024 ** 2, resultSeconds: 600, ...plain };
  const coordinator = await startEmbedded(host, { ...defaults, ...options }, stateDir).catch(async (error) => {
    await stop();
    throw error;
  });
  const jobs = coordinator.jobs.as(ANONYMOUS);
  const serve = async (listener: Partial<Listener> = {}) =>
    serveJobs(
      host,
      { host: '127.0.0.1', port: 0, ...listener },
      coordinator,
      await addAuthenticator(host, {}, tokensInFolder(stateDir)),
    );
  return {
    jobs,
    coordinator,
    scratch: host.scratch,
    query: (sql: string, settings?: QueryRequest['settings'], params?: QueryRequest['params']) =>
      queryAll(jobs, sql, settings, params),
    serve,
    listen: async () => (await serve()).url,
    /** The sum over all of a metric's labels. */
    metric: async (name: string) =>
      (await host.metrics.getSingleMetric(name)!.get()).values.reduce((total, { value }) => total + value, 0),
    stop,
  };
}

export type Warehouse = Awaited<ReturnType<typeof startWarehouse>>;
