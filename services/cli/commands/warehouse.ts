/** What a command sends its work to: the server that `--server` names, or services of its own, which leave nothing behind. */
import { tmpdir } from 'node:os';
import { readAuthorities } from '../../../lib/access/certificate.js';
import { ANONYMOUS } from '../../../lib/access/principal.js';
import { type ClientOptions, NunatakClient } from '../../../lib/client/client.js';
import { submitLoad } from '../../../lib/client/load.js';
import { Servers } from '../../../lib/client/servers.js';
import type { JobApi } from '../../../lib/protocol/job.js';
import type { LoadApi } from '../../../lib/protocol/load.js';
import type { Options } from '../options/options.js';
import { secretOf } from '../options/secrets.js';
import { Host } from '../roles/host.js';

const CANCEL_GRACE_MS = 3000;

export function withWarehouse(
  options: Options,
  stop: AbortSignal,
  work: (jobs: JobApi, loader: LoadApi) => Promise<void>,
): Promise<void> {
  return Host.with({ ...options, logLevel: 'silent', scratchDir: options.scratchDir ?? tmpdir() }, async (host) => {
    const { server } = options;
    if (server === undefined) {
      const { startEmbedded } = await import('../roles/roles.js');
      const own = await startEmbedded(host, { ...options, pools: [], resultSeconds: 7 * 86400 }, host.scratch, stop);
      return work(own.jobs.as(ANONYMOUS), {
        load: async (...load) => (await own.uploads()).as(ANONYMOUS).load(...load),
      });
    }
    // A server that has stalled must not keep the process alive, but one that has not gets the time to cancel the job.
    const ended = new AbortController();
    stop.addEventListener('abort', () => setTimeout(() => ended.abort(), CANCEL_GRACE_MS).unref());
    host.onStop(() => ended.abort());
    const access = await clientOptionsOf(options, ended.signal);
    const servers = new Servers(server, access);
    return work(new NunatakClient(server, access), { load: (...load) => submitLoad(servers, ...load) });
  });
}

export async function clientOptionsOf(options: Options, signal: AbortSignal): Promise<ClientOptions> {
  return { token: secretOf(options, 'token'), ca: options.tlsCa && (await readAuthorities(options.tlsCa)), signal };
}
