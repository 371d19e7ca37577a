import { tmpdir } from 'node:os';
import { readAuthorities } from '../../lib/access/certificate.js';
import { ANONYMOUS } from '../../lib/access/principal.js';
import { formatCount } from '../../lib/basics/sizes.js';
import { localFiles, runLoad, submitLoad } from '../../lib/client/load.js';
import { Servers } from '../../lib/client/servers.js';
import type { JobApi } from '../../lib/protocol/job.js';
import type { LoadApi } from '../../lib/protocol/load.js';
import { withOptionHint } from '../../lib/tables/files/table-options.js';
import { Host, stopSignal } from './host.js';
import type { Options } from './options.js';
import { Progress } from './progress.js';
import { printable } from './render.js';
import { secretOf } from './secrets.js';
import { clientOf } from './server-client.js';

/** `nunatak load`: all of the files become rows of the table, or none does. */
export async function runLoadCommand([table = '', ...paths]: readonly string[], options: Options): Promise<void> {
  const request = { table, options: Object.fromEntries(options.option ?? []), ...(await localFiles(paths)) };
  const signal = stopSignal();
  await Host.with({ ...options, logLevel: 'silent', scratchDir: options.scratchDir ?? tmpdir() }, async (host) => {
    const { jobs, loader } = await (options.server === undefined
      ? embedded(host, options, signal)
      : remote(host, options.server, options));
    const progress = new Progress(process.stderr);
    const job = await runLoad(jobs, loader, request, { signal, onProgress: progress.update })
      .catch(withOptionHint('--option NAME=VALUE'))
      .finally(() => progress.clear());
    process.stderr.write(`${formatCount(job.rowsAffected ?? 0, 'row')} loaded into ${printable(table)}\n`);
  });
}

interface Services {
  readonly jobs: JobApi;
  readonly loader: LoadApi;
}

async function embedded(host: Host, options: Options, signal: AbortSignal): Promise<Services> {
  const { startEmbedded } = await import('./roles.js');
  const coordinator = await startEmbedded(host, { ...options, pools: [], resultSeconds: 3600 }, host.scratch, signal);
  return { jobs: coordinator.jobs.as(ANONYMOUS), loader: (await coordinator.uploads()).as(ANONYMOUS) };
}

async function remote(host: Host, urls: string, options: Options): Promise<Services> {
  // A request to a server that has stalled must not keep the process alive.
  const ended = new AbortController();
  host.onStop(() => ended.abort());
  const ca = options.tlsCa && (await readAuthorities(options.tlsCa));
  const servers = new Servers(urls, { token: secretOf(options, 'token'), ca, signal: ended.signal });
  return {
    jobs: await clientOf(urls, options, ended.signal),
    loader: { load: (request, submitting) => submitLoad(servers, request, submitting) },
  };
}
